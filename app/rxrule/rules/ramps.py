"""The rule that adds up terms made of ramps. kernels/terms/ramps.py says what those are."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rxrule.cohort.stored import require
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.links import link_code
from rxrule.kernels.terms.ramps import BEND, MOST_RAMPS, RAMP_FIELDS, SLOPE, add_terms
from rxrule.rules.rule import Rule, Uncertainty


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
    # As `Link.log_sign`; and what is added to the exponential mean of an amount to standardise it.
    log_sign: int = 0
    shift: float = 0.0
    # Whether that exponential is a cumulative hazard, from which the risk follows.
    from_hazard: bool = False
    # Whether the draws' outcomes are averaged. If not, the outcome is that at their mean predictor.
    averaged: bool = False

    def predict(self, markers: Floats) -> Floats:
        return self._evaluate(markers, uncertain=False)[0]

    def predict_with_uncertainty(self, markers: Floats) -> tuple[Floats, Uncertainty]:
        return self._evaluate(markers, uncertain=True)

    def reads(self, columns: int) -> Bools:
        return np.isin(np.arange(columns), self.column[self.ramps[SLOPE] != 0])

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
        for numbers in (self.ramps, self.coefficients, self.draw_coefficients, self.shift):
            require((np.abs(numbers) < 1e100).all(), "the terms' numbers are too large")

    @cached_property
    def _last_column(self) -> int:
        return int(self.column.max())

    def _evaluate(self, markers: Floats, *, uncertain: bool) -> tuple[Floats, Uncertainty]:
        require(markers.shape[1] > self._last_column, "the rule was fitted to more markers")
        arms, link = len(self.coefficients), link_code(self.logistic, self.log_sign)
        expected, intervals = np.empty((len(markers), arms)), len(markers) if uncertain else 0
        half_width, ends = np.empty((intervals, arms - 1)), np.empty((intervals, arms, 2))
        needs_draws = uncertain or self.averaged
        mean = self.column, self.ramps, self.terms, self.coefficients
        drawn = self.draw_starts[: None if needs_draws else 1], self.draw_terms, self.draw_coefficients
        given = (*mean, *drawn, link, self.from_hazard, self.averaged, self.deviations)
        add_terms(np.ascontiguousarray(markers), *given, expected, half_width, ends)
        if uncertain and self.log_sign:
            # On a log link one wild draw can swamp the benefit's spread. The arms' intervals, of logarithms, bound it.
            reach = np.abs(ends - expected[:, :, None])
            half_width = np.minimum(half_width, (reach[:, 1:] + reach[:, :1, ::-1]).max(axis=2))
        if self.shift:
            expected, ends = expected + self.shift, ends + self.shift
        return expected, Uncertainty(half_width, ends)
