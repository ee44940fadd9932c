"""Any rule in words: the tree of depth 2 that best imitates its recommendations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field
lazy from sklearn.tree import DecisionTreeClassifier

from rxrule.cohort.cohort import Design
from rxrule.cohort.trial import Trial
from rxrule.evaluation.estimates import Result
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.encoding import GAP
from rxrule.trial.cells import arm_in_a_sentence
from rxrule.trial.markers import CategoricalMarker, Marker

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


def put_in_words(trial: Trial, recommended: Ints, design: Design, markers: Sequence[Marker]) -> InWords:
    step = -(-trial.size // MOST_PATIENTS)
    columns, recommended = trial.markers[::step], recommended[::step]
    tree, rounded = _imitating_tree(columns, recommended)

    def branches(node: int, rows: Ints, conditions: list[str]) -> list[Branch]:
        if tree.children_left[node] != LEAF:
            left = rounded[rows, tree.feature[node]] <= tree.threshold[node]
            column, low = _first_to_part(rounded[rows], left)
            below, above = (tree.children_left[node], tree.children_right[node])[:: 1 if low[0] == left[0] else -1]
            raw = trial.columns.centre[column] + trial.columns.scale[column] * columns[rows, column]
            under, over = _conditions(column, raw[low], raw[~low], design, markers)
            parts = branches(below, rows[low], _narrowed(conditions, under))
            parts += branches(above, rows[~low], _narrowed(conditions, over))
            if len({part.recommendation for part in parts}) > 1:
                return parts
        counts = np.bincount(recommended[rows])
        share, agreement = len(rows) / len(columns), counts.max() / len(rows)
        return [
            Branch(conditions=conditions, recommendation=design.arms[counts.argmax()], share=share, agreement=agreement)
        ]

    found = branches(0, np.arange(len(columns)), [])
    sentences = [
        f"If {' and '.join(branch.conditions)}: {arm_in_a_sentence(branch.recommendation)}." for branch in found
    ]
    text = " ".join(sentences) if len(found) > 1 else f"For everyone: {arm_in_a_sentence(found[0].recommendation)}."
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


def _narrowed(conditions: list[str], further: str) -> list[str]:
    """A second bound on the same side of a marker replaces the first."""
    bound = further.rpartition(" ")[0]
    return [*(old for old in conditions if bound[-1:] not in "<≥" or old.rpartition(" ")[0] != bound), further]


def _conditions(column: int, low: Floats, high: Floats, design: Design, markers: Sequence[Marker]) -> tuple[str, str]:
    layout = design.layout
    if column < len(layout.source):
        marker, shows = markers[layout.source[column]], layout.shows[column]
        if shows == GAP:
            return f"{marker.name} is known", f"{marker.name} is missing"
        if isinstance(marker, CategoricalMarker):
            otherwise = marker.levels[0] if len(marker.levels) == 2 else f"not {marker.levels[shows]}"
            return f"{marker.name} is {otherwise}", f"{marker.name} is {marker.levels[shows]}"
        if marker.two_codes:
            return f"{marker.name} is {marker.range[0]:g}", f"{marker.name} is {marker.range[1]:g}"
    cut = _shortest_between(float(low.max()), float(high.min()))
    name = layout.names[column] + (" (centred)" if column >= len(layout.source) else "")
    return f"{name} < {cut}", f"{name} ≥ {cut}"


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
