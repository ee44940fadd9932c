"""The outcomes that predictions are held against, and the standard error of a figure made from both."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from rxrule.cohort.cohort import Cohort, Preparation
from rxrule.cohort.sampling import Sampling
from rxrule.evaluation.estimates import FEWEST_IN_GROUP, Estimate
from rxrule.kernels.arrays import Floats, Ints


@dataclass(frozen=True)
class Observed:
    arm: Ints
    # As `Trial.outcome`. Meaningless where `adjustment` is 0.
    outcome: Floats
    # Undoes confounding, dropout and censoring; 0 for a patient whose outcome is unknown.
    adjustment: Floats
    # As a multiple of the mean. All 1 unless the outcome is a rate.
    exposure: Floats
    sampling: Sampling

    @classmethod
    def of(cls, cohort: Cohort, preparation: Preparation) -> Self:
        exposure = np.ones(cohort.size) if cohort.exposure is None else cohort.exposure / cohort.exposure.mean()
        return cls(cohort.arm, cohort.outcome, preparation.weight_of_seen(cohort), exposure, cohort.sampling)

    @property
    def weight(self) -> Floats:
        return self.adjustment * self.sampling.weight

    @property
    def informative(self) -> int:
        """How many patients have an outcome other than the commonest."""
        counts = np.unique(self.outcome[self.adjustment > 0], return_counts=True)[1]
        return int(counts.sum() - counts.max(initial=0))

    def variance(self, influence: Floats) -> float:
        """Of a figure whose error is about the sum of each row's `influence`, in which its weight is included."""
        weight = self.sampling.weight
        return float(self.sampling.variance_of_mean(influence * (weight.sum() / weight)).mean())

    def half_width(self, variance: float) -> float:
        return float(stdtrit(self.sampling.degrees_of_freedom, 0.975) * np.sqrt(variance))


def wilson(share: float, half_width: float, patients: float) -> Estimate:
    """Wilson's (1927) interval, for the sample size at which the plain one has this `half_width`.

    That is Korn and Graubard's (1998) effective size. A share of 0 or 1 has no spread, so there `patients` is used.
    """
    share = min(max(share, 0.0), 1.0)
    spread = share * (1 - share)
    shrinkage = half_width**2 / spread if spread > 1e-9 else 1.96**2 / max(patients, FEWEST_IN_GROUP)
    centre = (share + shrinkage / 2) / (1 + shrinkage)
    margin = np.sqrt(shrinkage * spread + shrinkage**2 / 4) / (1 + shrinkage)
    return Estimate(estimate=share, lower=max(centre - margin, 0.0), upper=min(centre + margin, 1.0)).around(share)
