"""A rule that was fitted with one more column than a new patient has, averaged over that column's values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rxrule.cohort.stored import require
from rxrule.kernels.arrays import Bools, Floats
from rxrule.rules.rule import Rule, Uncertainty

MOST_VALUES = 100


@dataclass(frozen=True)
class AveragedRule(Rule):
    kind = "averaged"

    inner: Rule
    # Equally likely values of the last column.
    values: Floats

    def predict(self, markers: Floats) -> Floats:
        return np.asarray(np.mean([self.inner.predict(each) for each in self._completed(markers)], axis=0))

    def predict_with_uncertainty(self, markers: Floats) -> tuple[Floats, Uncertainty | None]:
        """An average is at most as uncertain as its parts are on average, so these intervals err on the wide side."""
        expected, parts = zip(*map(self.inner.predict_with_uncertainty, self._completed(markers)), strict=True)
        known = [part for part in parts if part is not None]
        uncertainty = Uncertainty(*(np.mean(each, axis=0) for each in zip(*known, strict=True))) if known else None
        return np.mean(expected, axis=0), uncertainty

    def reads(self, columns: int) -> Bools:
        return self.inner.reads(columns + 1)[:-1]

    def check(self, columns: int, arms: int) -> None:
        require(self.values.ndim == 1 and 0 < len(self.values) <= MOST_VALUES, "the values have the wrong shape")
        require((np.abs(self.values) < 1e3).all(), "a value is out of range")
        require(self.inner.gives_outcomes and not isinstance(self.inner, AveragedRule), "that rule cannot be averaged")
        self.inner.check(columns + 1, arms)

    def thinned(self) -> Self:
        return replace(self, inner=self.inner.thinned())

    def _completed(self, markers: Floats) -> Iterator[Floats]:
        return (np.column_stack([markers, np.full(len(markers), value)]) for value in self.values)
