"""The rule that is a flowchart: a few questions, each about one marker, lead to a leaf."""

from dataclasses import dataclass

import numpy as np

from rxrule.cohort.stored import Stored, require
from rxrule.kernels.arrays import Bools, Floats
from rxrule.rules.rule import Rule

DEEPEST = 3
NO_FLAG = -1


@dataclass(frozen=True)
class Question(Stored):
    """Whether a number is at least a cut, or a category is in a group: whether any of `columns` reaches its limit."""

    kind = "question"

    # Empty for the question whether the marker is unknown.
    columns: tuple[int, ...]
    # In the columns' standardised units.
    limits: tuple[float, ...]
    # A number's limit in the marker's own units.
    cut: float = 0.0
    # The answer where the marker is unknown. With no flag, that is the answer for the value that fills the gap.
    if_unknown: bool = False
    # The column that flags a gap, and what it reaches there.
    flag: int = NO_FLAG
    flag_limit: float = 0.0

    def answers(self, markers: Floats) -> Bools:
        yes = np.zeros(len(markers), bool)
        for column, limit in zip(self.columns, self.limits, strict=True):
            yes |= markers[:, column] >= limit
        if self.flag != NO_FLAG:
            yes[markers[:, self.flag] >= self.flag_limit] = self.if_unknown
        return yes

    def check(self, columns: int) -> None:
        known = all(0 <= column < columns for column in self.columns) and NO_FLAG <= self.flag < columns
        require(known and len(self.limits) == len(self.columns), "a question names a column that is not there")


@dataclass(frozen=True)
class PolicyTree(Rule):
    kind = "policy_tree"

    # For each arm, the mean `Trial.outcome` expected of the patients who come this far.
    expected: Floats
    # None at a leaf.
    question: Question | None = None
    # For the answers no and yes.
    branches: tuple[PolicyTree, ...] = ()

    def predict(self, markers: Floats) -> Floats:
        if self.question is None:
            return np.tile(self.expected, (len(markers), 1))
        no, yes = (branch.predict(markers) for branch in self.branches)
        return np.where(self.question.answers(markers)[:, None], yes, no)

    def reads(self, columns: int) -> Bools:
        asked = [] if self.question is None else [*self.question.columns, self.question.flag]
        own = np.isin(np.arange(columns), asked)
        return np.asarray(np.any([own, *(branch.reads(columns) for branch in self.branches)], axis=0))

    def check(self, columns: int, arms: int, depth: int = DEEPEST) -> None:
        require(self.expected.shape == (arms,), "a leaf needs an outcome for each arm")
        require(depth >= 0 and len(self.branches) == 2 * (self.question is not None), "the tree has the wrong shape")
        if self.question is not None:
            self.question.check(columns)
        for branch in self.branches:
            branch.check(columns, arms, depth - 1)
