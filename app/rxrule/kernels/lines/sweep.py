"""Exact sweeps through the linear rules that mix a current rule with one direction.

With `score` and `change` the two sets of patients' scores, position k in [0, 2] is the rule
(1 - k) * score + (1 - |1 - k|) * change: half a turn, on which each patient changes arm exactly once. The other half
holds the opposite rules. Crossings are counted into buckets, and only a bucket that could hold a record is sorted,
so a sweep costs O(patients).
"""

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import kernel, vector_kernel

# Crossings closer than this are one crossing: what lies between them is rounding error.
NARROWEST_GAP = 1e-8
# Totals closer than this are tied, and the earlier rule stays.
TIE = 1e-8
PATIENTS_PER_BUCKET = 4
FEWEST_BUCKETS = 48
# Rules this many temperatures below the best on the line are never drawn.
COLDEST_DRAW = 8.0


@kernel
def anneal(
    design: Floats, gains: Floats, start: Floats, picks: Ints, loadings: Floats, temperatures: Floats, draws: Floats
) -> Floats:
    """The coefficients with the largest total of `gains` over treated patients on any of a chain of lines.

    `design` is columns by patients, and `gains` are of order 1. Line t runs along `loadings[t]` in the columns
    `picks[t]`. The next line starts from a rule on this one, drawn in proportion to exp(total / temperatures[t]),
    or from the best rule yet where the temperature is 0.
    """
    columns, size = design.shape
    buckets = max(size // PATIENTS_PER_BUCKET, FEWEST_BUCKETS)
    current, best, direction = start.copy(), start.copy(), np.empty(columns)
    score, change, crossing, step = np.empty(size), np.empty(size), np.empty(size), np.empty(size)
    edge, tally, chance = np.empty(buckets + 1), np.empty(2 * buckets), np.empty(2 * buckets)
    shortlist = np.empty(size, np.int64)
    total, record, at_best = _sum(gains), -np.inf, False
    _project(design, current, score)
    for line in range(len(temperatures)):
        if temperatures[line] == 0 and not at_best:
            _mix(current, 0.0, best, 1.0)
            _project(design, current, score)
            at_best = True
        for column in range(columns):
            direction[column] = 0.0
        for pick in range(picks.shape[1]):
            direction[picks[line, pick]] += loadings[line, pick]
        _project(design, direction, change)
        if not _make_perpendicular(current, score, direction, change):
            continue
        treated = _cross(score, change, gains, crossing, step)
        ceiling = _count(crossing, step, treated, total, edge, tally)
        position = 0.0
        if ceiling > record:
            listed = _shortlist(crossing, edge, tally, total, record, shortlist)
            record, position = _best_gap(crossing, step, edge, total, record, shortlist, listed)
            if position != 0:
                at_best = False
                _mix(best, 0.0, current, 1.0)
                _turn(best, direction, position)
        if temperatures[line] > 0:
            position, at_best = _draw(edge, total, temperatures[line], draws[line], chance), False
        elif position == 0:
            continue
        else:
            at_best = True
        _turn(current, direction, position)
        _turn(score, change, position)
    return best


@vector_kernel
def _sum(values: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total


@vector_kernel
def _mix(target: Floats, keep: float, other: Floats, add: float) -> None:
    for i in range(len(target)):
        target[i] = keep * target[i] + add * other[i]


@vector_kernel
def _project(design: Floats, coefficients: Floats, score: Floats) -> None:
    for i in range(len(score)):
        score[i] = 0.0
    for column in range(len(coefficients)):
        if coefficients[column] != 0:
            _mix(score, 1.0, design[column], coefficients[column])


@kernel
def _turn(rule: Floats, direction: Floats, position: float) -> None:
    """Move to a position on the line; a negative position is the opposite of the rule there."""
    keep = 1 - abs(position)
    add = 1 - abs(keep)
    length = np.copysign(np.sqrt(keep * keep + add * add), position)
    _mix(rule, keep / length, direction, add / length)


@vector_kernel
def _make_perpendicular(rule: Floats, score: Floats, direction: Floats, change: Floats) -> bool:
    """Leave `change` uncorrelated with `score` and as large, which spreads the crossings. False if nothing is left."""
    scores, both, changes = 0.0, 0.0, 0.0
    for i in range(len(score)):
        scores += score[i] * score[i]
        both += score[i] * change[i]
        changes += change[i] * change[i]
    left = changes - both * both / scores
    if not left > 1e-6 * changes + 1e-12:
        return False
    stretch = np.sqrt(scores / left)
    _mix(change, stretch, score, -stretch * both / scores)
    _mix(direction, stretch, rule, -stretch * both / scores)
    return True


@vector_kernel
def _cross(score: Floats, change: Floats, gains: Floats, crossing: Floats, step: Floats) -> float:
    """Where each patient changes arm and what that adds to the total. Returns the total at position 0."""
    treated = 0.0
    for i in range(len(score)):
        share = abs(score[i]) / (abs(score[i]) + abs(change[i]) + 1e-300)
        positive = score[i] > 0
        crossing[i] = 2 - share if positive == (change[i] > 0) else share
        step[i] = -gains[i] if positive else gains[i]
        treated += gains[i] if positive else 0.0
    return treated


@kernel
def _bucket(crossing: float, buckets: int) -> int:
    return min(int(crossing * (0.5 * buckets)), buckets - 1)


@vector_kernel
def _count(crossing: Floats, step: Floats, treated: float, total: float, edge: Floats, tally: Floats) -> float:
    """Fill in the total at each bucket's edge, and each bucket's rises and falls. Returns a bound for the line."""
    buckets = len(edge) - 1
    for slot in range(len(tally)):
        tally[slot] = 0.0
    for i in range(len(step)):
        tally[np.uint64(2 * _bucket(crossing[i], buckets) + (step[i] < 0))] += step[i]
    highest, lowest = treated, treated
    for bucket in range(buckets):
        edge[bucket] = treated
        highest = max(highest, treated + tally[2 * bucket])
        lowest = min(lowest, treated + tally[2 * bucket + 1])
        treated += tally[2 * bucket] + tally[2 * bucket + 1]
    edge[buckets] = treated
    return max(highest, total - lowest)


@kernel
def _shortlist(crossing: Floats, edge: Floats, tally: Floats, total: float, record: float, shortlist: Ints) -> int:
    """List, in order of crossing, the patients in buckets that could beat the record. Returns how many."""
    buckets, listed = len(edge) - 1, 0
    for bucket in range(buckets):
        # From here on a bucket's first slot holds its bound.
        tally[2 * bucket] = max(edge[bucket] + tally[2 * bucket], total - edge[bucket] - tally[2 * bucket + 1])
    for i in range(len(crossing)):
        if tally[np.uint64(2 * _bucket(crossing[i], buckets))] > record:
            shortlist[listed] = i
            listed += 1
    stride = listed
    while stride > 1:  # Shell sort
        stride = max(stride * 5 // 13, 1)
        for place in range(stride, listed):
            patient, hole = shortlist[place], place
            while hole >= stride and crossing[shortlist[hole - stride]] > crossing[patient]:
                shortlist[hole] = shortlist[hole - stride]
                hole -= stride
            shortlist[hole] = patient
    return listed


@kernel
def _best_gap(
    crossing: Floats, step: Floats, edge: Floats, total: float, record: float, shortlist: Ints, listed: int
) -> tuple[float, float]:
    """The new record and the middle of the gap that set it, or the old record and position 0.

    Such a gap has its nearest crossing on each side in the shortlist, since their buckets reach that total.
    """
    position, treated, previous = 0.0, 0.0, -1
    for place in range(listed):
        patient = shortlist[place]
        bucket = _bucket(crossing[patient], len(edge) - 1)
        treated = (treated if bucket == previous else edge[bucket]) + step[patient]
        previous = bucket
        # The last gap runs on into the first gap of the opposite rules.
        end = crossing[shortlist[place + 1]] if place + 1 < listed else 2 + crossing[shortlist[0]]
        if end - crossing[patient] > NARROWEST_GAP and max(treated, total - treated) > record:
            record, position = max(treated, total - treated) + TIE, (crossing[patient] + end) / 2
            if position > 2:
                position = 2 - position
            if treated < total - treated:
                position = -position
    return record, position


@kernel
def _draw(edge: Floats, total: float, temperature: float, draw: float, chance: Floats) -> float:
    """The position of a bucket's edge, or of its opposite, drawn in proportion to exp(its total / temperature)."""
    buckets, highest, mass = len(edge) - 1, -np.inf, 0.0
    for bucket in range(buckets):
        chance[bucket], chance[buckets + bucket] = edge[bucket + 1], total - edge[bucket + 1]
        highest = max(highest, max(chance[bucket], chance[buckets + bucket]))
    floor = highest - COLDEST_DRAW * temperature
    for slot in range(2 * buckets):
        if chance[slot] >= floor:
            mass += np.exp((chance[slot] - highest) / temperature)
        chance[slot] = mass
    slot = 0
    while slot < 2 * buckets - 1 and chance[slot] <= draw * mass:
        slot += 1
    return 2 * (slot + 1) / buckets if slot < buckets else -2 * (slot + 1 - buckets) / buckets
