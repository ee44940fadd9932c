"""The paper's working model: a logistic (or linear) regression with every marker-by-arm interaction.

That model is one regression for each arm. Each is fitted on the markers' principal axes, so that constant and collinear
columns drop out and the fit is equally well conditioned in any units.
"""

from dataclasses import dataclass

import numpy as np

from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.boosting import Path
from rxrule.kernels.compiling import aligned
from rxrule.kernels.glm.newton import LAST_STEP, MOST_STEPS, TILE, Problem, boost_regression, newton
from rxrule.rules.linear import LinearRule

VECTOR_WIDTH = 32
WIDEST_BLOCK = 512
COLLINEAR = 1e-11
# Weak priors for when no maximum exists: standard deviations of the log-odds for the intercept, and for a typical
# move across a column.
INTERCEPT_PRIOR = 10.0
SLOPE_PRIOR = 2.5
MAD_TO_SD = 1.4826


@dataclass(frozen=True)
class Axes:
    """Uncorrelated columns of unit variance, `markers @ loadings`, that span the markers."""

    loadings: Floats
    variance: Floats

    def penalty(self, precision: float) -> Floats:
        """The prior's precision for the intercept and each axis, given that for the markers' slopes. 0 is no prior."""
        return np.append(INTERCEPT_PRIOR**-2 * (precision > 0), precision / self.variance)


def principal_axes(markers: Floats) -> Axes:
    size, columns = markers.shape
    wide = columns > size
    variance, vectors = np.linalg.eigh((markers @ markers.T if wide else markers.T @ markers) / size)
    kept = variance > COLLINEAR * variance.max(initial=1e-12)
    variance, vectors = variance[kept], vectors[:, kept]
    if wide:
        vectors = markers.T @ vectors / np.sqrt(size * variance)
    return Axes(vectors / np.sqrt(variance), variance)


@dataclass(frozen=True)
class Regression:
    """The working model fitted to a trial, ready to be boosted."""

    problem: Problem
    # Each patient's place in it.
    position: Ints
    weight: Floats
    cost: Floats
    # Axes by columns, with the intercept first on both sides.
    to_columns: Floats
    converged: bool

    def rule(self) -> LinearRule:
        return LinearRule(self.problem.coefficients @ self.to_columns, np.ones(1), self.problem.logistic)

    def boost(self, rounds: int, power: float, cap: float) -> Path:
        coefficients = np.empty((rounds + 1, *self.problem.coefficients.shape[1:]))
        coefficients[0] = self.problem.coefficients[0]
        problem = self.problem._replace(coefficients=coefficients)
        slots, expected = boost_regression(problem, self.weight, self.cost, rounds, float(power), float(cap))

        def average(slots: Ints, share: Floats) -> LinearRule:
            chosen = coefficients[slots]
            on_columns = chosen.reshape(-1, chosen.shape[2]) @ self.to_columns
            return LinearRule(on_columns.reshape(*chosen.shape[:2], -1), share, problem.logistic)

        return Path(slots, average, expected.T[self.position])


def regress(trial: Trial, axes: Axes, precision: float = 0.0, column_scale: Floats | None = None) -> Regression:
    """Fit each arm, with a normal prior of the given `precision` on the slopes.

    `axes` are those of `trial.markers * column_scale`, and the prior is on the slopes of that product.
    """
    loadings = axes.loadings if column_scale is None else axes.loadings * column_scale[:, None]
    position, first_block, width = _lay_out(trial.arm, trial.arms)
    padded, used = first_block[-1] * width, 1 + loadings.shape[1]
    columns = -(-used // TILE) * TILE
    design = aligned(padded * columns).reshape(-1, columns, width)
    design[:, 0] = 1.0
    design[position // width, 1:used, position % width] = trial.markers @ loadings
    outcome, weight, at_zero = aligned(padded), aligned(padded), aligned(trial.arms * padded).reshape(-1, padded)
    outcome[position], weight[position], at_zero[:] = trial.outcome, trial.weight, 0.5 * trial.link.logistic
    # Boosting keeps the weights at mean 1, so the prior is scaled to match.
    scale = padded / weight.sum()
    weight *= scale
    penalty = axes.penalty(precision) * scale
    room = np.zeros((columns + 2, columns)), aligned(width), np.zeros((1, trial.arms, columns))
    problem = Problem(design, outcome, first_block, penalty, trial.link.logistic, *room)
    steps = MOST_STEPS if precision == 0 else 4 * MOST_STEPS
    converged = [newton(problem, 0, arm, weight, at_zero, steps, LAST_STEP) for arm in range(trial.arms)]
    to_columns = np.zeros((columns, 1 + len(loadings)))
    to_columns[0, 0], to_columns[1:used, 1:] = 1.0, loadings.T
    return Regression(problem, position, weight, trial.cost, to_columns, all(converged))


def _lay_out(arm: Ints, arms: int) -> tuple[Ints, Ints, int]:
    """Each patient's place once arms are sorted into whole blocks, each arm's first block, and the blocks' width."""
    counts = np.bincount(arm, minlength=arms)
    widths = np.arange(WIDEST_BLOCK, 0, -VECTOR_WIDTH)
    blocks = -(-counts // widths[:, None])
    # Starting a block costs about as much as two vectors of patients.
    best = np.argmin(blocks.sum(axis=1) * (widths + 2 * VECTOR_WIDTH))
    first_block = np.concatenate([[0], np.cumsum(blocks[best])])
    shift = first_block[:-1] * widths[best] - (np.cumsum(counts) - counts)
    position = np.empty(len(arm), np.int64)
    position[np.argsort(arm.astype(np.int8), kind="stable")] = np.arange(len(arm)) + np.repeat(shift, counts)
    return position, first_block, int(widths[best])


def working_model(trial: Trial) -> tuple[Regression, bool]:
    """The maximum-likelihood fit and True; or, where none exists, the fit under a weak prior and False."""
    if trial.markers.shape[1] < trial.size:
        regression = regress(trial, principal_axes(trial.markers))
        if regression.converged:
            return regression, True
    column_scale = 1 / np.array([_typical_move(column) for column in trial.markers.T])
    return regress(trial, principal_axes(trial.markers * column_scale), SLOPE_PRIOR**-2, column_scale), False


def _typical_move(column: Floats) -> float:
    """From 0 to 1 for an indicator. Otherwise two standard deviations, of the bulk and not of a long tail."""
    low, high = column.min(), column.max()
    if ((column == low) | (column == high)).all():
        return float(high - low) or 1.0
    distance = np.abs(column - np.median(column))
    return float(np.clip(2 * MAD_TO_SD * np.median(distance[distance > 0]), 1e-3, 2.0))


def fit_glm(trial: Trial) -> LinearRule:
    return working_model(trial)[0].rule()
