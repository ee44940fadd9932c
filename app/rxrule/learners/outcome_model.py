"""A ridge regression for each arm that needs no tuning, for adjustment rather than for a rule."""

import numpy as np

from rxrule.arrays import Floats
from rxrule.learners.glm import principal_axes, regress
from rxrule.learners.linear import LinearRule
from rxrule.trial.trial import Trial

PRIOR_VARIANCES = np.geomspace(1e-6, 4.0, 40)
# Up to this many columns, one prior for all does not drown the few that matter.
FEW_COLUMNS = 30


def fit_outcome_model(trial: Trial) -> LinearRule:
    """Works with any number of columns: the less they predict, the harder they are shrunk."""
    residual = trial.outcome - trial.arm_means()[trial.arm]
    noise = max(float(np.average(residual**2, weights=trial.weight)), 1e-4)
    by_arm = (trial.arm == np.arange(trial.arms)[:, None]) * trial.weight
    effective_size = by_arm.sum(axis=1) ** 2 / np.maximum((by_arm**2).sum(axis=1), 1e-300)
    spread = np.sqrt(noise * np.maximum((by_arm**2).sum(axis=1), 1e-300))
    by_column = (by_arm * residual) @ trial.markers / spread[:, None]
    scale = prominence(np.abs(np.vstack([by_column, spread @ by_column / np.linalg.norm(spread)])).max(axis=0))
    axes = principal_axes(trial.markers * scale)
    z_scores = (by_column * scale) @ axes.loadings
    information = effective_size[:, None] * axes.variance * (noise if trial.binary else 1 / noise)
    precision = 1 / likeliest_prior_variance(z_scores, information)
    return regress(trial, axes, precision if trial.binary else precision * noise, scale).rule()


def prominence(z_scores: Floats) -> Floats:
    """Column scales that spare the few columns whose score tests stand out from the shrinkage of the many."""
    columns = len(z_scores)
    if columns <= FEW_COLUMNS:
        return np.ones(columns)
    return np.where(np.abs(z_scores) > np.sqrt(2 * np.log(columns)) + 0.5, np.sqrt(10 * columns), 1.0)


def likeliest_prior_variance(z_scores: Floats, information: Floats) -> float:
    """Empirical Bayes: under slopes drawn from N(0, v), each score test is N(0, 1 + v × information)."""
    variance = 1 + PRIOR_VARIANCES[:, None] * information.ravel()
    return float(PRIOR_VARIANCES[np.argmin((np.log(variance) + z_scores.ravel() ** 2 / variance).sum(axis=1))])
