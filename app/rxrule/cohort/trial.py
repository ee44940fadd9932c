"""The numbers that every treatment method sees."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rxrule.cohort.sampling import Sampling
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.encoding import VALUE
from rxrule.outcomes.link import Link


@dataclass(frozen=True)
class Columns:
    """What the columns of a marker matrix are. In the data's own units a column is `centre + scale * column`."""

    names: tuple[str, ...]
    centre: Floats
    scale: Floats
    # The first level of a marker with three or more: it has a column too, which a table of coefficients leaves out.
    redundant: Bools
    # The last columns are the products of these, each less its mean.
    left: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    right: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    # As in `Layout` and `Scaling`. Left out, each column is a number of its own, whose gaps took its centre.
    source: Ints | None = None
    shows: Ints | None = None
    fill: Floats | None = None
    # How many columns come after the products.
    added: int = 0

    @property
    def origins(self) -> tuple[Ints, Ints]:
        """For each column but the products, its marker and what it shows: a level's index, VALUE or GAP."""
        if self.source is None or self.shows is None:
            count = len(self.names) - len(self.left) - self.added
            return np.arange(count), np.full(count, VALUE)
        return self.source, self.shows

    @property
    def filling(self) -> Floats:
        """What stands in each column's gaps, in the data's own units."""
        return self.centre if self.fill is None else self.fill

    def with_last(self, name: str) -> Self:
        """With one more column, which is in its own units already."""
        parts = {"centre": 0.0, "scale": 1.0, "redundant": False}
        longer = {part: np.append(getattr(self, part), last) for part, last in parts.items()}
        return replace(self, names=(*self.names, name), added=self.added + 1, **longer)

    def in_own_units(self, coefficients: Floats) -> Floats:
        """A linear function's intercept and slopes, for the columns and plain products as the data have them."""
        slopes = coefficients[1:] / self.scale
        of_products = slopes[len(slopes) - self.added - len(self.left) :][: len(self.left)]
        intercept = (
            coefficients[0] - slopes @ self.centre + of_products @ (self.centre[self.left] * self.centre[self.right])
        )
        for factor, other in ((self.left, self.right), (self.right, self.left)):
            np.subtract.at(slopes, factor, of_products * self.centre[other])
        return np.append(intercept, slopes)


class Timing(NamedTuple):
    """When events came, for a risk by a horizon."""

    # Until the event, censoring or the horizon, as a share of the horizon.
    time: Floats
    had_event: Bools
    # As `Trial.adjustment`, but leaving censoring to a model of the hazard.
    adjustment: Floats


@dataclass(frozen=True)
class Trial:
    """A randomised trial with case weights. Labels, direction, censoring, gaps and confounding are already settled."""

    # Patients by columns (the paper's Y), C-ordered, finite, with mean 0 and variance 1. A constant column is all 0.
    markers: Floats
    columns: Columns
    # 0 is control.
    arm: Ints
    # More is better. Under the logit link, 1 is the good outcome (1 - D in the paper); otherwise it is standardised.
    outcome: Floats
    link: Link
    # Undoes censoring and confounding; all 1 in a plain trial. It is 0 where censoring hides a risk's outcome.
    adjustment: Floats
    # Each arm's probability once patients are weighted: `adjustment / share[arm]` is the inverse-probability weight.
    share: Floats
    # What each arm must beat control by, in the units of `outcome`: 0, then its threshold (the paper's δ).
    cost: Floats
    sampling: Sampling
    # In the data's own units, still signed so that more is better, the outcome is `origin + unit * outcome`.
    origin: float = 0.0
    unit: float = 1.0
    # For tables of coefficients only: -1 if the data's outcome was turned round, and the arms' labels.
    direction: float = 1.0
    labels: tuple[str, ...] = ()
    # What each count was divided by, such as the days observed.
    exposure: Floats | None = None
    # Patients by the standardised columns of `adjust_for`. They may explain noise, but no rule may ask for them.
    adjusters: Floats | None = None
    timing: Timing | None = None
    # fitting/learning.py weighs these three, and of the methods only `policy_tree` reads `budget`. The first is the
    # same patients with the harm as their outcome, and one such event costs `harm_weight` units of `outcome`.
    harm: Trial | None = None
    harm_weight: float = 0.0
    budget: float | None = None

    @property
    def size(self) -> int:
        return len(self.arm)

    @property
    def arms(self) -> int:
        return len(self.share)

    @cached_property
    def weight(self) -> Floats:
        """Each patient's weight in a fit."""
        weight = self.adjustment * self.sampling.weight
        return weight if self.exposure is None else weight * self.exposure / self.exposure.mean()

    @property
    def utility(self) -> Floats:
        return self.outcome - self.cost[self.arm]

    @property
    def inverse_probability(self) -> Floats:
        """A rate's also has the patient's exposure, as a multiple of the mean in their arm."""
        inverse = self.adjustment / self.share[self.arm]
        if self.exposure is None:
            return inverse
        totals = np.bincount(self.arm, self.sampling.weight * inverse * self.exposure)[self.arm]
        return np.asarray(
            inverse * self.exposure * np.bincount(self.arm, self.sampling.weight * inverse)[self.arm] / totals
        )

    @property
    def natural_outcome(self) -> Floats:
        """The outcome as the data have it."""
        signed = self.direction * (self.origin + self.unit * self.outcome)
        return signed + (self.link.fixed_dispersion and self.direction < 0)

    @property
    def events(self) -> int:
        """What limits how many columns can be fitted: the patients with the rarer outcome, or half if continuous."""
        observed = self.outcome[self.weight > 0]
        if self.link.fixed_dispersion:
            return int(min(observed.sum(), (1 - observed).sum()))
        return min(len(observed) // 2, int(np.count_nonzero(observed)) if self.link.log_sign else len(observed))

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            markers=self.markers[rows],
            arm=self.arm[rows],
            outcome=self.outcome[rows],
            adjustment=self.adjustment[rows],
            sampling=self.sampling.take(rows),
            exposure=None if self.exposure is None else self.exposure[rows],
            adjusters=None if self.adjusters is None else self.adjusters[rows],
            timing=self.timing and Timing._make(part[rows] for part in self.timing),
            harm=self.harm and self.harm.take(rows),
        )

    def blind(self) -> Self:
        """The same patients, as if all were in one arm."""
        return replace(self, arm=0 * self.arm, share=np.ones(1), cost=np.zeros(1))

    def arm_means(self) -> Floats:
        """The weighted mean outcome in each arm; an arm with nobody observed gets the overall mean."""
        totals = np.bincount(self.arm, self.weight * self.outcome, self.arms)
        weights = np.bincount(self.arm, self.weight, self.arms)
        overall = np.full(self.arms, totals.sum() / weights.sum())
        return np.asarray(np.divide(totals, weights, out=overall, where=weights > 0))

    def scores(self, expected: Floats) -> Floats:
        """Doubly robust outcomes, patients by arms, around a model's `expected` outcomes (zeros give plain IPW).

        The sampling weight is not in them: it belongs to any sum of scores over patients.
        """
        return doubly_robust(expected, self.arm, self.outcome, self.inverse_probability)

    def folds(self, count: int, rng: np.random.Generator) -> list[tuple[Ints, Ints]]:
        """(training rows, held-out rows) for each fold, balanced on arm."""
        return self.sampling.folds(self.arm, count, rng)


def doubly_robust(expected: Floats, arm: Ints, outcome: Floats, inverse_probability: Floats) -> Floats:
    scores, received = expected.copy(), (np.arange(len(arm)), arm)
    scores[received] += inverse_probability * (outcome - expected[received])
    return scores
