"""Terms made of ramps, and the rule that adds them up.

A ramp rises from 0 to 1 between two values of one marker and is flat outside them, so no outlier can carry it far.
Wide, it is a line; narrow, a step; from one end, a hinge. It can be bent like a logarithm, or folded into an arch. A
term is the product of up to three ramps.
"""

from dataclasses import dataclass

import numpy as np

from rxrule.cohort.stored import require
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import inlined, vector_kernel
from rxrule.kernels.vector_math import expit
from rxrule.rules.rule import Rule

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


@dataclass(frozen=True)
class RampRule(Rule):
    """The posterior mean of a sum of terms for each arm, with some posterior draws for patients' intervals."""

    kind = "ramps"

    # Each ramp's column, and its numbers as fields by ramps.
    column: Ints
    ramps: Floats
    # Places by terms: the ramps that each term multiplies.
    terms: Ints
    # Arms by terms.
    coefficients: Floats
    # The draws, end to end: where each starts and the last one ends, their terms, and arms by their coefficients.
    draw_starts: Ints
    draw_terms: Ints
    draw_coefficients: Floats
    logistic: bool
    # Half the width of an interval, in the draws' standard deviations.
    deviations: float

    def predict(self, markers: Floats) -> Floats:
        return self._evaluate(markers, 0)[0]

    def reach(self, markers: Floats) -> Floats:
        return self.deviations * self._evaluate(markers, len(self.draw_starts) - 1)[1]

    def check(self, columns: int, arms: int) -> None:
        lists = (self.column, self.draw_starts, self.draw_terms)
        require(all(part.ndim == 1 for part in lists) and self.terms.ndim == 2, "the terms have the wrong shape")
        ramps, terms, drawn, starts = len(self.column), self.terms.shape[1], len(self.draw_terms), self.draw_starts
        require(self.ramps.shape == (RAMP_FIELDS, ramps) and len(self.terms) == MOST_RAMPS, "a ramp is incomplete")
        shapes = self.coefficients.shape, self.draw_coefficients.shape
        require(shapes == ((arms, terms), (arms, drawn)), "coefficients have the wrong shape")
        for indices, count in ((self.column, columns), (self.terms, ramps), (self.draw_terms, terms)):
            require(((indices >= 0) & (indices < count)).all(), "a term names something that is not there")
        in_order = len(starts) > 1 and starts[0] == 0 and starts[-1] == drawn and (starts[1:] > starts[:-1]).all()
        require(in_order, "the draws do not lie end to end")
        require((self.ramps[BEND] > 1e-9).all() and (np.abs(self.ramps[BEND:]) < 1e9).all(), "a ramp is out of range")
        require(0 < self.deviations < 1e3, "the intervals' width is out of range")
        for numbers in (self.ramps, self.coefficients, self.draw_coefficients):
            require((np.abs(numbers) < 1e100).all(), "the terms' numbers are too large")

    def _evaluate(self, markers: Floats, draws: int) -> tuple[Floats, Floats]:
        require(markers.shape[1] > self.column.max(), "the rule was fitted to more markers")
        arms = len(self.coefficients)
        expected, deviation = np.empty((len(markers), arms)), np.zeros((len(markers), arms - 1))
        mean = self.column, self.ramps, self.terms, self.coefficients
        drawn = self.draw_starts[: draws + 1], self.draw_terms, self.draw_coefficients
        _add_terms(np.ascontiguousarray(markers), *mean, *drawn, self.logistic, expected, deviation)
        return expected, deviation


@vector_kernel
def _add_terms(
    markers: Floats,
    column: Ints,
    ramps: Floats,
    terms: Ints,
    coefficients: Floats,
    draw_starts: Ints,
    draw_terms: Ints,
    draw_coefficients: Floats,
    logistic: bool,
    expected: Floats,
    deviation: Floats,
) -> None:
    """Fill in the expected outcomes, and the root mean square of the draws' benefits about the expected ones."""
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
            expected[i, arm] = expit(total) if logistic else total
            for draw in range(draws):
                total = 0.0
                for at in range(np.uint64(draw_starts[draw]), np.uint64(draw_starts[draw + 1])):
                    total += draw_coefficients[arm, at] * product[np.uint64(draw_terms[at])]
                drawn[arm, draw] = (expit(total) if logistic else total) - expected[i, arm]
        for arm in range(1, arms):
            total = 0.0
            for draw in range(draws):
                total += (drawn[arm, draw] - drawn[0, draw]) ** 2 / draws
            deviation[i, arm - 1] = np.sqrt(total)
