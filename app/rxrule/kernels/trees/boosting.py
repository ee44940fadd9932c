"""A tree on {T, TY, (1 - T)Y} as the boosting loop's working model."""

from typing import NamedTuple

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.boosting import boost
from rxrule.kernels.compiling import inlined, kernel, vector_kernel
from rxrule.kernels.counter_random import uniform
from rxrule.kernels.trees.growing import Grower, TreeArrays, grow, is_full
from rxrule.kernels.trees.predicting import Router, add_trees
from rxrule.kernels.trees.splitting import unsigned
from rxrule.kernels.vector_math import log


class TreeBoosting(NamedTuple):
    grower: Grower
    store: TreeArrays
    router: Router
    resample: bool
    key: np.uint64
    # The weights of the round, once resampled.
    weight: Floats
    # The share of a tree that stands alone.
    whole: Floats


@vector_kernel
def resample_weights(weight: Floats, key: np.uint64, slot: int, resampled: Floats) -> None:
    """Multiply each weight by an exponential draw: the Bayesian bootstrap, which leaves nobody out."""
    counter = key + unsigned(slot * len(weight))
    for row in range(len(weight)):
        resampled[row] = -weight[row] * log(uniform(counter + unsigned(row)))


@inlined
def _refit(state: TreeBoosting, slot: int, weight: Floats, expected: Floats) -> bool:
    grower, used = state.grower, weight
    if state.resample and slot > 0:
        used = state.weight
        resample_weights(weight, state.key, slot, used)
    grow(grower, used, grower.order.shape[2], state.store, slot)
    expected.fill(0.0)
    add_trees(state.store, slot, state.whole, grower.values, grower.zero, state.router, expected)
    return is_full(grower, state.store, slot)


@kernel
def boost_trees(
    state: TreeBoosting, base: Floats, cost: Floats, rounds: int, power: float, cap: float
) -> tuple[Ints, Floats]:
    return boost(_refit, state, base, cost, rounds, power, cap, not state.resample)
