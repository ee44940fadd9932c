"""A primal-dual interior-point method for  sum(weight * max(0, 1 - margin)) + lam * |slopes|^2.

Mehrotra's predictor and corrector take 10 to 30 steps, whatever the ties, and a step costs patients * columns^2.
The duality gap certifies the answer.
"""

from dataclasses import dataclass

import numpy as np
lazy from scipy.linalg.lapack import dpotrf

from rxrule.kernels.arrays import Floats
from rxrule.kernels.compiling import vector_kernel

MOST_STEPS = 150
# How far towards the edge of the feasible region a step may go.
STEP_SHARE = 0.995
# Rows of the solver's state. `PULL` is a patient's multiplier as a share of their weight, and `SPARE` is 1 - PULL;
# `CLEAR` and `SHORT` are how far their margin is above and below 1.
PULL, SPARE, CLEAR, SHORT = range(4)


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
    # The two sides start with equal pull, and every step keeps it so: the dual is always feasible.
    treatment, control = weight @ for_treatment, weight @ ~for_treatment
    state, work = np.empty((4, size)), np.empty((8, size))
    state[PULL] = 0.7 * min(treatment, control) * np.where(for_treatment, 1 / treatment, 1 / control)
    state[SPARE], state[CLEAR], state[SHORT] = 1 - state[PULL], 1.0, 2.0
    scaled, imbalance = np.empty_like(sided), np.empty(columns)
    best, lowest, bound = coefficients, np.inf, 0.0
    for _ in range(MOST_STEPS):
        objective, dual = _linearise(sided, weight, lam, coefficients, state, work, scaled, imbalance)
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
        _step(sided, weight, upper.T, coefficients, state, work, imbalance)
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
    imbalance: Floats,
) -> tuple[float, float]:
    """Fill in Newton's system (its matrix is `scaled @ scaled.T`), and return the primal and dual objectives."""
    pull, spare, clear, short = state[PULL], state[SPARE], state[CLEAR], state[SHORT]
    margin, give, root = work[0], work[1], work[2]
    _margins(sided, coefficients, margin)
    primal, dual = 0.0, 0.0
    for i in range(len(weight)):
        primal += weight[i] * max(1 - margin[i], 0.0)
        dual += weight[i] * pull[i]
    for i in range(len(weight)):
        give[i] = pull[i] * spare[i] / (short[i] * pull[i] + clear[i] * spare[i])
    for i in range(len(weight)):
        root[i] = np.sqrt(weight[i] * give[i])
    for column in range(len(coefficients)):
        for i in range(len(weight)):
            scaled[column, i] = root[i] * sided[column, i]
        imbalance[column] = _weighted_sum(sided[column], weight, pull)
        if column > 0:
            primal += lam * coefficients[column] * coefficients[column]
            dual -= imbalance[column] * imbalance[column] / (4 * lam)
            imbalance[column] -= 2 * lam * coefficients[column]
    return primal, dual - abs(imbalance[0] * coefficients[0])


@vector_kernel
def _add_penalty(curvature: Floats, lam: float) -> None:
    for column in range(len(curvature)):
        # The relative part outweighs rounding error, so that collinear columns still factorise.
        curvature[column, column] += 1e-14 * curvature[column, column] + (2 * lam if column > 0 else 0.0)


@vector_kernel
def _newton(sided: Floats, weight: Floats, lower: Floats, state: Floats, work: Floats, imbalance: Floats) -> Floats:
    """The coefficients' move. Rows 3 and 4 of `work` come in as the targets for CLEAR and SHORT with the pull held
    still; rows 5 to 7 go out as the moves of PULL, CLEAR and SHORT."""
    margin, give, wanted, clear_target, short_target = work[0], work[1], work[2], work[3], work[4]
    pull_move, clear_move, short_move = work[5], work[6], work[7]
    for i in range(len(weight)):
        wanted[i] = give[i] * (1 - margin[i] + clear_target[i] - short_target[i])
    move = np.empty(len(imbalance))
    for column in range(len(move)):
        rest = imbalance[column] + _weighted_sum(sided[column], weight, wanted)
        for earlier in range(column):
            rest -= lower[column, earlier] * move[earlier]
        move[column] = rest / lower[column, column]
    for column in range(len(move) - 1, -1, -1):
        move[column] /= lower[column, column]
        solved = move[column]
        for earlier in range(column):
            move[earlier] -= lower[column, earlier] * solved
    _margins(sided, move, pull_move)
    for i in range(len(weight)):
        pull_move[i] = wanted[i] - give[i] * pull_move[i]
    for i in range(len(weight)):
        clear_move[i] = clear_target[i] - state[CLEAR, i] * (1 + pull_move[i] / state[PULL, i])
    for i in range(len(weight)):
        short_move[i] = short_target[i] - state[SHORT, i] * (1 - pull_move[i] / state[SPARE, i])
    return move


@vector_kernel
def _reach(values: Floats, move: Floats, sign: float, reach: float) -> float:
    """The longest step, up to `reach`, that keeps `values + step * sign * move` positive."""
    for i in range(len(values)):
        if values[i] + reach * sign * move[i] < 0:
            reach = -values[i] / (sign * move[i])
    return reach


@vector_kernel
def _longest_step(state: Floats, work: Floats) -> float:
    reach = _reach(state[SPARE], work[5], -1.0, _reach(state[PULL], work[5], 1.0, 1 / STEP_SHARE))
    return STEP_SHARE * _reach(state[SHORT], work[7], 1.0, _reach(state[CLEAR], work[6], 1.0, reach))


@vector_kernel
def _step(
    sided: Floats, weight: Floats, lower: Floats, coefficients: Floats, state: Floats, work: Floats, imbalance: Floats
) -> None:
    """Predict with a move straight at the optimum, then correct towards the central path, and take that move."""
    pull, spare, clear, short = state[PULL], state[SPARE], state[CLEAR], state[SHORT]
    clear_target, short_target, pull_move, clear_move, short_move = work[3], work[4], work[5], work[6], work[7]
    for i in range(len(weight)):
        clear_target[i], short_target[i] = 0.0, 0.0
    _newton(sided, weight, lower, state, work, imbalance)
    length, now, predicted = _longest_step(state, work), 0.0, 0.0
    for i in range(len(weight)):
        now += weight[i] * (pull[i] * clear[i] + spare[i] * short[i])
        predicted += weight[i] * (
            (pull[i] + length * pull_move[i]) * (clear[i] + length * clear_move[i])
            + (spare[i] - length * pull_move[i]) * (short[i] + length * short_move[i])
        )
    centre = predicted * predicted * predicted / (2 * now * now)
    for i in range(len(weight)):
        clear_target[i] = (centre - pull_move[i] * clear_move[i]) / pull[i]
    for i in range(len(weight)):
        short_target[i] = (centre + pull_move[i] * short_move[i]) / spare[i]
    move = _newton(sided, weight, lower, state, work, imbalance)
    length = _longest_step(state, work)
    for column in range(len(move)):
        coefficients[column] += length * move[column]
    for i in range(len(weight)):
        pull[i] += length * pull_move[i]
        spare[i] -= length * pull_move[i]
    for i in range(len(weight)):
        clear[i] += length * clear_move[i]
        short[i] += length * short_move[i]
