"""Each patient's best arm. Compiled because, for one patient, each NumPy call would cost as much as all of this."""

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
