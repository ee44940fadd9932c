"""What it would take to overturn a claim: in the missing outcomes, or in a confounder that was not measured."""

from dataclasses import dataclass
from itertools import combinations
from typing import Self

import numpy as np
from pydantic import Field

from rxrule.cohort.cohort import Cohort
from rxrule.cohort.stored import Stored
from rxrule.cohort.trial import Trial
from rxrule.evaluation.estimates import Estimate, Result, mean_of
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.outcomes.scale import OutcomeScale


@dataclass(frozen=True)
class UnevenLoss(Stored):
    """Lee's (2009) bounds, for arms that lost clearly different shares of their outcomes.

    Suppose that an arm lost a share q more of its patients than the fullest arm did. At worst those were the ones who
    would have fared worst, and its mean is then too high by what the fullest arm's mean gains when its worst q are
    trimmed. At best they would have fared best. q is taken one standard error above its estimate.
    """

    kind = "uneven_loss"

    arm: Ints
    observed: Bools
    outcome: Floats
    # Each patient's weight among all who were allocated, and among those whose outcome is known.
    allocated: Floats
    known: Floats

    @classmethod
    def of(cls, cohort: Cohort, trial: Trial, chance: Floats) -> Self | None:
        """None unless two arms' losses differ at the 5% level. `chance` is that of the arm received."""
        if cohort.observed is None:
            return None
        found = cls(cohort.arm, cohort.observed, trial.outcome, cohort.sampling.weight / chance, trial.weight)
        shares = found.shares_lost()
        # What each patient adds to their arm's share lost, by the delta method.
        terms = [share + (cohort.arm == k) / chance * (~cohort.observed - share) for k, share in enumerate(shares)]
        gaps = (mean_of((one - other)[None], cohort.sampling) for one, other in combinations(terms, 2))
        return found if any(gap.lower > 0 or gap.upper < 0 for gap in gaps) else None

    def take(self, rows: Ints) -> Self:
        return type(self)(
            self.arm[rows], self.observed[rows], self.outcome[rows], self.allocated[rows], self.known[rows]
        )

    def shares_lost(self, member: Floats | float = 1.0) -> Floats:
        """In each arm, among the patients who are each in a group as far as `member` says."""
        weight = self.allocated * member
        return np.asarray(
            np.bincount(self.arm, weight * ~self.observed) / np.maximum(np.bincount(self.arm, weight), 1e-300)
        )

    def bias(self, arm: int, member: Floats) -> Floats:
        """The least and the most by which the mean of `member` × the outcome under `arm` may be overstated."""
        fullest, lost = int(self.shares_lost().argmin()), self.shares_lost(member)
        rows = np.flatnonzero((self.arm == fullest) & (self.known * member > 0))
        if arm == fullest or not len(rows):
            return np.zeros(2)
        pair = [arm, fullest]
        error = np.sqrt((lost * (1 - lost) / np.maximum(np.bincount(self.arm, member), 1))[pair].sum())
        trimmed = np.clip((lost[arm] - lost[fullest] + error) / max(1 - lost[fullest], 1e-9), 0, 0.99)
        rows = rows[np.argsort(self.outcome[rows], kind="stable")]
        weight, outcome = (self.known * member)[rows], self.outcome[rows]
        through = np.cumsum(weight) / weight.sum()
        without_best, without_worst = (
            np.diff(through.clip(*ends), prepend=ends[0]) for ends in ((0, 1 - trimmed), (trimmed, 1))
        )
        means = np.array([without_best @ outcome, without_worst @ outcome]) / (1 - trimmed)
        return np.asarray((means - np.average(outcome, weights=weight)) * self.share_of(member))

    def share_of(self, member: Floats) -> float:
        return float(np.average(member, weights=self.allocated))


class EValue(Result):
    """The risk ratio that an unmeasured confounder would need with both the arm and the outcome."""

    estimate: float = Field(description="To explain the whole difference away.")
    interval: float = Field(description="To move its interval to no difference; 1 if it is there already.")


def e_value(gain: Estimate, reference: float, scale: OutcomeScale) -> EValue:
    """RR + √(RR × (RR - 1)) (VanderWeele and Ding 2017), for a `gain` over a policy whose value is `reference`."""

    def of(difference: float) -> float:
        ratio = scale.family.risk_ratio(reference + np.sign(scale.slope) * difference, reference, scale.unit)
        return float(ratio + np.sqrt(ratio * (ratio - 1)))

    return EValue(estimate=of(gain.estimate), interval=of(float(np.clip(0, gain.lower, gain.upper))))
