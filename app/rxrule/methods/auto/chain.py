"""A Markov chain over sums of terms: the steps between one round of moves and the next."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.terms.dictionary import (
    CHOICES,
    FIRST_RAMP,
    ORDER,
    PATTERN,
    PROGNOSTIC,
    TERM_FIELDS,
    Dictionary,
    MarkersByArm,
    arm_patterns,
)
from rxrule.kernels.terms.moves import UNIFORMS, ChainState, explore, lay_terms
from rxrule.kernels.terms.prior import ARM_SCALE, INTERCEPT_SD, first_prior, next_prior
from rxrule.kernels.terms.ramps import FLAT, MOST_RAMPS
from rxrule.methods.auto.clusters import Clusters
from rxrule.methods.auto.noise import ChainData, Noise

# These were tuned with the prior: see kernels/terms/prior.py.
MOST_TERMS = 80
# Prognostic terms may be stronger on control than on treatment, or weaker: the chance of that, and its spread.
TILT_CHANCE, TILT_SD = 0.2, 0.5


@dataclass(frozen=True)
class Draw:
    """One state of the chain. Its first term is the intercept."""

    terms: Ints
    ramps: Floats
    # Terms by arms: the coefficients' mean given the terms, and one draw of them.
    mean: Floats
    drawn: Floats
    tilted: bool
    # If asked for: folds by terms by arms, the coefficients' mean without the fold; and the draw's importance there.
    without_fold: Floats
    log_weight: Floats


def ramp_choices(terms: Ints, choice: int) -> Ints:
    """Terms by places; -1 where a term has no ramp."""
    return np.where(np.arange(MOST_RAMPS) < terms[:, ORDER, None], terms[:, FIRST_RAMP + choice :: CHOICES], -1)


class Chain:
    def __init__(self, patients: ChainData, dictionary: Dictionary, proposed: Floats, rng: np.random.Generator):
        self._dictionary, self._rng, self._count = dictionary, rng, patients.arms
        self._patterns, self._pattern_shares = arm_patterns(patients.arms)
        self._tilt, room = 0.0, patients.arms + MOST_TERMS + 1
        terms, unit_precision = np.zeros((room, TERM_FIELDS), np.int64), np.full(room, ARM_SCALE**-2)
        unit_precision[0] = INTERCEPT_SD**-2
        self._state = ChainState(
            terms, np.empty((0, 0)), unit_precision, np.ones(room), np.zeros(room), np.zeros((room, room))
        )
        self._intercepts = np.vstack([np.ones(patients.arms), np.eye(patients.arms)[1:] - 1 / patients.arms])
        self._prior = first_prior(room, self._pattern_shares, proposed)
        self._coefficients = np.zeros(patients.arms)
        self._noise = Noise(patients, rng)
        self._reference: Floats | None = None
        self.turn_to(patients)

    def turn_to(self, patients: ChainData) -> None:
        """Carry on from the present terms with these patients."""
        self._patients = patients
        arm_starts = np.searchsorted(patients.arm, np.arange(patients.arms + 1))
        self._sample = MarkersByArm(patients.values, arm_starts, self._patterns)
        self._state = self._state._replace(design=np.empty((len(self._state.terms), len(patients.arm))))
        self._state.design[: patients.arms] = self._intercepts[:, patients.arm]
        self._lay_terms()
        predictor = self._coefficients @ self._state.design[: self._count]
        self._curvature, self._response = self._noise.approximate(patients, predictor)
        self._clusters = Clusters(patients.cluster, patients.arm)
        self._allow_for_clusters(predictor)

    def advance(self, moves: int, fold: Ints | None = None, folds: int = 0) -> Draw:
        """`fold` is repeats by patients, numbered up to `folds`."""
        state, rng, likelihood = self._state, self._rng, self._likelihood
        self._solve()
        uniforms = rng.random((moves, UNIFORMS))
        given = self._dictionary, self._sample, self._prior, likelihood.curvature, likelihood.response
        self._count = count = explore(state, self._count, *given, likelihood.shared, uniforms)
        mean = state.mean[:count].copy()
        without_fold, log_weight = np.empty((0, count)), np.empty(0)
        if fold is not None:
            if self._reference is None:
                self._reference = mean @ state.design[:count]
            design, prior = np.vstack([state.design[:count], self._reference]), self._prior_precision
            without_fold, log_weight = likelihood.without_folds(design, prior, fold, folds)
        self._coefficients = mean + _root(state.covariance[:count, :count]) @ rng.standard_normal(count)
        predictor = self._coefficients @ state.design[:count]
        patterns, tilted = self._patterns[state.terms[:count, PATTERN]], self._tilt != 0
        patterns[: self._patients.arms] = self._intercepts
        self._update_likelihood(self._update_tilt(predictor))
        self._prior = next_prior(self._prior, state, self._coefficients, self._pattern_shares, self._patients.arms, rng)
        ramps, centres = self._lay_terms()
        kept = slice(self._patients.arms - 1, count)
        by_arm = np.vstack([mean, self._coefficients, without_fold])[:, :, None] * patterns
        by_arm[:, kept.start] = by_arm[:, : kept.start + 1].sum(axis=1) - centres @ by_arm
        by_arm = by_arm[:, kept] / self._noise.stretch
        return Draw(state.terms[kept].copy(), ramps[kept], by_arm[0], by_arm[1], tilted, by_arm[2:], log_weight)

    @property
    def _prior_precision(self) -> Floats:
        return self._state.unit_precision[: self._count] * self._state.squared_size[: self._count]

    def _lay_terms(self) -> tuple[Floats, Floats]:
        ramps, centres = np.full((self._count, MOST_RAMPS, len(FLAT)), FLAT), np.zeros(self._count)
        lay_terms(self._state, self._count, self._dictionary, self._sample, ramps, centres)
        return ramps, centres

    def _solve(self) -> None:
        state, count = self._state, self._count
        information = self._likelihood.information(state.design[:count])
        precision = information + np.diag(self._prior_precision)
        state.covariance[:count, :count] = covariance = np.linalg.inv(precision)
        state.mean[:count] = covariance @ (state.design[:count] @ self._likelihood.response)

    def _update_likelihood(self, predictor: Floats) -> None:
        """Averaged over draws, the second-order terms settle on the variational normal approximation."""
        curvature, response = self._noise.approximate(self._patients, predictor)
        step = self._noise.damping
        self._curvature += step * (curvature - self._curvature)
        self._response += step * (response - self._response)
        self._allow_for_clusters(predictor)

    def _allow_for_clusters(self, predictor: Floats) -> None:
        independent = self._curvature, self._response
        self._likelihood = self._clusters.likelihood(*independent, predictor, self._patients.weight, self._rng)

    def _update_tilt(self, predictor: Floats) -> Floats:
        """Draw how much more all prognostic terms count on treatment than on control, and give the new predictor."""
        arms, arm, count = self._patients.arms, self._patients.arm, self._count
        prognostic = self._coefficients[arms:] * (self._state.terms[arms:count, PATTERN] == PROGNOSTIC)
        contrast = self._patterns[PROGNOSTIC + 1]
        column = (prognostic @ self._state.design[arms:count]) * (contrast / self._patterns[PROGNOSTIC])[arm]
        untilted = predictor - self._tilt * column
        precision = column @ self._likelihood.times(column) + TILT_SD**-2
        score = column @ (self._likelihood.response - self._likelihood.times(untilted))
        log_odds = np.log(TILT_CHANCE / (1 - TILT_CHANCE) / TILT_SD) + (score**2 / precision - np.log(precision)) / 2
        drawn = score / precision + self._rng.standard_normal() / np.sqrt(precision)
        # At ±2 one side's prognostic terms would vanish.
        self._tilt = float(min(max(drawn, -1.9), 1.9)) if self._rng.random() < expit(log_odds) else 0.0
        self._patterns[PROGNOSTIC] = 1 + self._tilt * contrast
        return np.asarray(untilted + self._tilt * column)


def _root(covariance: Floats) -> Floats:
    try:
        return np.asarray(np.linalg.cholesky(covariance), float)
    except np.linalg.LinAlgError:
        # Rounding, where near copies of a term fit an outcome that has almost no noise.
        variances, axes = np.linalg.eigh(covariance)
        return np.asarray(axes * np.sqrt(np.maximum(variances, 0)))
