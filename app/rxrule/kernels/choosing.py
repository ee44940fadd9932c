"""Each patient's best arm, and their rank. Compiled because, for few patients, NumPy's calls outweigh the work."""

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import kernel

# Arms closer than this differ only by rounding.
TIE = 1e-9


@kernel
def net_of_cost(expected: Floats, cost: Floats) -> Floats:
    """An arm that is within `TIE` of control comes out exactly equal to it."""
    utility = np.empty(expected.shape)
    for i in range(len(expected)):
        for arm in range(len(cost)):
            net = expected[i, arm] - cost[arm]
            utility[i, arm] = utility[i, 0] if arm and abs(net - utility[i, 0]) < TIE else net
    return utility


@kernel
def best_arms(utility: Floats) -> tuple[Ints, Ints, Floats]:
    """The best arm; the best other than control, counted without control; and that one's lead over control.

    A tie goes to the earlier arm.
    """
    size, arms = utility.shape
    best, rival, lead = np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size)
    for i in range(size):
        leader = 1
        for arm in range(2, arms):
            leader = arm if utility[i, arm] > utility[i, leader] else leader
        lead[i] = utility[i, leader] - utility[i, 0]
        best[i], rival[i] = leader if lead[i] > 0 else 0, leader - 1
    return best, rival, lead


@kernel
def shares_below(values: Floats, weight: Floats) -> tuple[Floats, Floats]:
    """In each column of patients by columns: the share of the `weight` with a lower value, and with no higher one."""
    below, through, total = np.empty(values.shape), np.empty(values.shape), weight.sum()
    for column in range(values.shape[1]):
        order, start, passed = np.argsort(values[:, column]), 0, 0.0
        while start < len(order):
            end, tied = start + 1, weight[order[start]]
            while end < len(order) and values[order[end], column] == values[order[start], column]:
                end, tied = end + 1, tied + weight[order[end]]
            for row in order[start:end]:
                below[row, column], through[row, column] = passed / total, min((passed + tied) / total, 1.0)
            start, passed = end, passed + tied
    return below, through
