"""From a rule's predictions to arms. The fit, every fold, the bootstrap, validation and serving all come here.

An arm's lead over control is

    benefit - threshold - weight × added harm,

and a patient gets the arm with the largest lead, if that is above the cut-off. Without a budget the cut-off is 0.
"""

from dataclasses import dataclass
from typing import override

import numpy as np

from rxrule.cohort.stored import Stored, require
from rxrule.decision.budget import less_cut_off
from rxrule.decision.ties import WorstFirst, as_fitted
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.choosing import best_arms, net_of_cost
from rxrule.rules.rule import Rule


@dataclass(frozen=True)
class Decision(Stored):
    """Every amount is in the units of `Trial.outcome`."""

    kind = "decision"

    # What each arm must beat control by, as `Trial.cost`.
    cost: Floats
    # Predicts the chance of being spared the harm.
    harm: Rule | None = None
    harm_weight: float = 0.0
    cut_off: float = 0.0

    def utility(self, rule: Rule, predicted: Floats) -> Floats:
        """Patients by arms: the rule's `predicted` outcomes, less each arm's cost."""
        # A rule that gives only a score has already learned the cost from the trial's utilities.
        return net_of_cost(np.ascontiguousarray(predicted), self.cost) if rule.gives_outcomes else predicted

    def risk_of_harm(self, markers: Floats) -> Floats | None:
        return None if self.harm is None else 1 - self.harm.predict(markers)

    def net(self, rule: Rule, predicted: Floats, risk_of_harm: Floats | None) -> Floats:
        """`utility`, less what the harm is expected to cost."""
        return self.utility(rule, predicted if risk_of_harm is None else predicted - self.harm_weight * risk_of_harm)

    def within_budget(self, net: Floats) -> Floats:
        """What `choose` goes by."""
        return less_cut_off(net, self.cut_off) if self.cut_off else net

    def check(self, columns: int, arms: int) -> None:
        require(self.cost.shape == (arms,), "each arm needs a threshold")
        require(0 <= self.cut_off < 1e100 and 0 <= self.harm_weight < 1e200, "a cut-off or a weight is out of range")
        if self.harm is not None:
            require(self.harm.gives_outcomes, "the harm needs a model of its risk")
            self.harm.check(columns, arms)


@dataclass(frozen=True)
class DecidedRule(Rule):
    """A rule with the Decision that was learned beside it, under a budget or a harm. It predicts as the rule does."""

    kind = "decided"

    rule: Rule
    decision: Decision
    # The cut-off for each of `budget.budgets_shown`. Empty without a budget.
    cut_offs: Floats

    @property
    def gives_outcomes(self) -> bool:  # type: ignore[override]
        return self.rule.gives_outcomes

    @override
    def predict(self, markers: Floats) -> Floats:
        return as_fitted(self.rule).predict(markers)

    def net(self, markers: Floats, predicted: Floats | None = None) -> Floats:
        """As `Decision.net`, with ties parted. `predicted` saves calling `predict` again."""
        predicted = self.predict(markers) if predicted is None else predicted
        if isinstance(self.rule, WorstFirst):
            predicted = self.rule.nudged(predicted, markers)
        return self.decision.net(self, predicted, self.decision.risk_of_harm(markers))

    @override
    def check(self, columns: int, arms: int) -> None:
        raise ValueError("a model holds its rule and its decision apart")

    @override
    def thinned(self) -> Rule:  # type: ignore[override]
        return as_fitted(self.rule).thinned()


def arms_by(rule: Rule, cost: Floats, predicted: Floats, markers: Floats) -> Ints:
    """Each patient's arm, given what the `rule` has `predicted` from their `markers`."""
    if isinstance(rule, DecidedRule):
        return choose(rule.decision.within_budget(rule.net(markers, predicted)))
    # With only thresholds to go by, there was nothing to learn.
    return choose(Decision(cost).utility(rule, predicted))


def choose(utility: Floats) -> Ints:
    """The arm with the highest utility, along the last axis: φ(Y) in Kang et al. (2014). A tie goes to control."""
    by_patient = np.require(utility.reshape(-1, utility.shape[-1]), float, ["C", "W"])
    return best_arms(by_patient)[0].reshape(utility.shape[:-1])
