"""The smoothed pAUC of Komori and Eguchi (2010), and its derivatives along one learner, in near-linear time.

The sum of Φ(case - control) over all pairs is never formed. For |z| well below a period P,

    Φ(z) = 1/2 + z/P + Σ_k exp(-ω²/2) sin(ωz) / (πk),   ω = 2πk/P,

and the sine of a difference splits into a sum over cases times a sum over controls. The number of terms is about the
scores' range plus six, whatever the number of patients.
"""

import math

import numpy as np

from rxrule.arrays import Floats
from rxrule.learners.kernel import kernel, vector_kernel

# Both the spare period and the highest frequency. The normal tail beyond it, 2e-8, is the size of the error.
TAIL = 5.5
# The rows of the work space.
SCORE, SHARE, LEARNER, COSINE, SINE, TURN_COSINE, TURN_SINE, HEAP = range(8)


def work_space(patients: int) -> Floats:
    return np.empty((HEAP + 1, patients + 1))


@kernel
def smoothed_area(
    score: Floats,
    learner: Floats,
    beta: float,
    controls: int,
    low: float,
    high: float,
    derivatives: bool,
    work: Floats,
) -> tuple[float, float, float]:
    """S(score + beta × learner) and, if asked, its two derivatives in beta with the thresholds held still.

    The controls come first. Patients tied at a threshold belong to the window in proportion, so that a constant
    score earns chance level. The window (0, 1) smooths every pair, which is AUCBoost.
    """
    size = len(score)
    for patient in range(size):
        work[SCORE, patient] = score[patient] + beta * learner[patient]
    start, end = low * controls, high * controls
    top, bottom, top_share, bottom_share, top_above = np.inf, -np.inf, 0.0, 0.0, 0.0
    if low > 0 or high < 1:
        last = min(max(math.ceil(end - 1e-9), 1), controls)
        top = _largest(work, controls, min(int(start + 1e-9) + 1, last))
        bottom = _largest(work, controls, last)
        over_top, at_top, over_bottom, at_bottom = 0, 0, 0, 0
        for patient in range(controls):
            over_top += work[SCORE, patient] > top
            at_top += work[SCORE, patient] == top
            over_bottom += work[SCORE, patient] > bottom
            at_bottom += work[SCORE, patient] == bottom
        top_above = (start - over_top) / at_top
        top_share = (min(over_top + at_top, end) - start) / at_top
        bottom_share = (end - max(over_bottom, start)) / at_bottom

    # Pack those inside the window (the paper's I and J_fan), and count the cases above it (J_rec).
    inside, controls_inside, above = 0, 0, 0.0
    lowest, highest = np.inf, -np.inf
    for patient in range(size):
        value = work[SCORE, patient]
        if patient == controls:
            controls_inside, above = inside, 0.0
        above += 1.0 if value > top else (top_above if value == top else 0.0)
        work[SCORE, inside] = value
        work[SHARE, inside] = top_share if value == top else (bottom_share if value == bottom else 1.0)
        work[LEARNER, inside] = learner[patient]
        inside += (value >= bottom) & (value <= top)
    rectangle = (high - low) * above / (size - controls)
    if inside == controls_inside:
        return rectangle, 0.0, 0.0
    for patient in range(inside):
        lowest, highest = min(lowest, work[SCORE, patient]), max(highest, work[SCORE, patient])
    fan, slope, curvature = _pair_sums(work, controls_inside, inside, lowest, highest, derivatives)
    pairs = controls * (size - controls)
    return rectangle + fan / pairs, slope / pairs, curvature / pairs


@kernel
def _largest(work: Floats, controls: int, rank: int) -> float:
    """The control score of that rank from the top, by a heap of the largest so far."""
    for place in range(rank):
        work[HEAP, place] = -np.inf
    work[HEAP, rank] = np.inf
    for patient in range(controls):
        value = work[SCORE, patient]
        if value > work[HEAP, 0]:
            place, child = 0, 1
            while child < rank:
                child += work[HEAP, child + 1] < work[HEAP, child]
                if work[HEAP, child] >= value:
                    break
                work[HEAP, place] = work[HEAP, child]
                place, child = child, 2 * child + 1
            work[HEAP, place] = value
    return float(work[HEAP, 0])


