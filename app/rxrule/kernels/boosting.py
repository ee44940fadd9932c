"""The boosting loop of Kang, Janes and Huang (2014), section 2.3, for any working model.

1. Fit the working model with the patients' own weights, which gives each patient a benefit Δ₀(Y).
2. For m = 1, ..., M: weight each patient by min(|Δₘ₋₁(Y) - δ|^-power, cap), and refit to get Δₘ(Y).
3. Average Δ₁, ..., Δ_M.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import aligned, inlined, vector_kernel
from rxrule.kernels.cycles import completes_cycle
from rxrule.kernels.vector_math import exp, inverse_cube_root, log

# refit(state, slot, weight, expected) fits the working model with `weight`, keeps it in `state` under `slot`, writes
# its expected outcomes (arms by patients) into `expected`, and says whether the model has stopped moving.
RefitKernel = Callable[[Any, int, Floats, Floats], bool]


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


@inlined
def boost(
    refit: RefitKernel, state: Any, base: Floats, cost: Floats, rounds: int, power: float, cap: float, cycles: bool
) -> tuple[Ints, Floats]:
    """Refit with more weight near the decision boundary. Costs at most `rounds` + 1 fits.

    Returns the slot of the model that each round used, and the mean over the rounds that were run of the expected
    outcomes, arms by patients. Slot 0 is the first fit. `base` is the patients' own weights.
    `cycles` says that a fit depends on its weights alone, so that weights seen before settle all later rounds.
    """
    arms, size = len(cost), len(base)
    expected, mean = aligned(arms * size).reshape(arms, size), aligned(arms * size).reshape(arms, size)
    weight = aligned(size)
    for i in range(size):
        weight[i] = base[i]
    slots = np.empty(rounds, np.int64)
    hashes = np.empty(rounds + 1, np.int64)
    done = rounds
    for slot in range(rounds + 1):
        if slot > 0:
            boundary_weights(expected, cost, base, power, cap, weight)
            slots[slot - 1] = slot
            if cycles and completes_cycle(weight, slot, hashes, slots):
                break
        settled = refit(state, slot, weight, expected)
        # The first fit only supplies weights: round 1 replaces it in the mean.
        share = 1 / max(slot, 1)
        for arm in range(arms):
            for i in range(size):
                mean[arm, i] += share * (expected[arm, i] - mean[arm, i])
        if settled and slot > 0:
            done = slot
            break
    return slots[:done], mean
