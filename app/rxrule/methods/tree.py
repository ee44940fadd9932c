"""A single tree with marker-by-treatment interactions: Kang, Janes and Huang (2014), section 3.1.2.

With D the bad event, T the arm and Y the markers, a classification tree estimates P(D = 1 | T, Y) from the predictors
{T, TY, (1 - T)Y}. The benefit is Δ(Y) = P(D = 1 | 0, Y) - P(D = 1 | 1, Y).

Departures, which `literal` turns off: the markers are centred, the first split parts the arms, pruning is by deviance
and not by misclassification, and each node's value is shrunk towards its parent's.
"""

from rxrule.cohort.trial import Trial
from rxrule.methods.method import Fitted, Method
from rxrule.methods.references import KANG
from rxrule.methods.shared.boosting import unboosted
from rxrule.methods.shared.trees import TreeOptions, cautions, tree_booster, tree_controls, tree_remarks

# Chosen on the evidence of benchmarks/tree_pruning.py.
PENALTY = 5.0
SMOOTHING = 30.0


def fit(trial: Trial, options: TreeOptions, seed: int) -> Fitted:
    controls = tree_controls(trial, options, penalty=PENALTY, smoothing=SMOOTHING)
    booster = tree_booster(trial, controls, own_units=options.literal, resample=False, seed=seed)
    return Fitted(unboosted(booster), warnings=cautions(options))


METHOD = Method(
    TreeOptions,
    fit,
    fewest_cells_to_share=10_000,
    fitted_by=f"one tree on the arm and its products with the markers, after {KANG}",
    references=(KANG,),
    remarks=tree_remarks,
)
