"""The pAUCBoost loop of Komori and Eguchi (2010), over learners that are already evaluated."""

import numpy as np

from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.compiling import kernel
from rxrule.kernels.pauc.objective import smoothed_area, work_space
from rxrule.kernels.pauc.roc import Window

LONGEST_STEP = 1.0
LARGEST_COEFFICIENT = 8.0
# One of these is tried in each round, so that a learner can leave a poor local maximum.
RESTARTS = (-1.0, 0.25, -0.25, 1.0)
# From this many patients, a round tries only the learners that gained most when last tried, and the rest in turn.
LARGE_STUDY = 2000
# Each learner's turn comes once in so many rounds, which shares no factor with the number of restarts.
LEADERS, TURNS = 10, 7


def boost_path(learners: Floats, case: Bools, penalty: Floats, window: Window, rounds: int) -> tuple[Ints, Floats]:
    """The learner that each round chose and its coefficient, which is 0 if nothing raised the objective.

    `learners` is learners by patients, and coefficients θ cost θ'`penalty`θ. Each round takes about three passes
    over the patients for each learner that it tries.
    """
    chosen, coefficients = np.zeros(rounds, np.int64), np.zeros(rounds)
    controls, size = int((~case).sum()), len(case)
    if len(learners) and 0 < controls < size:
        controls_first = np.ascontiguousarray(learners[:, np.argsort(case, kind="stable")])
        state = np.zeros(size), np.zeros(len(learners)), np.ones(len(learners)), work_space(size)
        _boost(controls_first, controls, penalty, float(window[0]), float(window[1]), *state, chosen, coefficients)
    return chosen, coefficients


@kernel
def _boost(
    learners: Floats,
    controls: int,
    penalty: Floats,
    low: float,
    high: float,
    score: Floats,
    penalty_gradient: Floats,
    betas: Floats,
    work: Floats,
    chosen: Ints,
    coefficients: Floats,
) -> None:
    """`penalty_gradient` is `penalty` times the coefficients so far, and `betas` is each learner's latest proposal."""
    idle, gains = 0, np.zeros(len(learners))
    for round_ in range(len(chosen)):
        # Passing a flag that is not a literal keeps the callee to one compiled signature.
        yes, no = round_ >= 0, round_ < 0
        before = smoothed_area(score, learners[0], 0.0, controls, low, high, no, work)[0]
        best = before + 1e-7 * (high - low)
        tries_all = len(score) < LARGE_STUDY or round_ == 0 or idle == len(RESTARTS) - 1
        leading = -np.inf if tries_all else _last_leader(gains)
        for index in range(len(learners)):
            if gains[index] < leading and (index + round_) % TURNS:
                continue
            learner, beta = learners[index], betas[index]
            linear, quadratic = 2 * penalty_gradient[index], penalty[index, index]
            area, slope, curvature = smoothed_area(score, learner, beta, controls, low, high, yes, work)
            objective = area - beta * (linear + beta * quadratic)
            # The objective is not concave: always step uphill, never far, and keep a step only if it helps.
            step = (slope - linear - 2 * beta * quadratic) / (abs(curvature - 2 * quadratic) + 1e-9)
            step = min(max(step, -LONGEST_STEP), LONGEST_STEP)
            for attempt in range(3):
                if attempt == 1 and betas[index] != beta:
                    continue
                proposal = RESTARTS[round_ % len(RESTARTS)] if attempt == 2 else beta + step / (1 + attempt)
                proposal = min(max(proposal, -LARGEST_COEFFICIENT), LARGEST_COEFFICIENT)
                area = smoothed_area(score, learner, proposal, controls, low, high, no, work)[0]
                proposed = area - proposal * (linear + proposal * quadratic)
                if proposed > objective:
                    objective, betas[index] = proposed, proposal
            gains[index] = objective - before
            if objective > best:
                best, chosen[round_], coefficients[round_] = objective, index, betas[index]
        idle = idle + 1 if coefficients[round_] == 0 else 0
        if idle == len(RESTARTS):
            return
        for patient in range(len(score)):
            score[patient] += coefficients[round_] * learners[chosen[round_], patient]
        for index in range(len(learners)):
            penalty_gradient[index] += coefficients[round_] * penalty[chosen[round_], index]


@kernel
def _last_leader(gains: Floats) -> float:
    """The lowest of the `LEADERS` highest gains, equal ones counting once. A sort would take longer to compile."""
    level = np.inf
    for _ in range(LEADERS):
        below = -np.inf
        for gain in gains:
            if gain < level:
                below = max(below, gain)
        level = below
    return level
