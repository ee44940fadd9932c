"""A primal-dual interior-point method for  sum(weight * max(0, 1 - margin)) + lam * |slopes|^2.

Mehrotra's predictor and corrector take 10 to 30 steps, whatever the ties, and a step costs patients * columns^2.
The duality gap certifies the answer (Ferris and Munson 2002). scikit-learn's SVC solves the same problem far more
slowly: see benchmarks/speed/libraries.py.
"""

from dataclasses import dataclass

import numpy as np
lazy from scipy.linalg.lapack import dpotrf

from rxrule.kernels.arrays import Floats
from rxrule.kernels.compiling import vector_kernel

MOST_STEPS = 150
# How far towards the edge of the feasible region a step may go.
STEP_SHARE = 0.995
# Rows of `state`. ALPHA is a patient's dual variable as a share of their weight, and COMPLEMENT is 1 - ALPHA. SURPLUS
# and SLACK are how far their margin is above and below 1.
ALPHA, COMPLEMENT, SURPLUS, SLACK = range(4)
# Rows of `work`. SCALING is the diagonal matrix of the normal equations, and RIGHT_SIDE their right-hand side.
MARGIN, SCALING, RIGHT_SIDE, SURPLUS_TARGET, SLACK_TARGET, ALPHA_MOVE, SURPLUS_MOVE, SLACK_MOVE = range(8)


@dataclass(frozen=True)
class Solution:
    # Intercept first.
    coefficients: Floats
    objective: float
    # The objective is at most this far above the optimum.
    gap: float


def interior_point(sided: Floats, weight: Floats, lam: float, tolerance: float) -> Solution:
    """`sided` is columns by patients: each patient's side times (1, features). `weight` is positive."""
    columns, size = sided.shape
    coefficients = np.zeros(columns)
    for_treatment = sided[0] > 0
    if for_treatment.all() or not for_treatment.any():
        coefficients[0] = 1.0 if for_treatment.any() else -1.0
        return Solution(coefficients, 0.0, 0.0)
    # The two sides start with equal sums of dual variables, and every step keeps them so: the dual is always feasible.
    treatment, control = weight @ for_treatment, weight @ ~for_treatment
    state, work = np.empty((4, size)), np.empty((8, size))
    state[ALPHA] = 0.7 * min(treatment, control) * np.where(for_treatment, 1 / treatment, 1 / control)
    state[COMPLEMENT], state[SURPLUS], state[SLACK] = 1 - state[ALPHA], 1.0, 2.0
    scaled, dual_residual = np.empty_like(sided), np.empty(columns)
    best, lowest, bound = coefficients, np.inf, 0.0
    for _ in range(MOST_STEPS):
        objective, dual = _linearise(sided, weight, lam, coefficients, state, work, scaled, dual_residual)
        if objective < lowest:
            best, lowest = coefficients.copy(), objective
        bound = max(bound, dual)
        if lowest - bound <= tolerance * lowest:
            break
        curvature = scaled @ scaled.T
        _add_penalty(curvature, lam)
        upper, failed = dpotrf(curvature.T, overwrite_a=True)
        if failed or not np.isfinite(objective):
            break
        _step(sided, weight, upper.T, coefficients, state, work, dual_residual)
    return Solution(best, lowest, max(lowest - bound, 0.0))


@vector_kernel
def _margins(sided: Floats, coefficients: Floats, margin: Floats) -> None:
    for i in range(len(margin)):
        margin[i] = 0.0
    for column in range(len(coefficients)):
        coefficient = coefficients[column]
        for i in range(len(margin)):
            margin[i] += coefficient * sided[column, i]


@vector_kernel
def _weighted_sum(values: Floats, weight: Floats, factor: Floats) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i] * weight[i] * factor[i]
    return total


@vector_kernel
def _linearise(
    sided: Floats,
    weight: Floats,
    lam: float,
    coefficients: Floats,
    state: Floats,
    work: Floats,
    scaled: Floats,
    dual_residual: Floats,
) -> tuple[float, float]:
    """Fill in Newton's system (its matrix is `scaled @ scaled.T`), and return the primal and dual objectives."""
    alpha, complement, surplus, slack = state[ALPHA], state[COMPLEMENT], state[SURPLUS], state[SLACK]
    # The row of the right-hand side is free until the step.
    margin, scaling, root = work[MARGIN], work[SCALING], work[RIGHT_SIDE]
    _margins(sided, coefficients, margin)
    primal, dual = 0.0, 0.0
    for i in range(len(weight)):
        primal += weight[i] * max(1 - margin[i], 0.0)
        dual += weight[i] * alpha[i]
    for i in range(len(weight)):
        scaling[i] = alpha[i] * complement[i] / (slack[i] * alpha[i] + surplus[i] * complement[i])
    for i in range(len(weight)):
        root[i] = np.sqrt(weight[i] * scaling[i])
    for column in range(len(coefficients)):
        for i in range(len(weight)):
            scaled[column, i] = root[i] * sided[column, i]
        dual_residual[column] = _weighted_sum(sided[column], weight, alpha)
        if column > 0:
            primal += lam * coefficients[column] * coefficients[column]
            dual -= dual_residual[column] * dual_residual[column] / (4 * lam)
            dual_residual[column] -= 2 * lam * coefficients[column]
    return primal, dual - abs(dual_residual[0] * coefficients[0])


