"""The steps of answering for a new patient that would be slow as NumPy calls on one row."""

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import inlined, kernel
from rxrule.kernels.links import LARGEST_EXPONENT, LINEAR, LOGISTIC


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


@inlined
def _moved(link: int, mean: float, step: float) -> float:
    """The mean once its linear predictor has moved by `step`."""
    if link == LINEAR:
        return mean + step
    factor = np.exp(min(max(step, -LARGEST_EXPONENT), LARGEST_EXPONENT))
    if link == LOGISTIC:
        return float(mean * factor / (1 - mean + mean * factor))
    return float(mean * factor if mean > 0 else mean / factor)


@kernel
def jackknife_spread(refitted: Floats, expected: Floats, multiplier: float, link: int) -> tuple[Floats, Floats]:
    """The parts of an `Uncertainty`, from the root sum of squares of each fold's prediction about its repeat's mean.

    An arm's interval is laid around `expected` on the link's scale, by the delta method.
    """
    patients, repeats, folds, arms = refitted.shape
    half_width, ends = np.empty((patients, arms - 1)), np.empty((patients, arms, 2))
    for i in range(patients):
        for arm in range(arms):
            benefit_squares, own_squares, overall = 0.0, 0.0, 0.0
            for repeat in range(repeats):
                benefit, own = 0.0, 0.0
                for fold in range(folds):
                    benefit += refitted[i, repeat, fold, arm] - refitted[i, repeat, fold, 0]
                    own += refitted[i, repeat, fold, arm]
                benefit, own = benefit / folds, own / folds
                for fold in range(folds):
                    benefit_squares += (refitted[i, repeat, fold, arm] - refitted[i, repeat, fold, 0] - benefit) ** 2
                    own_squares += (refitted[i, repeat, fold, arm] - own) ** 2
                overall += own / repeats
            if arm:
                half_width[i, arm - 1] = multiplier * np.sqrt(benefit_squares)
            slope = 1.0 if link == LINEAR else overall * (1 - overall) if link == LOGISTIC else abs(overall)
            reach = multiplier * np.sqrt(own_squares) / max(slope, 1e-300)
            ends[i, arm, 0] = _moved(link, expected[i, arm], -reach)
            ends[i, arm, 1] = _moved(link, expected[i, arm], reach)
    return half_width, ends


@kernel
def interval_of_benefit(benefit: Floats, half_width: Floats, unit: float, limit: float) -> tuple[Floats, Floats]:
    """benefit ± half_width × unit, kept within ±`limit`."""
    return np.maximum(benefit - half_width * unit, -limit), np.minimum(benefit + half_width * unit, limit)


@kernel
def interval_of_outcome(expected: Floats, ends: Floats, offset: float, slope: float, low: float, high: float) -> Floats:
    """offset + slope × ends, the lower first, kept from `low` to `high` and stretched if need be to hold `expected`."""
    interval = np.empty(ends.shape)
    for i in range(len(ends)):
        for arm in range(ends.shape[1]):
            one, other = offset + slope * ends[i, arm, 0], offset + slope * ends[i, arm, 1]
            interval[i, arm, 0] = min(max(min(one, other), low), expected[i, arm])
            interval[i, arm, 1] = max(min(max(one, other), high), expected[i, arm])
    return interval
