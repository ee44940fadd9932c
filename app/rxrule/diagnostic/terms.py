"""An additive score: one term a marker, each a weighted sum of that marker's weak learners."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from rxrule.cohort.stored import Stored, require
from rxrule.kernels.arrays import Floats
from rxrule.kernels.pauc.learners import add_learners, spline_learners, to_unit_range, with_bowl
from rxrule.kernels.pauc.splines import roughness

MOST_STUMPS = 32
MOST_KNOTS = 12
# Knots closer than this share of their range would make the basis ill-conditioned.
SMALLEST_KNOT_GAP = 1e-4
# The long tail is this many times the short one before a marker counts as skewed.
SKEWED = 3.0
BOWL_DEVIATION = 0.25


class Shape(Stored, ABC):
    """The weak learners of one marker."""

    @abstractmethod
    def learners(self, values: Floats) -> Floats:
        """Learners by values."""

    @abstractmethod
    def check(self) -> int:
        """The number of learners. Raises ValueError unless the arrays are safe to predict from."""

    def roughness(self) -> Floats:
        return np.zeros((self.check(), self.check()))


@dataclass(frozen=True)
class Stumps(Shape):
    kind: ClassVar[str] = "stumps"
    cuts: Floats

    @classmethod
    def of(cls, values: Floats) -> Stumps:
        distinct = np.unique(values)
        above = np.arange(1, len(distinct))
        if len(above) > MOST_STUMPS:
            spread = np.quantile(values, np.arange(1, MOST_STUMPS + 1) / (MOST_STUMPS + 1))
            above = np.unique(np.searchsorted(distinct, spread, "right").clip(1, len(distinct) - 1))
        return cls(distinct[above - 1] / 2 + distinct[above] / 2)

    def learners(self, values: Floats) -> Floats:
        return (values >= self.cuts[:, None]).astype(float)

    def check(self) -> int:
        return _length(self.cuts)


@dataclass(frozen=True)
class Levels(Shape):
    kind: ClassVar[str] = "levels"
    codes: Floats

    @classmethod
    def of(cls, values: Floats) -> Levels:
        codes, counts = np.unique(values, return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:MOST_STUMPS]
        return cls(np.sort(codes[commonest]) if len(codes) > 2 else codes[1:])

    def learners(self, values: Floats) -> Floats:
        return np.equal(values, self.codes[:, None]).astype(float)

    def check(self) -> int:
        return _length(self.codes)


@dataclass(frozen=True)
class Spline(Shape):
    """The paper's natural spline learners, and one more from the same space: a bowl, high at both ends.

    The paper's learners all rise, so a U needs two of them to move at once, which boosting seldom finds.
    """

    kind: ClassVar[str] = "spline"
    # In the marker's own units. The score is flat beyond the outer two.
    knots: Floats
    # If positive, the spline is in log(marker + offset).
    offset: float
    # The bowl is `bowl[0]` times the straight learner plus `bowl[1]` times the first curved one.
    bowl: Floats

    @classmethod
    def of(cls, values: Floats, knots: int, *, log_skewed: bool) -> Spline:
        """For a marker that is not constant."""
        low, middle, high, *spread = np.quantile(values, [0.05, 0.5, 0.95, *np.linspace(0, 1, knots)])
        skewed = log_skewed and spread[0] >= 0 and high - middle > SKEWED * (middle - low)
        offset = float(np.quantile(values[values > 0], 0.05)) if skewed else 0.0
        placed = np.array(spread)
        if high > low:
            # One wild value must not squeeze everyone else into a corner of the range.
            margin = (high - low) / 2
            ceiling = (high + offset) * np.sqrt((high + offset) / (low + offset)) if skewed else high + margin
            placed = placed.clip(low - margin, ceiling)
        unit = cls(placed, offset, np.zeros(2))._unit(placed)
        apart = (np.diff(unit[:-1]) > SMALLEST_KNOT_GAP) & (unit[1:-1] < 1 - SMALLEST_KNOT_GAP)
        spline = cls(placed[np.r_[True, apart, True]], offset, np.zeros(2))
        if len(spline.knots) == 2:
            return spline
        straight, curved = (row - row.mean() for row in spline.learners(values)[:2])
        slope = (straight @ curved) / (straight @ straight)
        scale = BOWL_DEVIATION / max((curved - slope * straight).std(), BOWL_DEVIATION / 100)
        return cls(spline.knots, offset, scale * np.array([-slope, 1.0]))

    def learners(self, values: Floats) -> Floats:
        return spline_learners(np.array(values, float), self.knots, self.offset, self.bowl)

    def roughness(self) -> Floats:
        return with_bowl(with_bowl(roughness(self._unit(self.knots)), self.bowl).T.copy(), self.bowl)

    def check(self) -> int:
        require(2 <= _length(self.knots) <= MOST_KNOTS and _length(self.bowl) == 2, "a spline has the wrong shape")
        require(self.offset == 0 or (0 < self.offset < np.inf and self.knots[0] >= 0), "a spline's offset is wrong")
        require(self.knots[0] < self.knots[-1], "a spline's knots do not increase")
        require((np.diff(self._unit(self.knots)) > SMALLEST_KNOT_GAP / 2).all(), "a spline's knots do not increase")
        return len(self.knots) if len(self.knots) > 2 else 1

    def _unit(self, values: Floats) -> Floats:
        return to_unit_range(values, self.knots, self.offset)


@dataclass(frozen=True)
class Term(Stored):
    """The paper's F_k."""

    kind: ClassVar[str] = "score_term"
    marker: int
    # Each learner's mean over the training patients, which stands in for a gap.
    fill: Floats
    shape: Shape
    coefficients: Floats

    def learners(self, values: Floats) -> Floats:
        return np.where(np.isnan(values), self.fill[:, None], self.shape.learners(values))

    def predict(self, values: Floats) -> Floats:
        values = np.array(values, float)
        return add_learners(self.shape.learners(values), values, self.fill, self.coefficients)


@dataclass(frozen=True)
class AdditiveScore(Stored):
    """The paper's F. A patient is positive if the score is above `cut_off`."""

    kind: ClassVar[str] = "additive_score"
    terms: tuple[Term, ...]
    cut_off: float = 0.0

    def predict(self, values: Callable[[int], Floats], patients: int) -> Floats:
        """`values(marker)` gives that marker for each patient; only the markers in use are asked for."""
        return sum((term.predict(values(term.marker)) for term in self.terms), np.zeros(patients))

    def check(self, markers: int) -> None:
        """Raise ValueError unless the arrays are safe to predict from. A model file is not to be trusted."""
        require(np.isfinite(self.cut_off), "the cut-off is not a number")
        for term in self.terms:
            require(0 <= term.marker < markers, "a term has no marker")
            require(_length(term.coefficients) == _length(term.fill) == term.shape.check(), "a term has the wrong size")


def _length(numbers: Floats) -> int:
    require(numbers.ndim == 1 and np.isfinite(numbers).all(), "a term holds something other than a list of numbers")
    return len(numbers)
