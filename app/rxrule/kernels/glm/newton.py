"""Weighted logistic, Poisson and linear regression by Newton's method, fast enough to refit 500 times.

Patients are sorted by arm and laid out in blocks, column by column, so that every inner loop is short, contiguous and
of a length that vectorises without a remainder. benchmarks/speed/logistic.py compares it with the libraries.
"""

from typing import Any, NamedTuple

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.boosting import boost
from rxrule.kernels.compiling import inlined, uncounted_vector_kernel, vector_kernel
from rxrule.kernels.links import EXPONENTIAL, LINEAR, LOGISTIC, signed_exp
from rxrule.kernels.vector_math import expit

# Convergence is quadratic, so stopping after a step this small leaves an error of about its square.
LAST_STEP, LAST_STEP_IN_A_ROUND = 1e-5, 1e-3
# Under separation the log-odds run off by about 1 a step, so this limit is also the test for it.
MOST_STEPS = 25
# The paper's test for boosting having converged.
BOOSTING_TOLERANCE = 1e-7
# A direction with less than this share of the intercept's information has none but rounding error.
SINGULAR = 1e-9
# Columns are taken this many at a time.
TILE = 4
Tile = tuple[float, float, float, float]
GRADIENT, STEP = -2, -1


class NewtonProblem(NamedTuple):
    # Blocks by columns by patients. Rows that only fill a block have weight 0; columns that only fill a tile are 0.
    design: Floats
    outcome: Floats
    # Arm k holds the blocks from first_block[k] up to first_block[k + 1].
    first_block: Ints
    # The precision of a normal prior on each coefficient.
    penalty: Floats
    # As in kernels/links.py.
    link: int
    # Room for the lower triangle of the information matrix, then the rows GRADIENT and STEP.
    system: Floats
    # Room for a number for each patient in a block.
    scratch: Floats
    # Results: slots by arms by the design's columns.
    coefficients: Floats


@inlined
def _tile(design: Floats, block: int, first: int, i: Any) -> Tile:
    return (
        design[block, first, i],
        design[block, first + 1, i],
        design[block, first + 2, i],
        design[block, first + 3, i],
    )


@inlined
def _plus(sums: Tile, scale: float, tile: Tile) -> Tile:
    return sums[0] + scale * tile[0], sums[1] + scale * tile[1], sums[2] + scale * tile[2], sums[3] + scale * tile[3]


