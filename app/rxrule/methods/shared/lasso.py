"""The working model for many markers: a logistic, Poisson or linear lasso with marker-by-arm interactions.

Each arm has a free intercept. Each marker has a main effect that the arms share, and interactions coded as centred
contrasts of unit variance, so that no arm is the reference and a prognostic marker needs no interaction. The fit
minimises the weighted mean of half the deviance, plus `penalty` times the sum of those coefficients' sizes.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.glm.lasso import TOLERANCE, LassoProblem, boost_lasso, descend, logistic_means
from rxrule.kernels.threads import in_threads, threads_for
from rxrule.methods.shared.boosting import BoostedModels
from rxrule.rules.linear import LinearRule, SelectedRule

FOLDS = 5
# Fractions of the smallest penalty that selects nothing. The walk down stops once this many in a row do no better.
PENALTIES, PATIENCE = np.geomspace(1, 0.01, 36), 4
# In held-out log likelihood. A walk that has lost this much stops sooner, since its last steps cost the most.
CLEARLY_WORSE = 3.0
# A term is tried if its gradient at the last penalty was over this share of the next.
STRONG_RULE = 2 - PENALTIES[0] / PENALTIES[1]
# In standard errors: near enough to the minimum to rank penalties.
TUNING_TOLERANCE = 0.05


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
        fit, in_play = self, (self.slopes != 0) | (self.gradient > penalty)
        while True:
            kinds, columns = np.nonzero(in_play)
            fit = fit.descended(in_play, fit.terms(kinds, columns, penalty, 1), TOLERANCE)
            fit = replace(fit, gradient=np.abs(fit.residuals() @ self.trial.markers))
            if not (fit.gradient > penalty)[~in_play].any():
                return fit
            in_play |= fit.gradient > penalty

    def descended(self, in_play: Bools, terms: LassoProblem, tolerance: float) -> Self:
        """The minimum over `terms`, which are those `in_play`. Its `gradient` is not brought up to date."""
        found, predictor = np.append(self.intercepts, self.slopes[in_play]), np.empty(self.trial.size)
        descend(terms, self.weight, found, predictor, tolerance)
        intercepts, slopes = found[: self.trial.arms], np.zeros_like(self.slopes)
        slopes[in_play] = found[self.trial.arms :]
        return replace(self, penalty=terms.penalty, intercepts=intercepts, slopes=slopes, predictor=predictor)

    def residuals(self) -> Floats:
        """Kinds of term by patients. Their products with the markers are the loss's gradients, but for the sign."""
        trial = self.trial
        expected = logistic_means(self.predictor) if trial.link.logistic else trial.link.mean(self.predictor)
        return np.asarray(self.contrasts[:, trial.arm] * self.weight / trial.size * (trial.outcome - expected))

    def boost(self, rounds: int, power: float, cap: float) -> BoostedModels:
        """Each round refits, at the same penalty, every term of the markers that this fit selected."""
        trial, selected = self.trial, self.selected
        kinds, places = np.indices((len(self.contrasts), len(selected))).reshape(2, -1)
        terms = self.terms(kinds, selected[places], self.penalty, rounds + 1)
        slots, expected = boost_lasso(terms, self.weight, trial.cost, rounds, float(power), float(cap))

        def average(slots: Ints, share: Floats) -> SelectedRule:
            intercepts, slopes = np.split(terms.coefficients[slots], [trial.arms], axis=1)
            by_arm = self.contrasts.T @ slopes.reshape(len(slots), len(self.contrasts), len(selected))
            coefficients = np.concatenate([intercepts[:, :, None], by_arm], axis=2)
            rule = LinearRule(coefficients, share, trial.link.logistic, trial.link.log_sign)
            return SelectedRule(selected, rule.compacted())

        return BoostedModels(slots, average, expected.T)

    def terms(self, kinds: Ints, columns: Ints, penalty: float, slots: int) -> LassoProblem:
        trial = self.trial
        values = np.ones((trial.arms + len(columns), trial.size))
        values[trial.arms :] = trial.markers.take(columns, axis=1).T
        contrast = np.vstack([np.eye(trial.arms), self.contrasts[kinds]])
        start = np.tile(np.append(self.intercepts, self.slopes[kinds, columns]), (slots, 1))
        design = values * contrast.take(trial.arm, axis=1)
        return LassoProblem(values, contrast, design, np.array(trial.outcome), trial.link.code, float(penalty), start)


