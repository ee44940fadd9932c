"""Finding one arm's splits from histograms of binned markers, as LightGBM does (Ke et al. 2017).

Only the smaller child's patients are counted: the larger child's histogram is its parent's less that. Sums are whole
numbers, so the subtraction is exact. They only choose the cut: risks and leaves' values come from the true weights.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import inlined, uncounted_kernel
from rxrule.kernels.trees.splitting import TIE, RowLists, Split, between, unsigned

# A bin's number fits in a byte.
MOST_BINS = 256
# A cell of a histogram has two sums. One holds the weight in its low bits and the count above; the other holds wy.
SIZE, TOTAL = range(2)
WEIGHT_BITS = 38
ONE_PATIENT = 1 << WEIGHT_BITS
# The largest outcome, in the whole numbers that are summed.
OUTCOME_RANGE = 2.0**22
# No shortlist is cut to fewer markers than this.
SHORTLIST = 32


class Bins(NamedTuple):
    """Binned markers, and room for the histograms of the nodes that wait to be split, each on a numbered shelf."""

    # Markers by patients.
    codes: NDArray[np.uint8]
    # Each marker's number of bins, and by markers and bins their lowest and highest values.
    number: Ints
    lowest: Floats
    highest: Floats
    # What one unit of the outcome is in whole numbers.
    scale: float
    # Patients by (SIZE, TOTAL): what each adds to a cell in this tree, and the same in the order of one node's list.
    amounts: Ints
    gathered: Ints
    # Shelves by places: the markers that a node searches.
    shortlist: Ints
    # Shelves by places by bins by (SIZE, TOTAL). The last shelf is for counting, and is left empty.
    cells: Ints
    # The latest search's best gain at each place, and one marker's gain at each bin.
    gains: Floats
    by_bin: Floats


def make_bins(values: Floats, observed: Ints, outcome: Floats, bins: int, depth: int) -> Bins:
    """Put each row of `values` into at most `bins` bins, by the `observed` patients. With 0 bins, an empty stand-in."""
    markers, patients = values.shape if bins else (0, 0)
    codes, number = np.zeros((markers, patients), np.uint8), np.empty(markers, np.int64)
    lowest, highest = np.zeros((2, markers, bins))
    for marker in range(markers):
        distinct, which, ties = np.unique(values[marker, observed], return_inverse=True, return_counts=True)
        place = np.arange(len(distinct))
        if len(distinct) > bins:
            # Quantiles alone would spend the bins on ties, and put a far group of outliers in with the bulk.
            by_patients, by_values = (np.cumsum(ties) - ties / 2) / len(observed), place / len(distinct)
            by_range = (distinct - distinct[0]) / (distinct[-1] - distinct[0])
            place = ((by_patients + by_values + by_range) * (bins / 3)).astype(np.int64)
        opens = np.append(True, place[1:] > place[:-1])
        codes[marker, observed] = (np.cumsum(opens) - 1)[which]
        used = number[marker] = opens.sum()
        lowest[marker, :used], highest[marker, :used] = distinct[opens], distinct[np.append(opens[1:], True)]
    return Bins(
        codes=codes,
        number=number,
        lowest=lowest,
        highest=highest,
        scale=OUTCOME_RANGE / (float(np.abs(outcome[observed]).max(initial=0)) or 1.0),
        amounts=np.empty((patients, 2), np.int64),
        gathered=np.empty((patients, 2), np.int64),
        shortlist=np.empty((depth + 1, markers), np.int64),
        cells=np.zeros((depth + 2, markers, bins, 2), np.int64),
        gains=np.empty(markers),
        by_bin=np.empty(bins),
    )


@inlined
def _count(codes: NDArray[np.uint8], marker: int, rows: RowLists, gathered: Ints, cells: Ints) -> None:
    for at in range(unsigned(len(rows))):
        code, size, total = codes[unsigned(marker), rows[at]], gathered[at, SIZE], gathered[at, TOTAL]
        cells[code, SIZE] += size
        cells[code, TOTAL] += total


@uncounted_kernel
def count_arm(bins: Bins, rows: RowLists, outcome: Floats, weight: Floats, node: Any) -> None:
    """Make the histograms of a node that holds a whole arm, which is `rows`."""
    codes, amounts, gathered, cells = bins.codes, bins.amounts, bins.gathered, bins.cells
    unit = 0.5 * ONE_PATIENT / node.weight
    for at in range(unsigned(len(rows))):
        row = rows[at]
        # Rounded up, so that nobody weighs nothing.
        whole = np.int64(weight[row] * unit) + 1
        amounts[row, SIZE] = gathered[at, SIZE] = ONE_PATIENT + whole
        amounts[row, TOTAL] = gathered[at, TOTAL] = whole * np.int64(outcome[row] * bins.scale)
    node.shelf, node.listed = 0, len(codes)
    for marker in range(len(codes)):
        bins.shortlist[0, marker] = marker
        for code in range(unsigned(bins.number[marker])):
            cells[0, marker, code, SIZE] = cells[0, marker, code, TOTAL] = 0
        _count(codes, marker, rows, gathered, cells[0, marker])


@inlined
def _bar_for_shortlist(gains: Floats) -> float:
    """The mean gain, lowered until a third of the markers reach it: one strong marker can lift it past the rest."""
    bar = 0.0
    for gain in gains:
        bar += max(gain, 0.0) / len(gains)
    for _ in range(50):
        passed = 0
        for gain in gains:
            passed += gain >= bar
        if passed >= max(len(gains) // 3, SHORTLIST):
            return float(bar)
        bar *= 0.8
    return 0.0


@uncounted_kernel
def count_children(bins: Bins, rows: RowLists, node: Any, small: Any, large: Any, shorten: bool) -> None:
    """Make both children's histograms, given the `rows` of the smaller. One child takes over its parent's shelf.

    With `shorten`, they search only the markers that did best in `node`, which was searched last.
    """
    codes, amounts, gathered, cells, shortlist = bins.codes, bins.amounts, bins.gathered, bins.cells, bins.shortlist
    for at in range(unsigned(len(rows))):
        gathered[at, SIZE], gathered[at, TOTAL] = amounts[rows[at], SIZE], amounts[rows[at], TOTAL]
    bar = _bar_for_shortlist(bins.gains[: node.listed]) if shorten and node.listed > SHORTLIST else 0.0
    counted, kept = cells[-1, 0], unsigned(0)
    shelf, small_shelf, large_shelf = unsigned(node.shelf), unsigned(small.shelf), unsigned(large.shelf)
    for place in range(unsigned(node.listed)):
        # Even a bar of 0 drops the markers that cannot be cut, here or further down.
        if bins.gains[place] < bar:
            continue
        marker = shortlist[small_shelf, kept] = shortlist[large_shelf, kept] = shortlist[shelf, place]
        _count(codes, marker, rows, gathered, counted)
        for code in range(unsigned(bins.number[marker])):
            size, total = counted[code, SIZE], counted[code, TOTAL]
            size_left, total_left = cells[shelf, place, code, SIZE] - size, cells[shelf, place, code, TOTAL] - total
            cells[small_shelf, kept, code, SIZE], cells[small_shelf, kept, code, TOTAL] = size, total
            cells[large_shelf, kept, code, SIZE], cells[large_shelf, kept, code, TOTAL] = size_left, total_left
            counted[code, SIZE] = counted[code, TOTAL] = 0
        kept += unsigned(1)
    small.listed = large.listed = kept


@uncounted_kernel
def best_binned_split(bins: Bins, node: Any, arm: int, min_leaf: int, min_gain: float) -> Split:
    """As `best_split`, for a node of one arm. A gain of -1 is noted for a marker that cannot be cut."""
    cells, by_bin, shelf, one = bins.cells, bins.by_bin, unsigned(node.shelf), unsigned(1)
    size = total = 0
    for each in range(unsigned(bins.number[bins.shortlist[shelf, 0]])):
        size, total = size + cells[shelf, 0, each, SIZE], total + cells[shelf, 0, each, TOTAL]
    whole = float(size % ONE_PATIENT)
    mean, fewest, too_many = total / whole, min_leaf * ONE_PATIENT, (node.count - min_leaf + 1) * ONE_PATIENT
    bar, best_place, best_code = min_gain * bins.scale**2, -1, unsigned(0)
    for place in range(node.listed):
        size, total, first, top = 0, 0, unsigned(0), -1.0
        while True:
            size += cells[shelf, unsigned(place), first, SIZE]
            total += cells[shelf, unsigned(place), first, TOTAL]
            if size >= fewest:
                break
            first += one
        code = first
        while size < too_many:
            low_weight = float(size & (ONE_PATIENT - 1))
            excess = total - mean * low_weight
            gain = by_bin[code] = excess * excess / (low_weight * (whole - low_weight))
            top = gain if gain > top else top
            code += one
            size += cells[shelf, unsigned(place), code, SIZE]
            total += cells[shelf, unsigned(place), code, TOTAL]
        bins.gains[place] = top
        if top > bar:
            bar, best_place, best_code = top * TIE, place, first
            while by_bin[best_code] * TIE < top:
                best_code += one
    if best_place < 0:
        return Split(0.0, -1, 0, 0, 0.0)
    size, above, marker = 0, best_code + one, bins.shortlist[shelf, best_place]
    for each in range(above):
        size += cells[shelf, best_place, each, SIZE]
    while cells[shelf, best_place, above, SIZE] == 0:
        above += one
    cut = between(bins.highest[marker, best_code], bins.lowest[marker, above])
    return Split(bar / (TIE * bins.scale**2), arm, marker, node.start + (size >> WEIGHT_BITS), cut)


@uncounted_kernel
def deal(source: RowLists, target: RowLists, start: int, stop: int, values: Floats, split: Split) -> None:
    """Deal a node's list into its children's, keeping its order, without a branch."""
    low, high = unsigned(start), unsigned(split.position)
    for at in range(unsigned(start), unsigned(stop)):
        row = source[at]
        side = unsigned(values[row] >= split.cut)
        target[high if side else low] = row
        high += side
        low += unsigned(1) - side
