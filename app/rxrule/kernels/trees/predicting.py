"""Sending patients down trees that are already grown."""

from typing import NamedTuple

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import kernel
from rxrule.kernels.trees.growing import LEAF, TreeArrays
from rxrule.kernels.trees.splitting import RowLists, others_go_high, unsigned


class Router(NamedTuple):
    """The room to send patients down one tree at a time."""

    # Two lists of patients, which a node and its children use in turn.
    rows: RowLists
    # The nodes still to visit: node, list, start, stop.
    pending: Ints


def make_router(patients: int) -> Router:
    # Pending nodes have patients, and never the same ones.
    return Router(np.empty((2, patients), np.uint32), np.empty((patients + 1, 4), np.int64))


@kernel
def add_trees(
    store: TreeArrays, first: int, share: Floats, values: Floats, zero: Floats, router: Router, total: Floats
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
def walk_trees(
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


def select(store: TreeArrays, slots: Ints) -> tuple[Ints, Floats, Ints]:
    """The `split`, `number` and `starts` of just the trees in `slots`."""
    sizes = store.starts[slots + 1] - store.starts[slots]
    starts = np.concatenate(([0], np.cumsum(sizes)))
    nodes = np.arange(starts[-1]) + np.repeat(store.starts[slots] - starts[:-1], sizes)
    return store.split[nodes], store.number[nodes], starts
