"""How to stand in for the patients who are censored before the horizon."""

from dataclasses import replace

import numpy as np

from rxrule.cohort.hazards import Hazard, fit_hazard
from rxrule.kernels.arrays import Floats, Ints
from rxrule.outcomes.follow_up import COMPETING, TIME_SLICES, FollowUp

# A horizon is usable while each arm would keep this share of its patients under observation.
LEAST_OBSERVED = 0.05
# No patient stands in for more than 100, whatever the censoring model says.
LARGEST_LOG_WEIGHT = float(np.log(100))


def fit_censoring(follow_up: FollowUp, baseline: Floats, weight: Floats | None = None) -> Hazard:
    return fit_hazard(baseline, follow_up.last_censorable, follow_up.hidden, weight)


def fit_events(follow_up: FollowUp, baseline: Floats, weight: Floats | None = None) -> tuple[Hazard, Hazard]:
    """The cause-specific hazards of the event and of competing events."""
    time = np.minimum(follow_up.time, follow_up.horizon)
    competed = (follow_up.status == COMPETING) & (follow_up.time <= follow_up.horizon)
    return fit_hazard(baseline, time, follow_up.had_event, weight), fit_hazard(baseline, time, competed, weight)


def longest_horizon(follow_up: FollowUp, arm: Ints) -> float:
    longest = float(follow_up.time.max())
    for rows in (arm == k for k in range(arm.max() + 1)):
        censoring = fit_censoring(replace(follow_up.take(rows), horizon=np.inf), np.empty((rows.sum(), 0)))
        longest = float(censoring.times[np.exp(-censoring.steps[1:]) < LEAST_OBSERVED].min(initial=longest))
    return longest


def censoring_weights(follow_up: FollowUp, baseline: Floats, censoring: Hazard) -> Floats:
    """One over the chance of staying uncensored for as long as the outcome took to show; 0 where it is hidden."""
    log_weight = censoring.cumulative(follow_up.last_censorable) * censoring.ratio(baseline)
    return np.where(follow_up.hidden, 0.0, np.exp(np.minimum(log_weight, LARGEST_LOG_WEIGHT)))


def unadjusted_mean(follow_up: FollowUp, outcome: Floats, weight: Floats) -> float:
    """The mean of an outcome that censoring hides, by Kaplan-Meier or Aalen-Johansen, under sampling weights."""
    no_columns = np.empty((len(outcome), 0))
    uncensored = censoring_weights(follow_up, no_columns, fit_censoring(follow_up, no_columns, weight))
    return float(np.average(outcome * uncensored, weights=weight))


def outlook(follow_up: FollowUp, baseline: Floats, events: tuple[Hazard, Hazard]) -> Floats:
    """Patients by slices of time: the expected outcome of one to whom nothing has happened when the slice starts."""
    edges = follow_up.slice_edges
    # The first slice includes time zero.
    own, other = (np.outer(np.diff(one.cumulative(edges[1:]), prepend=0), one.ratio(baseline)) for one in events)
    leaves = -np.expm1(-own - other)
    has_event = leaves * own / np.maximum(own + other, 1e-300)
    with_event, without = follow_up.outcome_with_event(edges[:-1] + edges[1] / 2), follow_up.outcome_without_event
    # Measured from the outcome without the event, which is also the outcome after a competing one.
    expected = has_event * (with_event - without)[:, None]
    for earlier in range(TIME_SLICES - 2, -1, -1):
        expected[earlier] += (1 - leaves[earlier]) * expected[earlier + 1]
    return np.asarray(without + expected.T)


def augmented_outcome(follow_up: FollowUp, baseline: Floats, censoring: Hazard, expected: Floats) -> Floats:
    """An outcome for every patient, censored or not, whose mean is right when the censoring model is.

    The weighted outcome plus the integral of `expected` (from `outlook`) against the censoring martingale, which wins
    back what the censored patients' time under observation has to say.
    """
    edges = follow_up.slice_edges
    at_edges = censoring.cumulative(np.nextafter(edges, -np.inf))
    reached = np.minimum(at_edges, censoring.cumulative(follow_up.last_censorable)[:, None])
    weights = np.exp(np.minimum(reached * censoring.ratio(baseline)[:, None], LARGEST_LOG_WEIGHT))
    last_slice = np.minimum(np.searchsorted(edges, follow_up.time, side="right"), TIME_SLICES) - 1
    final = np.where(follow_up.hidden, expected[np.arange(len(expected)), last_slice], follow_up.outcome)
    return np.asarray(weights[:, -1] * final - (expected * np.diff(weights, axis=1)).sum(axis=1))
