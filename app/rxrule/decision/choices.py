"""What each held-out patient's arm was chosen by, under a budget or a harm."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rxrule.cohort.cohort import Cohort
from rxrule.decision.budget import budgets_shown, cut_offs, less_cut_off
from rxrule.decision.decision import DecidedRule, choose
from rxrule.kernels.arrays import Floats, Ints
from rxrule.rules.rule import Rule


@dataclass(frozen=True)
class Choices:
    """Each array is repeats by patients."""

    # By arms: as `Decision.net`.
    net: Floats
    # That of the rule which judged the patient; and, by budgets, its cut-off for each of `budgets_shown`.
    cut_off: Floats
    cut_offs: Floats

    @classmethod
    def blank(cls, cohort: Cohort, repeats: int) -> Self:
        shape, budget = (repeats, cohort.size), cohort.design.budget
        budgets = len(budgets_shown(budget)) if budget else 0
        return cls(np.zeros((*shape, len(cohort.design.arms))), np.zeros(shape), np.zeros((*shape, budgets)))

    @classmethod
    def of_fixed_rule(cls, cohort: Cohort, net: Floats, cut_off: float, repeats: int) -> Self:
        """For any other budget than the rule's own, the cut-off is set among these patients."""
        choices, budget = cls.blank(cohort, repeats), cohort.design.budget
        choices.net[:], choices.cut_off[:] = net, cut_off
        if budget:
            budgets = budgets_shown(budget)
            choices.cut_offs[:] = np.where(budgets == budget, cut_off, cut_offs(net, cohort.sampling.weight, budgets))
        return choices

    def add(self, repeat: int, rows: Ints, rule: Rule, markers: Floats) -> None:
        """A fold: the `rule` that was fitted without these `rows`, and their `markers` on its scale."""
        assert isinstance(rule, DecidedRule)
        self.net[repeat, rows] = rule.net(markers)
        self.cut_off[repeat, rows], self.cut_offs[repeat, rows] = rule.decision.cut_off, rule.cut_offs

    def first(self, repeats: int) -> Self:
        return type(self)(self.net[:repeats], self.cut_off[:repeats], self.cut_offs[:repeats])

    def arms(self, cut_off: Floats | None = None) -> Ints:
        """Under each rule's own cut-off, or under another."""
        return choose(less_cut_off(self.net, self.cut_off if cut_off is None else cut_off))
