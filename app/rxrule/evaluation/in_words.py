"""Any rule in words: the tree of depth 2 that best imitates its recommendations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field
lazy from sklearn.tree import DecisionTreeClassifier

from rxrule.cohort.cohort import Design
from rxrule.cohort.trial import Trial
from rxrule.evaluation.estimates import Result
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.encoding import GAP
from rxrule.trial import words
from rxrule.trial.cells import arm_in_a_sentence
from rxrule.trial.markers import CategoricalMarker, Marker
from rxrule.trial.spec import TreatmentSpec

DEPTH = 2
MOST_PATIENTS = 20_000
# What scikit-learn gives as the child of a node that has none.
LEAF = -1


class Branch(Result):
    conditions: list[str]
    recommendation: str
    share: float = Field(description="Of the trial's patients.")
    agreement: float = Field(description="How often the rule itself recommends the same to them.")


class InWords(Result):
    text: str
    agreement: float
    branches: list[Branch]


class Question(NamedTuple):
    """A branch's condition, with its answer: "age", "≥", "60 years"."""

    subject: str
    test: str
    answer: str


def put_in_words(
    trial: Trial, recommended: Ints, design: Design, markers: Sequence[Marker], spec: TreatmentSpec
) -> InWords:
    step = -(-trial.size // MOST_PATIENTS)
    columns, recommended = trial.markers[::step], recommended[::step]
    tree, rounded = _imitating_tree(columns, recommended)

    def branches(node: int, rows: Ints, conditions: list[Question]) -> list[Branch]:
        if tree.children_left[node] != LEAF:
            left = rounded[rows, tree.feature[node]] <= tree.threshold[node]
            column, low = _first_to_part(rounded[rows], left)
            below, above = (tree.children_left[node], tree.children_right[node])[:: 1 if low[0] == left[0] else -1]
            raw = trial.columns.centre[column] + trial.columns.scale[column] * columns[rows, column]
            under, over = _conditions(column, raw[low], raw[~low], design, markers, spec)
            parts = branches(below, rows[low], _narrowed(conditions, under))
            parts += branches(above, rows[~low], _narrowed(conditions, over))
            if len({part.recommendation for part in parts}) > 1:
                return parts
        counts = np.bincount(recommended[rows])
        share, agreement = len(rows) / len(columns), counts.max() / len(rows)
        texts, arm = [" ".join(question) for question in conditions], design.arms[counts.argmax()]
        return [Branch(conditions=texts, recommendation=arm, share=share, agreement=agreement)]

    def sentence(branch: Branch) -> str:
        who = f"If {' and '.join(branch.conditions)}" if branch.conditions else "For everyone"
        return f"{who}: {arm_in_a_sentence(words.value_in_words(spec, spec.treatment, branch.recommendation))}."

    found = branches(0, np.arange(len(columns)), [])
    text = " ".join(map(sentence, found))
    return InWords(text=text, agreement=min(1.0, sum(part.share * part.agreement for part in found)), branches=found)


def _imitating_tree(columns: Floats, recommended: Ints) -> tuple[Any, Floats]:
    """scikit-learn's tree, and the columns in the single precision in which it cut them."""
    rounded = columns.astype(np.float32)
    tree = DecisionTreeClassifier(max_depth=DEPTH, min_samples_leaf=max(5, len(columns) // 50), random_state=0)
    return tree.fit(rounded, recommended, check_input=False).tree_, rounded.astype(float)


def _first_to_part(columns: Floats, low: Bools) -> tuple[int, Bools]:
    """The first column that parts the patients as `low` does, and who is below its cut.

    Among such columns scikit-learn picks at random, and might name a product where a marker says the same.
    """
    rising = columns[low].max(axis=0) < columns[~low].min(axis=0)
    falling = columns[~low].max(axis=0) < columns[low].min(axis=0)
    column = int(np.argmax(rising | falling))
    return column, low if rising[column] else ~low


def _narrowed(conditions: list[Question], further: Question) -> list[Question]:
    """A second bound on the same side of a marker, or a shorter list of its values, replaces the first."""
    return [*(old for old in conditions if old[:2] != further[:2] or old.test == "is not"), further]


def _conditions(
    column: int, low: Floats, high: Floats, design: Design, markers: Sequence[Marker], spec: TreatmentSpec
) -> tuple[Question, Question]:
    layout, cut = design.layout, _shortest_between(float(low.max()), float(high.min()))
    if column >= len(layout.source):
        product = f"{words.term_in_words(spec, layout.names[column])} (centred)"
        return Question(product, "<", cut), Question(product, "≥", cut)
    marker, shows = markers[layout.source[column]], layout.shows[column]
    name = words.column_in_words(spec, marker.name)

    def is_one_of(*codes: str | float, test: str = "is") -> Question:
        return Question(name, test, words.listed([words.value_in_words(spec, marker.name, x) for x in codes], "or"))

    if shows == GAP:
        return Question(name, "is", "known"), Question(name, "is", "missing")
    if isinstance(marker, CategoricalMarker):
        level = marker.levels[shows]
        otherwise = is_one_of(marker.levels[0]) if len(marker.levels) == 2 else is_one_of(level, test="is not")
        return otherwise, is_one_of(level)
    if marker.two_codes:
        return is_one_of(marker.range[0]), is_one_of(marker.range[1])
    grades = words.grades_in_words(spec, marker.name, *marker.range)
    if (below := [code for code in grades if float(code) < float(cut)]) and len(below) < len(grades):
        return is_one_of(*below), is_one_of(*(code for code in grades if code not in below))
    amount = words.with_unit(spec, marker.name, cut)
    return Question(name, "<", amount), Question(name, "≥", amount)


def _shortest_between(low: float, high: float) -> str:
    """The number with the fewest digits that is above `low` and at most `high`."""
    slack = (high - low) * 1e-6
    candidates = (float(f"{x:.{digits}g}") for digits in range(1, 16) for x in ((low + high) / 2, high))
    cut = (
        0.0
        if low + slack < 0 <= high + slack
        else next((x for x in candidates if low + slack < x <= high + slack), high)
    )
    return f"{cut:.15g}"
