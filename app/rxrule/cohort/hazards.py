"""A ridge Cox model that needs no tuning. Where the columns predict nothing it is the Kaplan-Meier estimate.

It is hand-written since an evaluation fits hundreds, and statsmodels' PHReg would be most of its cost: see
benchmarks/speed/libraries.py.
"""

from dataclasses import dataclass

import numpy as np

from rxrule.cohort.outcome_model import likeliest_prior_variance, prominence
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.glm.regression import principal_axes

LARGEST_LOG_RATIO = 8.0


@dataclass(frozen=True)
class Hazard:
    """P(T > t) = exp(-cumulative(t) × ratio(columns))."""

    times: Floats
    # 0, then the value from each of `times` on.
    steps: Floats
    centre: Floats
    slopes: Floats

    def cumulative(self, time: Floats) -> Floats:
        return self.steps[np.searchsorted(self.times, time, side="right")]

    def ratio(self, columns: Floats) -> Floats:
        return _ratio((columns - self.centre) @ self.slopes)


def fit_hazard(columns: Floats, time: Floats, happened: Bools, weight: Floats | None = None) -> Hazard:
    """Breslow's partial likelihood, with the prior's variance chosen by empirical Bayes."""
    weight = np.ones(len(time)) if weight is None else weight * len(weight) / max(weight.sum(), 1e-300)
    times, which = np.unique(time[happened], return_inverse=True)
    counts = np.bincount(which, weight[happened]).astype(float)
    if len(times) == 0:
        return Hazard(times, np.zeros(1), *np.zeros((2, columns.shape[1])))
    order = np.argsort(-time, kind="stable")
    centre = columns.mean(axis=0)
    columns, time, happened, weight = columns[order] - centre, time[order], happened[order], weight[order]
    # Latest first, so the patients at risk at each event time are a prefix.
    at_risk = np.searchsorted(-time, -times, side="right")
    slopes = np.zeros(columns.shape[1])
    if len(slopes):
        slopes = _slopes(columns, happened, weight, counts, at_risk, np.searchsorted(times, time, side="right"))
    weight_at_risk = np.cumsum(weight)[at_risk - 1]
    mean_ratio = np.cumsum(weight * _ratio(columns @ slopes))[at_risk - 1] / weight_at_risk
    jumps = -np.log(np.maximum(1 - counts / weight_at_risk, 1e-12)) / mean_ratio
    return Hazard(times, np.concatenate([[0.0], np.cumsum(jumps)]), centre, slopes)


def _ratio(predictor: Floats) -> Floats:
    return np.exp(np.clip(predictor, -LARGEST_LOG_RATIO, LARGEST_LOG_RATIO))


def _slopes(
    columns: Floats, happened: Bools, weight: Floats, counts: Floats, at_risk: Ints, times_passed: Ints
) -> Floats:
    baseline = np.concatenate([[0.0], np.cumsum(counts / np.cumsum(weight)[at_risk - 1])])
    residual = weight * (happened - baseline[times_passed])
    scale = prominence(residual @ columns / np.sqrt(counts.sum()))
    axes = principal_axes(columns * scale)
    design = (columns * scale) @ axes.loadings
    beta, penalty = np.zeros((2, design.shape[1]))
    for iteration in range(20):
        ratio = weight * _ratio(design @ beta)
        total = np.cumsum(ratio)[at_risk - 1]
        means = np.cumsum(design * ratio[:, None], axis=0)[at_risk - 1] / total[:, None]
        expected = ratio * np.concatenate([[0.0], np.cumsum(counts / total)])[times_passed]
        gradient = (weight * happened - expected) @ design
        information = (design.T * expected) @ design - (means.T * counts) @ means
        if iteration == 0:
            diagonal = np.maximum(np.diag(information), 1e-9)
            variance = likeliest_prior_variance(gradient / np.sqrt(diagonal), diagonal * axes.variance)
            penalty = 1 / (variance * axes.variance)
        step = np.linalg.solve(information + np.diag(penalty), gradient - penalty * beta)
        length = float(np.linalg.norm(step))
        beta += step / max(1.0, length)
        if length < 1e-3:
            break
    return np.asarray(scale * (axes.loadings @ beta))
