"""Stored trees, and predicting from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rxrule.arrays import Floats, Ints
from rxrule.learners.kernel import inlined, kernel
from rxrule.learners.rule import Rule, require
from rxrule.learners.tree import LEAF, Store
from rxrule.learners.tree_split import Rows, others_go_high, unsigned

# Patients are predicted in blocks that stay in the processor's cache.
BLOCK = 2048
THINNED_TREES = 8


class Router(NamedTuple):
    """The room to send patients down one tree at a time."""

    # Two lists of patients, which a node and its children use in turn.
    rows: Rows
    # The nodes still to visit: node, list, start, stop.
    pending: Ints
    # Arms by patients: the leaf reached.
    leaf: Ints


def make_router(patients: int, arms: int) -> Router:
    rows = np.empty((2, patients), np.uint32)
    # Pending nodes have patients, and never the same ones.
    return Router(rows, np.empty((patients + 1, 4), np.int64), np.empty((arms, patients), np.int64))


@inlined
def _route(split: Ints, number: Floats, child: Ints, values: Floats, zero: Floats, arm: int, router: Router) -> None:
    """Find each patient's leaf if given `arm`. Patients move in groups, so that no branch depends on one of them."""
    rows, pending, leaf = router
    markers, size = values.shape
    for row in range(size):
        rows[0, row] = row
    node, side, start, stop, waiting = 0, 0, 0, size, 0
    while True:
        while split[node] != LEAF:
            owner, marker = divmod(unsigned(split[node]), unsigned(markers + 1))
            cut, node = number[node], child[node]
            if np.int64(owner) != arm:
                node += others_go_high(int(np.int64(marker)), cut, zero)
                continue
            if np.int64(marker) == markers:
                node += 1
                continue
            source, target = unsigned(side), unsigned(1 - side)
            low, high = unsigned(start), unsigned(stop - 1)
            for at in range(unsigned(start), unsigned(stop)):
                patient = rows[source, at]
                goes_high = unsigned(values[marker, patient] >= cut)
                rows[target, low] = rows[target, high] = patient
                low += unsigned(1) - goes_high
                high -= goes_high
            side, middle = 1 - side, int(np.int64(low))
            if middle == start:
                node += 1
            elif middle < stop:
                pending[waiting, 0], pending[waiting, 1] = node + 1, side
                pending[waiting, 2], pending[waiting, 3] = middle, stop
                waiting, stop = waiting + 1, middle
        for at in range(unsigned(start), unsigned(stop)):
            leaf[unsigned(arm), rows[unsigned(side), at]] = node
        if waiting == 0:
            break
        waiting -= 1
        node, side, start, stop = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2], pending[waiting, 3]


@kernel
def predict_tree(
    split: Ints,
    number: Floats,
    child: Ints,
    values: Floats,
    zero: Floats,
    overall: Floats,
    binary: bool,
    router: Router,
    expected: Floats,
) -> None:
    """Write one tree's expected outcomes, arms by patients. Arms that share a leaf differ as they do in `overall`."""
    arms, size, leaf = len(overall), values.shape[1], router.leaf
    differ = False
    for arm in range(arms):
        _route(split, number, child, values, zero, arm, router)
        for i in range(size):
            expected[arm, i] = number[unsigned(leaf[arm, i])]
        differ |= overall[arm] != overall[0]
    if not differ:
        return
    for arm in range(arms):
        for i in range(size):
            sharing, total, lowest, highest = 0, 0.0, np.inf, -np.inf
            for other in range(arms):
                if leaf[other, i] == leaf[arm, i]:
                    sharing, total = sharing + 1, total + overall[other]
                    lowest, highest = min(lowest, overall[other]), max(highest, overall[other])
            if sharing > 1:
                shift = expected[arm, i] - total / sharing
                # Risks move together to stay within 0 and 1, which keeps their differences.
                expected[arm, i] = overall[arm] + (min(max(shift, -lowest), 1 - highest) if binary else shift)


@kernel
def _add_trees(
    store: Store,
    child: Ints,
    share: Floats,
    values: Floats,
    zero: Floats,
    overall: Floats,
    binary: bool,
    router: Router,
    expected: Floats,
    total: Floats,
) -> None:
    for tree in range(len(share)):
        root = store.starts[tree]
        split, number = store.split[root:], store.number[root:]
        predict_tree(split, number, child[root:], values, zero, overall, binary, router, expected)
        for arm in range(len(overall)):
            for i in range(values.shape[1]):
                total[arm, i] += share[tree] * expected[arm, i]


