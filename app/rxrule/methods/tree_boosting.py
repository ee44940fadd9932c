"""Boosting with a tree as the working model: Kang, Janes and Huang (2014), section 2.3.

Round m regrows the tree of `tree`, with each patient weighted by how near the last round put them to the decision
boundary. With Δ the benefit and δ the threshold,

    wₘ = min(|Δₘ₋₁(Y) - δ|^-power, cap),        Δ(Y) = (Δ₁(Y) + ... + Δ_M(Y)) / M.

Departures, which `literal` turns off: those of `tree`, and each round's weights are multiplied by exponential draws
(the Bayesian bootstrap), since otherwise the rounds soon repeat a few trees.
"""

from dataclasses import replace

from pydantic import Field

from rxrule.cohort.trial import Trial
from rxrule.methods.method import Fitted, Method
from rxrule.methods.references import KANG
from rxrule.methods.shared.boosting import REWEIGHTED, Booster, BoostingOptions, fit_boosting
from rxrule.methods.shared.trees import TreeOptions, cautions, tree_booster, tree_controls, tree_remarks

# Chosen on the evidence of benchmarks/tree_pruning.py. Averaging does most of the smoothing.
PENALTY = 3.0
SMOOTHING = 10.0


class TreeBoostingOptions(TreeOptions, BoostingOptions):
    resample: bool | None = Field(
        None,
        description="Multiply each round's weights by random ones, so that the trees differ and their errors average "
        "out. Left out, it is on unless `literal` is.",
    )


def fit(trial: Trial, options: TreeBoostingOptions, seed: int) -> Fitted:
    controls = tree_controls(trial, options, penalty=PENALTY, smoothing=SMOOTHING)
    resample = not options.literal if options.resample is None else options.resample

    def set_up(patients: Trial) -> Booster:
        return tree_booster(patients, controls, own_units=options.literal, resample=resample, seed=seed)

    return replace(fit_boosting(trial, options, seed, set_up), warnings=cautions(options))


METHOD = Method(
    TreeBoostingOptions,
    fit,
    fitted_by=f"boosting: an average of trees, each {REWEIGHTED}",
    references=(KANG,),
    remarks=tree_remarks,
)
