"""What drives one patient's answer, for any rule: how it moves when each marker alone is made typical of the trial."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from rxrule.diagnostic.model import DiagnosticModel
from rxrule.kernels.arrays import Floats
from rxrule.kernels.encoding import GAP, VALUE
from rxrule.model.model import Model
from rxrule.trial.baseline import Baseline
from rxrule.trial.markers import CategoricalMarker, Marker, NumericMarker

# One prediction covers up to about 2,000 markers. Beyond that, memory would grow with their square.
BLOCK_CELLS = 4_000_000


@dataclass(frozen=True)
class Driver:
    marker: str
    # None where the patient lacks it.
    value: float | str | None
    # None where only the marker's mean part of a diagnostic score is known.
    typical: float | str | None
    # This patient's benefit or score, minus that of one who differs only in having the typical value.
    effect: float


@dataclass(frozen=True)
class Drivers:
    # The arm whose benefit or score over control is explained: the best of the others. None for a diagnostic score.
    arm: str | None
    # Every marker, the largest effect first. The effects add up only where the rule is additive.
    markers: list[Driver]


def drivers(model: Model | DiagnosticModel, patient: Mapping[str, Any], *, extrapolate: bool = False) -> Drivers:
    checked = model.patients.read([patient], extrapolate=extrapolate, allow_missing=False)
    if checked.errors:
        raise checked.errors[0]
    [values], typical = checked.values, typical_values(model)
    predicted = _predict_with_each_replaced(model, values, typical)
    arm, figures = None, predicted
    if isinstance(model, Model):
        rival = 1 + int(predicted[0, 1:].argmax())
        unit = model.card.data.outcome.unit if model.rule.gives_outcomes else 1.0
        arm, figures = model.arms[rival], (predicted[:, rival] - predicted[:, 0]) * unit
    effects = (figures[0] - figures[1:]).tolist()
    found = [
        Driver(marker.name, _shown(marker, values[place]), _shown(marker, typical[place]), effects[place])
        for place, marker in enumerate(model.card.markers)
    ]
    return Drivers(arm, sorted(found, key=lambda driver: -abs(driver.effect)))


def typical_values(model: Model | DiagnosticModel) -> Floats:
    """Raw values: a number's mean, and the commonest value of a category or of a marker of two codes."""
    markers = model.card.markers
    # A card describes only its first markers. A rule's scaling has the rest; to a score, a gap is the mean part.
    typical = _from_scaling(model) if isinstance(model, Model) else np.full(len(markers), np.nan)
    described = {row.marker: row for row in model.card.baseline}
    for place, marker in enumerate(markers):
        if marker.name in described:
            typical[place] = _from_baseline(marker, described[marker.name])
        if isinstance(marker, NumericMarker) and marker.two_codes:
            typical[place] = np.round(typical[place])
    return typical


def _from_baseline(marker: Marker, row: Baseline) -> float:
    if row.counts is None:
        return float(np.average([mean or 0.0 for mean in row.mean or []], weights=row.known))
    totals = {level: sum(counts) for level, counts in row.counts.items()}
    if isinstance(marker, CategoricalMarker):
        return marker.levels.index(max(totals, key=totals.__getitem__))
    return totals["1"] / sum(row.known)


def _from_scaling(model: Model) -> Floats:
    layout, markers = model.layout, model.card.markers
    # A first level with no column of its own is the commonest unless the second has over half of the patients.
    typical = np.zeros(len(markers))
    largest = [0.5 if isinstance(marker, CategoricalMarker) and len(marker.levels) == 2 else 0.0 for marker in markers]
    for place, shows, mean in zip(layout.source, layout.shows, model.scaling.centre, strict=False):
        if shows == VALUE:
            typical[place] = mean
        elif shows != GAP and mean > largest[place]:
            typical[place], largest[place] = shows, mean
    return typical


def _predict_with_each_replaced(model: Model | DiagnosticModel, values: Floats, typical: Floats) -> Floats:
    """The patient as they are, then once for each marker."""
    count, blocks = len(values), []
    step = max(BLOCK_CELLS // max(count, 1), 1)
    for start in range(-1, count, step):
        replaced = np.arange(start, min(start + step, count))[:, None] == np.arange(count)
        blocks.append(model.predict(np.where(replaced, typical, values)))
    return np.concatenate(blocks)


def _shown(marker: Marker, value: float) -> float | str | None:
    if np.isnan(value):
        return None
    return marker.levels[int(value)] if isinstance(marker, CategoricalMarker) else float(value)