def select(store: Store, slots: Ints) -> Store:
    """A copy that holds only the trees in `slots`."""
    sizes = store.starts[slots + 1] - store.starts[slots]
    starts = np.concatenate(([0], np.cumsum(sizes)))
    nodes = np.arange(starts[-1]) + np.repeat(store.starts[slots] - starts[:-1], sizes)
    return Store(store.split[nodes], store.number[nodes], starts)


@dataclass(frozen=True)
class Forest(Rule):
    """A weighted sum of trees, at 16 bytes a node. Nodes go level by level, so no pointer needs to be stored."""

    kind = "forest"

    # -1 for a leaf, or arm × (markers + 1) + marker, where the last "marker" is the arm's indicator.
    split: Ints
    # A leaf's value or a split's cut. Values below the cut go to the first child.
    number: Floats
    # Where each tree starts, and the last one ends.
    starts: Ints
    share: Floats
    # Where each marker's product with an arm's indicator puts the other arms.
    zero: Floats
    # The trial's mean outcome by arm, which decides between arms in one leaf. All 0 leaves them tied.
    overall: Floats
    binary: bool

    @cached_property
    def _child(self) -> Ints:
        """Each split's first child, counted from its root: the k-th split's children are nodes 2k - 1 and 2k."""
        is_split = self.split != LEAF
        before = np.cumsum(is_split) - is_split
        return 1 + 2 * (before - np.repeat(before[self.starts[:-1]], np.diff(self.starts)))

    def predict(self, markers: Floats) -> Floats:
        require(markers.shape[1] == len(self.zero), "the trees were grown on a different number of markers")
        store, arms = Store(self.split, self.number, self.starts), len(self.overall)
        router = make_router(min(len(markers), BLOCK), arms)
        predicted = np.empty((len(markers), arms))
        for start in range(0, len(markers), BLOCK):
            values = np.array(markers[start : start + BLOCK].T, float, order="C")
            expected, total = np.zeros((2, arms, values.shape[1]))
            _add_trees(
                store, self._child, self.share, values, self.zero, self.overall, self.binary, router, expected, total
            )
            predicted[start : start + BLOCK] = total.T
        return np.clip(predicted, 0, 1) if self.binary else predicted

    def check(self, columns: int, arms: int) -> None:
        floats = (self.number, self.share, self.zero, self.overall)
        for arrays, dtype in (((self.split, self.starts), np.int64), (floats, np.float64)):
            for array in arrays:
                require(isinstance(array, np.ndarray) and array.dtype == dtype, "a tree array has the wrong type")
                require(array.ndim == 1 and np.isfinite(array).all(), "a tree array is not a list of finite numbers")
        require(isinstance(self.binary, bool), "the trees do not say whether the outcome is binary")
        require(len(self.zero) == columns and len(self.overall) == arms, "the trees do not fit the markers and arms")
        nodes, starts = len(self.split), self.starts
        require(len(self.number) == nodes and len(starts) == len(self.share) + 1 > 1, "tree arrays differ in length")
        in_order = starts[0] == 0 and starts[-1] == nodes and (starts[1:] > starts[:-1]).all()
        require(in_order, "the trees do not lie end to end")
        require(((self.split >= LEAF) & (self.split < arms * (columns + 1))).all(), "a split names no marker")
        is_split, sizes = self.split != LEAF, np.diff(starts)
        splits = np.add.reduceat(is_split.astype(np.int64), starts[:-1])
        require((sizes == 2 * splits + 1).all(), "a split does not have two children")
        place = np.arange(nodes) - np.repeat(starts[:-1], sizes)
        require((self._child > place)[is_split].all(), "a split comes after its children")
        with np.errstate(over="ignore", invalid="ignore"):
            reach = np.abs(self.share).sum() * (np.abs(self.number[~is_split]).max() + np.abs(self.overall).sum())
        require(reach < 1e100, "the trees' values are too large")

    def thinned(self) -> Self:
        """A handful of trees, evenly spaced through the run by their shares."""
        if len(self.share) <= THINNED_TREES:
            return self
        reached = np.cumsum(self.share)
        step = reached[-1] / THINNED_TREES
        slots, counts = np.unique(np.searchsorted(reached, (np.arange(THINNED_TREES) + 0.5) * step), return_counts=True)
        kept = select(Store(self.split, self.number, self.starts), slots)
        return replace(self, split=kept.split, number=kept.number, starts=kept.starts, share=counts * step)
