"""What a method returns: plain arrays that can predict, and be stored without pickle."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

import numpy as np

from rxrule.cohort.stored import Stored
from rxrule.kernels.arrays import Bools, Floats


class Uncertainty(NamedTuple):
    """Patients' 95% intervals, in the units of `Trial.outcome`."""

    # Patients by arms other than control: half the width of the benefit's.
    half_width: Floats
    # Patients by arms by (low, high): the expected outcome's.
    ends: Floats


class Rule(Stored, ABC):
    # False for a rule that only gives a decision score.
    gives_outcomes: ClassVar[bool] = True

    @abstractmethod
    def predict(self, markers: Floats) -> Floats:
        """Patients by arms: the expected `Trial.outcome`, or for a score-only rule the columns (0, score)."""

    @abstractmethod
    def check(self, columns: int, arms: int) -> None:
        """Raise ValueError unless the arrays are safe to predict from. A model file is not to be trusted."""

    def reads(self, columns: int) -> Bools:
        """For each column, whether it can change a prediction or its uncertainty. Patients are asked for no other."""
        return np.ones(columns, bool)

    def predict_with_uncertainty(self, markers: Floats) -> tuple[Floats, Uncertainty | None]:
        """`predict`, and its uncertainty if the rule carries its own. The others get theirs from the jackknife."""
        return self.predict(markers), None

    def thinned(self) -> Self:
        """A small stand-in that predicts nearly the same, kept from each refit for patients' intervals."""
        return self
