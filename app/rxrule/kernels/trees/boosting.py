"""A tree on {T, TY, (1 - T)Y} as the boosting loop's working model."""

from typing import NamedTuple

import numpy as np

from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.boosting import Booster, Path, boost
from rxrule.kernels.compiling import inlined, kernel, vector_kernel
from rxrule.kernels.counter_random import make_key, uniform
from rxrule.kernels.trees.growing import Controls, Grower, Store, grow, is_full, make_grower, make_store
from rxrule.kernels.trees.splitting import unsigned
from rxrule.kernels.vector_math import log
from rxrule.rules.forest import Forest, Router, add_trees, make_router, select

# In standard deviations: a marker value this near to zero is zero, rounded differently.
SAME_VALUE = 1e-9


class _State(NamedTuple):
    grower: Grower
    store: Store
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
def _refit(state: _State, slot: int, weight: Floats, expected: Floats) -> bool:
    grower, used = state.grower, weight
    if state.resample and slot > 0:
        used = state.weight
        resample_weights(weight, state.key, slot, used)
    grow(grower, used, grower.order.shape[2], state.store, slot)
    expected.fill(0.0)
    add_trees(state.store, slot, state.whole, grower.values, grower.zero, state.router, expected)
    return is_full(grower, state.store, slot)


@kernel
def _boost_trees(
    state: _State, base: Floats, cost: Floats, rounds: int, power: float, cap: float
) -> tuple[Ints, Floats]:
    return boost(_refit, state, base, cost, rounds, power, cap, not state.resample)


def _zero(trial: Trial, own_units: bool) -> Floats:
    """Each marker's zero: its mean, or the zero of the data's own units. Patients who have that value tie with it."""
    zero = -trial.columns.centre / trial.columns.scale if own_units else np.zeros(trial.markers.shape[1])
    nearest = trial.markers[np.abs(trial.markers - zero).argmin(axis=0), np.arange(len(zero))]
    return np.where(np.abs(nearest - zero) < SAME_VALUE, nearest, zero)


def tree_booster(trial: Trial, controls: Controls, *, own_units: bool, resample: bool, seed: int) -> Booster:
    """`own_units` multiplies T by the markers as the data give them, and not by the centred ones."""
    # Patients who share a node then lie near each other in memory, which matters in a large trial.
    order = np.lexsort((trial.markers[:, 0], trial.arm))
    trial = trial.take(order)
    zero = _zero(trial, own_units)
    base, cost = np.array(trial.weight, float), np.array(trial.cost, float)
    grower = make_grower(trial.markers, trial.arm, trial.arms, trial.outcome, base, zero, controls)
    router, key = make_router(trial.size), make_key(np.random.default_rng(seed))

    def run(rounds: int, power: float, cap: float) -> Path:
        store = make_store(grower, rounds + 1)

        def average(slots: Ints, share: Floats) -> Forest:
            return Forest(*select(store, slots), share, zero, trial.arms, trial.link.logistic)

        state = _State(grower, store, router, resample, key, np.empty(trial.size), np.ones(1))
        slots, expected = _boost_trees(state, base, cost, rounds, float(power), float(cap))
        # Rounds that a cycle settles are never run.
        return Path(slots, average, expected.T[np.argsort(order)] if resample else None)

    return run
