"""Estimates with 95% intervals from repeated cross-fitting."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.special import stdtrit

from rxrule.kernels.arrays import Bools, Floats
from rxrule.outcomes.reading import OutcomeScale

# Below this a group's own spread says too little about its mean.
FEWEST_IN_GROUP = 5


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class Estimate(Result):
    """A figure with its 95% interval."""

    estimate: float
    lower: float
    upper: float

    def scaled(self, slope: float, offset: float = 0.0, limits: tuple[float, float] | None = None) -> Self:
        low, high = limits or (-np.inf, np.inf)
        estimate, *ends = (min(max(offset + slope * x, low), high) for x in (self.estimate, self.lower, self.upper))
        return type(self)(estimate=estimate, lower=min(ends), upper=max(ends))

    def as_outcome(self, scale: OutcomeScale) -> Self:
        return self.scaled(scale.slope, scale.offset, scale.limits)


def mean_of(terms: Floats, widening: float = 1.0) -> Estimate:
    """`terms` is repeats by patients. The variance is the mean within a repeat plus that between repeats."""
    between = float(terms.mean(axis=1).var(ddof=1)) if len(terms) > 1 else 0.0
    return interval_around(terms, widening * float(np.sqrt(_within(terms) + between)))


def ranking_error(terms: Floats, *, refitted: bool) -> float:
    """The standard error of a mean of ranks times scores.

    With nothing to find, two patients in different folds each shift the other's rank by their own noise, so every
    chance agreement counts twice. Where the rule is `refitted`, the variance is doubled for that.
    """
    return float(np.sqrt((1 + refitted) * _within(terms)))


def interval_around(terms: Floats, error: float) -> Estimate:
    mean, reach = float(terms.mean()), float(stdtrit(terms.shape[1] - 1, 0.975)) * error
    return Estimate(estimate=mean, lower=mean - reach, upper=mean + reach)


def _within(terms: Floats) -> float:
    return float(terms.var(axis=1, ddof=1).mean() / terms.shape[1])


def group_mean(values: Floats, member: Floats | Bools) -> Estimate | None:
    """The mean over a group whose members, or their weights, differ between repeats. None if it is nearly empty."""
    filled = member.sum(axis=1) >= FEWEST_IN_GROUP
    if not filled.any():
        return None
    values, weight = values[filled], member[filled] / member[filled].mean(axis=1, keepdims=True)
    means = (weight * values).mean(axis=1, keepdims=True)
    return mean_of(means + weight * (values - means))


def percentile_interval(estimate: float, draws: Floats) -> Estimate:
    lower, upper = np.quantile(draws, [0.025, 0.975], method="inverted_cdf")
    return Estimate(estimate=estimate, lower=lower, upper=upper)
