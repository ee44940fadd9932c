"""How the rows were sampled. Every fold, resample and variance comes from here, so that each respects the design."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rxrule.cohort.stored import Stored
from rxrule.kernels.arrays import Floats, Ints

# A resample of fewer units than this varies too little, so smaller strata are resampled together.
FEWEST_TO_RESAMPLE_APART = 10


@dataclass(frozen=True)
class Sampling(Stored):
    """Each array has an entry for each row."""

    kind = "sampling"

    # Equal for rows that are one independent unit, such as a clinic that was randomised whole.
    cluster: Ints
    # The row's place in the whole trial. Equal for copies of one patient in a bootstrap resample.
    original: Ints
    # Equal for rows that were randomised together, such as those of one centre.
    stratum: Ints
    # How many people of the population the row stands for, with mean 1 over the whole trial.
    weight: Floats
    # The rows of the whole trial, of which these may be a fold.
    whole_size: int

    @classmethod
    def independent(cls, size: int) -> Self:
        """Separate patients of equal weight, in one stratum."""
        return cls(np.arange(size), np.arange(size), np.zeros(size, np.int64), np.ones(size), size)

    def take(self, rows: Ints) -> Self:
        parts = {name: getattr(self, name)[rows] for name in ("cluster", "original", "stratum", "weight")}
        return replace(self, **parts)

    def folds(self, group: Ints, count: int, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
        """(training rows, held-out rows) for at most `count` folds, dealt evenly within each `group` and stratum.

        A cluster stays together, and so do its copies. scikit-learn's StratifiedGroupKFold does this job with a Python
        loop over the clusters, which takes longer than a whole fit.
        """
        _, first, cluster = np.unique(self.cluster, return_index=True, return_inverse=True)
        shuffled = rng.permutation(len(first))
        cell = group[first] * (self.stratum.max() + 1) + self.stratum[first]
        fold = np.empty(len(first), np.int64)
        fold[shuffled[np.argsort(cell[shuffled], kind="stable")]] = np.arange(len(first)) % count
        fold = fold[cluster]
        return [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(min(count, len(first)))]

    def resample(self, group: Ints, rng: np.random.Generator) -> Ints:
        """The rows of a bootstrap resample: whole clusters, drawn with replacement within each `group` and stratum."""
        unit, first = self._units
        strata = self.stratum.max() + 2
        cell = group[first] * strata + self.stratum[first] + 1
        cell = np.where(np.bincount(cell)[cell] < FEWEST_TO_RESAMPLE_APART, group[first] * strata, cell)
        counts = np.bincount(cell)
        drawn = np.argsort(cell, kind="stable")[(np.cumsum(counts) - counts)[cell] + rng.integers(0, counts[cell])]
        sizes = np.bincount(unit)
        starts, taken = np.cumsum(sizes) - sizes, sizes[drawn]
        places = np.arange(taken.sum()) + np.repeat(starts[drawn] - (np.cumsum(taken) - taken), taken)
        return np.asarray(np.argsort(unit, kind="stable")[places])

    @property
    def units(self) -> int:
        """How many independent units there are."""
        return len(self._units[1])

    @property
    def is_simple(self) -> bool:
        """Whether the rows are independent and of equal weight."""
        return self.units == len(self.cluster) and not np.ptp(self.weight)

    @cached_property
    def degrees_of_freedom(self) -> float:
        """One fewer than the effective number of units (Kish 1965), in which a few large clusters count for less."""
        return max(float(1 / (np.bincount(self._units[0], self._share) ** 2).sum() - 1), 1.0)

    def mean(self, terms: Floats) -> Floats:
        """The population's mean of `terms`, whose last axis runs over the rows."""
        return np.asarray(np.ascontiguousarray(terms) @ self._share)

    def variance_of_mean(self, terms: Floats) -> Floats:
        """The variance of `mean`, by the jackknife that leaves out one cluster at a time.

        It is (G - 1) / G × Σ (U / (1 - W))² over the G clusters, where W is a cluster's share of the weight and U the
        sum of its weighted residuals: CR3 in Bell and McCaffrey (2002). For independent rows it is s² / n.
        """
        return np.asarray(self._residuals(terms) ** 2 @ self._jackknife_factor)

    def covariance_of_means(self, terms: Floats) -> Floats:
        """The same for several means at once. `terms` is means by rows."""
        residuals = self._residuals(terms)
        return np.asarray((residuals * self._jackknife_factor) @ residuals.T)

    def _residuals(self, terms: Floats) -> Floats:
        """Weighted, and summed within each unit."""
        unit, residuals = self._units[0], (terms - self.mean(terms)[..., None]) * self._share
        if self.units == len(unit):
            return np.asarray(residuals)
        return np.apply_along_axis(lambda row: np.bincount(unit, row).astype(float), -1, residuals)

    @cached_property
    def _share(self) -> Floats:
        return self.weight / self.weight.sum()

    @cached_property
    def _jackknife_factor(self) -> Floats:
        share = np.bincount(self._units[0], self._share)
        return np.asarray((1 - 1 / self.units) / np.maximum(1 - share, 1e-9) ** 2, float)

    @cached_property
    def _units(self) -> tuple[Ints, Ints]:
        """Each row's unit, and each unit's first row. In a resample, each copy of a cluster is a unit of its own."""
        if (np.diff(self.cluster) > 0).all():
            return np.arange(len(self.cluster)), np.arange(len(self.cluster))
        order = np.argsort(self.original, kind="stable")
        copy = np.empty(len(order), np.int64)
        copy[order] = np.arange(len(order)) - np.searchsorted(self.original[order], self.original[order])
        _, first, unit = np.unique(self.cluster + copy * self.whole_size, return_index=True, return_inverse=True)
        return np.argsort(np.argsort(first))[unit], np.sort(first)
