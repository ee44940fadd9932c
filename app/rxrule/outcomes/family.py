"""What an outcome family is. The rest of the package asks a family what to do, and never which family it is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

import numpy as np

from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.outcomes.follow_up import FollowUp
from rxrule.outcomes.link import IDENTITY, Link
from rxrule.outcomes.notation import Notation
from rxrule.trial.rows import Rows
from rxrule.trial.spec import TreatmentSpec


@dataclass(frozen=True)
class Outcome:
    """Each row's outcome, as it was read."""

    # On its own scale, with NaN for a gap.
    values: Floats
    follow_up: FollowUp | None = None
    warnings: tuple[str, ...] = ()
    # For a rate, what its count was divided by.
    exposure: Floats | None = None
    # For a family with `levels`, the row's place among them.
    level: Ints | None = None

    def take(self, rows: Bools) -> Self:
        return replace(
            self,
            values=self.values[rows],
            follow_up=None if self.follow_up is None else self.follow_up.take(rows),
            exposure=None if self.exposure is None else self.exposure[rows],
            level=None if self.level is None else self.level[rows],
        )


class Standardisation(NamedTuple):
    """On its own scale the outcome is `offset + slope × utility`, where more utility is always better."""

    offset: float
    slope: float
    # What the outcome can be, where it is bounded.
    limits: tuple[float, float] | None
    # The least that it can be, where it is bounded only below.
    least: float | None = None


class Family(ABC):
    """The defaults suit an amount with no bounds."""

    # As a model's card stores it.
    name: ClassVar[str]
    link: ClassVar[Link] = IDENTITY
    notation: ClassVar[Notation] = Notation()
    # No two arms' expected outcomes can differ by more.
    largest_difference: ClassVar[float] = np.inf
    # Whether one over a benefit is a number needed to treat.
    has_nnt: ClassVar[bool] = False
    # Whether a method sees a stand-in for each censored outcome. If not, it sees the others, with more weight.
    imputes_censored: ClassVar[bool] = False
    # For the report: its curves' title, and how censoring was allowed for, where there can be any.
    curves_title: ClassVar[str] = "Outcome curves"
    censoring_in_words: ClassVar[str] = ""
    # The answer to the pages' question of what kind of outcome it is.
    asked_as: ClassVar[str] = "amount"
    # The fields of an arm's effect that mean something, beside its difference. With follow-up, so does `hazard_ratio`.
    effect_scales: ClassVar[tuple[str, ...]] = ("ratio", "win_probability")

    @abstractmethod
    def read(self, rows: Rows, spec: TreatmentSpec) -> Outcome | None:
        """The outcome, or None if the spec and the column describe another family."""

    @abstractmethod
    def describe(self, spec: TreatmentSpec) -> str:
        """What an expected outcome is, as a noun phrase without its article."""

    def describe_briefly(self, spec: TreatmentSpec) -> str:
        """The same for a column heading or an axis."""
        return self.describe(spec)

    @abstractmethod
    def unit(self, spec: TreatmentSpec) -> str:
        """Of a benefit or a gain."""

    def stated_unit(self, spec: TreatmentSpec) -> str | None:
        """The same for a sentence that does not name the outcome. None where "units of" it is all that can be said."""
        unit = self.unit(spec)
        return None if unit.startswith("units of ") else unit

    def standardise(self, observed: Floats, spec: TreatmentSpec) -> Standardisation:
        """To mean 0 and variance 1, so that the outcome's units cannot change a rule."""
        # Dividing by the largest first keeps the squares from overflowing.
        largest = float(np.abs(observed).max())
        sign = 1.0 if spec.outcome_is == "good" else -1.0
        return Standardisation(observed.mean(), sign * largest * (observed / largest).std(), None)

    def levels(self, spec: TreatmentSpec) -> dict[str, float]:
        """The levels whose chances a patient is told, each with its value on the outcome's own scale."""
        return {}

    def origin(self, offset: float, slope: float) -> float:
        """As `Trial.origin`."""
        return float(np.sign(slope)) * offset

    def check_threshold(self, threshold: float) -> None:  # noqa: B027
        """Refuse a threshold that no benefit could reach."""

    def within_limits(self, expected: Floats, limits: tuple[float, float] | None) -> Floats:
        """Patients by arms, on the outcome's own scale. Moving all of a patient's arms together keeps the benefit."""
        if limits is None:
            return expected
        low, high = limits
        expected = expected - np.maximum(expected.max(axis=1, keepdims=True) - high, 0)
        return np.asarray(np.minimum(expected + np.maximum(low - expected.min(axis=1, keepdims=True), 0), high))

    def counts(self, outcome: Outcome) -> Floats | None:
        """How many events each patient had, where there can be several."""
        return None

    def events(self, outcome: Outcome) -> Bools | None:
        """Who had the event, for a family that has one."""
        return None

    def informative_share(self, utility: Floats, follow_up: FollowUp | None) -> float:
        """The share of these patients, whose outcomes are known, that a normal approximation really rests on."""
        return 1.0

    def risk_ratio(self, one: float, other: float, spread: float) -> float:
        """Two expected outcomes as a ratio of at least 1: exp(0.91 d), as in VanderWeele and Ding's (2017) E-value."""
        return float(np.exp(0.91 * abs(one - other) / spread))
