"""Discrete AdaBoost with shrinkage and subsampling, as R's ada does it."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from rxrule.kernels.arrays import Floats
from rxrule.kernels.compiling import kernel, vector_kernel
from rxrule.kernels.counter_random import make_key, uniform
from rxrule.kernels.trees.growing import (
    LEAF,
    ROOT_LISTS,
    Controls,
    Grower,
    TreeArrays,
    grow,
    is_full,
    make_grower,
    make_store,
)
from rxrule.kernels.trees.predicting import Router, add_trees, make_router
from rxrule.kernels.trees.splitting import RowLists, unsigned

# ada takes an error rate of 0 to be 1e-4.
SUREST_ODDS = 9999.0
# Keeps a patient who is always classified rightly from underflowing to no weight.
SMALLEST_WEIGHT = 1e-100
# A leaf whose classes weigh the same but for rounding votes for the good outcome, rpart's first level.
MAJORITY = 0.5 - 1e-12


@kernel
def draw_bag(
    sorted_rows: RowLists, good: int, size: int, counter: np.uint64, drawn: NDArray[np.uint8], lists: RowLists
) -> None:
    """List `size` patients by each marker: one of each class, and the rest drawn without replacement.

    The first `good` patients are one class. `lists` needs room for one patient more than it is given.
    """
    patients = len(drawn)
    one_good = int(uniform(counter) * good)
    one_bad = good + int(uniform(counter + unsigned(1)) * (patients - good))
    wanted, left = size - 2, patients - 2
    for row in range(patients):
        if row == one_good or row == one_bad:  # noqa: SIM109 (a tuple is slower in a kernel)
            drawn[row] = 1
        else:
            taken = int(uniform(counter + unsigned(row + 2)) * left) < wanted
            drawn[row] = taken
            wanted, left = wanted - taken, left - 1
    for marker in range(len(lists)):
        listed = unsigned(0)
        for at in range(patients):
            patient = sorted_rows[marker, at]
            lists[marker, listed] = patient
            listed += unsigned(drawn[patient])


@vector_kernel
def _reweight(vote: Floats, outcome: Floats, rate: float, weight: Floats) -> float:
    """Return a tree's step, and move the weights, which sum to 1, towards the patients that it gets wrong."""
    wrong = right = 0.0
    for row in range(len(weight)):
        is_wrong = (vote[row] > 0) != (outcome[row] > 0)
        wrong += weight[row] if is_wrong else 0.0
        right += 0.0 if is_wrong else weight[row]
    odds = right / wrong
    if wrong == 0 or right == 0:
        odds = SUREST_ODDS if right else 1 / SUREST_ODDS
    step = rate * 0.5 * math.log(odds)
    rise = math.exp(step)
    total = wrong * rise + right / rise
    if_wrong, if_right = rise / total, 1 / (rise * total)
    for row in range(len(weight)):
        is_wrong = (vote[row] > 0) != (outcome[row] > 0)
        weight[row] = max(weight[row] * (if_wrong if is_wrong else if_right), SMALLEST_WEIGHT)
    return step


class _Run(NamedTuple):
    # Every patient, by each marker.
    sorted_rows: RowLists
    good: int
    bag: int
    rate: float
    key: np.uint64
    weight: Floats
    # One arm by patients: the latest tree's votes.
    vote: Floats
    # The share of a tree that stands alone.
    whole: Floats


@kernel
def _run_rounds(run: _Run, grower: Grower, store: TreeArrays, router: Router, steps: Floats) -> int:
    """Fill `store` and `steps`, and return how many rounds there was room for."""
    for slot in range(len(steps)):
        counter = run.key + unsigned(slot * (len(run.weight) + 2))
        draw_bag(run.sorted_rows, run.good, run.bag, counter, grower.sides, grower.order[ROOT_LISTS])
        grow(grower, run.weight, run.bag, store, slot)
        for node in range(store.starts[slot], store.starts[slot + 1]):
            if store.split[node] == LEAF:
                store.number[node] = 1.0 if store.number[node] >= MAJORITY else -1.0
        run.vote.fill(0.0)
        add_trees(store, slot, run.whole, grower.values, grower.zero, router, run.vote)
        steps[slot] = _reweight(run.vote[0], grower.outcome, run.rate, run.weight)
        if is_full(grower, store, slot):
            return slot + 1
    return len(steps)


def adaboost(
    markers: Floats,
    outcome: Floats,
    weight: Floats,
    controls: Controls,
    rounds: int,
    rate: float,
    bag: float,
    rng: np.random.Generator,
) -> tuple[TreeArrays, Floats]:
    """The trees, each grown on a share `bag` of the patients, and each tree's step.

    Weights must be positive, and both classes present.
    """
    rows = np.argsort(-outcome, kind="stable")
    markers, outcome, weight = markers[rows], outcome[rows], weight[rows] / weight.sum()
    patients, zero = len(rows), np.zeros(markers.shape[1])
    grower = make_grower(markers, np.zeros(patients, np.int64), 1, outcome, weight, zero, controls)
    size = max(math.ceil(bag * patients), 2)
    vote, good = np.empty((1, patients)), int(outcome.sum())
    run = _Run(grower.order[ROOT_LISTS], good, size, float(rate), make_key(rng), weight, vote, np.ones(1))
    grower = grower._replace(order=np.empty((ROOT_LISTS + 1, len(zero), size + 1), np.uint32))
    store, steps = make_store(grower, rounds), np.empty(rounds)
    done = _run_rounds(run, grower, store, make_router(patients), steps)
    return store, steps[:done]
