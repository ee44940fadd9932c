"""The weighted hinge problem with a free intercept, made as small as it can be and then solved to optimality.

minimise  mean(weight * max(0, 1 - side * score)) + lam * |slopes|^2
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rxrule.arrays import Bools, Floats
from rxrule.learners.interior_point import Solution, interior_point

OPTIMAL = 1e-9
# The patients in a pilot sample are this multiple of patients^(2/3) * columns^(1/2), and a shortlist has twice as many.
PILOT = 0.7
MOST_SHORTLISTS = 4
SMALLEST_TO_SHORTLIST = 3000


@dataclass(frozen=True)
class Span:
    """Patients' coordinates in an orthonormal basis of their own span, which needs no more columns than patients."""

    coordinates: Floats
    # The features and the coordinates (a lower triangle) of enough patients to span the rest.
    spanning: Floats
    triangle: Floats

    @classmethod
    def of(cls, features: Floats) -> Self:
        from scipy.linalg.lapack import dpstrf

        factor, order, rank, _ = dpstrf(features @ features.T, lower=True)
        factor, order = np.tril(factor[:, :rank]), order - 1
        return cls(factor[np.argsort(order)], features[order[:rank]], factor[:rank])

    def slopes(self, along_basis: Floats) -> Floats:
        """The shortest slopes on the features that give the same scores."""
        from scipy.linalg import solve_triangular

        slopes: Floats = solve_triangular(self.triangle, along_basis, trans="T", lower=True) @ self.spanning
        return slopes


def narrowed(features: Floats) -> Floats:
    """Features with the same inner products, and so the same hinge problems, in no more columns than patients."""
    return Span.of(features).coordinates if features.shape[1] > len(features) else features


@dataclass(frozen=True)
class HingeProblem:
    """A problem that is set up once and solved for any penalty."""

    # Columns by patients: each patient's side times (1, features).
    sided: Floats
    # Sums to 1.
    weight: Floats
    # With more columns than patients, `sided` holds coordinates in this span.
    span: Span | None

    @classmethod
    def of(cls, features: Floats, gains: Floats) -> Self:
        """A patient's side is the sign of their gain, and their weight is its size over the mean size."""
        size = np.abs(gains)
        counts = size > 1e-14 * size.max(initial=0.0)
        if not counts.all():
            features, gains, size = features[counts], gains[counts], size[counts]
        span = Span.of(features) if features.shape[1] > len(features) > 0 else None
        columns = (span.coordinates if span else features).T
        sided = np.empty((1 + len(columns), len(gains)))
        sided[0] = np.sign(gains)
        np.multiply(columns, sided[0], out=sided[1:])
        return cls(sided, size / size.sum(), span)

    def solve(self, lam: float, tolerance: float = OPTIMAL) -> Solution:
        """Stop once the objective is certain to be within `tolerance` of the optimum, as a share of it."""
        solution = self._solve_by_shortlist(lam, tolerance) or interior_point(self.sided, self.weight, lam, tolerance)
        if not self.span:
            return solution
        intercept, along_basis = solution.coefficients[0], solution.coefficients[1:]
        return replace(solution, coefficients=np.r_[intercept, self.span.slopes(along_basis)])

    def _solve_by_shortlist(self, lam: float, tolerance: float) -> Solution | None:
        """Solve for the patients near a pilot solution's margin, pooling those inside it and dropping those beyond.

        That can only lower the objective, so the smaller problem's bound holds for the whole one.
        """
        columns, size = self.sided.shape
        pilot = int(PILOT * size ** (2 / 3) * columns**0.5)
        if size < max(6 * pilot, SMALLEST_TO_SHORTLIST):
            return None
        # Sampling in proportion to weight makes the best use of a small pilot.
        drawn = np.searchsorted(np.cumsum(self.weight), (np.arange(pilot) + 0.5) / pilot)
        rough = interior_point(self.sided.take(drawn, axis=1), np.full(pilot, 1 / pilot), lam, 1e-3)
        excess = rough.coefficients @ self.sided - 1
        distance = np.abs(excess)
        listed, inside = distance <= np.partition(distance, 2 * pilot)[2 * pilot], excess < 0
        for _ in range(MOST_SHORTLISTS):
            if np.count_nonzero(listed) > size / 2:
                break
            found = interior_point(*self._pool(listed, inside & ~listed), lam, tolerance / 2)
            shortfall, slopes = 1 - found.coefficients @ self.sided, found.coefficients[1:]
            objective = float(self.weight @ np.maximum(shortfall, 0) + lam * slopes @ slopes)
            gap = max(objective - found.objective + found.gap, 0.0)
            if gap <= tolerance * objective:
                return Solution(found.coefficients, objective, gap)
            listed |= inside != (shortfall > 0)
        return None

    def _pool(self, listed: Bools, pooled: Bools) -> tuple[Floats, Floats]:
        """The listed patients, and for each side one more who is the weighted mean of the pooled."""
        rows = np.flatnonzero(listed)
        sided, weight = [self.sided.take(rows, axis=1)], [self.weight[rows]]
        for side in (self.sided[0] > 0, self.sided[0] < 0):
            total = self.sided @ (self.weight * (pooled & side))
            if total[0] != 0:
                sided.append(total[:, None] / abs(total[0]))
                weight.append(np.abs(total[:1]))
        return np.hstack(sided), np.concatenate(weight)
