"""Hashes of a trial's patients, by which the same patients are known again in a supposedly new trial.

With coarse markers, different patients often look the same. So a match is evidence only where chance cannot explain it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from rxrule.cohort.stored import Stored
from rxrule.kernels.arrays import Floats, Ints

# More markers than this tell patients apart no better.
MOST_MARKERS = 64
# How seldom each test may take a truly new trial for the old one.
FALSE_ALARM = 1e-6
# Below this share of patients who are like no other, a part of the trial could pass for new patients.
LEAST_DISTINCT = 0.5


@dataclass(frozen=True)
class Fingerprints(Stored):
    """Each array has an entry for each patient, in the order of the rows."""

    kind = "fingerprints"

    # Of the markers and the arm, which stay the same when another outcome is chosen.
    baseline: Ints
    # Of those and the outcome.
    whole: Ints
    # Of the patient's id. Empty where the trial has none.
    name: Ints

    @classmethod
    def of(cls, columns: Floats, ids: pd.Series[str] | None) -> Self:
        """`columns` are those that `comparable` gives."""
        cells = pd.util.hash_array(columns.view(np.uint32).ravel()).reshape(columns.shape)
        # Another odd multiplier for each column, so that swapping two values changes the sum.
        cells *= np.arange(1, 2 * columns.shape[1], 2, dtype=np.uint64)
        names = np.empty(0, np.uint64) if ids is None else pd.util.hash_array(ids.to_numpy(object), categorize=False)
        return cls(cells[:, :-1].sum(axis=1).view(np.int64), cells.sum(axis=1).view(np.int64), names.view(np.int64))

    @property
    def distinctive(self) -> bool:
        """Whether any sizeable part of this trial would be recognised."""
        return bool((np.unique_counts(self.whole).counts == 1).sum() >= LEAST_DISTINCT * len(self.whole))


def comparable(values: Floats, arm: Ints, outcome: Floats) -> Floats:
    """Patients by (markers, arm, outcome), in single precision: all that Stata, for one, keeps by default."""
    columns = np.column_stack([values[:, :MOST_MARKERS], arm, outcome]).clip(-1e38, 1e38) + 0.0
    return np.ascontiguousarray(np.where(np.isnan(columns), np.inf, columns), np.float32)


def shared_patient(first: Fingerprints, second: Fingerprints, columns: Floats) -> int | None:
    """A row of the second trial, whose `columns` are given, if the two trials share patients beyond chance."""
    places = np.arange(len(first.whole)), np.arange(len(second.whole))
    for ours, theirs, cells in (
        (first.whole, second.whole, columns),
        (first.baseline, second.baseline, columns[:, :-1]),
    ):
        for rows in (
            _matches_too_exact(ours, theirs, cells),
            _pairs_too_often_split(ours, theirs),
            _same_name_and_values(first.name, second.name, ours, theirs),
            _same_name_and_values(*places, ours, theirs),
        ):
            if len(rows):
                return int(rows.min())
    return None


def _matches_too_exact(first: Ints, second: Ints, cells: Floats) -> Ints:
    """Even one match is too many where nobody repeats within a trial and the values have many digits."""
    matches = np.flatnonzero(np.isin(second, first))
    if not len(matches) or any(len(np.unique_values(trial)) < len(trial) for trial in (first, second)):
        return matches[:0]
    log_chance = np.zeros(len(matches))
    for column in cells.T:
        _, value, counts = np.unique(column, return_inverse=True, return_counts=True)
        # Good and Turing's estimate of how often a value that was seen once comes again.
        again = min(1.0, (2 * (counts == 2).sum() + 1) / max((counts == 1).sum(), 1))
        log_chance += np.log(np.where(counts == 1, again, counts)[value[matches]] / len(second))
    return np.asarray(matches[log_chance + np.log(len(first) * len(second)) < np.log(FALSE_ALARM)])


def _pairs_too_often_split(first: Ints, second: Ints) -> Ints:
    """Two patients who are alike by chance are in different trials no more often than any two patients."""
    pooled = np.concatenate([first, second])
    _, pattern, counts = np.unique(pooled, return_inverse=True, return_counts=True)
    split = np.flatnonzero((counts[pattern[len(first) :]] == 2) & np.isin(second, first))
    by_chance = 2 * len(first) * len(second) / (len(pooled) * (len(pooled) - 1))
    return _beyond_chance(split, int((counts == 2).sum()), by_chance)


def _same_name_and_values(first_names: Ints, second_names: Ints, first: Ints, second: Ints) -> Ints:
    """Two trials may both number their patients from 1, but then patient 7 is not the same in both."""
    _, ours, theirs = np.intersect1d(first_names, second_names, return_indices=True)
    # In a sorted file, neighbours are alike far more often than any two patients.
    neighbours = (np.mean(trial[1:] == trial[:-1]) for trial in (first, second))
    any_two = (((np.unique_counts(trial).counts / len(trial)) ** 2).sum() for trial in (first, second))
    return _beyond_chance(theirs[first[ours] == second[theirs]], len(ours), float(max(*neighbours, *any_two)))


def _beyond_chance(hits: Ints, tries: int, chance: float) -> Ints:
    return hits if len(hits) and bdtrc(len(hits) - 1, tries, chance) < FALSE_ALARM else hits[:0]
