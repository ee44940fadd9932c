"""What drives one patient's answer, for any rule: how it moves when each marker alone is made typical of the trial."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.model.base import FittedModel
from rxrule.trial.baseline import Baseline
from rxrule.trial.markers import CategoricalMarker, Marker, NumericMarker
from rxrule.trial.words import grades_in_words

# One prediction covers up to about 2,000 markers. Beyond that, memory would grow with their square.
BLOCK_CELLS = 4_000_000


@dataclass(frozen=True)
class Driver:
    marker: str
    # None where the patient lacks it.
    value: float | str | None
    # None where it is withheld, or only the marker's mean part of a diagnostic score is known.
    typical: float | str | None
    # This patient's benefit or score, minus that of one who differs only in having the typical value.
    effect: float


@dataclass(frozen=True)
class Drivers:
    # The arm whose benefit or score over control is explained: the best of the others. None for a diagnostic score.
    arm: str | None
    # Every needed marker, the largest effect first. The effects add up only where the rule is additive.
    markers: list[Driver]


def drivers(model: FittedModel, patient: Mapping[str, Any], *, extrapolate: bool = False) -> Drivers:
    checked = model.patients.read([patient], extrapolate=extrapolate, allow_missing=False)
    if checked.errors:
        raise checked.errors[0]
    return drivers_of_values(model, checked.values[0])


def drivers_of_values(model: FittedModel, values: Floats) -> Drivers:
    """For one row of `Patients.values`."""
    typical, places = typical_values(model), model.patients.places
    arms, leads = _leads_with_each_replaced(model, values, typical, places)
    best = int(leads[0].argmax())
    arm, figures = arms[best], leads[:, best]
    effects = (figures[0] - figures[1:]).tolist()
    shown = np.where(_withheld(model, typical), np.nan, typical)
    found = [
        Driver(marker.name, _shown(marker, values[place]), _shown(marker, shown[place]), effect)
        for place, marker, effect in zip(places, model.patients.markers, effects, strict=True)
    ]
    return Drivers(arm, sorted(found, key=lambda driver: -abs(driver.effect)))


def typical_values(model: FittedModel) -> Floats:
    """Raw values: a number's mean, the grade nearest to it, and the commonest value of a category or of only two."""
    schema, spec = model.patients, model.card.spec
    # A card describes only its first markers, and the model itself knows the rest.
    typical = model.typical_values()
    described = {row.marker: row for row in model.card.baseline}
    for place, marker in zip(schema.places, schema.markers, strict=True):
        row = described.get(marker.name)
        if row and (value := _from_baseline(marker, row)) is not None:
            typical[place] = value
        if not isinstance(marker, NumericMarker):
            continue
        if row and _has_two_values(marker, row):
            low, high = marker.range
            typical[place] = high if typical[place] > (low + high) / 2 else low
        elif marker.two_codes or grades_in_words(spec, marker.name, *marker.range):
            typical[place] = np.round(typical[place])
    return typical


def _withheld(model: FittedModel, typical: Floats) -> list[bool]:
    """Where a typical value is a mean that the card withholds. One that was rounded to a code or a grade is not."""
    names = {row.marker for row in model.card.baseline if row.mean and row.overall_mean is None}
    return [each.name in names and value % 1 > 0 for each, value in zip(model.card.markers, typical, strict=True)]


def _from_baseline(marker: Marker, row: Baseline) -> float | None:
    """None where the summary is withheld."""
    if not row.counts:
        return row.overall_mean
    totals = {level: sum(counts) for level, counts in row.counts.items()}
    if isinstance(marker, CategoricalMarker):
        return marker.levels.index(max(totals, key=totals.__getitem__))
    return totals["1"] / sum(row.known)


def _has_two_values(marker: NumericMarker, row: Baseline) -> bool:
    """As with stages 3 and 4. Only values that all lie at the range's ends have so large a variance for their mean.

    Bhatia and Davis (2000): the variance is at most (high - mean)(mean - low).
    """
    low, high = marker.range
    shortfalls = [
        (high - mean) * (mean - low) - sd**2 * (known - 1) / known
        for known, mean, sd in zip(row.known, row.mean or (), row.sd or (), strict=False)
        if mean is not None and sd is not None
    ]
    return bool(shortfalls) and max(shortfalls) < 1e-9 * (high - low) ** 2


def _leads_with_each_replaced(
    model: FittedModel, values: Floats, typical: Floats, places: Ints
) -> tuple[Sequence[str | None], Floats]:
    """The patient as they are, then once for each marker in `places`."""
    count, blocks, changed = len(values), [], np.append(-1, places)
    step = max(BLOCK_CELLS // max(count, 1), 1)
    for start in range(0, len(changed), step):
        replaced = changed[start : start + step, None] == np.arange(count)
        arms, leads = model.leads(np.where(replaced, typical, values))
        blocks.append(leads)
    return arms, np.concatenate(blocks)


def _shown(marker: Marker, value: float) -> float | str | None:
    if np.isnan(value):
        return None
    return marker.levels[int(value)] if isinstance(marker, CategoricalMarker) else float(value)
