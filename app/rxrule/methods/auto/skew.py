"""Outcomes with a long tail, such as costs or days in hospital."""

from dataclasses import replace

import numpy as np

from rxrule.cohort.cohort import AugmentedTrial
from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.outcomes.link import IDENTITY, LOG

# The least skewness, and standard deviation over mean, of an amount that is modelled on the log scale.
SKEWED, SPREAD_OUT = 0.75, 0.5
# Standardising an outcome leaves this much rounding where the data had 0.
ROUNDING = 1e-8


def on_log_scale(trial: Trial) -> Trial | None:
    """The trial on the log link, if its outcome is never negative and has skewed noise. Otherwise None."""
    if trial.link != IDENTITY or isinstance(trial, AugmentedTrial):
        return None
    amount, seen = trial.natural_outcome / trial.unit, trial.weight > 0
    known = amount[seen]
    if (
        not seen.any()
        or known.min() < -ROUNDING
        or known.std() <= SPREAD_OUT * known.mean()
        or _skewness(known) < SKEWED
    ):
        return None
    # An outcome may be skewed only because a marker is, such as its own value at baseline.
    expected = fit_outcome_model(trial).predict(trial.markers)[np.arange(trial.size), trial.arm]
    if _skewness(trial.direction * (trial.outcome - expected)[seen]) < SKEWED:
        return None
    outcome = trial.direction * np.where(amount > ROUNDING, amount, 0.0)
    return replace(trial, outcome=outcome, origin=0.0, link=LOG.facing(trial.direction))


def _skewness(values: Floats) -> float:
    """Of the bulk: one wild value does not make an outcome skewed."""
    centred = values.clip(*np.quantile(values, [0.01, 0.99]))
    centred -= centred.mean()
    return float(np.mean(centred**3) / max(np.mean(centred**2) ** 1.5, 1e-300))


def winsorised(outcome: Floats, weight: Floats, arm: Ints) -> Floats:
    """Pull in each arm's few far-out outcomes, and share out their excess.

    Otherwise one long stay in hospital earns a term of its own. Ever fewer, as a share, are touched in a larger trial.
    """
    clipped = outcome.copy()
    for own in (arm == k for k in np.unique(arm)):
        ordered, few = np.sort(outcome[own]), int(np.sqrt(own.sum()) / 1.5)
        lower, upper = np.quantile(ordered, [0.1, 0.9])
        clipped[own] = outcome[own].clip(
            min(2 * lower - upper, ordered[few]), max(2 * upper - lower, ordered[-1 - few])
        )
    return clipped + shared_excess(outcome - clipped, weight, arm)


def shared_excess(excess: Floats, weight: Floats, arm: Ints) -> Floats:
    """Each patient's share of the excess that was cut from outliers, which keeps the trial's mean.

    An arm keeps its own excess only so far as the arms' mean excesses differ by more than chance, as in James and Stein
    (1961). So one outlier is no evidence against an arm, while an arm with k of them, and no rival, keeps 1 - 1 / k.
    """
    sizes = np.maximum(np.bincount(arm, weight), 1e-300)
    pooled = weight @ excess / sizes.sum()
    apart = np.bincount(arm, weight * excess) / sizes - pooled
    by_chance = np.bincount(arm, (weight * excess) ** 2) @ (1 / sizes - 1 / sizes.sum())
    observed = sizes @ apart**2
    return np.asarray(pooled + apart[arm] * (1 - by_chance / observed if observed > by_chance else 0.0))
