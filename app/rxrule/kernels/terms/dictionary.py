"""The terms that a trial's markers allow: where ramps may start and end, and which arms a term may act in."""

from typing import NamedTuple

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import kernel, vector_kernel
from rxrule.kernels.terms.ramps import BEND, FOLD, LOW, MOST_RAMPS, OFFSET, SLOPE, ramp_at

SHAPES = 7
LINE, BENT_LINE, PARABOLA, HINGE, STEP, SLANT, ARCH = range(SHAPES)
# A term is a row of integers: how many ramps it has, its pattern over the arms, then the choices for each ramp.
ORDER, PATTERN, FIRST_RAMP = range(3)
CHOICES = 5
MARKER, SHAPE, POSITION, WIDTH, SIDE = range(CHOICES)
TERM_FIELDS = FIRST_RAMP + MOST_RAMPS * CHOICES
# The pattern of a term that acts in every arm. All others change the treatment's effect.
PROGNOSTIC = 0
POSITIONS = 256
# Lines go flat this many times the range of the middle 80% beyond it: at 3.2 standard deviations of a normal marker.
FENCE = 0.75
# A ramp has at most this bend, or its inverse.
SHARPEST_BEND = 30.0
# How far a term that few patients have is held back from being as large, overall, as any other.
RARITY = 0.01


class Dictionary(NamedTuple):
    # Markers by quantiles, from the least value to the greatest.
    knots: Floats
    # Markers by (low, high).
    fences: Floats
    # The bend that puts a marker's median half way up its line.
    bend: Floats
    # Markers by (straight, bent): the line's mean height. It is -1 for a marker with two values.
    centre: Floats


class MarkersByArm(NamedTuple):
    """Patients sorted by arm."""

    # Markers by patients.
    values: Floats
    arm_starts: Ints
    # Patterns by arms: what a term is multiplied by.
    patterns: Floats


def dictionary_of(values: Floats) -> Dictionary:
    """For markers by patients, none of them constant."""
    even = np.linspace(0, 1, POSITIONS + 1)
    # Knots lie closer in the tails, where a small group may behave quite unlike the rest.
    levels = (even + np.sin(even * np.pi / 2) ** 2) / 2
    place = np.concatenate([levels, [0.1, 0.5, 0.9]]) * (values.shape[1] - 1)
    ordered, below = np.sort(values, axis=1), np.minimum(place.astype(np.int64), values.shape[1] - 2)
    quantiles = ordered[:, below] + (place - below) * (ordered[:, below + 1] - ordered[:, below])
    knots, (lower, median, upper) = np.ascontiguousarray(quantiles[:, :-3]), quantiles[:, -3:].T
    least, greatest = ordered[:, 0], ordered[:, -1]
    knots[:, -1] = greatest
    margin = np.where(upper > lower, FENCE * (upper - lower), np.inf)
    low, high = np.maximum(least, lower - margin), np.minimum(greatest, upper + margin)
    tiny = (high - low) / SHARPEST_BEND
    bend = np.maximum(median - low, tiny) / np.maximum(high - median, tiny)
    rise = np.clip((values - low[:, None]) / (high - low)[:, None], 0, 1)
    centre = np.column_stack([rise.mean(axis=1), (rise / (rise + bend[:, None] * (1 - rise))).mean(axis=1)])
    centre[((ordered == least[:, None]) | (ordered == greatest[:, None])).all(axis=1)] = -1.0
    return Dictionary(knots, np.column_stack([low, high]), bend, centre)


def arm_patterns(arms: int) -> tuple[Floats, Floats]:
    """The prognostic pattern and those of an effect, with the prior share of each of the latter.

    An effect sets one arm against the others, or all treatments against control. It may move both sides, or one alone.
    """
    alone = np.eye(arms)
    treated = 1 - alone[0]
    patterns, shares = [np.ones(arms), treated - 0.5, treated, alone[0]], [0.4, 0.45, 0.15]
    if arms > 2:
        patterns += [*(alone[1:] - 1 / arms), *alone[1:]]
        shares += [0.5 / (arms - 1)] * (2 * arms - 2)
    return np.array(patterns), np.array(shares) / sum(shares)


@kernel
def lay_ramps(term: Ints, dictionary: Dictionary, ramps: Floats) -> None:
    """Turn a term's choices into `ramps`, places by fields."""
    knots, fences, bend, centre = dictionary
    for place in range(term[ORDER]):
        at = FIRST_RAMP + place * CHOICES
        marker, shape, side = term[at + MARKER], term[at + SHAPE], term[at + SIDE]
        low, high = fences[marker, 0], fences[marker, 1]
        ramps[place, BEND], ramps[place, FOLD], ramps[place, OFFSET] = 1.0, 0.0, side
        if centre[marker, 0] < 0:
            pass
        elif shape == LINE:
            ramps[place, OFFSET] = centre[marker, 0]
        elif shape == BENT_LINE:
            ramps[place, BEND], ramps[place, OFFSET] = bend[marker], centre[marker, 1]
        elif shape == PARABOLA:
            ramps[place, BEND], ramps[place, FOLD], ramps[place, OFFSET] = bend[marker] if side else 1.0, 1.0, 1.0
        else:
            first, last = term[at + POSITION], term[at + POSITION] + 1
            if shape in (SLANT, ARCH):
                half = (POSITIONS + 3 * term[at + WIDTH]) // (6 if shape == ARCH else 12)
                first, last = max(first - half, 2), min(last + half, POSITIONS - 2)
            # Among tied values a ramp reaches to the next value up, or failing that down.
            while last < POSITIONS and knots[marker, last] <= knots[marker, first]:
                last += 1
            while first > 0 and knots[marker, last] <= knots[marker, first]:
                first -= 1
            if shape == HINGE:
                low, high = (
                    (min(low, knots[marker, first]), knots[marker, last])
                    if side
                    else (knots[marker, first], max(high, knots[marker, last]))
                )
            else:
                low, high = knots[marker, first], knots[marker, last]
            ramps[place, FOLD] = shape == ARCH
        ramps[place, LOW], ramps[place, SLOPE] = low, 1 / max(high - low, 1e-50)


@vector_kernel
def fill_column(term: Ints, ramps: Floats, sample: MarkersByArm, column: Floats) -> tuple[float, float]:
    """The term for each patient, centred and then multiplied by its pattern. Gives its mean and its squared size."""
    values, arm_starts, patterns = sample
    size = len(column)
    for i in range(size):
        column[i] = 1.0
    total = 0.0
    for place in range(term[ORDER]):
        marker, total = term[FIRST_RAMP + place * CHOICES + MARKER], 0.0
        low, slope, bend = ramps[place, LOW], ramps[place, SLOPE], ramps[place, BEND]
        fold, offset = ramps[place, FOLD], ramps[place, OFFSET]
        for i in range(size):
            column[i] *= ramp_at(values[marker, i], low, slope, bend, fold, offset)
            total += column[i]
    mean, squares, fourths = total / size, 0.0, 0.0
    for arm in range(len(arm_starts) - 1):
        multiplier = patterns[term[PATTERN], arm]
        for i in range(np.uint64(arm_starts[arm]), np.uint64(arm_starts[arm + 1])):
            centred = column[i] - mean
            squares += centred * centred
            fourths += (centred * centred) * (centred * centred)
            column[i] = centred * multiplier
    # A term that is the same for everyone gets a size that leaves its coefficient at nothing.
    return mean, squares / size + RARITY * fourths / squares if squares > 1e-12 * size else 1e6
