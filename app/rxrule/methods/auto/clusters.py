"""Noise that the patients of a cluster share, integrated out of the likelihood.

As in generalised estimating equations (Liang and Zeger 1986), the standardised residuals have the covariance

    κ (I + Σ λ Z Z'),

where Z marks the groups of one level and λ is their variance as a multiple of a patient's own. One level is the
cluster. Where clusters hold several patients in each of several arms, another is the arm within the cluster, since a
treatment may work better in one clinic than in the next. Expected outcomes stay those of the whole population.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.sparse import csc_array

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.terms.folds import leave_folds_out
from rxrule.kernels.terms.moves import SharedNoise

# √λ has a half-Cauchy prior (Gelman 2006), whose median is an intraclass correlation of 8%.
RATIOS = np.geomspace(1e-4, 100, 41)
LOG_PRIOR = np.log(np.sqrt(RATIOS) / (1 + RATIOS / 0.3**2))
# Clusters that hold this share of the outcome's variance are near copies of one patient, as stacked imputations are.
NEAR_COPIES = 0.6
# Few enough that a weighted copy of their design stays in the processor's cache.
PATIENTS_AT_ONCE = 8192


def worth_as_copies(cluster: Ints, arm: Ints, outcome: Floats) -> Floats | None:
    """For near copies within one arm, each row's worth as an independent patient: 1 / (1 + (size - 1) ρ) (Kish 1965).

    Otherwise None. Shared noise would not do for them: it takes the little that is left within a cluster for a
    precise measurement, and terms are then added to explain it.
    """
    _, first, own, sizes = np.unique(cluster, return_index=True, return_inverse=True, return_counts=True)
    if len(sizes) == len(own) or (arm != arm[first][own]).any() or not np.ptp(outcome):
        return None
    within = np.sum((outcome - (np.bincount(own, outcome) / sizes)[own]) ** 2) / (len(own) - len(sizes))
    correlation = 1 - within / outcome.var(ddof=1)
    return 1 / (1 + (sizes[own] - 1) * correlation) if correlation > NEAR_COPIES else None


def _by_group(group: Ints, entry: Floats) -> Any:
    """Groups by members: a sparse matrix with each member's `entry` in the row of their group."""
    return csc_array((entry, group, np.arange(len(group) + 1)), shape=(group.max() + 1, len(group)))


@dataclass(frozen=True)
class Likelihood:
    """Its logarithm is response' η - η' P η / 2, where the precision P is diag(curvature) less the shared part."""

    curvature: Floats
    response: Floats
    shared: SharedNoise

    def times(self, column: Floats) -> Floats:
        """P × column."""
        product = self.curvature * column
        for group, loading in zip(*self.shared, strict=True):
            product -= loading * np.bincount(group, loading * column)[group]
        return product

    def information(self, design: Floats) -> Floats:
        """design × P × design'."""
        information = np.zeros((len(design), len(design)))
        for start in range(0, len(self.curvature), PATIENTS_AT_ONCE):
            block = slice(start, start + PATIENTS_AT_ONCE)
            rooted = design[:, block] * np.sqrt(self.curvature[block])
            information += rooted @ rooted.T
        for group, loading in zip(*self.shared, strict=True):
            totals = _by_group(group, loading) @ design.T
            information -= totals.T @ totals
        return np.asarray(information)

    def without_folds(self, design: Floats, prior: Floats, fold: Ints, folds: int) -> tuple[Floats, Floats]:
        """See `leave_folds_out`. `fold` is repeats by patients, and keeps each cluster whole."""
        rows, weight, response, labels = [design.T], [self.curvature], [self.response], [fold]
        # A group's shared noise takes information away, like one more patient with a weight of -1.
        for group, loading in zip(*self.shared, strict=True):
            rows.append(_by_group(group, loading) @ design.T)
            weight.append(-np.ones(len(rows[-1])))
            response.append(np.zeros(len(rows[-1])))
            labels.append(fold[:, np.unique(group, return_index=True)[1]])
        every_row, labelled = np.ascontiguousarray(np.vstack(rows)), np.ascontiguousarray(np.hstack(labels))
        return leave_folds_out(every_row, np.hstack(weight), np.hstack(response), labelled, folds, prior)


class Clusters:
    def __init__(self, cluster: Ints, arm: Ints):
        cluster = np.unique(cluster, return_inverse=True)[1]
        cell = np.unique(cluster * (arm.max() + 1) + arm, return_inverse=True)[1]
        # The finer level comes first. A level is left out if it is the same as the patients, or as the last one.
        levels = [cell] if cell.max() + 1 < len(arm) else []
        if cluster.max() < cell.max():
            levels.append(cluster)
        self._groups = np.array(levels, np.int64).reshape(len(levels), len(arm))
        self._ratios = np.full(len(levels), 0.1)
        # For each level, the matrix that adds up the groups of the level before it. The first adds up patients.
        firsts = [np.arange(len(arm)), *(np.unique(group, return_index=True)[1] for group in levels)]
        parents = [group[first] for group, first in zip(levels, firsts, strict=False)]
        self._adding = [_by_group(parent, np.ones(len(parent))) for parent in parents]

    def likelihood(
        self, curvature: Floats, response: Floats, predictor: Floats, weight: Floats, rng: np.random.Generator
    ) -> Likelihood:
        """Draw each λ given the residuals from `predictor`, and correct the likelihood of independent patients."""
        if not len(self._groups):
            return Likelihood(curvature, response, SharedNoise(self._groups, np.empty(self._groups.shape)))
        curvature, weight = np.maximum(curvature, 1e-100), np.maximum(weight, 1e-100)
        residual = (response - curvature * predictor) / np.sqrt(curvature * weight)
        residual /= np.sqrt(np.mean(residual**2)) or 1.0
        scale = 1.0
        for level in range(len(self._groups)):
            tried = np.tile(self._ratios[:, None], len(RATIOS))
            tried[level] = RATIOS
            scales, log_determinants = self._fit(residual, tried)
            fit = LOG_PRIOR - (len(residual) * np.log(scales) + log_determinants) / 2
            drawn = np.argmax(fit + rng.gumbel(size=len(RATIOS)))
            self._ratios[level], scale = RATIOS[drawn], scales[drawn]
        # Woodbury's identity, a level at a time.
        loadings, left = np.empty(self._groups.shape), np.ones(len(residual))
        for level, (group, ratio) in enumerate(zip(self._groups, self._ratios, strict=True)):
            spread = (1 + ratio * np.bincount(group, left))[group]
            loadings[level] = left * np.sqrt(curvature / scale * ratio / spread)
            left = left / spread
        precision = Likelihood(curvature / scale, response, SharedNoise(self._groups, loadings))
        return Likelihood(precision.curvature, precision.times(response / curvature), precision.shared)

    def _fit(self, residual: Floats, ratios: Floats) -> tuple[Floats, Floats]:
        """The likeliest κ, and log |I + Σ λ Z Z'|, for each column of `ratios`, which is levels by candidates."""
        sizes, totals = np.ones((len(residual), 1)), residual[:, None]
        explained, log_determinant = np.zeros((2, ratios.shape[1]))
        for adding, ratio in zip(self._adding, ratios, strict=True):
            sizes, totals = adding @ sizes, adding @ totals
            spread = 1 + ratio * sizes
            explained += ratio * (totals**2 / spread).sum(axis=0)
            log_determinant += np.log(spread).sum(axis=0)
            sizes, totals = sizes / spread, totals / spread
        return np.maximum(1 - explained / len(residual), 1e-9), log_determinant
