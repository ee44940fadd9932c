"""The kinds of patient who almost never had an arm. The data cannot say how such a patient would fare on it."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field
lazy from sklearn.tree import DecisionTreeClassifier

from rxrule.cohort.encoding import lay_out
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.encoding import GAP, VALUE
from rxrule.trial.markers import CategoricalMarker, Marker

# A group is unsupported if, at the arm's usual share, at least this many would have had it, and under this part did.
FEWEST_EXPECTED, MOST_RECEIVED = 12, 0.05
DEPTH = 3
MOST_PATIENTS, MOST_MARKERS = 50_000, 200


class Condition(BaseModel):
    marker: str
    test: Literal["<", "≥", "is", "is not"]
    value: float | str


class Unsupported(BaseModel):
    """The patients who meet every condition."""

    arm: str
    conditions: list[Condition]
    patients: int
    received: int = Field(description="How many of them had the arm.")


def members(conditions: Sequence[Condition], markers: Sequence[Marker], values: Floats) -> Bools:
    """Which rows of raw `values` meet every condition. A gap meets none."""
    place_of = {marker.name: place for place, marker in enumerate(markers)}
    inside = np.ones(len(values), bool)
    for condition in conditions:
        marker, cells = markers[place_of[condition.marker]], values[:, place_of[condition.marker]]
        value = (
            marker.levels.index(str(condition.value))
            if isinstance(marker, CategoricalMarker)
            else float(condition.value)
        )
        tests = {
            "<": cells < value,
            "≥": cells >= value,
            "is": cells == value,
            "is not": (cells < value) | (cells > value),
        }
        inside &= tests[condition.test]
    return inside


def find_unsupported(markers: list[Marker], values: Floats, arm: Ints, arms: Sequence[str]) -> list[Unsupported]:
    """The largest such groups among the nodes of a shallow classification tree for each arm. No outcome is used."""
    layout, every = lay_out(markers[:MOST_MARKERS]), slice(None, None, -(-len(arm) // MOST_PATIENTS))
    scaling, kept = layout.learn(values), np.flatnonzero(layout.shows != GAP)
    columns = layout.encode(values[every], scaling)[:, kept]

    def sides(column: int, cut: float) -> tuple[Condition, Condition]:
        marker, shows = markers[layout.source[column]], layout.shows[column]
        if isinstance(marker, CategoricalMarker) and shows != VALUE:
            level = marker.levels[shows]
            return Condition(marker=marker.name, test="is not", value=level), Condition(
                marker=marker.name, test="is", value=level
            )
        cut = float(f"{scaling.centre[column] + scaling.scale[column] * cut:.4g}")
        return Condition(marker=marker.name, test="<", value=cut), Condition(marker=marker.name, test="≥", value=cut)

    def descend(tree: Any, node: int, conditions: list[Condition], index: int) -> Iterator[Unsupported]:
        inside = members(conditions, markers, values)
        expected, received = inside.sum() * np.mean(arm == index), int((arm[inside] == index).sum())
        if expected >= FEWEST_EXPECTED and received < MOST_RECEIVED * expected:
            yield Unsupported(arm=arms[index], conditions=conditions, patients=int(inside.sum()), received=received)
        elif tree.children_left[node] >= 0:
            children = tree.children_left[node], tree.children_right[node]
            for child, condition in zip(children, sides(kept[tree.feature[node]], tree.threshold[node]), strict=True):
                yield from descend(tree, child, [*conditions, condition], index)

    found: list[Unsupported] = []
    for index in range(len(arms)):
        fewest = int(FEWEST_EXPECTED / np.mean(arm == index) * len(columns) / len(arm)) + 1
        tree = DecisionTreeClassifier(criterion="entropy", max_depth=DEPTH, min_samples_leaf=fewest, random_state=0)
        found += descend(tree.fit(columns, arm[every] == index).tree_, 0, [], index)
    return found
