"""The working model for many markers: a logistic, Poisson or linear lasso with marker-by-arm interactions.

Each arm has a free intercept. Each marker has a main effect that the arms share, and interactions coded as centred
contrasts of unit variance, so that no arm is the reference and a prognostic marker needs no interaction. The fit
minimises the weighted mean of half the deviance, plus `penalty` times the sum of those coefficients' sizes.
"""

from dataclasses import dataclass
from operator import methodcaller
from typing import Self

import numpy as np

from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.glm.lasso import LassoProblem, boost_lasso, descend, logistic_means
from rxrule.kernels.threads import in_threads, threads_for
from rxrule.methods.shared.boosting import BoostedModels
from rxrule.rules.linear import LinearRule, SelectedRule

FOLDS = 5
# Fractions of the smallest penalty that selects nothing. The walk down stops once this many in a row do no better.
PENALTIES, PATIENCE = np.geomspace(1, 0.01, 36), 4


@dataclass(frozen=True)
class Lasso:
    """A fit at one penalty, ready to be boosted."""

    trial: Trial
    # Kinds of term by arms: the main effect's row of ones, then the interactions.
    contrasts: Floats
    # With mean 1.
    weight: Floats
    penalty: float
    intercepts: Floats
    # Kinds of term by columns.
    slopes: Floats
    # For every patient under the arm received, whatever their weight.
    predictor: Floats
    # The size of the loss's gradient along each penalised term. At the minimum none exceeds the penalty.
    gradient: Floats

    @classmethod
    def empty(cls, trial: Trial, weight: Floats) -> Self:
        """The fit of the intercepts alone."""
        share = np.clip(trial.share, 0.01, 0.99)[:, None]
        interactions = (np.eye(trial.arms) - share) / np.sqrt(share * (1 - share))
        contrasts = np.vstack([np.ones(trial.arms), interactions[int(trial.arms == 2) :]])
        none = np.zeros((len(contrasts), trial.markers.shape[1]))
        weight = weight / max(weight.mean(), 1e-300)
        return cls(trial, contrasts, weight, 0.0, np.zeros(trial.arms), none, np.zeros(trial.size), none).at(1e100)

    @property
    def selected(self) -> Ints:
        return np.flatnonzero(self.slopes.any(axis=0))

    def at(self, penalty: float) -> Self:
        """The minimum for `penalty`, starting from this fit. Only terms with a steep gradient enter the descent."""
        trial, fit = self.trial, self
        received = self.contrasts[:, trial.arm] * self.weight / trial.size
        in_play = (self.slopes != 0) | (self.gradient > penalty)
        while True:
            kinds, columns = np.nonzero(in_play)
            terms, predictor = fit._terms(kinds, columns, penalty, 1), np.empty(trial.size)
            [found] = terms.coefficients
            descend(terms, self.weight, found, predictor)
            slopes = np.zeros_like(self.slopes)
            slopes[kinds, columns] = found[trial.arms :]
            expected = logistic_means(predictor) if trial.link.logistic else trial.link.mean(predictor)
            gradient = np.abs((received * (trial.outcome - expected)) @ trial.markers)
            fit = type(self)(
                trial, self.contrasts, self.weight, penalty, found[: trial.arms], slopes, predictor, gradient
            )
            if not (gradient > penalty)[~in_play].any():
                return fit
            in_play |= gradient > penalty

    def boost(self, rounds: int, power: float, cap: float) -> BoostedModels:
        """Each round refits, at the same penalty, every term of the markers that this fit selected."""
        trial, selected = self.trial, self.selected
        kinds, places = np.indices((len(self.contrasts), len(selected))).reshape(2, -1)
        terms = self._terms(kinds, selected[places], self.penalty, rounds + 1)
        slots, expected = boost_lasso(terms, self.weight, trial.cost, rounds, float(power), float(cap))

        def average(slots: Ints, share: Floats) -> SelectedRule:
            intercepts, slopes = np.split(terms.coefficients[slots], [trial.arms], axis=1)
            by_arm = self.contrasts.T @ slopes.reshape(len(slots), len(self.contrasts), len(selected))
            coefficients = np.concatenate([intercepts[:, :, None], by_arm], axis=2)
            rule = LinearRule(coefficients, share, trial.link.logistic, trial.link.log_sign)
            return SelectedRule(selected, rule.compacted())

        return BoostedModels(slots, average, expected.T)

    def _terms(self, kinds: Ints, columns: Ints, penalty: float, slots: int) -> LassoProblem:
        trial = self.trial
        values = np.ones((trial.arms + len(columns), trial.size))
        values[trial.arms :] = trial.markers.take(columns, axis=1).T
        contrast = np.vstack([np.eye(trial.arms), self.contrasts[kinds]])
        start = np.tile(np.append(self.intercepts, self.slopes[kinds, columns]), (slots, 1))
        design = values * contrast.take(trial.arm, axis=1)
        return LassoProblem(values, contrast, design, np.array(trial.outcome), trial.link.code, float(penalty), start)


def fit_lasso(trial: Trial, seed: int) -> Lasso:
    """The fit at the penalty with the least cross-validated deviance. Costs six walks down the penalties."""
    whole = Lasso.empty(trial, trial.weight)
    # The margin keeps rounding from selecting a marker at the first penalty.
    penalties = PENALTIES * max(1.001 * whole.gradient.max(), 1e-9)
    stratum = 2 * trial.arm + (trial.outcome > np.mean(trial.outcome))
    folds = [held_out for _, held_out in trial.sampling.folds(stratum, FOLDS, np.random.default_rng(seed))]
    fits = [Lasso.empty(trial, trial.weight * ~np.isin(np.arange(trial.size), held_out)) for held_out in folds]
    losses: list[float] = []
    # A step down the penalties is short, so it takes many more cells to be worth sharing.
    threads = threads_for(trial.markers.size // 100)
    for penalty in penalties:
        fits = list(in_threads(methodcaller("at", penalty), fits, threads))
        losses.append(sum(_loss(fit, held_out) for fit, held_out in zip(fits, folds, strict=True)))
        if len(losses) - np.argmin(losses) > PATIENCE:
            break
    for penalty in penalties[: np.argmin(losses) + 1]:
        whole = whole.at(penalty)
    return whole


def _loss(fit: Lasso, rows: Ints) -> float:
    trial = fit.trial
    return float(trial.weight[rows] @ trial.link.half_deviance(fit.predictor[rows], trial.outcome[rows]))
