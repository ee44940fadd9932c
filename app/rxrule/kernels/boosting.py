"""The boosting loop of Kang, Janes and Huang (2014), section 2.3, for any working model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import aligned, inlined, kernel, vector_kernel
from rxrule.kernels.vector_math import exp, inverse_cube_root, log
from rxrule.rules.rule import Rule

# refit(state, slot, weight, expected) fits the working model with `weight`, keeps it in `state` under `slot`, writes
# its expected outcomes (arms by patients) into `expected`, and says whether the model has stopped moving.
Refit = Callable[[Any, int, Floats, Floats], bool]


@dataclass(frozen=True)
class Path:
    """The working models of one run. Slot 0 is the unweighted fit."""

    # The slot that each round from the first used. Slots repeat once the weights cycle.
    rounds: Ints
    # (distinct slots, the share of each) -> the rule that averages those models.
    average: Callable[[Ints, Floats], Rule]
    # What the average of all the rounds predicts for the trial's own patients, where the run has kept that.
    predicted: Floats | None = None

    def rule(self, rounds: int | None = None) -> Rule:
        """The average of the first `rounds` rounds. With none, the unweighted fit."""
        used = self.rounds[:rounds]
        # The first fit only supplies weights: the paper leaves it out of the average.
        counts = np.bincount(used) if len(used) else np.ones(1, np.int64)
        slots = np.flatnonzero(counts)
        return self.average(slots, counts[slots] / counts.sum())


# (rounds, power, cap) -> Path, for a working model that is already set up on a trial.
Booster = Callable[[int, float, float], Path]


@vector_kernel
def boundary_weights(expected: Floats, cost: Floats, base: Floats, power: float, cap: float, weight: Floats) -> None:
    """weight = base × min(gap ** -power, cap), with mean 1. The gap is between the best two arms' utilities."""
    size = len(base)
    if len(cost) == 2:
        threshold = cost[1]
        for i in range(size):
            weight[i] = abs(expected[1, i] - expected[0, i] - threshold)
    else:
        for i in range(size):
            best = second = -np.inf
            for arm in range(len(cost)):
                utility = expected[arm, i] - cost[arm]
                second = max(second, min(best, utility))
                best = max(best, utility)
            weight[i] = best - second
    total = 0.0
    for i in range(size):
        gap = weight[i] if weight[i] > 1e-300 else 1e-300
        raised = inverse_cube_root(gap) if power == 1 / 3 else exp(-power * log(gap))
        weight[i] = base[i] * (raised if raised < cap else cap)
        total += weight[i]
    for i in range(size):
        weight[i] *= size / total


@kernel
def _fingerprint(weight: Floats) -> int:
    """A 64-bit hash of the exact weights."""
    bits = weight.view(np.uint64)
    total = np.uint64(0)
    for i in range(len(bits)):
        mixed = (bits[i] + np.uint64(i) * np.uint64(0x9E3779B97F4A7C15)) * np.uint64(0xBF58476D1CE4E5B9)
        total += (mixed ^ (mixed >> np.uint64(31))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(total))


@inlined
def boost(
    refit: Refit, state: Any, base: Floats, cost: Floats, rounds: int, power: float, cap: float, cycles: bool
) -> tuple[Ints, Floats]:
    """Refit with more weight near the decision boundary. Costs at most `rounds` + 1 fits.

    Returns `Path.rounds`, and the mean over the rounds that were run of the expected outcomes, arms by patients.
    `cycles` says that a fit depends on its weights alone, so that weights seen before settle all later rounds.
    """
    arms, size = len(cost), len(base)
    expected, mean = aligned(arms * size).reshape(arms, size), aligned(arms * size).reshape(arms, size)
    weight = aligned(size)
    for i in range(size):
        weight[i] = base[i]
    slots = np.empty(rounds, np.int64)
    seen = np.empty(rounds + 1, np.int64)
    done = rounds
    for slot in range(rounds + 1):
        if slot > 0:
            boundary_weights(expected, cost, base, power, cap, weight)
            slots[slot - 1] = slot
        if cycles and slot > 0:
            seen[slot] = _fingerprint(weight)
            earlier = 1
            while seen[earlier] != seen[slot]:
                earlier += 1
            if earlier < slot:
                for later in range(slot, rounds + 1):
                    slots[later - 1] = earlier + (later - earlier) % (slot - earlier)
                break
        settled = refit(state, slot, weight, expected)
        share = 1 / max(slot, 1)
        for arm in range(arms):
            for i in range(size):
                mean[arm, i] += share * (expected[arm, i] - mean[arm, i])
        if settled and slot > 0:
            done = slot
            break
    return slots[:done], mean
