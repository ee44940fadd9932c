"""The numbers that a diagnostic method sees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from rxrule.cohort.encoding import Layout, Scaling, lay_out
from rxrule.cohort.sampling import Sampling
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.pauc.roc import WHOLE_CURVE, MarkerRanks, Window
from rxrule.trial.markers import Marker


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
    ranking: MarkerRanks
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
        ranking = MarkerRanks.of(np.vstack(screened))
        return cls(values, case, names, categorical, np.arange(len(case)), ranking, np.concatenate(owners))

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def case(self) -> Bools:
        return self.all_case[self.rows]

    @property
    def smaller_group(self) -> int:
        return int(min(self.case.sum(), (~self.case).sum()))

    def values(self, marker: int) -> Floats:
        values: Floats = self.all_values[marker][self.rows]
        return values

    def take(self, rows: Ints) -> Self:
        return replace(self, rows=self.rows[rows])

    def folds(self, count: int, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
        """(training rows, held-out rows) for each fold, each with its share of the cases and of the controls."""
        count = max(2, min(count, self.smaller_group))
        return Sampling.independent(len(self.all_case)).take(self.rows).folds(self.case.astype(np.int64), count, rng)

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


@dataclass(frozen=True)
class Inputs:
    """What a score can have a term for: each marker, then the products that `interactions` asks for."""

    names: tuple[str, ...]
    categorical: Bools
    # For each product, its two markers; and how to multiply them.
    factors: tuple[tuple[int, int], ...]
    involved: list[int]
    layout: Layout

    @classmethod
    def of(cls, markers: Sequence[Marker], interactions: Sequence[tuple[str, str]]) -> Self:
        """A pair is skipped unless both of its markers are given."""
        place = {marker.name: index for index, marker in enumerate(markers)}
        pairs = [pair for pair in dict.fromkeys(interactions) if place.keys() >= set(pair)]
        involved = sorted({place[name] for pair in pairs for name in pair})
        layout = lay_out([markers[index] for index in involved], pairs)
        products = layout.names[len(layout.source) :]
        sources = zip(layout.source[layout.left], layout.source[layout.right], strict=True)
        factors = tuple((involved[left], involved[right]) for left, right in sources)
        categorical = np.array([marker.type == "categorical" for marker in markers] + [False] * len(products), bool)
        return cls((*place, *products), categorical, factors, involved, layout)

    def values(self, markers: Floats) -> Floats:
        """Patients by inputs, from raw marker values. A product with a gap is a gap."""
        if not self.factors:
            return markers
        simple, width = len(self.layout.source), self.layout.width
        unchanged = Scaling(np.full(simple, np.nan), np.zeros(width), np.ones(width))
        return np.hstack([markers, self.layout.encode(markers[:, self.involved], unchanged)[:, simple:]])

    def markers_behind(self, index: int) -> tuple[int, ...]:
        product = index - (len(self.names) - len(self.factors))
        return (index,) if product < 0 else self.factors[product]
