"""The weighted hinge problem with a free intercept, made as small as it can be and then solved to optimality.

minimise  mean(weight * max(0, 1 - side * score)) + lam * |slopes|^2
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
lazy from scipy.linalg import solve_triangular
lazy from scipy.linalg.lapack import dpstrf

from rxrule.kernels.arrays import Bools, Floats
from rxrule.kernels.hinge.dual_ascent import dual_ascent
from rxrule.kernels.hinge.interior_point import Solution, interior_point

OPTIMAL = 1e-9
# A pilot solution rounds the hinge's corner over each of these margins in turn.
ROUNDINGS = (2.0, 1.0, 0.5, 0.25, 0.12, 0.06)
MOST_SHORTLISTS = 4
MANY_COLUMNS = 500
SMALLEST_TO_SHORTLIST = 1500


@dataclass(frozen=True)
class Span:
    """Patients' coordinates in an orthonormal basis of their own span, which needs no more columns than patients."""

    coordinates: Floats
    # The features and the coordinates (a lower triangle) of enough patients to span the rest.
    spanning: Floats
    triangle: Floats

    @classmethod
    def of(cls, features: Floats) -> Self:
        factor, order, rank, _ = dpstrf(features @ features.T, lower=True)
        factor, order = np.tril(factor[:, :rank]), order - 1
        return cls(factor[np.argsort(order)], features[order[:rank]], factor[:rank])

    def slopes(self, along_basis: Floats) -> Floats:
        """The shortest slopes on the features that give the same scores."""
        slopes: Floats = solve_triangular(self.triangle, along_basis, trans="T", lower=True) @ self.spanning
        return slopes


def narrowed(features: Floats) -> Floats:
    """Features with the same inner products, and so the same hinge problems, in no more columns than patients."""
    return Span.of(features).coordinates if features.shape[1] > len(features) else features


def _is_wide(patients: int, columns: int) -> bool:
    """Whether dual ascent is worth a try: an interior-point step costs the square of the columns."""
    return columns > min(2 * patients / 3, MANY_COLUMNS)


@dataclass(frozen=True)
class HingeProblem:
    """A problem that is set up once and solved for any penalty."""

    # Columns by patients: each patient's side times (1, features).
    sided: Floats
    # Sums to 1.
    weight: Floats

    @classmethod
    def of(cls, features: Floats, gains: Floats) -> Self:
        """A patient's side is the sign of their gain, and their weight is its size over the mean size."""
        size = np.abs(gains)
        counts = size > 1e-14 * size.max(initial=0.0)
        if not counts.all():
            features, gains, size = features[counts], gains[counts], size[counts]
        sided = np.empty((1 + features.shape[1], len(gains)), order="F" if _is_wide(*features.shape) else "C")
        sided[0] = np.sign(gains)
        np.multiply(features.T, sided[0], out=sided[1:])
        return cls(sided, size / size.sum())

    def solve(self, lam: float, tolerance: float = OPTIMAL) -> Solution:
        """Stop once the objective is certain to be within `tolerance` of the optimum, as a share of it."""
        columns, size = self.sided.shape
        on_both_sides = abs(self.sided[0].sum()) < size
        if on_both_sides and _is_wide(size, columns - 1):
            if solution := dual_ascent(self.sided, self.weight, lam, tolerance):
                return solution
            if columns > size:
                return self._solve_in_span(lam, tolerance)
        solution = self._solve_by_shortlist(lam, tolerance)
        return solution or interior_point(np.ascontiguousarray(self.sided), self.weight, lam, tolerance)

    @cached_property
    def _span(self) -> Span:
        return Span.of(self.sided[1:].T)

    def _solve_in_span(self, lam: float, tolerance: float) -> Solution:
        sided = np.ascontiguousarray(np.vstack([self.sided[0], self._span.coordinates.T]))
        solution = interior_point(sided, self.weight, lam, tolerance)
        intercept, along_basis = solution.coefficients[0], solution.coefficients[1:]
        return replace(solution, coefficients=np.r_[intercept, self._span.slopes(along_basis)])

    def _pilot(self, lam: float) -> Floats:
        """Nearly the optimum: a Newton step on each of ever sharper roundings of the hinge."""
        coefficients, ridge = np.zeros(len(self.sided)), np.r_[0.0, np.full(len(self.sided) - 1, 2 * lam)]
        for rounding in ROUNDINGS:
            shortfall = (1 - coefficients @ self.sided) / rounding
            # Only the patients on the bend add curvature.
            rows = np.flatnonzero(np.abs(shortfall) < 1)
            bending = self.sided.take(rows, axis=1) * np.sqrt(self.weight[rows] / (2 * rounding))
            gradient = self.sided @ (self.weight * (shortfall.clip(-1, 1) + 1)) / 2 - ridge * coefficients
            coefficients += np.linalg.solve(bending @ bending.T + np.diag(ridge + 1e-9), gradient)
        return coefficients

    def _solve_by_shortlist(self, lam: float, tolerance: float) -> Solution | None:
        """Solve for the patients near a pilot solution's margin, pooling those inside it and dropping those beyond.

        That can only lower the objective, so the smaller problem's bound holds for the whole one.
        """
        columns, size = self.sided.shape
        count = int(np.sqrt(size * columns)) + 4 * columns
        if size < max(5 * count, SMALLEST_TO_SHORTLIST):
            return None
        excess = self._pilot(lam) @ self.sided - 1
        distance = np.abs(excess)
        listed, inside = distance <= np.partition(distance, count)[count], excess < 0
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
