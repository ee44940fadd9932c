"""Finding and making one split of a weighted tree.

The predictors are each arm's indicator and its product with each marker: {T, TY, (1 - T)Y} for two arms, and just the
markers for one. They are never built. A node lists its patients once a marker, by arm and then by value, and in one
arm's product the other arms' patients are a single block at zero.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rxrule.kernels.arrays import Floats
from rxrule.kernels.compiling import inlined

# Unsigned, since a signed index is tested for counting from the end at every use.
RowLists = NDArray[np.uint32]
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
def between(below: float, above: float) -> float:
    cut = below + (0.5 - NUDGE) * (above - below)
    return cut if cut > below else above


@inlined
def best_split(
    order: RowLists,
    start: int,
    tallies: Records,
    values: Floats,
    zero: Floats,
    outcome: Floats,
    weight: Floats,
    node: Any,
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
            low_weight = excess = 0.0
            begin, stop, passed = first, block, 0
            while True:
                for at in range(unsigned(begin), unsigned(stop)):
                    row = order[column, at]
                    # Free of division and seldom true, so every other test waits behind it.
                    if excess * excess > bar * low_weight * (whole - low_weight):
                        position = np.int64(at)
                        low_count = position - first + passed
                        if min(low_count, size - low_count) >= min_leaf and min(low_weight, whole - low_weight) > least:
                            below = zero[column]
                            if position > begin:
                                below = values[column, order[column, at - unsigned(1)]]
                            if below < values[column, row]:
                                gain = excess * excess / (low_weight * (whole - low_weight))
                                cut = between(below, values[column, row])
                                best, bar = Split(gain, arm, marker, int(position), cut), gain * TIE
                    low_weight += weight[row]
                    excess += weight[row] * (outcome[row] - mean)
                if passed == others:
                    break
                if min(block - first, size - block + first) >= min_leaf and min(low_weight, whole - low_weight) > least:
                    gain = excess * excess / (low_weight * (whole - low_weight))
                    if gain > bar:
                        cut = between(values[column, order[column, unsigned(block - 1)]], zero[column])
                        best, bar = Split(gain, arm, marker, block, cut), gain * TIE
                low_weight += block_weight
                excess += block_excess
                begin, stop, passed = block, end, others
    return best


@inlined
def others_go_high(marker: int, cut: float, zero: Floats) -> bool:
    """The side taken by patients in every arm but the split's own."""
    return marker < len(zero) and bool(zero[marker] >= cut)


@inlined
def tally(
    rows: RowLists,
    start: int,
    stop: int,
    outcome: Floats,
    weight: Floats,
    side: int,
    sides: NDArray[np.uint8],
    into: Any,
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
def partition(source: RowLists, target: RowLists, start: int, middle: int, stop: int, sides: NDArray[np.uint8]) -> None:
    """Deal each marker's list into the two children's, keeping its order, without a branch."""
    for marker in range(unsigned(len(source))):
        low, high = unsigned(start), unsigned(middle)
        for at in range(unsigned(start), unsigned(stop)):
            row = source[marker, at]
            side = unsigned(sides[row])
            target[marker, low + (high - low) * side] = row
            high += side
            low += unsigned(1) - side
