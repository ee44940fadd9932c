"""Estimates with 95% intervals from repeated cross-fitting."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.special import stdtrit

from rxrule.arrays import Bools, Floats
from rxrule.trial.outcomes import OutcomeScale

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


def mean_and_error(terms: Floats) -> tuple[float, float]:
    """`terms` is repeats by patients. The variance is the mean within a repeat plus that between repeats."""
    means = terms.mean(axis=1)
    size = terms.shape[1]
    within = float(((terms - means[:, None]) ** 2).mean()) / (size - 1)
    between = float(means.var(ddof=1)) if len(means) > 1 else 0.0
    return float(means.mean()), float(np.sqrt(within + between))


def mean_of(terms: Floats) -> Estimate:
    mean, error = mean_and_error(terms)
    reach = float(stdtrit(terms.shape[1] - 1, 0.975)) * error
    return Estimate(estimate=mean, lower=mean - reach, upper=mean + reach)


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
