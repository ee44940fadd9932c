"""Boosting with a tree as the working model: Kang, Janes and Huang (2014), section 2.3."""

from dataclasses import replace

from pydantic import Field

from rxrule.cohort.trial import Trial
from rxrule.kernels.boosting import Booster
from rxrule.kernels.trees.boosting import tree_booster
from rxrule.methods.boosting import BoostingOptions, fit_boosting
from rxrule.methods.method import Fitted, Method
from rxrule.methods.tree_options import TreeOptions, cautions, tree_controls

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


METHOD = Method(TreeBoostingOptions, fit)
