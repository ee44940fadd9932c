"""Proximal Newton steps and coordinate descent for a weighted lasso, as in Friedman, Hastie and Tibshirani (2010).

It is hand-written since boosting refits it hundreds of times from a warm start, and since scikit-learn has no free
intercept for each arm. benchmarks/speed/libraries.py compares them.
"""

from typing import NamedTuple

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.boosting import boost
from rxrule.kernels.compiling import vector_kernel
from rxrule.kernels.glm.newton import BOOSTING_TOLERANCE
from rxrule.kernels.links import EXPONENTIAL, LINEAR, LOGISTIC, signed_exp
from rxrule.kernels.vector_math import expit

# A fit ends when no coefficient moves by more than this many standard errors.
TOLERANCE = 1e-3
MOST_STEPS, MOST_SWEEPS = 60, 200
# A Newton step that moves nobody's log-odds further than this is sure to lower the objective.
SAFE_STEP = 1.5
# Keeps the intercept of an arm with no events finite.
RIDGE = 1e-4


class LassoProblem(NamedTuple):
    """The arms' intercepts, then the penalised terms in play. Under arm k a term is `values * contrast[k]`."""

    # Terms by patients.
    values: Floats
    # Terms by arms.
    contrast: Floats
    # Terms by patients, under the arm received.
    design: Floats
    outcome: Floats
    # As in kernels/links.py.
    link: int
    penalty: float
    # Results: slots by terms.
    coefficients: Floats


def logistic_means(predictor: Floats) -> Floats:
    """The grid of penalties comes from these, and boosting magnifies any change in their last digit."""
    return np.asarray((1 + np.tanh(predictor / 2)) / 2)


@vector_kernel
def _sweep(
    terms: LassoProblem, beta: Floats, curvature: Floats, diagonal: Floats, residual: Floats, every: bool
) -> float:
    """One pass of coordinate descent on the quadratic approximation. Returns the largest move in standard errors."""
    size, arms, largest = len(residual), terms.contrast.shape[1], 0.0
    for term in range(len(beta)):
        if beta[term] == 0.0 and not every:
            continue
        column, score = terms.design[term], diagonal[term] * beta[term]
        for i in range(size):
            score += column[i] * residual[i]
        if term >= arms:
            score -= min(max(score, -terms.penalty * size), terms.penalty * size)
        target = score / (diagonal[term] + RIDGE)
        move, beta[term] = target - beta[term], target
        if move != 0.0:
            for i in range(size):
                residual[i] -= move * curvature[i] * column[i]
            largest = max(largest, abs(move) * np.sqrt(diagonal[term]))
    return largest


@vector_kernel
def _combine(rows: Floats, amounts: Floats, total: Floats) -> None:
    for i in range(len(total)):
        total[i] = 0.0
    for term in range(len(amounts)):
        row, amount = rows[term], amounts[term]
        if amount != 0.0:
            for i in range(len(total)):
                total[i] += amount * row[i]


@vector_kernel
def descend(terms: LassoProblem, weight: Floats, beta: Floats, predictor: Floats, tolerance: float) -> None:
    """Move `beta` to the minimum by proximal Newton steps, and leave its linear predictor in `predictor`."""
    size, count, logistic = len(weight), len(beta), terms.link == LOGISTIC
    curvature, residual, change = np.empty(size), np.empty(size), np.empty(size)
    diagonal, target = np.empty(count), np.empty(count)
    _combine(terms.design, beta, predictor)
    for _ in range(MOST_STEPS):
        if terms.link >= EXPONENTIAL:
            for i in range(size):
                expected = signed_exp(terms.link, predictor[i])
                residual[i], curvature[i] = weight[i] * (terms.outcome[i] - expected), weight[i] * abs(expected)
        else:
            for i in range(size):
                expected = expit(predictor[i]) if logistic else predictor[i]
                residual[i] = weight[i] * (terms.outcome[i] - expected)
                curvature[i] = weight[i] * (expected * (1.0 - expected) if logistic else 1.0)
        for term in range(count):
            column, total = terms.design[term], 0.0
            for i in range(size):
                total += curvature[i] * column[i] * column[i]
            diagonal[term], target[term] = total, beta[term]
        first = last = np.inf
        for sweep in range(MOST_SWEEPS):
            last = _sweep(terms, target, curvature, diagonal, residual, sweep == 0)
            first = last if sweep == 0 else first
            # Far from the minimum the approximation is not worth solving closely.
            if last < max(tolerance, 0.05 * first):
                break
        _combine(terms.design, target, change)
        longest = SAFE_STEP
        for i in range(size):
            change[i] -= predictor[i]
            if terms.link != LINEAR and weight[i] > 0.0:
                longest = max(longest, abs(change[i]))
        for i in range(size):
            predictor[i] += change[i] * SAFE_STEP / longest
        for term in range(count):
            beta[term] = target[term] + (beta[term] - target[term]) * ((longest - SAFE_STEP) / longest)
        if first < tolerance:
            break


@vector_kernel
def _refit(terms: LassoProblem, slot: int, weight: Floats, expected: Floats) -> bool:
    beta, last = terms.coefficients[slot], terms.coefficients[max(slot - 1, 0)]
    amounts, moved = np.empty(len(beta)), 0.0
    for term in range(len(beta)):
        beta[term] = last[term]
    # Slot 0 arrives fitted.
    if slot > 0:
        descend(terms, weight, beta, expected[0], TOLERANCE)
    for term in range(len(beta)):
        moved += (beta[term] - last[term]) ** 2
    for arm in range(len(expected)):
        for term in range(len(beta)):
            amounts[term] = beta[term] * terms.contrast[term, arm]
        row = expected[arm]
        _combine(terms.values, amounts, row)
        if terms.link == LOGISTIC:
            for i in range(len(row)):
                row[i] = expit(row[i])
        elif terms.link >= EXPONENTIAL:
            for i in range(len(row)):
                row[i] = signed_exp(terms.link, row[i])
    return moved <= BOOSTING_TOLERANCE**2


@vector_kernel
def boost_lasso(
    terms: LassoProblem, base: Floats, cost: Floats, rounds: int, power: float, cap: float
) -> tuple[Ints, Floats]:
    return boost(_refit, terms, base, cost, rounds, power, cap, False)
