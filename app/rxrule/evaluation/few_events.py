"""An allowance for events that a small group of patients happened not to have.

With no event in a group, its scores hardly vary, and estimate ± t × standard error has no width. Wilson's (1927)
interval for a share seen in none of m patients reaches z² / (m + z²). So a mean over a group that holds a share s of
the trial gets

    allowance = s × z² / (m + z²) × |1 - 2q| × (the outcome's range),

where q is how far along its range the group's outcome lies. It is added to the half-width in quadrature, as in
Newcombe's (1998) interval for a difference, and fades as the group grows or its risk nears a half.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rxrule.cohort.summary import DataSummary
from rxrule.kernels.arrays import Bools, Floats
from rxrule.outcomes.scale import OutcomeScale

Z_SQUARED = 1.96**2


@dataclass(frozen=True)
class FewEvents:
    scale: OutcomeScale
    # In each arm, the patients whose outcome is known.
    observed: Floats

    @classmethod
    def of(cls, data: DataSummary) -> Self:
        return cls(data.outcome, np.array([arm.patients - (arm.censored or 0) for arm in data.arms.values()], float))

    def allowance(self, scores: Floats, member: Floats | Bools | None = None, arm: int | None = None) -> float:
        """For the mean of `member × scores`, in the units of `Trial.outcome`. It is 0 for an outcome with no bounds.

        Args:
            scores: repeats by patients, under one policy.
            member: how far each patient is in the group, from 0 to 1. Left out, all are.
            arm: the policy's arm. Left out, the smallest is assumed.
        """
        share = 1.0 if member is None else float(member.mean())
        if self.scale.limits is None or share <= 0:
            return 0.0
        low, high = self.scale.limits
        mean = float(scores.mean() if member is None else np.vdot(member, scores) / member.size / share)
        lopsided = min(abs(1 - 2 * (self.scale.natural(mean) - low) / (high - low)), 1.0)
        patients = share * float(self.observed.min() if arm is None else self.observed[arm])
        return share * Z_SQUARED / (patients + Z_SQUARED) * lopsided * (high - low) / self.scale.unit
