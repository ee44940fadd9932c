"""Negative binomial regression, for counts that vary more than Poisson's law allows.

A count with mean μ has the variance μ (1 + α μ). Its likelihood equations are those of a Poisson regression in which
each patient is weighted by 1 / (1 + α μ), so the two are fitted in turn (Lawless 1987).
"""

from dataclasses import replace

import numpy as np
from scipy.special import betaln
lazy from scipy.optimize import minimize_scalar

from rxrule.cohort.outcome_model import regression_data
from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats
from rxrule.kernels.glm.predicting import predict_one
from rxrule.kernels.glm.regression import likeliest_regression

LEAST_OVERDISPERSION, MOST_OVERDISPERSION = 1e-6, 100.0
MOST_ROUNDS, TOLERANCE = 50, 1e-4


def allow_for_overdispersion(trial: Trial) -> tuple[Trial, float]:
    """The trial, so weighted that its Poisson regression is the negative binomial one; and α."""
    per_unit = trial.unit * (np.ones(trial.size) if trial.exposure is None else trial.exposure)
    counts, received = np.abs(trial.outcome) * per_unit, (np.arange(trial.size), trial.arm)
    weighted, discount, overdispersion = trial, np.ones(trial.size), 0.0
    for _ in range(MOST_ROUNDS):
        coefficients = likeliest_regression(regression_data(weighted))[0].coefficients
        means = np.abs(predict_one(coefficients, trial.link.code, trial.markers)[received]) * per_unit
        overdispersion = _likeliest_overdispersion(counts, means, trial.adjustment * trial.sampling.weight)
        step = -np.log1p(overdispersion * means) - np.log(discount)
        # Whole steps can swing to and fro about a patient who lies far out.
        discount *= np.exp(0.7 * step)
        weighted = replace(trial, adjustment=trial.adjustment * discount)
        if np.abs(step).max() < TOLERANCE:
            break
    return weighted, overdispersion


def _likeliest_overdispersion(counts: Floats, means: Floats, weight: Floats) -> float:
    some = counts > 0.5

    def loss(logarithm: float) -> float:
        size = np.exp(-logarithm)
        spread = weight @ ((counts + size) * np.log1p(means / size) - counts * logarithm)
        return float(spread + weight[some] @ betaln(counts[some], size))

    bounds = np.log(LEAST_OVERDISPERSION), np.log(MOST_OVERDISPERSION)
    return float(np.exp(minimize_scalar(loss, bounds=bounds, method="bounded").x))
