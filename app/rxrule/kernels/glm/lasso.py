"""The working model for many markers: a logistic (or linear) lasso with marker-by-arm interactions.

Each arm has a free intercept. Each marker has a main effect that the arms share, and interactions coded as centred
contrasts of unit variance, so that no arm is the reference and a prognostic marker needs no interaction. The fit
minimises the weighted mean of half the deviance, plus `penalty` times the sum of those coefficients' sizes.
"""

from dataclasses import dataclass
from operator import methodcaller
from typing import NamedTuple, Self

import numpy as np

from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.boosting import Path, boost
from rxrule.kernels.compiling import vector_kernel
from rxrule.kernels.glm.newton import BOOSTING_TOLERANCE
from rxrule.kernels.threads import in_threads, threads_for
from rxrule.kernels.vector_math import expit
from rxrule.rules.linear import LinearRule, SelectedRule, half_deviance

FOLDS = 5
# Fractions of the smallest penalty that selects nothing. The walk down stops once this many in a row do no better.
PENALTIES, PATIENCE = np.geomspace(1, 0.01, 36), 4
# A fit ends when no coefficient moves by more than this many standard errors.
TOLERANCE = 1e-3
MOST_STEPS, MOST_SWEEPS = 60, 200
# A Newton step that moves nobody's log-odds further than this is sure to lower the objective.
SAFE_REACH = 1.5
# Keeps the intercept of an arm with no events finite.
RIDGE = 1e-4


class Terms(NamedTuple):
    """The arms' intercepts, then the penalised terms in play. Under arm k a term is `values * contrast[k]`."""

    # Terms by patients.
    values: Floats
    # Terms by arms.
    contrast: Floats
    # Terms by patients, under the arm received.
    design: Floats
    outcome: Floats
    logistic: bool
    penalty: float
    # Results: slots by terms.
    coefficients: Floats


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
    # The size of the loss's slope along each penalised term. At the minimum none exceeds the penalty.
    pull: Floats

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
        """The minimum for `penalty`, starting from this fit. Only terms that pull hard enough enter the descent."""
        trial, fit = self.trial, self
        received = self.contrasts[:, trial.arm] * self.weight / trial.size
        in_play = (self.slopes != 0) | (self.pull > penalty)
        while True:
            kinds, columns = np.nonzero(in_play)
            terms, predictor = fit._terms(kinds, columns, penalty, 1), np.empty(trial.size)
            [found] = terms.coefficients
            _descend(terms, self.weight, found, predictor)
            slopes = np.zeros_like(self.slopes)
            slopes[kinds, columns] = found[trial.arms :]
            expected = (1 + np.tanh(predictor / 2)) / 2 if trial.link.logistic else predictor
            pull = np.abs((received * (trial.outcome - expected)) @ trial.markers)
            fit = type(self)(trial, self.contrasts, self.weight, penalty, found[: trial.arms], slopes, predictor, pull)
            if not (pull > penalty)[~in_play].any():
                return fit
            in_play |= pull > penalty

    def boost(self, rounds: int, power: float, cap: float) -> Path:
        """Each round refits, at the same penalty, every term of the markers that this fit selected."""
        trial, selected = self.trial, self.selected
        kinds, places = np.indices((len(self.contrasts), len(selected))).reshape(2, -1)
        terms = self._terms(kinds, selected[places], self.penalty, rounds + 1)
        slots, expected = _boost(terms, self.weight, trial.cost, rounds, float(power), float(cap))

        def average(slots: Ints, share: Floats) -> SelectedRule:
            intercepts, slopes = np.split(terms.coefficients[slots], [trial.arms], axis=1)
            by_arm = self.contrasts.T @ slopes.reshape(len(slots), len(self.contrasts), len(selected))
            rule = LinearRule(np.concatenate([intercepts[:, :, None], by_arm], axis=2), share, trial.link.logistic)
            # An average of linear models is one linear model.
            return SelectedRule(selected, rule if trial.link.logistic else rule.thinned())

        return Path(slots, average, expected.T)

    def _terms(self, kinds: Ints, columns: Ints, penalty: float, slots: int) -> Terms:
        trial = self.trial
        values = np.ones((trial.arms + len(columns), trial.size))
        values[trial.arms :] = trial.markers.take(columns, axis=1).T
        contrast = np.vstack([np.eye(trial.arms), self.contrasts[kinds]])
        start = np.tile(np.append(self.intercepts, self.slopes[kinds, columns]), (slots, 1))
        design = values * contrast.take(trial.arm, axis=1)
        return Terms(values, contrast, design, np.array(trial.outcome), trial.link.logistic, float(penalty), start)


