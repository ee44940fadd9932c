"""Out of sample, do the patients who are predicted to benefit more really benefit more?"""

from collections.abc import Callable, Sequence

import numpy as np
from pydantic import Field
from scipy.special import ndtr, xlogy

from rxrule.evaluation.contest import Contest
from rxrule.evaluation.cross_fit import OutOfSample
from rxrule.evaluation.estimates import Estimate, Result, group_mean, interval_around, mean_of, ranking_error
from rxrule.kernels.arrays import Floats

GROUPS = 5
PERCENTILES = range(5, 100, 10)
# How far either side of a percentile, as a share of patients, the curves' triangular window reaches.
WINDOW = 0.2
SHARES_TREATED = np.linspace(0, 1, 11)


class Group(Result):
    """A fifth of the patients, by predicted benefit. Tied patients are shared between groups."""

    predicted: float | None
    observed: Estimate | None


class Point(Result):
    percentile: int = Field(description="Of predicted benefit.")
    predicted: float | None = Field(description="Null for a method that gives only a score.")
    observed: Estimate | None = Field(description="A local average of the doubly robust scores.")


class GainPoint(Result):
    share_treated: float
    gain: Estimate = Field(description="Over treating nobody, when those with most predicted benefit are treated.")


class Curves(Result):
    control: list[Point] = Field(description="The outcome under control.")
    treated: list[Point] = Field(description="The outcome under this arm.")
    benefit: list[Point]
    gain: list[GainPoint]


class Ranking(Result):
    """One arm against control."""

    rate: Estimate = Field(description="The area under the targeting curve (AUTOC); 0 for a ranking that is no use.")
    qini: Estimate = Field(description="The same, with the gain at each share treated weighted by that share.")
    heterogeneity_p: float = Field(description="One-sided, against a benefit that does not rise with its prediction.")
    calibration: list[Group]
    curves: Curves


def rank(sample: OutOfSample, arm: int, contest: Contest) -> Ranking:
    """The rank-weighted average treatment effects (Yadlowsky et al. 2021), calibration and curves of one arm."""
    few_events, cost, sampling = contest.few_events, contest.cost, contest.sampling
    scale = few_events.scale
    scores = {side: np.ascontiguousarray(sample.scores[:, :, side]) for side in (0, arm)}
    below, through = sample.below[:, :, arm - 1], sample.through[:, :, arm - 1]
    observed = scores[arm] - scores[0]
    expected = sample.utility + cost
    predicted = expected[:, :, arm] - expected[:, :, 0]
    centred = observed - sampling.mean(observed)[:, None]
    rate, qini = (weights(below, through) * centred for weights in (autoc_weights, qini_weights))
    rate_error, qini_error = (ranking_error(terms, sampling, refitted=sample.refitted) for terms in (rate, qini))

    def allowance(member: Floats, arms: Sequence[int]) -> float:
        return max(few_events.allowance(scores[side], member, side) for side in arms)

    def summarise(member: Floats, side: int | None = None) -> Group:
        """A group's outcome under one arm or, given no `side`, its benefit."""
        model, data = (predicted, observed) if side is None else (expected[:, :, side], scores[side])
        slope, offset, limits = (scale.unit, 0.0, None) if side is None else (scale.slope, scale.offset, scale.bounds)
        if (found := group_mean(data, member, sampling)) is None:
            return Group(predicted=None, observed=None)
        found = found.widened(allowance(member, [*scores] if side is None else [side]) / float(member.mean()))
        guess = offset + slope * float(sampling.mean(member * model).sum() / sampling.mean(member).sum())
        return Group(predicted=guess if sample.gives_outcomes else None, observed=found.scaled(slope, offset, limits))

    def gain_from_treating(treated: Floats) -> Estimate:
        gain = mean_of(treated * (observed - cost[arm]), sampling)
        return gain.widened(allowance(treated, [*scores])).scaled(scale.unit)

    def ramp(start: float) -> Callable[[Floats], Floats]:
        return lambda place: np.maximum(place - start, 0)

    above = [_over_ties(ramp(k / GROUPS), below, through) for k in range(GROUPS + 1)]
    curves: dict[str, list[Point]] = {"control": [], "treated": [], "benefit": []}
    for percentile in PERCENTILES:
        near = _over_ties(_window_integral(percentile / 100), below, through)
        for name, side in (("control", 0), ("treated", arm), ("benefit", None)):
            group = summarise(near, side)
            curves[name].append(Point(percentile=percentile, predicted=group.predicted, observed=group.observed))
    gain = [
        GainPoint(share_treated=round(share, 6), gain=gain_from_treating(_over_ties(ramp(1 - share), below, through)))
        for share in SHARES_TREATED.tolist()
    ]
    return Ranking(
        rate=interval_around(rate, sampling, rate_error).scaled(scale.unit),
        qini=interval_around(qini, sampling, qini_error).scaled(scale.unit),
        heterogeneity_p=float(ndtr(-sampling.mean(qini).mean() / qini_error)) if qini_error > 1e-12 else 1.0,
        calibration=[summarise(above[k] - above[k + 1]) for k in range(GROUPS)],
        curves=Curves(gain=gain, **curves),
    )


def _over_ties(integral: Callable[[Floats], Floats], below: Floats, through: Floats) -> Floats:
    """A weight's mean over the stretch of ranks that a patient shares with their ties, given its integral."""
    return (integral(through) - integral(below)) / (through - below)


def _window_integral(centre: float) -> Callable[[Floats], Floats]:
    def integral(place: Floats) -> Floats:
        distance = np.clip(place - centre, -WINDOW, WINDOW)
        return distance - distance * np.abs(distance) / (2 * WINDOW)

    return integral


def autoc_weights(below: Floats, through: Floats) -> Floats:
    """The weight at rank u is -log(1 - u) - 1 (Yadlowsky et al.'s rank-weighted average treatment effect)."""
    return _over_ties(lambda place: np.asarray(xlogy(1 - place, 1 - place)), below, through)


def qini_weights(below: Floats, through: Floats) -> Floats:
    return (below + through - 1) / 2
