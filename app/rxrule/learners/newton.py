"""Weighted logistic and linear regression by Newton's method, fast enough to refit 500 times.

Patients are sorted by arm and laid out in blocks, column by column, so that every inner loop is short, contiguous and
of a length that vectorises without a remainder.
"""

from typing import NamedTuple

import numpy as np

from rxrule.arrays import Floats, Ints
from rxrule.learners.boosting import boost
from rxrule.learners.kernel import inlined, vector_kernel
from rxrule.learners.vector_math import expit

# Convergence is quadratic, so stopping after a step this small leaves an error of about its square.
LAST_STEP, LAST_STEP_IN_A_ROUND = 1e-5, 3e-4
# Under separation the log-odds run off by about 1 a step, so this limit is also the test for it.
MOST_STEPS = 25
# The paper's test for boosting having converged.
BOOSTING_TOLERANCE = 1e-7
# A direction with less than this share of the intercept's information has none but rounding error.
SINGULAR = 1e-9
RESIDUAL, CURVATURE = 0, 1


class Problem(NamedTuple):
    # Blocks by columns by patients. Rows that only fill a block have weight 0.
    design: Floats
    # Blocks by patients.
    outcome: Floats
    # Arm k holds the blocks from first_block[k] up to first_block[k + 1].
    first_block: Ints
    # The precision of a normal prior on each coefficient.
    penalty: Floats
    logistic: bool
    # Results: slots by arms by columns.
    coefficients: Floats


@inlined
def _predict(design: Floats, block: int, beta: Floats, logistic: bool, fitted: Floats) -> None:
    """Write one block's expected outcomes into `fitted`. Indexing whole arrays spares the cost of views."""
    width, intercept = design.shape[2], beta[0]
    for i in range(width):
        fitted[block, i] = intercept
    for column in range(1, len(beta)):
        slope = beta[column]
        for i in range(width):
            fitted[block, i] += slope * design[block, column, i]
    if logistic:
        for i in range(width):
            fitted[block, i] = expit(fitted[block, i])


@inlined
def _add_derivatives(
    problem: Problem, block: int, weight: Floats, fitted: Floats, work: Floats, system: Floats
) -> None:
    """Add one block to the lower triangle of the information matrix and, in the last row, to the gradient."""
    design, outcome, logistic = problem.design, problem.outcome, problem.logistic
    _, columns, width = design.shape
    gradient = diagonal = 0.0
    for i in range(width):
        expected = fitted[block, i]
        residual = weight[block, i] * (outcome[block, i] - expected)
        curvature = weight[block, i] * (expected * (1.0 - expected) if logistic else 1.0)
        work[RESIDUAL, i], work[CURVATURE, i] = residual, curvature
        gradient += residual
        diagonal += curvature
    system[columns, 0] += gradient
    system[0, 0] += diagonal
    for row in range(1, columns):
        gradient = diagonal = with_intercept = 0.0
        for i in range(width):
            value = design[block, row, i]
            scaled = work[CURVATURE, i] * value
            gradient += work[RESIDUAL, i] * value
            with_intercept += scaled
            diagonal += scaled * value
        system[columns, row] += gradient
        system[row, 0] += with_intercept
        system[row, row] += diagonal
        for column in range(1, row):
            total = 0.0
            for i in range(width):
                total += work[CURVATURE, i] * design[block, row, i] * design[block, column, i]
            system[row, column] += total


@vector_kernel
def _solve(system: Floats, step: Floats) -> bool:
    """The Newton step, by Cholesky in place; the gradient row is substituted forward on the way. False if singular."""
    columns = len(step)
    for row in range(columns + 1):
        for column in range(min(row + 1, columns)):
            total = system[row, column]
            for k in range(column):
                total -= system[row, k] * system[column, k]
            if column < row:
                system[row, column] = total / system[column, column]
            elif total > SINGULAR * system[0, 0] ** 2 * (row > 0):
                system[row, row] = np.sqrt(total)
            else:
                return False
    for row in range(columns - 1, -1, -1):
        total = system[columns, row]
        for k in range(row + 1, columns):
            total -= system[k, row] * step[k]
        step[row] = total / system[row, row]
    return True


@vector_kernel
def newton(
    problem: Problem, arm: int, weight: Floats, beta: Floats, fitted: Floats, most_steps: int, last_step: float
) -> bool:
    """Move `beta` to one arm's maximum. False if there is none: separation, or too few distinct patients.

    `weight` is blocks by patients, as is `fitted`: the expected outcomes at the starting `beta`, overwritten here.
    """
    columns = len(beta)
    system, work = np.zeros((columns + 3, columns)), np.empty((2, weight.shape[1]))
    gradient, step = system[columns + 1], system[columns + 2]
    promised = 0.0
    for taken in range(most_steps):
        for row in range(columns):
            for column in range(row):
                system[row, column] = 0.0
            system[row, row] = problem.penalty[row]
            system[columns, row] = -problem.penalty[row] * beta[row]
        for block in range(problem.first_block[arm], problem.first_block[arm + 1]):
            if taken:
                _predict(problem.design, block, beta, problem.logistic, fitted)
            _add_derivatives(problem, block, weight, fitted, work, system)
        slope = 0.0
        for column in range(columns):
            gradient[column] = system[columns, column]
            slope += gradient[column] * step[column]
        # The likelihood falls steeply where the last step ended, so it overshot.
        if slope < -0.5 * promised:
            promised *= 0.5
            for column in range(columns):
                step[column] *= 0.5
                beta[column] -= step[column]
            continue
        if not _solve(system, step):
            return False
        length = reach = 0.0
        for column in range(columns):
            length += step[column] ** 2
            reach += beta[column] ** 2
        shrink = min(1.0, np.sqrt(max(4.0, reach) / max(length, 1e-300))) if problem.logistic else 1.0
        promised = 0.0
        for column in range(columns):
            step[column] *= shrink
            beta[column] += step[column]
            promised += gradient[column] * step[column]
        if length < last_step**2 or not problem.logistic:
            return True
    return False


@vector_kernel
def _refit(problem: Problem, slot: int, weight: Floats, expected: Floats) -> bool:
    weights = weight.reshape(problem.outcome.shape)
    moved = 0.0
    for arm in range(len(expected)):
        fitted = expected[arm].reshape(problem.outcome.shape)
        beta, last = problem.coefficients[slot, arm], problem.coefficients[max(slot - 1, 0), arm]
        for column in range(len(beta)):
            beta[column] = last[column]
        # Slot 0 arrives fitted. Positive weights cannot change whether a maximum exists.
        if slot > 0:
            newton(problem, arm, weights, beta, fitted, 4 * MOST_STEPS, LAST_STEP_IN_A_ROUND)
        for column in range(len(beta)):
            moved += (beta[column] - last[column]) ** 2
        for block in range(len(problem.design)):
            _predict(problem.design, block, beta, problem.logistic, fitted)
    return moved <= BOOSTING_TOLERANCE**2


@vector_kernel
def boost_regression(problem: Problem, base: Floats, cost: Floats, rounds: int, power: float, cap: float) -> Ints:
    return boost(_refit, problem, base, cost, rounds, power, cap, False)
