"""Letting the `adjust_for` columns explain noise, although a new patient is not asked for them.

They are summed up in one prognostic score u (Hansen 2008), less the part that the markers Y predict. A method is fitted
with u as one more marker. As u is then nearly independent of Y,

    E[outcome | T, Y] = mean over u of E[outcome | T, Y, u].
"""

from dataclasses import replace
from typing import Any

import numpy as np

from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.methods.method import Fitted, Method, Progress
from rxrule.outcomes.link import IDENTITY
from rxrule.rules.averaged import AveragedRule

SCORE = "score of the adjustment columns"
# A score that explains less of the outcome's variance would cost more, as a marker, than it saves.
LEAST_EXPLAINED = 0.02
# The average is over this many equal slices of the patients.
SLICES = 8


def with_score(trial: Trial) -> Trial:
    """The trial with u as its last marker. It is the same object where `adjust_for` has nothing to add."""
    if trial.adjusters is None:
        return trial
    width, blind = trial.markers.shape[1], trial.blind()
    everything = np.hstack([trial.markers, trial.adjusters])
    model = fit_outcome_model(replace(blind, markers=everything))
    score = trial.adjusters @ model.coefficients[0, 1 + width :]
    if (spread := score.std()) < 1e-9:
        return trial
    # With squares, since a curve in a marker would otherwise be averaged away with the score.
    curved = np.hstack([trial.markers, (trial.markers.clip(-3, 3) ** 2 - 1) / 2])
    everyone = replace(blind, markers=curved, adjustment=np.ones(trial.size), exposure=None)
    of_markers = fit_outcome_model(replace(everyone, outcome=score / spread, link=IDENTITY))
    score = score - spread * of_markers.predict(curved)[:, 0]
    slope = trial.link.variance(model.predict(everything)[:, 0])
    if np.mean((slope * score) ** 2) <= LEAST_EXPLAINED * trial.outcome[trial.weight > 0].var():
        return trial
    markers = np.column_stack([trial.markers, (score - score.mean()) / score.std()])
    return replace(trial, markers=markers, columns=trial.columns.with_last(SCORE), adjusters=None)


def adjusting(method: Method[Any]) -> Method[Any]:
    """For a method whose rule gives expected outcomes: the same, fitted with u and averaged over it."""

    def fit(trial: Trial, options: Any, seed: int) -> Fitted:
        scored = with_score(trial)
        return _averaged(method.fit(scored, options, seed), scored, trial)

    def fit_final(trial: Trial, options: Any, seed: int, fold: Ints, progress: Progress) -> Fitted:
        assert method.fit_final is not None
        scored = with_score(trial)
        return _averaged(method.fit_final(scored, options, seed, fold, progress), scored, trial)

    def describe(trial: Trial, options: Any, fitted: Fitted) -> dict[str, Any]:
        assert method.describe is not None
        inner = replace(fitted, rule=fitted.rule.inner) if isinstance(fitted.rule, AveragedRule) else fitted
        return method.describe(with_score(trial), options, inner)

    return replace(method, fit=fit, fit_final=method.fit_final and fit_final, describe=method.describe and describe)


def _averaged(fitted: Fitted, scored: Trial, trial: Trial) -> Fitted:
    if scored is trial:
        return fitted
    values = _typical_values(scored.markers[:, -1], trial.sampling.weight)
    without_fold = [rule and AveragedRule(rule, values) for rule in fitted.without_fold]
    return replace(fitted, rule=AveragedRule(fitted.rule, values), predicted=None, without_fold=without_fold)


def _typical_values(score: Floats, weight: Floats) -> Floats:
    """The mean of each slice, stretched to have the spread that slicing takes away."""
    order = np.argsort(score)
    share = weight[order] / weight.sum()
    totals = np.interp(
        np.linspace(0, 1, SLICES + 1), np.r_[0, share.cumsum()], np.r_[0, (share * score[order]).cumsum()]
    )
    means, mean = np.diff(totals) * SLICES, totals[-1]
    return np.asarray(mean + (means - mean) * np.sqrt(share @ (score[order] - mean) ** 2) / max(means.std(), 1e-9))
