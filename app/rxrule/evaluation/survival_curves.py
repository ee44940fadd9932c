"""Kaplan-Meier curves by arm, within each group of patients who share a held-out recommendation."""

from dataclasses import replace

import numpy as np
from pydantic import Field
lazy from statsmodels.duration.survfunc import CumIncidenceRight

from rxrule.cohort.cohort import Cohort
from rxrule.cohort.sampling import Sampling
from rxrule.evaluation.estimates import Result
from rxrule.kernels.arrays import Floats, Ints
from rxrule.outcomes.follow_up import EVENT, FollowUp
from rxrule.trial.disclosure import FEWEST_PATIENTS

POINTS = 41


class SurvivalCurve(Result):
    """The share free of the event, on an even grid of times. It stops where nobody is left under observation."""

    recommended: str
    arm: str
    patients: int
    time: list[float]
    at_risk: list[int]
    event_free: list[float] = Field(description="With competing events, 1 minus the Aalen-Johansen incidence.")
    lower: list[float]
    upper: list[float]


def survival_curves(cohort: Cohort, follow_up: FollowUp, group: Ints, weight: Floats) -> list[SurvivalCurve]:
    """`weight` undoes sampling, confounding and missing outcomes, so that the arms are comparable.

    A very small group has no curve, since its steps would be single patients' times.
    """
    arms = cohort.design.arms
    return [
        _curve(
            follow_up.take(rows),
            replace(cohort.sampling, weight=weight).take(np.flatnonzero(rows)),
            arms[recommended],
            arms[arm],
        )
        for recommended in range(len(arms))
        for arm in range(len(arms))
        if (rows := (group == recommended) & (cohort.arm == arm) & cohort.recorded).sum() >= FEWEST_PATIENTS
    ]


def _design_effect(follow_up: FollowUp, sampling: Sampling) -> float:
    """How much weights (Kish 1965), or clusters whose rows share their events, add to the variance."""
    events, weight = follow_up.had_event.astype(float), sampling.weight
    clustered = sampling.units < len(weight) and events.var() > 0
    by_cluster = float(sampling.variance_of_mean(events) * len(weight) / events.var(ddof=1)) if clustered else 1.0
    return max(float(np.mean(weight**2) / weight.mean() ** 2), by_cluster)


def _curve(follow_up: FollowUp, sampling: Sampling, recommended: str, arm: str) -> SurvivalCurve:
    weight = sampling.weight
    grid = np.linspace(0, follow_up.horizon, POINTS)
    grid = grid[grid <= follow_up.time.max()]
    incidence, error = np.zeros((2, len(grid)))
    if (follow_up.status == EVENT).any():
        with np.errstate(all="ignore"):
            plain, weighted = (
                CumIncidenceRight(follow_up.time, follow_up.status, freq_weights=w) for w in (None, weight)
            )
        steps = np.searchsorted(plain.times, grid, side="right")
        incidence, errors = np.append(0.0, weighted.cinc[0])[steps], np.append(0.0, plain.cinc_se[0])
        # The error is undefined once the last patient has an event, so the one before stands.
        error = errors[np.minimum(steps, np.flatnonzero(np.isfinite(errors))[-1])]
        # statsmodels gives no error under weights, so the design effect widens the plain one.
        error *= np.sqrt(_design_effect(follow_up, sampling))
    event_free, lower, upper = np.clip(1 - incidence + np.outer([0, -1.96, 1.96], error), 0, 1).tolist()
    return SurvivalCurve(
        recommended=recommended,
        arm=arm,
        patients=len(weight),
        time=grid.tolist(),
        at_risk=(len(weight) - np.searchsorted(np.sort(follow_up.time), grid)).tolist(),
        event_free=event_free,
        lower=lower,
        upper=upper,
    )