@inlined
def _predict(
    design: Floats,
    block: int,
    coefficients: Floats,
    slot: int,
    arm: int,
    link: int,
    predictor: Floats,
    expected: Floats,
) -> None:
    """Write one block's expected outcomes under one arm. Indexing whole arrays spares the cost of views."""
    _, columns, width = design.shape
    start = np.uint64(block * width)
    for first in range(0, columns, TILE):
        b0, b1 = coefficients[slot, arm, first], coefficients[slot, arm, first + 1]
        b2, b3 = coefficients[slot, arm, first + 2], coefficients[slot, arm, first + 3]
        for i in range(np.uint64(width)):
            x = _tile(design, block, first, i)
            total = b0 * x[0] + b1 * x[1] + b2 * x[2] + b3 * x[3]
            predictor[i] = total + predictor[i] if first else total
    if link >= EXPONENTIAL:
        for i in range(np.uint64(width)):
            predictor[i] = signed_exp(link, predictor[i])
    # One expit is a long chain of dependent steps. Two side by side keep the processor busy.
    half = np.uint64(width // 2)
    for i in range(half):
        one, other = predictor[i], predictor[half + i]
        if link == LOGISTIC:
            one, other = expit(one), expit(other)
        expected[arm, start + i], expected[arm, start + half + i] = one, other


@inlined
def _add_derivatives(
    design: Floats,
    block: int,
    outcome: Floats,
    weight: Floats,
    expected: Floats,
    arm: int,
    link: int,
    curvature: Floats,
    system: Floats,
) -> None:
    """Add one block to the information matrix and the gradient, a tile at a time, whose sums all stay in registers."""
    _, columns, width = design.shape
    start = np.uint64(block * width)
    # Each link's variance is a quadratic in the mean: 1, μ - μ², μ or -μ.
    constant, quadratic = 1.0 * (link == LINEAR), 1.0 * (link == LOGISTIC)
    linear = -1.0 if link > EXPONENTIAL else 1.0 - constant
    for row in range(0, columns, TILE):
        gradient = (0.0, 0.0, 0.0, 0.0)
        for i in range(np.uint64(width)):
            fitted = expected[arm, start + i]
            curvature[i] = weight[start + i] * (constant + fitted * (linear - quadratic * fitted))
            gradient = _plus(gradient, weight[start + i] * (outcome[start + i] - fitted), _tile(design, block, row, i))
        for column in range(0, row + 1, TILE):
            first = second = third = fourth = (0.0, 0.0, 0.0, 0.0)
            if column == row:
                for i in range(np.uint64(width)):
                    x, w = _tile(design, block, row, i), curvature[i]
                    first, second = _plus(first, w * x[0], x), _plus(second, w * x[1], x)
                    third, fourth = _plus(third, w * x[2], x), _plus(fourth, w * x[3], x)
                system[row, row] += first[0]
                for k in range(2):
                    system[row + 1, row + k] += second[k]
                for k in range(3):
                    system[row + 2, row + k] += third[k]
                for k in range(TILE):
                    system[row + 3, row + k] += fourth[k]
                    system[GRADIENT, row + k] += gradient[k]
                continue
            for i in range(np.uint64(width)):
                x, y, w = _tile(design, block, row, i), _tile(design, block, column, i), curvature[i]
                first, second = _plus(first, w * x[0], y), _plus(second, w * x[1], y)
                third, fourth = _plus(third, w * x[2], y), _plus(fourth, w * x[3], y)
            for k in range(TILE):
                system[row, column + k] += first[k]
                system[row + 1, column + k] += second[k]
                system[row + 2, column + k] += third[k]
                system[row + 3, column + k] += fourth[k]


@inlined
def _solve(system: Floats, columns: int) -> bool:
    """The Newton step, by LDL' in place, with D's inverse on the diagonal. False if singular."""
    least = SINGULAR * system[0, 0]
    for row in range(columns):
        for column in range(row + 1):
            total = system[row, column]
            for k in range(np.uint64(column)):
                total -= system[STEP, k] * system[column, k]
            if column < row:
                system[STEP, column], system[row, column] = total, total * system[column, column]
            elif total > least:
                system[row, row] = 1.0 / total
            else:
                return False
    for row in range(columns):
        total = system[GRADIENT, row]
        for k in range(np.uint64(row)):
            total -= system[row, k] * system[STEP, k]
        system[STEP, row] = total
    for row in range(columns):
        system[STEP, row] *= system[row, row]
    for row in range(columns - 1, 0, -1):
        step = system[STEP, row]
        for k in range(np.uint64(row)):
            system[STEP, k] -= system[row, k] * step
    return True


@uncounted_vector_kernel
def newton(
    problem: NewtonProblem, slot: int, arm: int, weight: Floats, expected: Floats, most_steps: int, last_step: float
) -> bool:
    """Move one arm's coefficients to the maximum. False if there is none: separation, or too few distinct patients.

    `expected` is arms by patients. It holds the expected outcomes at the starting coefficients, and is overwritten.
    """
    design, outcome, first_block, penalty, link, system, scratch, beta = problem
    columns, predicted_rise = len(penalty), 0.0
    for taken in range(most_steps):
        for row in range(design.shape[1]):
            for column in range(row + 1):
                system[row, column] = 0.0
        for row in range(columns):
            system[row, row], system[GRADIENT, row] = penalty[row], -penalty[row] * beta[slot, arm, row]
        for block in range(first_block[arm], first_block[arm + 1]):
            if taken:
                _predict(design, block, beta, slot, arm, link, scratch, expected)
            _add_derivatives(design, block, outcome, weight, expected, arm, link, scratch, system)
        slope = 0.0
        for column in range(columns):
            slope += system[GRADIENT, column] * system[STEP, column]
        # The likelihood falls steeply where the last step ended, so it overshot.
        if taken and slope < -0.5 * predicted_rise:
            predicted_rise *= 0.5
            for column in range(columns):
                system[STEP, column] *= 0.5
                beta[slot, arm, column] -= system[STEP, column]
            continue
        if not _solve(system, columns):
            return False
        step_squared = trust_radius_squared = 0.0
        for column in range(columns):
            step_squared += system[STEP, column] ** 2
            trust_radius_squared += beta[slot, arm, column] ** 2
        trust_radius_squared = max(4.0, trust_radius_squared)
        too_long = link != LINEAR and step_squared > trust_radius_squared
        shrink = np.sqrt(trust_radius_squared / step_squared) if too_long else 1.0
        predicted_rise = 0.0
        for column in range(columns):
            system[STEP, column] *= shrink
            beta[slot, arm, column] += system[STEP, column]
            predicted_rise += system[GRADIENT, column] * system[STEP, column]
        if step_squared < last_step**2 or link == LINEAR:
            return True
    return False


@uncounted_vector_kernel
def _refit(problem: NewtonProblem, slot: int, weight: Floats, expected: Floats) -> bool:
    design, beta, last, moved = problem.design, problem.coefficients, max(slot - 1, 0), 0.0
    for arm in range(len(expected)):
        for column in range(beta.shape[2]):
            beta[slot, arm, column] = beta[last, arm, column]
        # Slot 0 arrives fitted. Positive weights cannot change whether a maximum exists.
        if slot > 0:
            newton(problem, slot, arm, weight, expected, 4 * MOST_STEPS, LAST_STEP_IN_A_ROUND)
        for column in range(beta.shape[2]):
            moved += (beta[slot, arm, column] - beta[last, arm, column]) ** 2
    for block in range(len(design)):
        for arm in range(len(expected)):
            _predict(design, block, beta, slot, arm, problem.link, problem.scratch, expected)
    return moved <= BOOSTING_TOLERANCE**2


@vector_kernel
def boost_regression(
    problem: NewtonProblem, base: Floats, cost: Floats, rounds: int, power: float, cap: float
) -> tuple[Ints, Floats]:
    return boost(_refit, problem, base, cost, rounds, power, cap, False)
