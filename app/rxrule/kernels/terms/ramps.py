"""Terms made of ramps, and their sums.

A ramp rises from 0 to 1 between two values of one marker and is flat outside them, so no outlier can carry it far.
Wide, it is a line; narrow, a step; from one end, a hinge. It can be bent like a logarithm, or folded into an arch. A
term is the product of up to three ramps.
"""

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import inlined, vector_kernel
from rxrule.kernels.links import NEGATED_EXPONENTIAL, mean_at
from rxrule.kernels.vector_math import exp

MOST_RAMPS = 3
# The numbers that make a ramp.
RAMP_FIELDS = 5
LOW, SLOPE, BEND, FOLD, OFFSET = range(RAMP_FIELDS)
# The ramp that is 1 everywhere, which fills a term's unused places.
FLAT = (0.0, 0.0, 1.0, 0.0, -1.0)


@inlined
def ramp_at(value: float, low: float, slope: float, bend: float, fold: float, offset: float) -> float:
    rise = min(max((value - low) * slope, 0.0), 1.0)
    rise = rise / (rise + bend * (1.0 - rise))
    return rise * (1.0 + fold * (3.0 - 4.0 * rise)) - offset


@inlined
def _outcome_at(link: int, from_hazard: bool, predictor: float) -> float:
    """With `from_hazard` the mean is a cumulative hazard H, negated for a bad event. The risk is 1 - exp(-H)."""
    mean = mean_at(link, predictor)
    if not from_hazard:
        return mean
    return exp(mean) if link == NEGATED_EXPONENTIAL else 1.0 - exp(-mean)


@vector_kernel
def add_terms(
    markers: Floats,
    column: Ints,
    ramps: Floats,
    terms: Ints,
    coefficients: Floats,
    draw_starts: Ints,
    draw_terms: Ints,
    draw_coefficients: Floats,
    link: int,
    from_hazard: bool,
    averaged: bool,
    deviations: float,
    expected: Floats,
    half_width: Floats,
    ends: Floats,
) -> None:
    """Fill in the expected outcomes and, if there is room for them, the two parts of an `Uncertainty`.

    If `averaged`, the draws are moved to centre on the mean predictor, which is known more precisely than they could
    tell it, and their outcomes are averaged. An interval reaches `deviations` times the root mean square of the draws
    about the estimate. For an arm's outcome that is on the scale of the linear predictor.
    """
    arms, draws = len(coefficients), len(draw_starts) - 1
    height, product, drawn = np.empty(len(column)), np.empty(terms.shape[1]), np.empty((arms, draws))
    for i in range(len(markers)):
        for r in range(len(column)):
            height[r] = markers[i, np.uint64(column[r])]
        for r in range(len(column)):
            height[r] = ramp_at(
                height[r], ramps[LOW, r], ramps[SLOPE, r], ramps[BEND, r], ramps[FOLD, r], ramps[OFFSET, r]
            )
        for term in range(len(product)):
            first, second, third = np.uint64(terms[0, term]), np.uint64(terms[1, term]), np.uint64(terms[2, term])
            product[term] = height[first] * height[second] * height[third]
        for arm in range(arms):
            centre = 0.0
            for term in range(len(product)):
                centre += coefficients[arm, term] * product[term]
            expected[i, arm] = _outcome_at(link, from_hazard, centre)
            if not draws:
                continue
            offset = squares = outcomes = 0.0
            for draw in range(draws):
                total = 0.0
                for at in range(np.uint64(draw_starts[draw]), np.uint64(draw_starts[draw + 1])):
                    total += draw_coefficients[arm, at] * product[np.uint64(draw_terms[at])]
                drawn[arm, draw] = total
                offset += averaged * (centre - total) / draws
            for draw in range(draws):
                squares += (drawn[arm, draw] + offset - centre) ** 2
                drawn[arm, draw] = _outcome_at(link, from_hazard, drawn[arm, draw] + offset)
                outcomes += drawn[arm, draw]
            if averaged:
                expected[i, arm] = outcomes / draws
            if len(ends):
                reach = deviations * np.sqrt(squares / draws)
                ends[i, arm, 0] = min(_outcome_at(link, from_hazard, centre - reach), expected[i, arm])
                ends[i, arm, 1] = max(_outcome_at(link, from_hazard, centre + reach), expected[i, arm])
        for arm in range(1, arms if len(ends) else 0):
            benefit, total = expected[i, arm] - expected[i, 0], 0.0
            for draw in range(draws):
                total += (drawn[arm, draw] - drawn[0, draw] - benefit) ** 2 / draws
            half_width[i, arm - 1] = deviations * np.sqrt(total)
