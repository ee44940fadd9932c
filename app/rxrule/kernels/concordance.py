"""Counting the pairs that a prediction puts in the right order, in n log n steps."""

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import inlined, kernel


@inlined
def _weight_below(tree: Floats, level: int) -> float:
    total = 0.0
    while level > 0:
        total += tree[level]
        level -= level & -level
    return total


@kernel
def net_concordance_with_earlier(prediction: Floats, level: Ints, weight: Floats) -> Floats:
    """For each row, the weight of earlier rows with a lower `level`, less that of those with a higher one.

    The rows are sorted by `prediction`, either way, and tied ones do not count for each other. Levels count from 0.
    The weight seen so far at each level is kept in a Fenwick (1994) tree.
    """
    tree, net = np.zeros(level.max() + 2), np.empty(len(level))
    counted, total = 0, 0.0
    for i in range(len(level)):
        while counted < i and prediction[counted] != prediction[i]:
            node = level[counted] + 1
            while node < len(tree):
                tree[node] += weight[counted]
                node += node & -node
            total += weight[counted]
            counted += 1
        net[i] = _weight_below(tree, level[i]) - (total - _weight_below(tree, level[i] + 1))
    return net
