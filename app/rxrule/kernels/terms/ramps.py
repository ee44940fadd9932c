"""Terms made of ramps, and their sums.

A ramp rises from 0 to 1 between two values of one marker and is flat outside them, so no outlier can carry it far.
Wide, it is a line; narrow, a step; from one end, a hinge. It can be bent like a logarithm, or folded into an arch. A
term is the product of up to three ramps.
"""

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import inlined, vector_kernel
from rxrule.kernels.links import mean_at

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
    deviations: float,
    expected: Floats,
    half_width: Floats,
    ends: Floats,
) -> None:
    """Fill in the expected outcomes and, if there are draws, the two parts of an `Uncertainty`.

    An interval reaches `deviations` times the root mean square of the draws about the estimate. For an arm's outcome
    that is on the scale of the linear predictor.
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
            total = 0.0
            for term in range(len(product)):
                total += coefficients[arm, term] * product[term]
            centre, squares = total, 0.0
            expected[i, arm] = mean_at(link, centre)
            for draw in range(draws):
                total = 0.0
                for at in range(np.uint64(draw_starts[draw]), np.uint64(draw_starts[draw + 1])):
                    total += draw_coefficients[arm, at] * product[np.uint64(draw_terms[at])]
                drawn[arm, draw] = mean_at(link, total) - expected[i, arm]
                squares += (total - centre) ** 2
            if draws:
                reach = deviations * np.sqrt(squares / draws)
                ends[i, arm, 0], ends[i, arm, 1] = mean_at(link, centre - reach), mean_at(link, centre + reach)
        for arm in range(1, arms if draws else 0):
            total = 0.0
            for draw in range(draws):
                total += (drawn[arm, draw] - drawn[0, draw]) ** 2 / draws
            half_width[i, arm - 1] = deviations * np.sqrt(total)
