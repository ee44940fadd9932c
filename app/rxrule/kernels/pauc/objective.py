"""The smoothed pAUC of Komori and Eguchi (2010), and its derivatives along one learner, in near-linear time.

The sum of Φ(case - control) over all pairs is never formed. For |z| well below a period P,

    Φ(z) = 1/2 + z/P + Σ_k exp(-ω²/2) sin(ωz) / (πk),   ω = 2πk/P,

and the sine of a difference splits into a sum over cases times a sum over controls. The number of terms is about the
scores' range plus six, whatever the number of patients.
"""

import math
from typing import Any

import numpy as np

from rxrule.kernels.arrays import Floats
from rxrule.kernels.compiling import inlined, kernel, vector_kernel
from rxrule.kernels.vector_math import from_ordered_bits, ordered_bits

# Both the padding of the period and the highest frequency. The normal tail beyond it, 2e-8, is the size of the error.
TAIL = 5.5
# The rows of the work space.
SCORE, SHARE, LEARNER, COSINE, SINE, TURN_COSINE, TURN_SINE, SPARE = range(8)


def work_space(patients: int) -> Floats:
    return np.empty((SPARE + 1, patients + 1))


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
    inside, controls_inside, rectangle = size, controls, 0.0
    if low > 0 or high < 1:
        inside, controls_inside, above = _pack_window(learner, controls, low * controls, high * controls, work)
        rectangle = (high - low) * above / (size - controls)
    else:
        for patient in range(size):
            work[SHARE, patient], work[LEARNER, patient] = 1.0, learner[patient]
    if inside == controls_inside:
        return rectangle, 0.0, 0.0
    lowest, highest = _extremes(work[SCORE], inside)
    fan, slope, curvature = _pair_sums(work, controls_inside, inside, lowest, highest, derivatives)
    pairs = controls * (size - controls)
    return rectangle + fan / pairs, slope / pairs, curvature / pairs


@kernel
def _pack_window(learner: Floats, controls: int, start: float, end: float, work: Floats) -> tuple[Any, int, float]:
    """Pack those in the window (the paper's I and J_fan). Count them, their controls, and the cases above (J_rec)."""
    size, last = len(learner), min(max(math.ceil(end - 1e-9), 1), controls)
    top = _largest(work, controls, min(int(start + 1e-9) + 1, last))
    bottom = _largest(work, controls, last)
    (over_top, at_top), (over_bottom, at_bottom) = (
        _count(work[SCORE], 0, controls, top),
        _count(work[SCORE], 0, controls, bottom),
    )
    cases_over, cases_at = _count(work[SCORE], controls, size, top)
    top_share = (min(over_top + at_top, end) - start) / at_top
    bottom_share = (end - max(over_bottom, start)) / at_bottom
    inside = np.uint64(0)
    for patient in range(np.uint64(size)):
        value = work[SCORE, patient]
        work[SCORE, inside], work[LEARNER, inside] = value, learner[patient]
        inside += np.uint64((value >= bottom) & (value <= top))
    for place in range(inside):
        value = work[SCORE, place]
        work[SHARE, place] = top_share if value == top else (bottom_share if value == bottom else 1.0)
    return np.int64(inside), over_bottom + at_bottom - over_top, cases_over + cases_at * (start - over_top) / at_top


@inlined
def _count(values: Floats, start: int, stop: int, level: float) -> tuple[int, int]:
    """How many are above the level, and how many at it."""
    over = at = 0
    for place in range(np.uint64(start), np.uint64(stop)):
        over += values[place] > level
        at += values[place] == level
    return over, at


@inlined
def _extremes(values: Floats, size: int) -> tuple[float, float]:
    # Whole numbers, because the compiler vectorises their minimum and not that of floats.
    lowest, highest = 2**63 - 1, 1 - 2**63
    for place in range(np.uint64(size)):
        lowest, highest = min(lowest, ordered_bits(values[place])), max(highest, ordered_bits(values[place]))
    return from_ordered_bits(lowest), from_ordered_bits(highest)


@kernel
def _largest(work: Floats, controls: int, rank: int) -> float:
    """The control score of that rank from the top, by a quickselect that does not branch on any patient."""
    size: Any = controls
    values, turn = work[SCORE], 0
    while rank > 1:
        # The highest of this many is likely to lie a little below the one that is sought.
        pivot, turn = -np.inf, turn + 1
        for draw in range(max(size // (3 * rank), 1)):
            pivot = max(pivot, values[np.uint64(turn * 7919 + draw * 104_729) % np.uint64(size)])
        over, at = _count(values, 0, size, pivot)
        if over < rank <= over + at:
            return float(pivot)
        side, kept = 1.0 if rank <= over else -1.0, np.uint64(0)
        for place in range(np.uint64(size)):
            value = work[SPARE, kept] = values[place]
            kept += np.uint64(side * value > side * pivot)
        values, size, rank = work[SPARE], np.int64(kept), rank if rank <= over else rank - over - at
    return _extremes(values, size)[1]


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
