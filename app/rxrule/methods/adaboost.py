"""AdaBoost in each arm apart: Kang, Janes and Huang (2014), section 3.1.1, who used R's ada.

Round m grows a tree hₘ(Y) = ±1 on a random share of the arm. With εₘ its weighted error rate and ν the `rate`, its step
is αₘ = ν log((1 - εₘ) / εₘ) / 2. Weights are multiplied by exp(αₘ) where it is wrong, else by exp(-αₘ). Then

    P(good outcome | Y) = 1 / (1 + exp(-2 Σ αₘ hₘ(Y)))        (Friedman, Hastie and Tibshirani 2000).

Departures, which `literal` turns off: the trees have depth 2, and each arm's votes are calibrated by Platt scaling
(Niculescu-Mizil and Caruana 2005), since the formula above puts risks far too near 0 and 1.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field
from scipy.special import expit
lazy from scipy.optimize import brentq

from rxrule.cohort.trial import Trial
from rxrule.kernels.trees.adaboost import adaboost
from rxrule.kernels.trees.growing import LEAF, Controls
from rxrule.kernels.trees.predicting import select
from rxrule.methods.method import Fitted, Method
from rxrule.methods.references import KANG
from rxrule.methods.shared.regression import fit_glm
from rxrule.methods.shared.trees import RPART, SizeOptions, stopped_early, tree_remarks
from rxrule.outcomes.link import LOGIT
from rxrule.rules.forest import ArmVotes, Forest

# Chosen on the evidence of benchmarks/tree_pruning.py. Deep trees drive every risk towards 0 or 1.
DEPTH = 2
CALIBRATION_FOLDS = 3
CERTAIN = 1 - 1e-15
UNCALIBRATED = (
    "AdaBoost's risks are votes, which are often far from the true ones. Read `benefit` and `expected` as a ranking, "
    "or leave out `literal` to have them calibrated."
)


class AdaBoostOptions(SizeOptions):
    rounds: int = Field(500, ge=1, le=5000, description="The number of trees in each arm.")
    rate: float = Field(0.1, gt=0, le=1, description="The share of each step that is taken (ada's nu).")
    bag: float = Field(0.5, gt=0, le=1, description="The share of an arm's patients that each tree is grown on.")
    max_depth: int | None = Field(
        None, ge=1, le=30, description="The most splits on the way to a leaf. Left out, it is 2, or 30 with `literal`."
    )
    cp: float = Field(RPART.cp, ge=0, le=1, description="The share of the root's risk that a split must save.")
    literal: bool = Field(False, description="Grow deep trees and leave the risks uncalibrated, as the paper did.")


def fit(trial: Trial, options: AdaBoostOptions, seed: int) -> Fitted:
    rng = np.random.default_rng(seed)
    votes, rounds = [], []
    for arm, mean in enumerate(trial.arm_means()):
        own = trial.take(np.flatnonzero((trial.arm == arm) & (trial.weight > 0))).blind()
        if not _has_both_outcomes(own):
            votes.append(_constant_vote(mean, trial.markers.shape[1]))
            continue
        forest = _boost(own, options, rng)
        rounds.append(len(forest.share))
        votes.append(forest if options.literal else _calibrated(forest, own, options, rng))
    warnings = (*[UNCALIBRATED] * options.literal, *stopped_early(min(rounds, default=options.rounds), options.rounds))
    details = {"rounds": [len(forest.share) for forest in votes], "calibrated": not options.literal}
    return Fitted(ArmVotes(tuple(votes)), details, warnings)


def _has_both_outcomes(arm: Trial) -> bool:
    return bool(0 < arm.outcome.sum() < arm.size)


def _boost(arm: Trial, options: AdaBoostOptions, rng: np.random.Generator) -> Forest:
    depth = options.max_depth or (RPART.max_depth if options.literal else DEPTH)
    controls = Controls(options.min_split, options.min_leaf, depth, options.cp)
    trees, steps = adaboost(
        arm.markers, arm.outcome, arm.weight, controls, options.rounds, options.rate, options.bag, rng
    )
    return Forest(*select(trees, np.arange(len(steps))), steps, np.zeros(arm.markers.shape[1]), 1, False)


def _held_out_slope(arm: Trial, options: AdaBoostOptions, rng: np.random.Generator) -> float:
    """That of a logistic regression on held-out votes, from 0 to 1, and shrunk by 1 - 2 / z² for its score test z.

    With few events or clusters the slope is mostly noise. The factor is van Houwelingen and le Cessie's (1990), with
    the variance doubled since the folds' votes are fitted to each other's outcomes.
    """
    held_out = np.zeros(arm.size)
    for training, unseen in arm.sampling.folds(arm.outcome.astype(np.int64), CALIBRATION_FOLDS, rng):
        # One fold has every event, so nothing can show that the votes foretell them.
        if not _has_both_outcomes(others := arm.take(training)):
            return 0.0
        held_out[unseen] = _boost(others, options, rng).predict(arm.markers[unseen])[:, 0]
    log_odds = 2 * (held_out - np.average(held_out, weights=arm.weight))
    slope = fit_glm(replace(arm, markers=log_odds[:, None])).coefficients[0, 1]
    by_cluster = np.bincount(arm.sampling.cluster, arm.weight * (arm.outcome - arm.arm_means()[0]) * log_odds)
    noise_share = 2 * (by_cluster @ by_cluster) / max(by_cluster.sum() ** 2, 1e-100)
    return float(np.clip(slope, 0, 1) * max(1 - noise_share, 0))


def _calibrated(forest: Forest, arm: Trial, options: AdaBoostOptions, rng: np.random.Generator) -> Forest:
    """The votes as a + b F, where b is their held-out slope and a makes the arm's mean risk the observed one."""
    slope = _held_out_slope(arm, options, rng)
    votes = slope * forest.predict(arm.markers)[:, 0]
    widest = np.abs(votes).max() + np.arctanh(2 * CERTAIN - 1)
    observed = np.clip(arm.arm_means()[0], 1 - CERTAIN, CERTAIN)
    shift = brentq(lambda a: np.average(expit(2 * (a + votes)), weights=arm.weight) - observed, -widest, widest)
    # Every patient reaches one leaf of the first tree, so that tree carries the shift.
    number, first = forest.number.copy(), slice(0, forest.starts[1])
    leaves = forest.split[first] == LEAF
    number[first][leaves] = shift + slope * forest.share[0] * number[first][leaves]
    return replace(forest, number=number, share=np.append(1.0, slope * forest.share[1:]))


def _constant_vote(chance: float, columns: int) -> Forest:
    """One leaf that gives everyone the same chance of the good outcome, kept short of 0 and 1."""
    vote = np.arctanh(np.clip([2 * chance - 1], -CERTAIN, CERTAIN))
    return Forest(np.array([LEAF]), vote, np.array([0, 1]), np.ones(1), np.zeros(columns), 1, False)


def _remarks(options: Mapping[str, Any], details: Mapping[str, Any]) -> list[str]:
    calibration = ["Each arm's votes were calibrated on held-out patients."] if details.get("calibrated") else []
    return [*tree_remarks(options, details), *calibration]


METHOD = Method(
    AdaBoostOptions,
    fit,
    links=(LOGIT,),
    fitted_by=f"AdaBoost in each arm apart, after {KANG}",
    references=(KANG,),
    remarks=_remarks,
)