@vector_kernel
def _pair_sums(
    work: Floats, controls: int, size: int, lowest: float, highest: float, derivatives: bool
) -> tuple[float, float, float]:
    """Σ share × share × Φ(case - control) over the packed patients, and its derivatives along the learner."""
    period = highest - lowest + TAIL
    base, middle = 2 * np.pi / period, 0.5 * (lowest + highest)
    # Unsigned indices spare each access a test for wrapping around, which would stop the loops vectorising.
    first, split, stop = np.uint64(0), np.uint64(controls), np.uint64(size)
    for i in range(first, stop):
        # A quarter of the angle is within π/4, where short series are exact enough; doubling twice restores it.
        x = 0.25 * base * (work[SCORE, i] - middle)
        xx = x * x
        sine = x * (1 - xx / 6 * (1 - xx / 20 * (1 - xx / 42 * (1 - xx / 72 * (1 - xx / 110)))))
        cosine = 1 - xx / 2 * (1 - xx / 12 * (1 - xx / 30 * (1 - xx / 56 * (1 - xx / 90 * (1 - xx / 132)))))
        sine, cosine = 2 * sine * cosine, 1 - 2 * sine * sine
        work[TURN_SINE, i], work[TURN_COSINE, i] = 2 * sine * cosine, 1 - 2 * sine * sine
        work[COSINE, i], work[SINE, i] = work[SHARE, i], 0.0

    control_share, control_score, control_learner = _totals(work, first, split)
    case_share, case_score, case_learner = _totals(work, split, stop)
    total = 0.5 * control_share * case_share + (case_score * control_share - control_score * case_share) / period
    slope = (case_learner * control_share - control_learner * case_share) / period
    curvature = 0.0
    damping, ratio = 1.0, math.exp(-0.5 * base * base)
    ratio_step = ratio * ratio
    for term in range(1, int(TAIL / base) + 2):
        damping *= ratio
        ratio *= ratio_step
        weight, frequency = damping / (np.pi * term), base * term
        # c and s: sums of cosines and sines, times the learner to the power 0, 1 or 2. Capitals are the cases'.
        c0, s0, c1, s1, c2, s2 = _next_harmonic(work, first, split, derivatives)
        C0, S0, C1, S1, C2, S2 = _next_harmonic(work, split, stop, derivatives)
        total += weight * (S0 * c0 - C0 * s0)
        slope += weight * frequency * (C1 * c0 + S1 * s0 - C0 * c1 - S0 * s1)
        curvature -= weight * frequency**2 * (S2 * c0 - C2 * s0 - 2 * (S1 * c1 - C1 * s1) + S0 * c2 - C0 * s2)
    return total, slope, curvature


@vector_kernel
def _totals(work: Floats, start: np.uint64, stop: np.uint64) -> tuple[float, float, float]:
    share, score, learner = 0.0, 0.0, 0.0
    for i in range(start, stop):
        share += work[SHARE, i]
        score += work[SHARE, i] * work[SCORE, i]
        learner += work[SHARE, i] * work[LEARNER, i]
    return share, score, learner


@vector_kernel
def _next_harmonic(
    work: Floats, start: np.uint64, stop: np.uint64, derivatives: bool
) -> tuple[float, float, float, float, float, float]:
    """Turn each patient's point by its angle once more, and add the points up."""
    c0, s0, c1, s1, c2, s2 = 0.0, 0.0, 0.0, 0.0, 0.0, 0.0
    for i in range(start, stop):
        cosine = work[COSINE, i] * work[TURN_COSINE, i] - work[SINE, i] * work[TURN_SINE, i]
        sine = work[SINE, i] * work[TURN_COSINE, i] + work[COSINE, i] * work[TURN_SINE, i]
        work[COSINE, i], work[SINE, i] = cosine, sine
        c0 += cosine
        s0 += sine
        if derivatives:
            learner = work[LEARNER, i]
            c1 += cosine * learner
            s1 += sine * learner
            c2 += cosine * learner * learner
            s2 += sine * learner * learner
    return c0, s0, c1, s1, c2, s2
