"""The numbers that a diagnostic method sees."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from rxrule.arrays import Bools, Floats, Ints
from rxrule.learners.roc import WHOLE_CURVE, Ranking, Window
from rxrule.trial.trial import split


@dataclass(frozen=True)
class Study:
    """Cases, controls and their raw markers. Nothing in it has been learned, so any subset is a fair training set.

    A subset shares the whole study's arrays and names its `rows`, since a study may have tens of thousands of markers.
    """

    # Markers by patients, in the data's own units, with category codes from 0 and NaN for a gap.
    all_values: Floats
    all_case: Bools
    names: tuple[str, ...]
    categorical: Bools
    rows: Ints
    # What the filter screens: a row for each number and for each level of a category.
    ranking: Ranking
    ranked_marker: Ints

    @classmethod
    def of(cls, markers: Floats, case: Bools, names: tuple[str, ...], categorical: Bools) -> Self:
        """From a matrix of patients by markers."""
        values = np.ascontiguousarray(markers.T, dtype=float)
        screened, owners = [values[~categorical]], [np.flatnonzero(~categorical)]
        for marker in np.flatnonzero(categorical):
            gap = np.isnan(values[marker])
            levels = np.unique(values[marker][~gap])
            screened.append(np.where(gap, np.nan, values[marker] == levels[:, None]))
            owners.append(np.full(len(levels), marker))
        ranking = Ranking.of(np.vstack(screened))
        return cls(values, case, names, categorical, np.arange(len(case)), ranking, np.concatenate(owners))

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def case(self) -> Bools:
        return self.all_case[self.rows]

    def values(self, marker: int) -> Floats:
        values: Floats = self.all_values[marker][self.rows]
        return values

    def take(self, rows: Ints) -> Self:
        return replace(self, rows=self.rows[rows])

    def folds(self, count: int, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
        """(training rows, held-out rows) for each fold, each with its share of the cases and of the controls."""
        case = self.case
        count = max(2, min(count, int(case.sum()), int((~case).sum())))
        return split(self.rows, case.astype(np.int64), count, rng)

    def best_markers(self, count: int, window: Window) -> Ints:
        """The pAUC filter: the markers with the highest pAUC alone, in either direction, in their given order."""
        if count >= len(self.names):
            return np.arange(len(self.names))
        areas_of = partial(self.ranking.areas, self.all_case, window, rows=self.rows)
        rising = areas_of()
        falling = 1 - rising if window == WHOLE_CURVE else areas_of(reverse=True)
        areas = np.zeros(len(self.names))
        np.maximum.at(areas, self.ranked_marker, np.maximum(rising, falling))
        contenders = np.flatnonzero(areas >= np.partition(areas, -count)[-count])
        return np.sort(contenders[np.argsort(-areas[contenders], kind="stable")[:count]])
