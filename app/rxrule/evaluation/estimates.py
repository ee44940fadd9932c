"""Estimates with 95% intervals from repeated cross-fitting."""

import math
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.special import stdtrit

from rxrule.cohort.sampling import Sampling
from rxrule.kernels.arrays import Bools, Floats
from rxrule.outcomes.scale import OutcomeScale

# Below this a group's own spread says too little about its mean.
FEWEST_IN_GROUP = 5
# In characters: room for an Estimate.
LONGEST_FIELD_SHOWN = 72


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def __repr__(self) -> str:
        """Short enough for a prompt: a long field is only named, and an empty one left out. `model_dump` has all."""
        shown = (f"{name}={_briefly(value)}" for name, value in self if value not in (None, ""))
        return f"{type(self).__name__}({', '.join(shown)})"

    def __str__(self) -> str:
        return repr(self)


def _briefly(value: object) -> str:
    text = f"{value:.4g}" if isinstance(value, float) else repr(value)
    return text if len(text) <= LONGEST_FIELD_SHOWN else "..."


class Estimate(Result):
    """A figure with its 95% interval."""

    estimate: float
    lower: float
    upper: float

    def scaled(self, slope: float, offset: float = 0.0, limits: tuple[float, float] | None = None) -> Self:
        low, high = limits or (-np.inf, np.inf)
        estimate, *ends = (min(max(offset + slope * x, low), high) for x in (self.estimate, self.lower, self.upper))
        return type(self)(estimate=estimate, lower=min(ends), upper=max(ends))

    def widened(self, allowance: float) -> Self:
        """With `allowance` added to each half of the interval, in quadrature."""
        below, above = (math.hypot(end - self.estimate, allowance) for end in (self.lower, self.upper))
        return type(self)(estimate=self.estimate, lower=self.estimate - below, upper=self.estimate + above)

    def allowing_for(self, least_bias: float, most_bias: float) -> Self:
        """With an interval that still holds if the estimate is overstated by any amount between the two."""
        lower, upper = self.lower - max(most_bias, 0), self.upper - min(least_bias, 0)
        return type(self)(estimate=self.estimate, lower=lower, upper=upper)

    def around(self, estimate: float) -> Self:
        """The same interval, stretched if need be to hold another estimate."""
        return type(self)(estimate=estimate, lower=min(self.lower, estimate), upper=max(self.upper, estimate))

    def as_outcome(self, scale: OutcomeScale) -> Self:
        return self.scaled(scale.slope, scale.offset, scale.bounds)


def mean_of(terms: Floats, sampling: Sampling, widening: float = 1.0) -> Estimate:
    """The mean of `terms`, which are repeats by patients.

    Its variance is the mean variance within a repeat plus the variance between the repeats' means, as in Chernozhukov
    et al. (2018), section 3.4. The standard error is then multiplied by `widening`.
    """
    between = float(sampling.mean(terms).var(ddof=1)) if len(terms) > 1 else 0.0
    error = widening * float(np.sqrt(sampling.variance_of_mean(terms).mean() + between))
    return interval_around(terms, sampling, error)


def mean_over_small_folds(
    terms: Floats, sampling: Sampling, folds: int, widening: float, *, either_way: bool
) -> Estimate:
    """As `mean_of`, for what a rule achieves when all its folds' rules came from one fit.

    Below the estimate, the interval takes the plain variance of each patient's mean term. Above it there is more to
    allow for: a patient who does well on an arm leaves a rule, fitted without them, that likes the arm less. Where many
    choices are close calls, that can drag the estimate far down. Close calls show as the variance of a patient's term
    between repeats, which falls as 1 / √(folds - 1); so that is added, scaled back. Its weight of 1 was chosen on the
    `tuning` shapes. The error runs `either_way` for two rules against each other, since either may be dragged down,
    and under a budget, which ranks patients by noise where they gain alike (see `ranking_error`).
    """
    steady = terms.mean(axis=0)
    plain = float(sampling.variance_of_mean(steady))
    between = float(sampling.variance_of_mean(terms - steady).sum()) / max(len(terms) - 1, 1)
    narrow, wide = (
        interval_around(terms, sampling, widening * math.sqrt(plain + extra))
        for extra in (0, between * math.sqrt(folds - 1))
    )
    return Estimate(estimate=wide.estimate, lower=(wide if either_way else narrow).lower, upper=wide.upper)


def ranking_error(terms: Floats, sampling: Sampling, *, refitted: bool) -> float:
    """The standard error of a mean of ranks times scores.

    With nothing to find, two patients in different folds each shift the other's rank by their own noise, so every
    chance agreement counts twice. Where the rule is `refitted`, the variance is doubled for that.
    """
    return float(np.sqrt((1 + refitted) * sampling.variance_of_mean(terms).mean()))


def interval_around(terms: Floats, sampling: Sampling, error: float) -> Estimate:
    """The mean ± t × `error`."""
    mean, half_width = float(sampling.mean(terms).mean()), float(stdtrit(sampling.degrees_of_freedom, 0.975)) * error
    return Estimate(estimate=mean, lower=mean - half_width, upper=mean + half_width)


def group_mean(values: Floats, member: Floats | Bools, sampling: Sampling) -> Estimate | None:
    """The mean over a group whose members, or their weights, differ between repeats. None if it is nearly empty."""
    filled = member.sum(axis=1) >= FEWEST_IN_GROUP
    if not filled.any():
        return None
    values, weight = values[filled], member[filled].astype(float)
    weight /= sampling.mean(weight)[:, None]
    means = sampling.mean(weight * values)[:, None]
    # A ratio of two means, linearised by the delta method.
    return mean_of(means + weight * (values - means), sampling)


def percentile_interval(estimate: float, draws: Floats) -> Estimate:
    lower, upper = np.quantile(draws, [0.025, 0.975], method="inverted_cdf")
    return Estimate(estimate=estimate, lower=lower, upper=upper)
