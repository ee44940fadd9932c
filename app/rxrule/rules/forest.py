"""Stored trees, and predicting from them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rxrule.cohort.stored import require
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import kernel
from rxrule.kernels.trees.growing import LEAF, Store
from rxrule.kernels.trees.splitting import Rows, others_go_high, unsigned
from rxrule.rules.rule import Rule

# Patients are predicted in blocks that stay in the processor's cache.
BLOCK = 2048
THINNED_TREES = 8
# Too few to gain from going down a tree in groups.
FEW_PATIENTS = 16


class Router(NamedTuple):
    """The room to send patients down one tree at a time."""

    # Two lists of patients, which a node and its children use in turn.
    rows: Rows
    # The nodes still to visit: node, list, start, stop.
    pending: Ints


def make_router(patients: int) -> Router:
    # Pending nodes have patients, and never the same ones.
    return Router(np.empty((2, patients), np.uint32), np.empty((patients + 1, 4), np.int64))


@kernel
def add_trees(
    store: Store, first: int, share: Floats, values: Floats, zero: Floats, router: Router, total: Floats
) -> None:
    """Add a `share` of each tree from `first` on to `total`, which is arms by patients.

    Patients go down a tree in groups, so that no branch depends on one of them.
    """
    rows, pending = router
    split, number, child, starts = store
    markers, size = values.shape
    for tree in range(len(share)):
        part = share[tree]
        for arm in range(len(total)):
            for row in range(size):
                rows[0, row] = row
            pending[0, 0], pending[0, 1], pending[0, 2], pending[0, 3] = starts[first + tree], 0, 0, size
            waiting = 1
            while waiting:
                waiting -= 1
                node, side = pending[waiting, 0], pending[waiting, 1]
                start, stop = pending[waiting, 2], pending[waiting, 3]
                while split[node] != LEAF:
                    marker, cut, node = split[node] - arm * (markers + 1), number[node], child[node]
                    if marker < 0 or marker > markers:
                        node += others_go_high((marker + arm * (markers + 1)) % (markers + 1), cut, zero)
                        continue
                    if marker == markers:
                        node += 1
                        continue
                    source, target, column = unsigned(side), unsigned(1 - side), unsigned(marker)
                    low, high = unsigned(start), unsigned(stop - 1)
                    for at in range(unsigned(start), unsigned(stop)):
                        patient = rows[source, at]
                        goes_high = unsigned(values[column, patient] >= cut)
                        rows[target, low] = rows[target, high] = patient
                        low += unsigned(1) - goes_high
                        high -= goes_high
                    side, middle = 1 - side, np.int64(low)
                    if middle == start:
                        node += 1
                    elif middle < stop:
                        pending[waiting, 0], pending[waiting, 1] = node + 1, side
                        pending[waiting, 2], pending[waiting, 3] = middle, stop
                        waiting, stop = waiting + 1, middle
                value = part * number[node]
                for at in range(unsigned(start), unsigned(stop)):
                    total[unsigned(arm), rows[unsigned(side), at]] += value


@kernel
def _walk_trees(
    split: Ints, number: Floats, child: Ints, starts: Ints, share: Floats, markers: Floats, zero: Floats, total: Floats
) -> None:
    """As `add_trees`, into patients by arms. A patient goes down all the trees in step, so that loads overlap."""
    arms, width = total.shape[1], len(zero) + 1
    predictors = np.empty(arms * width)
    nodes, walking = np.empty(len(share), np.uint64), np.empty(len(share), np.uint64)
    for i in range(len(markers)):
        for arm in range(arms):
            for other in range(arms):
                for marker in range(len(zero)):
                    predictors[other * width + marker] = markers[i, marker] if other == arm else zero[marker]
                # An indicator's split goes by the arm, whatever its cut.
                predictors[other * width + len(zero)] = np.inf if other == arm else -np.inf
            count = unsigned(0)
            for tree in range(len(share)):
                nodes[tree], walking[count] = starts[tree], tree
                count += unsigned(split[nodes[tree]] != LEAF)
            while count:
                before, count = count, unsigned(0)
                for place in range(before):
                    which = walking[count] = walking[place]
                    node = nodes[which]
                    nodes[which] = child[node] + (predictors[unsigned(split[node])] >= number[node])
                    count += unsigned(split[nodes[which]] != LEAF)
            for tree in range(len(share)):
                total[i, arm] += share[tree] * number[nodes[tree]]


def select(store: Store | Forest, slots: Ints) -> tuple[Ints, Floats, Ints]:
    """`Forest`'s split, number and starts for the trees in `slots`."""
    sizes = store.starts[slots + 1] - store.starts[slots]
    starts = np.concatenate(([0], np.cumsum(sizes)))
    nodes = np.arange(starts[-1]) + np.repeat(store.starts[slots] - starts[:-1], sizes)
    return store.split[nodes], store.number[nodes], starts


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
    arms: int
    binary: bool

    @cached_property
    def _store(self) -> Store:
        """Counting from a tree's root at 0, the children of its k-th split are nodes 2k - 1 and 2k."""
        is_split, roots = self.split != LEAF, self.starts[:-1]
        before = np.cumsum(is_split) - is_split
        child = 2 * before + np.repeat(roots + 1 - 2 * before[roots], np.diff(self.starts))
        return Store(self.split, self.number, child, self.starts)

    def predict(self, markers: Floats) -> Floats:
        require(markers.shape[1] == len(self.zero), "the trees were grown on a different number of markers")
        predicted = np.zeros((len(markers), self.arms))
        if len(markers) <= FEW_PATIENTS:
            _walk_trees(*self._store, self.share, np.ascontiguousarray(markers), self.zero, predicted)
        else:
            router = make_router(min(len(markers), BLOCK))
            for start in range(0, len(markers), BLOCK):
                values = np.array(markers[start : start + BLOCK].T, float, order="C")
                total = np.zeros((self.arms, values.shape[1]))
                add_trees(self._store, 0, self.share, values, self.zero, router, total)
                predicted[start : start + BLOCK] = total.T
        return predicted.clip(0.0, 1.0) if self.binary else predicted

    def check(self, columns: int, arms: int) -> None:
        floats = (self.number, self.share, self.zero)
        for arrays, dtype in (((self.split, self.starts), np.int64), (floats, np.float64)):
            for array in arrays:
                require(isinstance(array, np.ndarray) and array.dtype == dtype, "a tree array has the wrong type")
                require(array.ndim == 1 and np.isfinite(array).all(), "a tree array is not a list of finite numbers")
        require(isinstance(self.binary, bool) and type(self.arms) is int, "a tree setting has the wrong type")
        require(len(self.zero) == columns and self.arms == arms, "the trees do not fit the markers and arms")
        nodes, starts = len(self.split), self.starts
        require(len(self.number) == nodes and len(starts) == len(self.share) + 1 > 1, "tree arrays differ in length")
        in_order = starts[0] == 0 and starts[-1] == nodes and (starts[1:] > starts[:-1]).all()
        require(in_order, "the trees do not lie end to end")
        require(((self.split >= LEAF) & (self.split < arms * (columns + 1))).all(), "a split names no marker")
        is_split, sizes = self.split != LEAF, np.diff(starts)
        splits = np.add.reduceat(is_split.astype(np.int64), starts[:-1])
        require((sizes == 2 * splits + 1).all(), "a split does not have two children")
        require((self._store.child > np.arange(nodes))[is_split].all(), "a split comes after its children")
        with np.errstate(over="ignore", invalid="ignore"):
            reach = np.abs(self.share).sum() * np.abs(self.number[~is_split]).max()
        require(reach < 1e100, "the trees' values are too large")

    def thinned(self) -> Self:
        """A handful of trees, evenly spaced through the run by their shares."""
        if len(self.share) <= THINNED_TREES:
            return self
        reached = np.cumsum(self.share)
        step = reached[-1] / THINNED_TREES
        slots, counts = np.unique(np.searchsorted(reached, (np.arange(THINNED_TREES) + 0.5) * step), return_counts=True)
        split, number, starts = select(self, slots)
        return replace(self, split=split, number=number, starts=starts, share=counts * step)
