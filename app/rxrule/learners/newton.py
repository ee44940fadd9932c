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
def _fitted(design: Floats, beta: Floats, logistic: bool, fitted: Floats) -> None:
    intercept = beta[0]
    for i in range(len(fitted)):
        fitted[i] = intercept
    for column in range(1, len(beta)):
        values, slope = design[column], beta[column]
        for i in range(len(fitted)):
            fitted[i] += slope * values[i]
    if logistic:
        for i in range(len(fitted)):
            fitted[i] = expit(fitted[i])


@vector_kernel
def _derivatives(problem: Problem, arm: int, weight: Floats, beta: Floats, system: Floats, work: Floats) -> None:
    """Fill `system` with the lower triangle of the information matrix and, in its last row, the gradient."""
    columns, width = len(beta), work.shape[1]
    fitted, residual, curvature, scaled = work[0], work[1], work[2], work[3]
    for row in range(columns):
        for column in range(row):
            system[row, column] = 0.0
        system[row, row] = problem.penalty[row]
        system[columns, row] = -problem.penalty[row] * beta[row]
    for block in range(problem.first_block[arm], problem.first_block[arm + 1]):
        design, outcome, weights = problem.design[block], problem.outcome[block], weight[block * width :]
        _fitted(design, beta, problem.logistic, fitted)
        for i in range(width):
            residual[i] = weights[i] * (outcome[i] - fitted[i])
            curvature[i] = weights[i] * (fitted[i] * (1.0 - fitted[i]) if problem.logistic else 1.0)
        for row in range(columns):
            values = design[row]
            gradient = diagonal = 0.0
            for i in range(width):
                scaled[i] = curvature[i] * values[i]
                gradient += residual[i] * values[i]
                diagonal += scaled[i] * values[i]
            system[columns, row] += gradient
            system[row, row] += diagonal
            for column in range(row):
                others = design[column]
                total = 0.0
                for i in range(width):
                    total += scaled[i] * others[i]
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
            elif total > 1e-13 * system[0, 0] ** 2 * (row > 0) and total > 0.0:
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
def newton(problem: Problem, arm: int, weight: Floats, beta: Floats, most_steps: int, last_step: float) -> bool:
    """Move `beta` to one arm's maximum. False if there is none: separation, or too few distinct patients."""
    columns = len(beta)
    system, step = np.empty((columns + 1, columns)), np.zeros(columns)
    work = np.empty((4, problem.outcome.shape[1]))
    gradient = np.empty(columns)
    promised = 0.0
    for _ in range(most_steps):
        _derivatives(problem, arm, weight, beta, system, work)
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
    width = problem.outcome.shape[1]
    moved = 0.0
    for arm in range(len(expected)):
        beta, last = problem.coefficients[slot, arm], problem.coefficients[max(slot - 1, 0), arm]
        for column in range(len(beta)):
            beta[column] = last[column]
        # Slot 0 arrives fitted. Positive weights cannot change whether a maximum exists.
        if slot > 0:
            newton(problem, arm, weight, beta, 4 * MOST_STEPS, LAST_STEP_IN_A_ROUND)
        for column in range(len(beta)):
            moved += (beta[column] - last[column]) ** 2
        for block in range(len(problem.design)):
            _fitted(problem.design[block], beta, problem.logistic, expected[arm, block * width : (block + 1) * width])
    return moved <= BOOSTING_TOLERANCE**2


@vector_kernel
def boost_regression(problem: Problem, base: Floats, cost: Floats, rounds: int, power: float, cap: float) -> Ints:
    return boost(_refit, problem, base, cost, rounds, power, cap, False)
