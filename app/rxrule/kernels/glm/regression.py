"""The paper's working model: a generalised linear model with every marker-by-arm interaction.

That model is one regression for each arm. Each is fitted on the markers' principal axes, so that constant and collinear
columns drop out and the fit is equally well conditioned in any units.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import aligned
from rxrule.kernels.glm.newton import LAST_STEP, MOST_STEPS, TILE, NewtonProblem, boost_regression, newton
from rxrule.kernels.links import MEAN_AT_ZERO

VECTOR_WIDTH = 32
WIDEST_BLOCK = 512
COLLINEAR = 1e-11
# Weak priors for when no maximum exists: standard deviations of the log-odds for the intercept, and for a typical
# move across a column. They are those of Gelman et al. (2008), though normal here and not Cauchy.
INTERCEPT_PRIOR = 10.0
SLOPE_PRIOR = 2.5
MAD_TO_SD = 1.4826


class RegressionData(NamedTuple):
    # Patients by columns, centred.
    markers: Floats
    arm: Ints
    arms: int
    outcome: Floats
    weight: Floats
    # As in kernels/links.py.
    link: int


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

    problem: NewtonProblem
    # Each patient's place in it.
    position: Ints
    weight: Floats
    # Axes by columns, with the intercept first on both sides.
    to_columns: Floats
    converged: bool

    @property
    def coefficients(self) -> Floats:
        """Arms by (intercept, columns)."""
        return np.asarray(self.on_columns(self.problem.coefficients)[0])

    def on_columns(self, on_axes: Floats) -> Floats:
        """Coefficients, models by arms by axes, as models by arms by (intercept, columns)."""
        return (on_axes.reshape(-1, on_axes.shape[2]) @ self.to_columns).reshape(*on_axes.shape[:2], -1)

    def boost(self, cost: Floats, rounds: int, power: float, cap: float) -> tuple[Ints, Floats, Floats]:
        """Each round's slot, each slot's coefficients on the axes, and the mean expected outcomes, patients by arms."""
        on_axes = np.empty((rounds + 1, *self.problem.coefficients.shape[1:]))
        on_axes[0] = self.problem.coefficients[0]
        problem = self.problem._replace(coefficients=on_axes)
        slots, expected = boost_regression(problem, self.weight, cost, rounds, float(power), float(cap))
        return slots, on_axes, expected.T[self.position]


def regress(data: RegressionData, axes: Axes, precision: float = 0.0, column_scale: Floats | None = None) -> Regression:
    """Fit each arm, with a normal prior of the given `precision` on the slopes.

    `axes` are those of `data.markers * column_scale`, and the prior is on the slopes of that product.
    """
    loadings = axes.loadings if column_scale is None else axes.loadings * column_scale[:, None]
    position, first_block, width = _lay_out(data.arm, data.arms)
    padded, used = first_block[-1] * width, 1 + loadings.shape[1]
    columns = -(-used // TILE) * TILE
    design = aligned(padded * columns).reshape(-1, columns, width)
    design[:, 0] = 1.0
    design[position // width, 1:used, position % width] = data.markers @ loadings
    outcome, weight, at_zero = aligned(padded), aligned(padded), aligned(data.arms * padded).reshape(-1, padded)
    outcome[position], weight[position], at_zero[:] = data.outcome, data.weight, MEAN_AT_ZERO[data.link]
    # Boosting keeps the weights at mean 1, so the prior is scaled to match.
    scale = padded / weight.sum()
    weight *= scale
    penalty = axes.penalty(precision) * scale
    room = np.zeros((columns + 2, columns)), aligned(width), np.zeros((1, data.arms, columns))
    problem = NewtonProblem(design, outcome, first_block, penalty, data.link, *room)
    steps = MOST_STEPS if precision == 0 else 4 * MOST_STEPS
    converged = [newton(problem, 0, arm, weight, at_zero, steps, LAST_STEP) for arm in range(data.arms)]
    to_columns = np.zeros((columns, 1 + len(loadings)))
    to_columns[0, 0], to_columns[1:used, 1:] = 1.0, loadings.T
    return Regression(problem, position, weight, to_columns, all(converged))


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


def likeliest_regression(data: RegressionData) -> tuple[Regression, bool]:
    """The maximum-likelihood fit and True; or, where none exists, the fit under a weak prior and False."""
    if data.markers.shape[1] < len(data.arm):
        regression = regress(data, principal_axes(data.markers))
        if regression.converged:
            return regression, True
    column_scale = 1 / np.array([_typical_move(column) for column in data.markers.T])
    return regress(data, principal_axes(data.markers * column_scale), SLOPE_PRIOR**-2, column_scale), False


def _typical_move(column: Floats) -> float:
    """From 0 to 1 for an indicator. Otherwise two standard deviations, of the bulk and not of a long tail."""
    low, high = column.min(), column.max()
    if ((column == low) | (column == high)).all():
        return float(high - low) or 1.0
    distance = np.abs(column - np.median(column))
    return float(np.clip(2 * MAD_TO_SD * np.median(distance[distance > 0]), 1e-3, 2.0))
