"""One weighted tree, grown and pruned as R's rpart does it, for two classes or a continuous outcome.

The outcome is good when high, so rpart's response is 1 - outcome. Markers are sorted once, and a tree then costs
patients × markers × depth. benchmarks/speed/trees.py compares it with the libraries.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import inlined, uncounted_kernel
from rxrule.kernels.trees.bins import Bins, best_binned_split, count_arm, count_children, deal, make_bins
from rxrule.kernels.trees.splitting import (
    NEGLIGIBLE,
    TALLY,
    Records,
    RowLists,
    Split,
    best_split,
    others_go_high,
    partition,
    tally,
)

LEAF = -1
# rpart ignores a gain below this share of the largest that it has seen.
SMALLEST_GAIN = 1e-10
# The lists that the root reads. Deeper nodes alternate between lists 0 and 1.
ROOT_LISTS = 2
# The most nodes that one fit may keep, which is 256 MB once stored.
MAX_NODES = 2**24
# What pruning counts as a node's risk. The first two are rpart's "class" and "anova".
MISCLASSIFIED, SQUARED_ERROR, DEVIANCE = range(3)

NODE = np.dtype(
    [(name, np.int64) for name in ("parent", "child", "first_grown", "split", "splits", "depth", "lists")]
    + [(name, np.int64) for name in ("start", "count", "unseen_start", "unseen_count", "arms", "shelf", "listed")]
    + [(name, float) for name in ("weight", "mean", "value", "cut", "risk", "leaf_risk", "bound", "ratio")]
)


class Controls(NamedTuple):
    """The defaults are rpart's, for two classes."""

    min_split: int = 20
    min_leaf: int = 7
    max_depth: int = 30
    # A split must pay for itself with this share of the root's risk...
    cp: float = 0.01
    # ...plus this many times what a split made at random would save: a χ² statistic. Not for MISCLASSIFIED.
    penalty: float = 0.0
    risk: int = MISCLASSIFIED
    # Part the arms before any other split, and never prune that away.
    arms_first: bool = False
    # A node's value leans on its parent's as if that were this many more patients.
    smoothing: float = 0.0
    # Cut each marker only between this many bins, which needs `arms_first`. With 0, every cut is tried.
    bins: int = 0
    # With bins, a node of fewer patients than this is not grown past a split that fails to pay for itself...
    look_ahead: int = 0
    # ...and one of fewer than this hands its children only its better markers.
    search_all: int = 0


class Grower(NamedTuple):
    """A sample, sorted, and the room to grow one tree at a time on it."""

    # Markers by patients.
    values: Floats
    # Where each marker's product with an arm's indicator puts the other arms.
    zero: Floats
    arm: Ints
    outcome: Floats
    # Lists by markers by the patients who have weight. With bins there is one list for all markers.
    order: RowLists
    # Patients of no weight, who count towards `min_split` and nothing else.
    unseen: RowLists
    sides: NDArray[np.uint8]
    nodes: Records
    # Nodes by arms.
    tallies: Records
    queue: Ints
    bins: Bins
    controls: Controls


class TreeArrays(NamedTuple):
    """Trees laid end to end, as `Forest` holds them."""

    split: Ints
    number: Floats
    # Each split's low child. The high child follows it.
    child: Ints
    # Where each tree starts, and the last one ends.
    starts: Ints


def node_risk(binary: bool, *, as_rpart: bool) -> int:
    """`Controls.risk` for an outcome of 0 and 1, or for a continuous one."""
    if not binary:
        return SQUARED_ERROR
    return MISCLASSIFIED if as_rpart else DEVIANCE


