"""Steps and products for the models that undo confounding.

A term that predicts the arm or the outcome joins both models. That is the double selection of Belloni, Chernozhukov and
Hansen (2014): a confounder is missed only if it is weak in both, and then its bias is small.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri

from rxrule.kernels.arrays import Bools, Floats, Ints

MOST_PATIENTS = 20_000
# Up to this many columns are all adjusted for before the search. With more, each is itself a candidate.
FEW_COLUMNS = 30
# The columns that get steps and products of steps, the plain products that are tried, and the terms kept for a target.
MOST_STEPPED, MOST_MULTIPLIED, MOST_TERMS = 12, 200, 8
SHORTLIST, BANDS_TRIED = 30, 3
FINE_CUTS, COARSE_CUTS = np.linspace(0.05, 0.95, 19), np.array([0.25, 0.5, 0.75])
# The standard deviation of a chosen term. Above that of the other columns, it is shrunk less.
PROMINENCE = 3.0


class Factor(NamedTuple):
    """A column, or whether it is above a cut."""

    column: int
    cut: float | None = None

    def of(self, columns: Floats) -> Floats:
        values = columns[:, self.column]
        return values if self.cut is None else np.where(values > self.cut, 0.5, -0.5)


# One factor, or the product of two.
type Product = tuple[Factor, ...]


@dataclass(frozen=True)
class NonlinearTerms:
    products: list[Product]
    centre: Floats
    scale: Floats

    @classmethod
    def select(cls, columns: Floats, simple: int, arm: Ints, outcome: Floats, seen: Bools) -> Self:
        """Search the first `simple` of the standardised `columns`, for each arm and for the outcomes `seen`."""
        every = slice(None, None, -(-len(arm) // MOST_PATIENTS))
        columns, arm, outcome, seen = columns[every], arm[every], outcome[every], seen[every]
        received = (arm[:, None] == np.arange(arm.max() + 1)).astype(float)
        known = columns if columns.shape[1] <= FEW_COLUMNS else columns[:, :0]
        searches = [
            (np.ones(len(arm), bool), np.ones((len(arm), 1)), target) for target in received.T[int(arm.max() == 1) :]
        ]
        found = [
            product
            for rows, fixed, target in [*searches, (seen, received, outcome)]
            for product in _forward(columns[rows, :simple], np.hstack([fixed, known])[rows], target[rows])
        ]
        # A product of steps describes a corner only together with the steps themselves.
        found += [(factor,) for product in found for factor in product if factor.cut is not None]
        products = list(dict.fromkeys(found))
        values = _values(products, columns)
        return cls(products, values.mean(axis=0), np.maximum(values.std(axis=0), 1e-9) / PROMINENCE)

    def of(self, columns: Floats) -> Floats:
        return (_values(self.products, columns) - self.centre) / self.scale


def _values(products: list[Product], columns: Floats) -> Floats:
    values = np.ones((len(products), len(columns)))
    for row, product in zip(values, products, strict=True):
        for factor in product:
            row *= factor.of(columns)
    return values.T


def _forward(columns: Floats, fixed: Floats, target: Floats) -> list[Product]:
    """Forward selection by least squares, while the best score test passes Bonferroni's bound at 5%."""
    vectors, sizes, _ = np.linalg.svd(fixed, full_matrices=False)
    basis = vectors[:, sizes > 1e-8 * sizes.max()]
    residual = target - basis @ (basis.T @ target)
    candidates, tried = _candidates(np.asfortranarray(columns), residual)
    values = _values(candidates, columns)
    values -= basis @ (basis.T @ values)
    chosen: list[Product] = []
    while len(chosen) < MOST_TERMS and candidates:
        # Robust to unequal variances, and 0 for a candidate that the terms so far already span.
        scores = np.abs(residual @ values) / np.sqrt(residual**2 @ values**2 + 1e-9)
        if scores[best := int(scores.argmax())] < -ndtri(0.025 / max(tried, len(candidates))):
            break
        chosen.append(candidates[best])
        direction = values[:, best] / np.linalg.norm(values[:, best])
        residual = residual - direction * (direction @ residual)
        values -= np.outer(direction, direction @ values)
    return chosen


def _candidates(columns: Floats, residual: Floats) -> tuple[list[Product], int]:
    """Those worth an exact test, by their plain covariance with the residual; and how many were looked at."""
    width = columns.shape[1]
    coarse, fine = (np.quantile(columns, cuts, axis=0, method="lower") for cuts in (COARSE_CUTS, FINE_CUTS))
    linear = np.abs(residual @ columns)
    stepped = np.max([np.abs(residual @ (columns > cuts)) for cuts in coarse], axis=0)
    highest, lowest = columns.max(axis=0), columns.min(axis=0)
    strongest = np.argsort(-np.maximum(linear, 2 * stepped), kind="stable").tolist()

    def steps(cuts: Floats) -> list[Factor]:
        """A column of two values is a step already."""
        inside = ((columns > lowest) & (columns < highest)).any(axis=0)
        return [
            Factor(column, cut)
            for column in strongest[:MOST_STEPPED]
            for cut in np.unique(cuts[:, column]).tolist()
            if inside[column] and cut < highest[column]
        ]

    factors = [*map(Factor, strongest[:MOST_MULTIPLIED]), *steps(coarse)]
    values = _values([(factor,) for factor in factors], columns)
    values = (values - values.mean(axis=0)) / np.maximum(values.std(axis=0), 1e-9)
    owner = np.array([factor.column for factor in factors])
    covariance = np.triu(np.abs((values.T * residual) @ values)) * (owner[:, None] != owner)
    best = np.argsort(-covariance, axis=None, kind="stable")[: min(SHORTLIST, np.count_nonzero(covariance))]
    pairs: list[Product] = [(factors[place // len(factors)], factors[place % len(factors)]) for place in best.tolist()]
    singles = [*map(Factor, strongest[: SHORTLIST * (width > FEW_COLUMNS // 2)]), *steps(fine)]
    bands = [band for column in strongest[:MOST_STEPPED] for band in _bands(columns, column, fine[:, column], residual)]
    return [*((factor,) for factor in singles), *pairs, *bands], width + int(np.count_nonzero(covariance))


def _bands(columns: Floats, column: int, cuts: Floats, residual: Floats) -> list[Product]:
    """The likeliest stretches between two cuts. Either step alone may look like nothing beside a line and a square."""
    cuts = np.unique(cuts)
    above = columns[:, column, None] > cuts
    totals, shares = residual @ above, above.mean(axis=0)
    low, high = np.triu_indices(len(cuts), 1)
    inside = shares[low] - shares[high]
    promise = np.abs(totals[low] - totals[high]) / np.sqrt(inside * (1 - inside)) * (shares[high] > 0)
    best = [place for place in np.argsort(-promise, kind="stable")[:BANDS_TRIED] if promise[place] > 0]
    return [(Factor(column, float(cuts[low[place]])), Factor(column, float(cuts[high[place]]))) for place in best]
