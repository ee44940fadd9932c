"""Boosting with a tree as the working model: Kang, Janes and Huang (2014), section 2.3.

Round m regrows the tree of `tree`, with each patient weighted by how near the last round put them to the decision
boundary. With Δ the benefit and δ the threshold,

    wₘ = min(|Δₘ₋₁(Y) - δ|^-power, cap),        Δ(Y) = (Δ₁(Y) + ... + Δ_M(Y)) / M.

Departures, which `literal` turns off: those of `tree`, and each round's weights are multiplied by exponential draws
(the Bayesian bootstrap), since otherwise the rounds soon repeat a few trees. In a large trial the markers are
binned, and small nodes are searched less thoroughly, which `exact` also turns off.
"""

import math
from dataclasses import replace

from pydantic import Field

from rxrule.cohort.trial import Trial
from rxrule.kernels.trees.bins import MOST_BINS
from rxrule.kernels.trees.growing import Controls
from rxrule.methods.method import Fitted, Method
from rxrule.methods.references import KANG
from rxrule.methods.shared.boosting import REWEIGHTED, Booster, BoostingOptions, fit_boosting
from rxrule.methods.shared.trees import TreeOptions, cautions, tree_booster, tree_controls, tree_remarks

# Chosen on the evidence of benchmarks/tree_pruning.py. Averaging does most of the smoothing.
PENALTY = 3.0
SMOOTHING = 10.0
# Larger trials are binned.
MOST_FOR_EXACT = 1000
# Shares of the patients, for the `Controls` of these names. Chosen on the evidence of benchmarks/tree_bins.py.
LOOK_AHEAD = 1 / 64
SEARCH_ALL = 1 / 8


class TreeBoostingOptions(TreeOptions, BoostingOptions):
    resample: bool | None = Field(
        None,
        description="Multiply each round's weights by random ones, so that the trees differ and their errors average "
        "out. Left out, it is on unless `literal` is.",
    )
    exact: bool = Field(
        False,
        description=f"Try every cut of every marker, as `literal` does. Otherwise, with over {MOST_FOR_EXACT:,} "
        "patients, markers are binned, which is several times faster.",
    )


def fit(trial: Trial, options: TreeBoostingOptions, seed: int) -> Fitted:
    controls = tree_controls(trial, options, penalty=PENALTY, smoothing=SMOOTHING)
    # Going by the whole trial makes a fold choose as the fit that it judges does.
    if trial.sampling.whole_size > MOST_FOR_EXACT and not (options.exact or options.literal):
        controls = _binned(controls, trial.size)
    resample = not options.literal if options.resample is None else options.resample

    def set_up(patients: Trial) -> Booster:
        return tree_booster(patients, controls, own_units=options.literal, resample=resample, seed=seed)

    fitted = fit_boosting(trial, options, seed, set_up)
    return replace(fitted, warnings=fitted.warnings + cautions(options))


def _binned(controls: Controls, patients: int) -> Controls:
    """With √n / 2 bins, a cut is misplaced by no more than the sampling error of a quantile."""
    bins = min(math.isqrt(patients) // 2 + 2, MOST_BINS)
    return controls._replace(bins=bins, look_ahead=int(LOOK_AHEAD * patients), search_all=int(SEARCH_ALL * patients))


METHOD = Method(
    TreeBoostingOptions,
    fit,
    fitted_by=f"boosting: an average of trees, each {REWEIGHTED}",
    references=(KANG,),
    remarks=tree_remarks,
)
