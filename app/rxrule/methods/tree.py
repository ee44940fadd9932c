"""A single tree with marker-by-treatment interactions: Kang, Janes and Huang (2014), section 3.1.2."""

from rxrule.cohort.trial import Trial
from rxrule.kernels.trees.boosting import tree_booster
from rxrule.methods.method import Fitted, Method
from rxrule.methods.tree_options import TreeOptions, cautions, tree_controls

# Chosen on the evidence of benchmarks/tree_pruning.py.
PENALTY = 5.0
SMOOTHING = 30.0


def fit(trial: Trial, options: TreeOptions, seed: int) -> Fitted:
    """Boosting's first fit, with no round after it."""
    controls = tree_controls(trial, options, penalty=PENALTY, smoothing=SMOOTHING)
    booster = tree_booster(trial, controls, own_units=options.literal, resample=False, seed=seed)
    return Fitted(booster(0, 0.0, 1.0).rule(), warnings=cautions(options))


METHOD = Method(TreeOptions, fit, fewest_cells_to_share=10_000)
