"""What a method returns: plain arrays that can predict, and be stored without pickle."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np

from rxrule.cohort.stored import Stored
from rxrule.kernels.arrays import Floats
from rxrule.kernels.compiling import kernel

# Arms closer than this differ only by rounding.
TIE = 1e-9


class Rule(Stored, ABC):
    # False for a rule that only gives a decision score.
    gives_outcomes: ClassVar[bool] = True

    @abstractmethod
    def predict(self, markers: Floats) -> Floats:
        """Patients by arms: the expected `Trial.outcome`, or for a score-only rule the columns (0, score)."""

    @abstractmethod
    def check(self, columns: int, arms: int) -> None:
        """Raise ValueError unless the arrays are safe to predict from. A model file is not to be trusted."""

    def reach(self, markers: Floats) -> Floats | None:
        """For a rule that carries its own uncertainty, what `Jackknife.reach` gives for the others."""
        return None

    def thinned(self) -> Self:
        """A small stand-in that predicts nearly the same, kept from each refit for patients' intervals."""
        return self


def utilities(rule: Rule, predicted: Floats, cost: Floats) -> Floats:
    """Patients by arms; `argmax(axis=1)` is the recommendation, and gives a tie to control."""
    # A score-only rule has already learned the cost from the trial's utilities.
    return _net_of_cost(np.ascontiguousarray(predicted), cost) if rule.gives_outcomes else predicted


@kernel
def _net_of_cost(expected: Floats, cost: Floats) -> Floats:
    utility = np.empty(expected.shape)
    for i in range(len(expected)):
        for arm in range(len(cost)):
            net = expected[i, arm] - cost[arm]
            utility[i, arm] = utility[i, 0] if arm and abs(net - utility[i, 0]) < TIE else net
    return utility