def fit_lasso(trial: Trial, seed: int) -> Lasso:
    """The fit at the penalty with the least cross-validated deviance. Each fold walks down the penalties."""
    whole = Lasso.empty(trial, trial.weight)
    # The margin keeps rounding from selecting a marker at the first penalty.
    penalties = PENALTIES * max(1.001 * whole.gradient.max(), 1e-9)
    stratum = 2 * trial.arm + (trial.outcome > np.mean(trial.outcome))
    folds = [held_out for _, held_out in trial.sampling.folds(stratum, FOLDS, np.random.default_rng(seed))]
    weights = [whole.weight * ~np.isin(np.arange(trial.size), held_out) for held_out in folds]
    fits = [replace(whole, weight=weight / max(weight.mean(), 1e-300)) for weight in weights]
    # The folds' gradients only choose which terms to try, so single precision will do.
    rough_markers = trial.markers.astype(np.float32)
    design: dict[int, Floats] = {}
    losses: list[float] = []
    for penalty in penalties:
        fits = _step_down(fits, penalty, rough_markers, design)
        losses.append(sum(_loss(fit, held_out) for fit, held_out in zip(fits, folds, strict=True)))
        since_best = len(losses) - 1 - np.argmin(losses)
        if since_best == 0:
            best = fits[0]
        elif since_best >= (PATIENCE // 2 if losses[-1] > min(losses) + CLEARLY_WORSE else PATIENCE):
            break
    return replace(best, weight=whole.weight).at(best.penalty)


def _step_down(
    fits: list[Lasso], penalty: float, rough_markers: NDArray[np.float32], design: dict[int, Floats]
) -> list[Lasso]:
    """The folds' fits at the next penalty, from one pass over the markers for them all.

    Terms enter by the strong rule of Tibshirani et al. (2012). The rare one that it misses enters a step late.
    `design` keeps each term's row of `LassoProblem.design`, by its flat place in the slopes, for later steps.
    """
    trial = fits[0].trial
    residuals = np.vstack([fit.residuals() for fit in fits], dtype=np.float32)
    gradients = np.abs(residuals @ rough_markers).reshape(len(fits), *fits[0].slopes.shape)
    in_play = np.array([fit.slopes != 0 for fit in fits]) | (gradients > STRONG_RULE * penalty)
    new = [term for term in np.flatnonzero(in_play.any(axis=0)).tolist() if term not in design]
    kinds, columns = np.divmod(np.array(new, np.int64), trial.markers.shape[1])
    shared = fits[0].terms(kinds, columns, penalty, 1)
    intercepts = list(shared.design[: trial.arms])
    design.update(zip(new, shared.design[trial.arms :], strict=True))

    def refit(fold: int) -> Lasso:
        own = np.array(intercepts + [design[term] for term in np.flatnonzero(in_play[fold]).tolist()])
        return fits[fold].descended(in_play[fold], shared._replace(design=own), TUNING_TOLERANCE)

    # A step is short, so it takes many more cells to be worth sharing.
    return list(in_threads(refit, range(len(fits)), threads_for(len(design) * trial.size // 20)))


def _loss(fit: Lasso, rows: Ints) -> float:
    trial = fit.trial
    weight = trial.weight[rows] / trial.weight.mean()
    return float(weight @ trial.link.half_deviance(fit.predictor[rows], trial.outcome[rows]))