def fit_lasso(trial: Trial, seed: int) -> Lasso:
    """The fit at the penalty with the least cross-validated deviance. Costs six walks down the penalties."""
    whole = Lasso.empty(trial, trial.weight)
    # The margin keeps rounding from selecting a marker at the first penalty.
    penalties = PENALTIES * max(1.001 * whole.pull.max(), 1e-9)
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
    return float(trial.weight[rows] @ half_deviance(fit.predictor[rows], trial.outcome[rows], trial.link.logistic))


@vector_kernel
def _sweep(terms: Terms, beta: Floats, curvature: Floats, diagonal: Floats, residual: Floats, every: bool) -> float:
    """One pass of coordinate descent on the quadratic approximation. Returns the largest move in standard errors."""
    size, arms, largest = len(residual), terms.contrast.shape[1], 0.0
    for term in range(len(beta)):
        if beta[term] == 0.0 and not every:
            continue
        column, pull = terms.design[term], diagonal[term] * beta[term]
        for i in range(size):
            pull += column[i] * residual[i]
        if term >= arms:
            pull -= min(max(pull, -terms.penalty * size), terms.penalty * size)
        target = pull / (diagonal[term] + RIDGE)
        move, beta[term] = target - beta[term], target
        if move != 0.0:
            for i in range(size):
                residual[i] -= move * curvature[i] * column[i]
            largest = max(largest, abs(move) * np.sqrt(diagonal[term]))
    return largest


@vector_kernel
def _combine(rows: Floats, amounts: Floats, total: Floats) -> None:
    for i in range(len(total)):
        total[i] = 0.0
    for term in range(len(amounts)):
        row, amount = rows[term], amounts[term]
        if amount != 0.0:
            for i in range(len(total)):
                total[i] += amount * row[i]


@vector_kernel
def _descend(terms: Terms, weight: Floats, beta: Floats, predictor: Floats) -> None:
    """Move `beta` to the minimum by proximal Newton steps, and leave its linear predictor in `predictor`."""
    size, count = len(weight), len(beta)
    curvature, residual, change = np.empty(size), np.empty(size), np.empty(size)
    diagonal, target = np.empty(count), np.empty(count)
    _combine(terms.design, beta, predictor)
    for _ in range(MOST_STEPS):
        for i in range(size):
            expected = expit(predictor[i]) if terms.logistic else predictor[i]
            residual[i] = weight[i] * (terms.outcome[i] - expected)
            curvature[i] = weight[i] * (expected * (1.0 - expected) if terms.logistic else 1.0)
        for term in range(count):
            column, total = terms.design[term], 0.0
            for i in range(size):
                total += curvature[i] * column[i] * column[i]
            diagonal[term], target[term] = total, beta[term]
        first = last = np.inf
        for sweep in range(MOST_SWEEPS):
            last = _sweep(terms, target, curvature, diagonal, residual, sweep == 0)
            first = last if sweep == 0 else first
            # Far from the minimum the approximation is not worth solving closely.
            if last < max(TOLERANCE, 0.05 * first):
                break
        _combine(terms.design, target, change)
        reach = SAFE_REACH
        for i in range(size):
            change[i] -= predictor[i]
            if terms.logistic and weight[i] > 0.0:
                reach = max(reach, abs(change[i]))
        for i in range(size):
            predictor[i] += change[i] * SAFE_REACH / reach
        for term in range(count):
            beta[term] = target[term] + (beta[term] - target[term]) * ((reach - SAFE_REACH) / reach)
        if first < TOLERANCE:
            break


@vector_kernel
def _refit(terms: Terms, slot: int, weight: Floats, expected: Floats) -> bool:
    beta, last = terms.coefficients[slot], terms.coefficients[max(slot - 1, 0)]
    amounts, moved = np.empty(len(beta)), 0.0
    for term in range(len(beta)):
        beta[term] = last[term]
    # Slot 0 arrives fitted.
    if slot > 0:
        _descend(terms, weight, beta, expected[0])
    for term in range(len(beta)):
        moved += (beta[term] - last[term]) ** 2
    for arm in range(len(expected)):
        for term in range(len(beta)):
            amounts[term] = beta[term] * terms.contrast[term, arm]
        row = expected[arm]
        _combine(terms.values, amounts, row)
        if terms.logistic:
            for i in range(len(row)):
                row[i] = expit(row[i])
    return moved <= BOOSTING_TOLERANCE**2


@vector_kernel
def _boost(terms: Terms, base: Floats, cost: Floats, rounds: int, power: float, cap: float) -> tuple[Ints, Floats]:
    return boost(_refit, terms, base, cost, rounds, power, cap, False)
