"""The steps of answering for a new patient that would be slow as NumPy calls on one row."""

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import kernel


@kernel
def unusual_cells(values: Floats, limits: Floats) -> Ints:
    """The flat positions of the gaps and of the values that the trial did not have.

    `limits` has a row for each marker: its lowest value, its highest, and 1 if it took only those two.
    """
    found = np.empty(values.shape, np.bool_)
    for index in range(len(values)):
        for place in range(len(limits)):
            value, low, high = values[index, place], limits[place, 0], limits[place, 1]
            found[index, place] = not low <= value <= high or (limits[place, 2] > 0 and low < value < high)
    return np.flatnonzero(found)


@kernel
def jackknife_spread(expected: Floats, multiplier: float) -> Floats:
    """The root sum of squares of each fold's benefit about its repeat's mean."""
    patients, repeats, folds, arms = expected.shape
    spread = np.empty((patients, arms - 1))
    for i in range(patients):
        for arm in range(1, arms):
            squares = 0.0
            for repeat in range(repeats):
                mean = 0.0
                for fold in range(folds):
                    mean += (expected[i, repeat, fold, arm] - expected[i, repeat, fold, 0]) / folds
                for fold in range(folds):
                    squares += (expected[i, repeat, fold, arm] - expected[i, repeat, fold, 0] - mean) ** 2
            spread[i, arm - 1] = multiplier * np.sqrt(squares)
    return spread


@kernel
def interval_of_benefit(benefit: Floats, half_width: Floats, unit: float, limit: float) -> tuple[Floats, Floats]:
    """benefit ± half_width × unit, kept within ±`limit`."""
    return np.maximum(benefit - half_width * unit, -limit), np.minimum(benefit + half_width * unit, limit)