@vector_kernel
def _add_penalty(curvature: Floats, lam: float) -> None:
    for column in range(len(curvature)):
        # The relative part outweighs rounding error, so that collinear columns still factorise.
        curvature[column, column] += 1e-14 * curvature[column, column] + (2 * lam if column > 0 else 0.0)


@vector_kernel
def _newton(sided: Floats, weight: Floats, lower: Floats, state: Floats, work: Floats, dual_residual: Floats) -> Floats:
    """Solve Newton's system, and return the coefficients' move.

    It reads SURPLUS_TARGET and SLACK_TARGET, the values right_side if ALPHA held still, and writes the three MOVE rows.
    """
    margin, scaling, right_side, surplus_target, slack_target = (
        work[MARGIN],
        work[SCALING],
        work[RIGHT_SIDE],
        work[SURPLUS_TARGET],
        work[SLACK_TARGET],
    )
    alpha_move, surplus_move, slack_move = work[ALPHA_MOVE], work[SURPLUS_MOVE], work[SLACK_MOVE]
    for i in range(len(weight)):
        right_side[i] = scaling[i] * (1 - margin[i] + surplus_target[i] - slack_target[i])
    move = np.empty(len(dual_residual))
    for column in range(len(move)):
        rest = dual_residual[column] + _weighted_sum(sided[column], weight, right_side)
        for earlier in range(column):
            rest -= lower[column, earlier] * move[earlier]
        move[column] = rest / lower[column, column]
    for column in range(len(move) - 1, -1, -1):
        move[column] /= lower[column, column]
        solved = move[column]
        for earlier in range(column):
            move[earlier] -= lower[column, earlier] * solved
    _margins(sided, move, alpha_move)
    for i in range(len(weight)):
        alpha_move[i] = right_side[i] - scaling[i] * alpha_move[i]
    for i in range(len(weight)):
        surplus_move[i] = surplus_target[i] - state[SURPLUS, i] * (1 + alpha_move[i] / state[ALPHA, i])
    for i in range(len(weight)):
        slack_move[i] = slack_target[i] - state[SLACK, i] * (1 - alpha_move[i] / state[COMPLEMENT, i])
    return move


@vector_kernel
def _step_to_boundary(values: Floats, move: Floats, sign: float, longest: float) -> float:
    """The longest step, up to `longest`, that keeps `values + step * sign * move` positive."""
    for i in range(len(values)):
        if values[i] + longest * sign * move[i] < 0:
            longest = -values[i] / (sign * move[i])
    return longest


@vector_kernel
def _longest_step(state: Floats, work: Floats) -> float:
    longest = _step_to_boundary(
        state[COMPLEMENT],
        work[ALPHA_MOVE],
        -1.0,
        _step_to_boundary(state[ALPHA], work[ALPHA_MOVE], 1.0, 1 / STEP_SHARE),
    )
    return STEP_SHARE * _step_to_boundary(
        state[SLACK], work[SLACK_MOVE], 1.0, _step_to_boundary(state[SURPLUS], work[SURPLUS_MOVE], 1.0, longest)
    )


@vector_kernel
def _step(
    sided: Floats,
    weight: Floats,
    lower: Floats,
    coefficients: Floats,
    state: Floats,
    work: Floats,
    dual_residual: Floats,
) -> None:
    """Predict with a move straight at the optimum, then correct towards the central path, and take that move."""
    alpha, complement, surplus, slack = state[ALPHA], state[COMPLEMENT], state[SURPLUS], state[SLACK]
    surplus_target, slack_target, alpha_move, surplus_move, slack_move = (
        work[SURPLUS_TARGET],
        work[SLACK_TARGET],
        work[ALPHA_MOVE],
        work[SURPLUS_MOVE],
        work[SLACK_MOVE],
    )
    for i in range(len(weight)):
        surplus_target[i], slack_target[i] = 0.0, 0.0
    _newton(sided, weight, lower, state, work, dual_residual)
    length, now, predicted = _longest_step(state, work), 0.0, 0.0
    for i in range(len(weight)):
        now += weight[i] * (alpha[i] * surplus[i] + complement[i] * slack[i])
        predicted += weight[i] * (
            (alpha[i] + length * alpha_move[i]) * (surplus[i] + length * surplus_move[i])
            + (complement[i] - length * alpha_move[i]) * (slack[i] + length * slack_move[i])
        )
    centre = predicted * predicted * predicted / (2 * now * now)
    for i in range(len(weight)):
        surplus_target[i] = (centre - alpha_move[i] * surplus_move[i]) / alpha[i]
    for i in range(len(weight)):
        slack_target[i] = (centre + alpha_move[i] * slack_move[i]) / complement[i]
    move = _newton(sided, weight, lower, state, work, dual_residual)
    length = _longest_step(state, work)
    for column in range(len(move)):
        coefficients[column] += length * move[column]
    for i in range(len(weight)):
        alpha[i] += length * alpha_move[i]
        complement[i] -= length * alpha_move[i]
    for i in range(len(weight)):
        surplus[i] += length * surplus_move[i]
        slack[i] += length * slack_move[i]
