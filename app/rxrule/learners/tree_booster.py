"""A tree on {T, TY, (1 - T)Y} as the boosting loop's working model."""

from typing import NamedTuple

import numpy as np

from rxrule.arrays import Floats, Ints
from rxrule.learners.boosting import Booster, Path, boost
from rxrule.learners.forest import Forest, Router, make_router, predict_tree, select
from rxrule.learners.kernel import kernel
from rxrule.learners.tree import Controls, Grower, Store, grow, is_full, make_grower, make_store
from rxrule.trial.trial import Trial

# In standard deviations: a marker value this near to zero is zero, rounded differently.
SAME_VALUE = 1e-9


class _State(NamedTuple):
    grower: Grower
    store: Store
    router: Router
    overall: Floats
    binary: bool


@kernel
def _refit(state: _State, slot: int, weight: Floats, expected: Floats) -> bool:
    grower, store = state.grower, state.store
    grow(grower, weight, grower.order.shape[2], store, slot)
    split, number = store.split[store.starts[slot] :], store.number[store.starts[slot] :]
    predict_tree(
        split, number, grower.child, grower.values, grower.zero, state.overall, state.binary, state.router, expected
    )
    return is_full(grower, store, slot)


@kernel
def _boost_trees(state: _State, base: Floats, cost: Floats, rounds: int, power: float, cap: float) -> Ints:
    return boost(_refit, state, base, cost, rounds, power, cap, True)


def _zero(trial: Trial, own_units: bool) -> Floats:
    """Each marker's zero: its mean, or the zero of the data's own units. Patients who have that value tie with it."""
    zero = -trial.columns.centre / trial.columns.scale if own_units else np.zeros(trial.markers.shape[1])
    nearest = trial.markers[np.abs(trial.markers - zero).argmin(axis=0), np.arange(len(zero))]
    return np.where(np.abs(nearest - zero) < SAME_VALUE, nearest, zero)


def tree_booster(trial: Trial, controls: Controls, *, literal: bool) -> Booster:
    """`literal` multiplies markers in their own units, and leaves arms that share a leaf tied."""
    zero = _zero(trial, literal)
    overall = np.zeros(trial.arms) if literal else trial.arm_means()
    base, cost = np.array(trial.weight, float), np.array(trial.cost, float)
    grower = make_grower(trial.markers, trial.arm, trial.arms, trial.outcome, base, zero, controls)
    router = make_router(trial.size, trial.arms)

    def run(rounds: int, power: float, cap: float) -> Path:
        store = make_store(grower, rounds + 1)

        def average(slots: Ints, share: Floats) -> Forest:
            return Forest(*select(store, slots), share, zero, overall, trial.binary)

        state = _State(grower, store, router, overall, trial.binary)
        return Path(_boost_trees(state, base, cost, rounds, float(power), float(cap)), average)

    return run
