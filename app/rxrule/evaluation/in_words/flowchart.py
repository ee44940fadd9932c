"""The flowchart as data, and a patient's path through it."""

from collections.abc import Sequence
from math import isnan
from typing import Literal

from pydantic import Field

from rxrule.evaluation.estimates import Estimate, Result
from rxrule.kernels.arrays import Floats
from rxrule.trial.markers import Marker

Answer = Literal["yes", "no"]


class Branch(Result):
    """A leaf. Every patient meets the conditions of exactly one."""

    conditions: list[str]
    recommendation: str
    share: float = Field(description="Of the trial's patients.")
    agreement: float = Field(description="How often the rule itself recommends the same to them.")
    patients: int | None = Field(None, description="At least five. Null in format 1.")
    benefit: dict[str, Estimate] | None = Field(
        None,
        description="Of each arm over control, held out. Null unless the flowchart is exact, the rule was evaluated, "
        "and the leaf has five outcomes in every arm.",
    )


class Ask(Result):
    """A question about one marker. With neither `cut` nor `levels`, it asks whether the marker is unknown."""

    marker: str
    question: str = Field(description='In the dictionary\'s words, such as "age ≥ 60 years".')
    cut: float | None = Field(None, description="The answer is yes for a number that is at least this.")
    levels: list[str] | None = Field(None, description="The answer is yes for these categories.")
    if_unknown: Answer

    def answer(self, value: float | str | None) -> Answer:
        if value is None:
            return self.if_unknown
        return "yes" if (value in (self.levels or ()) if self.cut is None else float(value) >= self.cut) else "no"


class Fork(Ask):
    yes: Fork | Branch
    no: Fork | Branch


class Step(Result):
    marker: str
    question: str
    answer: Answer
    unknown: bool = Field(description="The patient lacks the marker, so the answer is the one for unknown values.")


class Path(Result):
    steps: list[Step]
    leaf: Branch


class InWords(Result):
    text: str
    agreement: float
    branches: list[Branch]
    exact: bool = Field(False, description="Whether this is the rule itself, as for `policy_tree`, or imitates it.")
    flowchart: Fork | Branch | None = Field(None, description="The same branches as a tree. Null in format 1.")

    def path(self, markers: Sequence[Marker], values: Floats) -> Path | None:
        """The questions that a patient is asked, and their leaf. None if there is no flowchart.

        `values` have been checked already: a category's index, and NaN for a gap. `Model.path` checks them.
        """
        node, steps, names = self.flowchart, [], [marker.name for marker in markers]
        while isinstance(node, Fork):
            marker, number = markers[place := names.index(node.marker)], float(values[place])
            value = None if isnan(number) else marker.levels[int(number)] if marker.type == "categorical" else number
            answer = node.answer(value)
            steps.append(Step(marker=node.marker, question=node.question, answer=answer, unknown=value is None))
            node = node.yes if answer == "yes" else node.no
        return None if node is None else Path(steps=steps, leaf=node)
