"""The tree whose leaves, each given its best arm, have the largest total gain, less a penalty for each question.

With A the answers (patients by questions, 0 or 1) and g an arm's gains, Aᵀ diag(g) A holds the total gain of those who
say yes to any two questions, and the other three cells follow by subtraction. So one matrix product for each arm
judges every tree of depth 2, at a cost of patients × questions².
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from rxrule.kernels.arrays import Bools, Floats
from rxrule.rules.policy_tree import Question

# At depth 3, the first questions that are tried: the best at depth 2, from this many markers.
ROOTS_TRIED = 5
PATIENTS_AT_ONCE = 4096
# Totals that differ by less than this share of all the gains' sizes are tied, and the simpler or earlier tree wins.
TIE = 1e-10


class Found(NamedTuple):
    # The total gain over giving everyone control, less the penalties.
    value: float
    question: Question | None = None
    # For the answers no and yes.
    branches: tuple[Found, ...] = ()


def best_tree(
    markers: Floats, gains: Floats, questions: Sequence[Question], *, depth: int, min_leaf: int, penalty: float
) -> Found:
    """Exact over `questions` at depths 1 and 2. Depth 3 is exact below each first question that it tries.

    Args:
        markers: Patients by columns.
        gains: Patients by arms, each weighted: what giving that arm is worth.
        questions: The candidates.
        depth: The most questions that a patient is asked.
        min_leaf: The fewest patients in a leaf.
        penalty: What each question must add to the total gain.
    """
    by_column = np.asfortranarray(markers) if markers.shape[1] <= len(questions) else markers
    answers = np.array([question.answers(by_column) for question in questions], bool).reshape(-1, len(markers))
    benefit = np.ascontiguousarray((gains[:, 1:] - gains[:, :1]).T)
    tie = TIE * float(np.abs(benefit).sum())
    return _Search(questions, answers, benefit, min_leaf, penalty + 2 * tie, tie).best(depth)


def totals_of_pairs(answers: Bools, summands: Floats) -> Floats:
    """Summands by questions by questions: the total over those who say yes to both. The first summand is all 1s."""
    both = np.zeros((len(summands), len(answers), len(answers)))
    for rows in _batches(answers.shape[1]):
        some = answers[:, rows].astype(float)
        both[0] += some @ some.T
        for total, summand in zip(both[1:], summands[1:], strict=True):
            total += (some * summand[rows]) @ some.T
    return both


def _batches(patients: int) -> list[slice]:
    return [slice(start, start + PATIENTS_AT_ONCE) for start in range(0, patients, PATIENTS_AT_ONCE)]


@dataclass(frozen=True)
class _Search:
    questions: Sequence[Question]
    # Questions by patients.
    answers: Bools
    # Arms other than control, by patients.
    benefit: Floats
    min_leaf: int
    penalty: float
    tie: float

    def best(self, depth: int) -> Found:
        leaf = Found(max(0.0, float(self.benefit.sum(axis=1).max())))
        if depth == 0 or not len(self.questions) or self.benefit.shape[1] < 2 * self.min_leaf:
            return leaf
        values = self._with_leaves() if depth == 1 else self._with_one_more_question()
        trees = [leaf]
        for root in self._roots(values, ROOTS_TRIED if depth > 2 else 1):
            branches = tuple(self._among(self.answers[root] == answer).best(depth - 1) for answer in (False, True))
            trees.append(Found(sum(branch.value for branch in branches) - self.penalty, self.questions[root], branches))
        return trees[self._first_best(np.array([tree.value for tree in trees]))]

    def _among(self, rows: Bools) -> Self:
        return replace(self, answers=self.answers.compress(rows, axis=1), benefit=self.benefit.compress(rows, axis=1))

    def _first_best(self, values: Floats) -> int:
        return int(np.argmax(values >= values.max() - self.tie))

    def _roots(self, values: Floats, count: int) -> list[int]:
        """The best questions, no two of which read the same columns."""
        roots: list[int] = []
        while len(roots) < count and values.max() > -np.inf:
            roots.append(self._first_best(values))
            columns = self.questions[roots[-1]].columns
            values = np.where([question.columns == columns for question in self.questions], -np.inf, values)
        return roots

    def _leaf_values(self, totals: Floats) -> Floats:
        """`totals` holds the count of patients, then each arm's benefit, along its first axis."""
        return np.where(totals[0] >= self.min_leaf, totals[1:].max(axis=0, initial=0.0), -np.inf)

    def _summands(self) -> Floats:
        return np.vstack([np.ones(self.benefit.shape[1]), self.benefit])

    def _with_leaves(self) -> Floats:
        """For each question, the value of the two leaves below it."""
        summands = self._summands()
        yes = np.sum([summands[:, rows] @ self.answers[:, rows].T for rows in _batches(summands.shape[1])], axis=0)
        return self._leaf_values(yes) + self._leaf_values(summands.sum(axis=1)[:, None] - yes)

    def _with_one_more_question(self) -> Floats:
        """For each question, the value of the best two trees of depth 0 or 1 below it."""
        summands, count = self._summands(), len(self.questions)
        both = totals_of_pairs(self.answers, summands)
        yes = both.diagonal(axis1=1, axis2=2)
        no = summands.sum(axis=1)[:, None] - yes
        value = np.zeros(count)
        for side, then_yes in ((yes, both), (no, yes[:, None, :] - both)):
            divided = self._leaf_values(then_yes) + self._leaf_values(side[:, :, None] - then_yes)
            value += np.maximum(self._leaf_values(side), divided.max(axis=1) - self.penalty)
        return value