def make_grower(
    markers: Floats, arm: Ints, arms: int, outcome: Floats, weight: Floats, zero: Floats, controls: Controls
) -> Grower:
    """Later weights must be zero for the same patients as `weight`."""
    values = np.array(markers.T, float, order="C")
    observed = weight > 0
    by_arm = [np.flatnonzero(observed & (arm == each)) for each in range(arms)]
    keys = values[:1] if controls.bins else values
    order = np.empty((ROOT_LISTS + 1, len(keys), observed.sum()), np.uint32)
    order[ROOT_LISTS] = np.hstack([rows[np.argsort(keys[:, rows], axis=1, kind="stable")] for rows in by_arm])
    most_nodes = 2 * (order.shape[2] // controls.min_leaf + arms)
    return Grower(
        values=values,
        zero=zero,
        arm=np.array(arm, np.int64),
        outcome=np.array(outcome, float),
        order=order,
        unseen=np.flatnonzero(~observed).astype(np.uint32),
        sides=np.empty(len(arm), np.uint8),
        nodes=np.empty(most_nodes, NODE),
        tallies=np.empty((most_nodes, arms), TALLY),
        queue=np.empty(most_nodes, np.int64),
        bins=make_bins(values, np.flatnonzero(observed), outcome, controls.bins, controls.max_depth),
        controls=controls,
    )


def make_store(grower: Grower, trees: int) -> TreeArrays:
    """Only the pages that trees are written to take up memory."""
    room = max(min(trees * len(grower.nodes), MAX_NODES), 2 * len(grower.nodes))
    return TreeArrays(np.empty(room, np.int64), np.empty(room), np.empty(room, np.int64), np.zeros(trees + 1, np.int64))


@inlined
def is_full(grower: Grower, store: TreeArrays, slot: int) -> bool:
    """Whether a tree after the one in `slot` might not fit."""
    return bool(store.starts[slot + 1] + len(grower.nodes) > len(store.split))


@inlined
def _summarise(node: Any, tallies: Records, risk: int) -> None:
    count = arms = 0
    whole = total = squares = 0.0
    for arm in range(len(tallies)):
        count += tallies[arm].count
        arms += tallies[arm].count > 0
        whole += tallies[arm].weight
        total += tallies[arm].total
        squares += tallies[arm].squares
    node.count, node.arms, node.weight = count, arms, whole
    node.mean = total / whole if count else 0.0
    if risk == MISCLASSIFIED:
        node.risk = min(total, whole - total)
    elif risk == SQUARED_ERROR:
        node.risk = max(squares - total * node.mean, 0.0)
    elif 0 < node.mean < 1:
        node.risk = -2 * (total * math.log(node.mean) + (whole - total) * math.log(1 - node.mean))
    else:
        node.risk = 0.0


@inlined
def _may_split(node: Any, controls: Controls, price: float) -> bool:
    return bool(
        node.count + node.unseen_count >= controls.min_split
        and node.count >= 2 * controls.min_leaf
        and node.depth < controls.max_depth
        and node.risk > price
    )


@inlined
def _parts_arms(node: Any, controls: Controls) -> bool:
    return controls.arms_first and bool(node.arms > 1)


@inlined
def _settle(node: Any, first: Any, second: Any) -> None:
    """Set the risk that a split saves for each split under it, counting a child as a leaf if it would be cut first."""
    weak, strong = (first, second) if second.ratio > first.ratio else (second, first)
    node.leaf_risk, node.splits = weak.leaf_risk + strong.leaf_risk, weak.splits + strong.splits + 1
    if (node.risk - node.leaf_risk) / node.splits > weak.ratio:
        node.leaf_risk, node.splits = weak.risk + strong.leaf_risk, strong.splits + 1
        if (node.risk - node.leaf_risk) / node.splits > strong.ratio:
            node.leaf_risk, node.splits = weak.risk + strong.risk, 1
    node.ratio = (node.risk - node.leaf_risk) / node.splits


@inlined
def _plant(grower: Grower, weight: Floats, size: int) -> float:
    """Set up the root, and return the risk that a split must save (rpart's alpha)."""
    rows, root, controls = grower.order[ROOT_LISTS, 0], grower.nodes[0], grower.controls
    start, squared_weight = 0, 0.0
    for arm in range(grower.tallies.shape[1]):
        stop = start
        while stop < size and grower.arm[rows[stop]] == arm:
            squared_weight += weight[rows[stop]] ** 2
            stop += 1
        tally(rows, start, stop, grower.outcome, weight, 0, grower.sides, grower.tallies[0, arm])
        start = stop
    _summarise(root, grower.tallies[0], controls.risk)
    root.start = root.unseen_start = root.depth = 0
    root.unseen_count, root.lists = len(grower.unseen), ROOT_LISTS
    root.value, root.bound = root.mean, root.risk
    dispersion = 1.0 if controls.risk == DEVIANCE else root.risk / root.weight
    by_chance = dispersion * squared_weight / root.weight
    # The margin keeps a split that saves exactly the price from surviving on rounding.
    return float(controls.cp * root.risk + controls.penalty * by_chance + NEGLIGIBLE * root.weight)


@inlined
def _tally_sorted(grower: Grower, weight: Floats, index: int, split: Split, others_high: bool) -> None:
    """Sum both children from the list of the split's marker, in which each arm's two sides are runs."""
    node = grower.nodes[index]
    rows = grower.order[node.lists, split.marker if split.marker < len(grower.values) else 0]
    start = node.start
    for arm in range(grower.tallies.shape[1]):
        stop = start + grower.tallies[index, arm].count
        middle = split.position if arm == split.arm else start if others_high else stop
        for side in range(2):
            begin, end = (middle, stop) if side else (start, middle)
            tally(rows, begin, end, grower.outcome, weight, side, grower.sides, grower.tallies[node.child + side, arm])
        start = stop


@inlined
def _deal_and_tally(grower: Grower, weight: Floats, index: int, split: Split) -> None:
    """With bins: list both children and sum the smaller. The larger is the rest, unless rounding would swamp that."""
    node, tallies = grower.nodes[index], grower.tallies
    rows, stop = grower.order[int(node.lists == 0), 0], node.start + node.count
    deal(grower.order[node.lists, 0], rows, node.start, stop, grower.values[split.marker], split)
    smaller = int(stop - split.position < split.position - node.start)
    for turn in range(2):
        side = smaller ^ turn
        for arm in range(tallies.shape[1]):
            tallies[node.child + side, arm] = tallies[index, arm]
        own, other = tallies[node.child + side, split.arm], tallies[node.child + smaller, split.arm]
        if turn and other.weight < 0.9 * own.weight:
            own.count, own.weight = own.count - other.count, own.weight - other.weight
            own.total, own.squares = own.total - other.total, own.squares - other.squares
        else:
            begin, end = (split.position, stop) if side else (node.start, split.position)
            tally(rows, begin, end, grower.outcome, weight, side, grower.sides, own)


@inlined
def _divide(grower: Grower, weight: Floats, index: int, split: Split, price: float) -> None:
    """Give a node's patients to its children."""
    node, controls, markers = grower.nodes[index], grower.controls, len(grower.values)
    low, high = grower.nodes[node.child], grower.nodes[node.child + 1]
    others_high = others_go_high(split.marker, split.cut, grower.zero)
    binned = controls.bins > 0 and split.marker < markers
    if binned:
        _deal_and_tally(grower, weight, index, split)
    else:
        _tally_sorted(grower, weight, index, split, others_high)

    unseen, boundary = grower.unseen, node.unseen_start
    for at in range(node.unseen_start, node.unseen_start + node.unseen_count):
        row, goes_high = unseen[at], others_high
        if grower.arm[row] == split.arm:
            goes_high = split.marker == markers or grower.values[split.marker, row] >= split.cut
        unseen[at], unseen[boundary] = unseen[boundary], row
        boundary += not goes_high
    low.unseen_start, low.unseen_count = node.unseen_start, boundary - node.unseen_start
    high.unseen_start, high.unseen_count = boundary, node.unseen_count - low.unseen_count

    parted, needs_lists = _parts_arms(node, controls), False
    for side in range(2):
        child = grower.nodes[node.child + side]
        _summarise(child, grower.tallies[node.child + side], controls.risk)
        child.parent, child.depth, child.lists = index, node.depth + (not parted), int(node.lists == 0)
        leaning = 0.0 if parted else controls.smoothing / (controls.smoothing + child.count)
        child.value = child.mean + leaning * (node.value - child.mean)
        needs_lists |= parted or _may_split(child, controls, price)
    low.start, high.start = node.start, node.start + low.count
    # The child with the better outcome is grown first.
    node.first_grown = node.child + (high.mean > low.mean)
    if binned:
        low.listed = high.listed = 0
        if needs_lists and (node.count >= controls.look_ahead or node.risk - low.risk - high.risk > price):
            low.shelf = high.shelf = node.shelf
            grower.nodes[node.first_grown].shelf += 1
            small, large = (high, low) if high.count < low.count else (low, high)
            rows = grower.order[small.lists, 0, small.start : small.start + small.count]
            count_children(grower.bins, rows, node, small, large, node.count < controls.search_all)
    elif needs_lists:
        source, target = grower.order[node.lists], grower.order[low.lists]
        partition(source, target, node.start, high.start, node.start + node.count, grower.sides)


@inlined
def _search(grower: Grower, weight: Floats, index: int, min_gain: float) -> Split:
    node, min_leaf = grower.nodes[index], grower.controls.min_leaf
    if not grower.controls.bins:
        lists, tallies = grower.order[node.lists], grower.tallies[index]
        return best_split(
            lists, node.start, tallies, grower.values, grower.zero, grower.outcome, weight, node, min_leaf, min_gain
        )
    rows = grower.order[node.lists, 0, node.start : node.start + node.count]
    if node.depth == 0:
        count_arm(grower.bins, rows, grower.outcome, weight, node)
    if node.listed == 0:
        return Split(0.0, -1, 0, 0, 0.0)
    return best_binned_split(grower.bins, node, grower.arm[rows[0]], min_leaf, min_gain)


@inlined
def _write(grower: Grower, store: TreeArrays, slot: int) -> None:
    """Store the tree level by level, an order from which each node's children follow."""
    queue, start = grower.queue, store.starts[slot]
    queue[0], at, queued = 0, 0, 1
    while at < queued:
        node = grower.nodes[queue[at]]
        store.split[start + at] = node.split
        store.number[start + at] = node.value if node.split == LEAF else node.cut
        if node.split != LEAF:
            store.child[start + at] = start + queued
            queue[queued], queue[queued + 1] = node.child, node.child + 1
            queued += 2
        at += 1
    store.starts[slot + 1] = start + queued


@uncounted_kernel
def grow(grower: Grower, weight: Floats, size: int, store: TreeArrays, slot: int) -> None:
    """Fit a tree to the first `size` patients of the root's lists, and store it in `slot`, the next free one.

    Pruning is bottom-up, as each subtree is finished. Like rpart, a node inherits a bound on what a split could save.
    """
    nodes, controls, markers = grower.nodes, grower.controls, len(grower.values)
    price = _plant(grower, weight, size)
    index, used, largest_gain = 0, 1, 0.0
    while True:
        node = nodes[index]
        split = Split(0.0, -1, 0, 0, 0.0)
        if _parts_arms(node, controls):
            last = grower.tallies.shape[1] - 1
            while grower.tallies[index, last].count == 0:
                last -= 1
            split = Split(0.0, last, markers, node.start + node.count - grower.tallies[index, last].count, 0.5)
        elif node.bound > price and _may_split(node, controls, price):
            split = _search(grower, weight, index, max(SMALLEST_GAIN * largest_gain / node.weight, NEGLIGIBLE**2))
            largest_gain = max(largest_gain, split.gain * node.weight)

        if split.arm >= 0:
            node.split, node.cut, node.child = split.arm * (markers + 1) + split.marker, split.cut, used
            _divide(grower, weight, index, split, price)
            index = node.first_grown
            nodes[index].bound = np.inf if _parts_arms(node, controls) else min(node.risk, node.bound) - price
            used += 2
            continue

        node.split, node.splits, node.leaf_risk, node.ratio = LEAF, 0, node.risk, price
        while index and index != nodes[nodes[index].parent].first_grown:
            second, index = nodes[index], nodes[index].parent
            node = nodes[index]
            _settle(node, nodes[node.first_grown], second)
            if node.ratio <= price and not _parts_arms(node, controls):
                node.split, node.splits, node.leaf_risk, used = LEAF, 0, node.risk, node.child
        if index == 0:
            break
        first, node = nodes[index], nodes[nodes[index].parent]
        saving = max((node.risk - first.leaf_risk) / (first.splits + 1), node.risk - first.risk)
        index = 2 * node.child + 1 - index
        nodes[index].bound = np.inf if _parts_arms(node, controls) else min(saving, node.bound) - price
    _write(grower, store, slot)
