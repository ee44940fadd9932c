"""AdaBoost in each arm apart: Kang, Janes and Huang (2014), section 3.1.1, who used R's ada.

Round m grows a tree hₘ(Y) = ±1 on a random share of the arm. With εₘ its weighted error rate and ν the `rate`, its step
is αₘ = ν log((1 - εₘ) / εₘ) / 2. Weights are multiplied by exp(αₘ) where it is wrong, else by exp(-αₘ). Then

    P(good outcome | Y) = 1 / (1 + exp(-2 Σ αₘ hₘ(Y)))        (Friedman, Hastie and Tibshirani 2000).

Departure, which `literal` turns off: the trees have depth 2.
"""

import numpy as np
from pydantic import Field

from rxrule.cohort.trial import Trial
from rxrule.kernels.trees.adaboost import adaboost
from rxrule.kernels.trees.growing import LEAF, Controls
from rxrule.kernels.trees.predicting import select
from rxrule.methods.method import Fitted, Method
from rxrule.methods.references import KANG
from rxrule.methods.shared.trees import RPART, SizeOptions, stopped_early, tree_remarks
from rxrule.outcomes.link import LOGIT
from rxrule.rules.forest import ArmVotes, Forest

# Chosen on the evidence of benchmarks/tree_pruning.py. Deep trees drive every risk towards 0 or 1.
DEPTH = 2
CERTAIN = 1 - 1e-15
UNCALIBRATED = (
    "AdaBoost's risks are votes, which are often far from the true ones. Read `benefit` and `expected` as a ranking, "
    "check them against the evaluation's calibration, and use another method with a `threshold`."
)


class AdaBoostOptions(SizeOptions):
    rounds: int = Field(500, ge=1, le=5000, description="The number of trees in each arm.")
    rate: float = Field(0.1, gt=0, le=1, description="The share of each step that is taken (ada's nu).")
    bag: float = Field(0.5, gt=0, le=1, description="The share of an arm's patients that each tree is grown on.")
    max_depth: int | None = Field(
        None, ge=1, le=30, description="The most splits on the way to a leaf. Left out, it is 2, or 30 with `literal`."
    )
    cp: float = Field(RPART.cp, ge=0, le=1, description="The share of the root's risk that a split must save.")
    literal: bool = Field(False, description="Grow trees as deep as ada does, as the paper did.")


def fit(trial: Trial, options: AdaBoostOptions, seed: int) -> Fitted:
    depth = options.max_depth or (RPART.max_depth if options.literal else DEPTH)
    controls = Controls(options.min_split, options.min_leaf, depth, options.cp)
    rng = np.random.default_rng(seed)
    votes, fewest_rounds = [], options.rounds
    for arm, mean in enumerate(trial.arm_means()):
        own = trial.take(np.flatnonzero((trial.arm == arm) & (trial.weight > 0)))
        if 0 < own.outcome.sum() < own.size:
            trees, steps = adaboost(
                own.markers, own.outcome, own.weight, controls, options.rounds, options.rate, options.bag, rng
            )
            votes.append(Forest(*select(trees, np.arange(len(steps))), steps, np.zeros(own.markers.shape[1]), 1, False))
            fewest_rounds = min(fewest_rounds, len(steps))
        else:
            votes.append(_constant_vote(mean, trial.markers.shape[1]))
    warnings = (UNCALIBRATED, *stopped_early(fewest_rounds, options.rounds))
    return Fitted(ArmVotes(tuple(votes)), {"rounds": [len(forest.share) for forest in votes]}, warnings)


def _constant_vote(chance: float, columns: int) -> Forest:
    """One leaf that gives everyone the same chance of the good outcome, kept short of 0 and 1."""
    vote = np.arctanh(np.clip([2 * chance - 1], -CERTAIN, CERTAIN))
    return Forest(np.array([LEAF]), vote, np.array([0, 1]), np.ones(1), np.zeros(columns), 1, False)


METHOD = Method(
    AdaBoostOptions,
    fit,
    links=(LOGIT,),
    fitted_by=f"AdaBoost in each arm apart, after {KANG}",
    references=(KANG,),
    remarks=tree_remarks,
)
