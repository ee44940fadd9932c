"""Finding and making one split of a weighted tree.

The predictors are each arm's indicator and its product with each marker: {T, TY, (1 - T)Y} for two arms, and just the
markers for one. They are never built. A node lists its patients once a marker, by arm and then by value, and in one
arm's product the other arms' patients are a single block at zero.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rxrule.arrays import Floats
from rxrule.learners.kernel import inlined
from rxrule.learners.vector_math import from_ordered_bits, ordered_bits

# Unsigned, since a signed index is tested for counting from the end at every use.
Rows = NDArray[np.uint32]
Records = NDArray[Any]
unsigned = np.uint64

# One arm's patients in one node: how many, and their sums of w, wy and wy².
TALLY = np.dtype([("count", np.int64), ("weight", float), ("total", float), ("squares", float)])
# Gains this close are equal, so that the earlier split wins a tie whatever the rounding.
TIE = 1 + 1e-11
# A share of a node's weight that is lost in the rounding of its sums.
NEGLIGIBLE = 1e-12
# A cut lies this share of the gap under the midpoint, so a patient on the midpoint goes high in any units.
NUDGE = 1e-6
# The rows of the room in which one predictor's cuts are tried.
VALUE, WEIGHT, EXCESS = range(3)


class Split(NamedTuple):
    # The fall in the weighted sum of squares, over the node's weight. For 0/1 outcomes it is half the fall in Gini.
    gain: float
    # -1 if there is no split.
    arm: int
    # The number of markers stands for the arm's indicator.
    marker: int
    # The arm's first patient above the cut, in that marker's list.
    position: int
    cut: float


@inlined
def _between(below: float, above: float) -> float:
    cut = below + (0.5 - NUDGE) * (above - below)
    return cut if cut > below else above


@inlined
def _best_step(steps: Floats, first: int, last: Any, whole: float, least: float, bar: float) -> tuple[float, int]:
    """The largest gain from a cut below one of these steps and, if it passes `bar`, the first step that gives it."""
    # As whole numbers, whose maximum the compiler can vectorise.
    largest = 0
    for step in range(unsigned(first), unsigned(max(first, last + 1))):
        low, excess = steps[WEIGHT, step], steps[EXCESS, step]
        allowed = (steps[VALUE, step - unsigned(1)] < steps[VALUE, step]) & (low > least) & (whole - low > least)
        gain = excess * excess / (low * (whole - low))
        steps[EXCESS, step] = gain = gain if allowed else 0.0
        largest = max(largest, ordered_bits(gain))
    gain, chosen = from_ordered_bits(largest), first
    if gain > bar:
        while steps[EXCESS, unsigned(chosen)] * TIE < gain:
            chosen += 1
    return gain, chosen


@inlined
def best_split(
    order: Rows,
    start: int,
    tallies: Records,
    values: Floats,
    zero: Floats,
    outcome: Floats,
    weight: Floats,
    node: Any,
    steps: Floats,
    min_leaf: int,
    min_gain: float,
) -> Split:
    """The split with the largest gain. Ties go to the earliest predictor and the smallest cut; control comes last."""
    markers, arms = len(values), len(tallies)
    size, whole, mean = node.count, node.weight, node.mean
    bar, least = min_gain, NEGLIGIBLE * whole
    best = Split(0.0, -1, 0, 0, 0.0)
    # Turns below `arms` try the indicators, and the rest the products.
    for turn in range(2 * arms):
        arm = turn + 1 - (arms if turn >= arms else 0)
        arm = 0 if arm == arms else arm
        own = tallies[arm]
        if own.count == 0:
            continue
        first = start
        for earlier in range(arm):
            first += tallies[earlier].count
        end, others = first + own.count, size - own.count
        block_weight, block_excess = whole - own.weight, mean * own.weight - own.total
        if turn < arms:
            if min(own.count, others) >= min_leaf and min(own.weight, block_weight) > least:
                gain = block_excess**2 / (own.weight * block_weight)
                if gain > bar:
                    best, bar = Split(gain, arm, markers, first, 0.5), gain * TIE
            continue
        for marker in range(markers):
            column = unsigned(marker)
            # The block sits before this position.
            block = end
            if others:
                block, span = first, own.count
                while span:
                    half = span >> 1
                    is_below = values[column, order[column, unsigned(block + half)]] < zero[column]
                    block += (span - half) * is_below
                    span = half
            # One step for each patient and one for the block, each with the sums of all that lie below it.
            low_weight = excess = 0.0
            step = unsigned(0)
            for side in range(2):
                for at in range(unsigned(block if side else first), unsigned(end if side else block)):
                    row = order[column, at]
                    steps[VALUE, step], steps[WEIGHT, step], steps[EXCESS, step] = (
                        values[column, row],
                        low_weight,
                        excess,
                    )
                    low_weight += weight[row]
                    excess += weight[row] * (outcome[row] - mean)
                    step += unsigned(1)
                if side or not others:
                    break
                steps[VALUE, step], steps[WEIGHT, step], steps[EXCESS, step] = zero[column], low_weight, excess
                low_weight += block_weight
                excess += block_excess
                step += unsigned(1)
            # The first and last steps that leave enough patients on each side.
            below, above = block - first, end - block
            lowest = min_leaf if min_leaf <= below else max(below + 1, min_leaf + 1 - others) if others else min_leaf
            highest = min_leaf if min_leaf <= above else max(above + 1, min_leaf + 1 - others) if others else min_leaf
            gain, chosen = _best_step(steps, lowest, np.int64(step) - highest, whole, least, bar)
            if gain > bar:
                cut = _between(steps[VALUE, chosen - 1], steps[VALUE, chosen])
                best, bar = Split(gain, arm, marker, first + chosen - (chosen > below), cut), gain * TIE
    return best


@inlined
def others_go_high(marker: int, cut: float, zero: Floats) -> bool:
    """The side taken by patients in every arm but the split's own."""
    return marker < len(zero) and bool(zero[marker] >= cut)


@inlined
def tally(
    rows: Rows, start: int, stop: int, outcome: Floats, weight: Floats, side: int, sides: NDArray[np.uint8], into: Any
) -> None:
    """Sum a run of patients, and note which side they take."""
    whole = total = squares = 0.0
    for at in range(unsigned(start), unsigned(stop)):
        row = rows[at]
        sides[row] = side
        whole += weight[row]
        total += weight[row] * outcome[row]
        squares += weight[row] * outcome[row] * outcome[row]
    into.count, into.weight, into.total, into.squares = stop - start, whole, total, squares


@inlined
def partition(source: Rows, target: Rows, start: int, middle: int, stop: int, sides: NDArray[np.uint8]) -> None:
    """Deal each marker's list into the two children's, keeping its order, without a branch."""
    for marker in range(unsigned(len(source))):
        low, high = unsigned(start), unsigned(middle)
        for at in range(unsigned(start), unsigned(stop)):
            row = source[marker, at]
            side = unsigned(sides[row])
            target[marker, low + (high - low) * side] = row
            high += side
            low += unsigned(1) - side
