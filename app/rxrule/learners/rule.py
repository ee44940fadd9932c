"""What a method returns: plain arrays that can predict, and be stored without pickle."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from rxrule.arrays import Floats
from rxrule.learners.kernel import kernel

# Arms closer than this differ only by rounding.
TIE = 1e-9


class Stored:
    """A frozen dataclass that a model file can hold. Its `kind` and field names are part of the file format.

    Fields may be `Floats`, `Ints`, `Bools`, `float`, `int`, `bool`, `str`, other `Stored` types, or tuples of those.
    """

    kind: ClassVar[str]
    kinds: ClassVar[dict[str, type[Stored]]] = {}

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if "kind" in vars(cls):
            Stored.kinds[cls.kind] = cls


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


def require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(what)
