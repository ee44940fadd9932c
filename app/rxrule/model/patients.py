"""New patients, checked against the marker schema of a model."""

import math
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import ConfigDict, Field, TypeAdapter, create_model
from pydantic_core import SchemaValidator, core_schema

from rxrule.errors import InputError
from rxrule.kernels.arrays import Floats
from rxrule.kernels.patients import unusual_cells
from rxrule.model.tables import check_last_row, marker_cells, matched_to
from rxrule.trial.cells import BLANKS, NUMBER, key, keys, label, quoted
from rxrule.trial.markers import SKEWED_RATIO, CategoricalMarker, Marker, NumericMarker
from rxrule.trial.numerals import hint_for
from rxrule.trial.rows import Number, Rows

ABSENT = sentinel("ABSENT")
# Stands for a cell that needs a closer look, so that the usual ones cost no Python.
UNREAD = np.inf


def _numbers_or_unread() -> SchemaValidator:
    number: Any = TypeAdapter(Number).core_schema
    # Left to itself, Pydantic would read true as 1, and "1_0" as 10.
    numeral = core_schema.chain_schema([core_schema.str_schema(pattern="^[^_]*$", strict=True), number])
    cell = core_schema.nullable_schema(
        core_schema.union_schema([number | {"strict": True}, numeral], mode="left_to_right")
    )
    return SchemaValidator(
        core_schema.list_schema(core_schema.with_default_schema(cell, default=UNREAD, on_error="default"))
    )


_NUMBERS = _numbers_or_unread()


@dataclass(frozen=True)
class Patients:
    # Raw values as in a Cohort. The row of a refused patient is all NaN.
    values: Floats
    errors: dict[int, InputError]
    warnings: dict[int, list[str]]

    def require_valid(self, numbers: Sequence[int] | None = None) -> None:
        """Raise the first error, with its row's number."""
        if self.errors:
            index = min(self.errors)
            error, row = self.errors[index], index + 1 if numbers is None else numbers[index]
            raise InputError(f"Row {row}: {error}", field=error.field, column=error.field, row=row)

    def warnings_by_row(self) -> list[Sequence[str]]:
        return [self.warnings.get(index, []) for index in range(len(self.values))]


class PatientSchema:
    def __init__(
        self,
        markers: Sequence[Marker],
        missing: Mapping[str, list[str]],
        unused: Collection[str] = (),
        flagged: Collection[str] = (),
        stand_ins: Mapping[str, float] = frozendict(),
    ):
        """`Patients.values` has a column for each of the `markers`.

        Args:
            markers: The model's.
            missing: The spec's codes for a gap.
            unused: Further names that may be sent, and are ignored.
            flagged: The markers for which the rule uses the fact of a gap.
            stand_ins: A value for each of the `markers` that cannot change an answer. Those too are ignored if sent.
        """
        self._flagged = flagged
        self._all = {marker.name: marker for marker in markers}
        self._blank_row = np.array([stand_ins.get(name, np.nan) for name in self._all], float)
        # The markers that a patient must give, and their columns in `Patients.values`.
        self.places = np.flatnonzero([name not in stand_ins for name in self._all])
        self.markers = markers = [markers[place] for place in self.places.tolist()]
        # By name. A numeric marker has none.
        self.levels = {marker.name: frozenset(getattr(marker, "levels", ())) for marker in markers}
        # Every name that may be sent.
        self.known = frozenset(self._all).union(unused)
        self._unknown = [keys(missing.get(marker.name, ())) for marker in markers]
        numeric = {place: marker for place, marker in enumerate(markers) if isinstance(marker, NumericMarker)}
        self._numeric, self._numeric_names = np.array(list(numeric), np.int64), [each.name for each in numeric.values()]
        self._codes = {
            place: _codes_of(marker, self._unknown[place])
            for place, marker in enumerate(markers)
            if isinstance(marker, CategoricalMarker)
        }
        self._gap_codes = [
            (place, float(code)) for place in numeric for code in self._unknown[place] if NUMBER.fullmatch(code)
        ]
        ranges = [
            _usual(marker) if isinstance(marker, NumericMarker) else (0, len(marker.levels)) for marker in markers
        ]
        self._limits = np.array([(*ends, _two_codes(each)) for ends, each in zip(ranges, markers, strict=True)], float)

    def json_schema(self) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for index, marker in enumerate(self.markers):
            extra: dict[str, Any] = {"x-trial-range": list(marker.range)} if isinstance(marker, NumericMarker) else {}
            if _two_codes(marker):
                extra["enum"] = [*extra["x-trial-range"], *[None] * bool(marker.missing)]
            limits = _plausible(marker) if isinstance(marker, NumericMarker) else None
            annotation = Annotated[float, Field(ge=limits[0], le=limits[1])] if limits else marker.annotation()
            field = Field(alias=marker.name, title=marker.name, description=_allowed(marker), json_schema_extra=extra)
            fields[f"marker_{index}"] = (annotation | None if marker.missing else annotation, field)
        closed = len(self.known) == len(self.markers)
        config = ConfigDict(extra="forbid" if closed else "ignore")
        return dict(create_model("Patient", __config__=config, **fields).model_json_schema())

    def read(
        self, patients: Sequence[Mapping[str, Any]], *, extrapolate: bool = False, allow_missing: bool = False
    ) -> Patients:
        errors = {}
        patients = [patient if patient.keys() <= self.known else self._respelt(patient) for patient in patients]
        for index, patient in enumerate(patients):
            if not patient.keys() <= self.known:
                name = next(str(name) for name in patient if name not in self.known)
                message = f"{quoted([name])} is not a marker of this model. Its markers are {self._names()}."
                errors[index] = InputError(message, field=name)
        values = np.empty((len(patients), len(self.markers)))
        cells = chain.from_iterable(map(patient.get, self._numeric_names, repeat(ABSENT)) for patient in patients)
        numbers = _NUMBERS.validate_python(list(cells))
        values[:, self._numeric] = np.array(numbers, float).reshape(len(patients), len(self._numeric))
        for place in self._codes:
            name = self.markers[place].name
            values[:, place] = self._levels(place, [patient.get(name, ABSENT) for patient in patients])

        def cell(index: int, place: int) -> Any:
            return patients[index].get(self.markers[place].name, ABSENT)

        return self._judged(values, cell, errors, extrapolate, allow_missing)

    def read_rows(self, rows: Rows, *, extrapolate: bool = False, allow_missing: bool = False) -> Patients:
        """Other columns are ignored, and NaN is a gap."""
        rows = matched_to(rows, self.markers, self.known)
        values, cells = np.empty((len(rows.kept), len(self.markers))), {}
        for place, marker in enumerate(self.markers):
            cells[place] = column = marker_cells(rows, marker)
            if place in self._codes:
                values[:, place] = self._levels(place, column)
            else:
                values[:, place] = _NUMBERS.validate_python(column) if isinstance(column, list) else column
        check_last_row(rows, self._all)
        return self._judged(values, lambda index, place: cells[place][index], {}, extrapolate, allow_missing)

    def read_frame(self, frame: pd.DataFrame, *, extrapolate: bool = False, allow_missing: bool = False) -> Patients:
        rows = Rows(frame, np.arange(len(frame)), {})
        return self.read_rows(rows, extrapolate=extrapolate, allow_missing=allow_missing)

    @cached_property
    def _alike(self) -> dict[str, list[str]]:
        alike: dict[str, list[str]] = {}
        for name in self.known:
            alike.setdefault(name.casefold(), []).append(name)
        return alike

    def _respelt(self, patient: Mapping[str, Any]) -> Mapping[str, Any]:
        """Under the model's own names, where only their case differs and no two would become one."""
        spelt = {
            found[0] if len(found := self._alike.get(str(name).casefold(), [])) == 1 else name: cell
            for name, cell in patient.items()
        }
        return spelt if len(spelt) == len(patient) else patient

    def _levels(self, place: int, cells: Iterable[Any]) -> list[float]:
        codes = self._codes[place]
        return [codes.get(cell, UNREAD) if type(cell) in (str, int, float) else UNREAD for cell in cells]

    def _judged(
        self,
        values: Floats,
        cell: Callable[[int, int], Any],
        errors: dict[int, InputError],
        extrapolate: bool,
        allow_missing: bool,
    ) -> Patients:
        for place, code in self._gap_codes:
            values[values[:, place] == code, place] = np.nan
        warnings: dict[int, list[str]] = {}
        for position in unusual_cells(values, self._limits.reshape(-1, 3)).tolist():
            index, place = divmod(position, len(self.markers))
            if index in errors:
                continue
            try:
                if math.isinf(value := float(values[index, place])):
                    value = values[index, place] = self._read_closely(place, cell(index, place))
                if math.isnan(value) or place not in self._codes:
                    marker = self.markers[place]
                    note = _judge(marker, value, extrapolate, allow_missing, flagged=marker.name in self._flagged)
                    warnings.setdefault(index, []).append(note)
            except InputError as error:
                errors[index] = error
        if len(self.markers) < len(self._all):
            given, values = values, np.tile(self._blank_row, (len(values), 1))
            values[:, self.places] = given
        if errors:
            values[list(errors)] = np.nan
        return Patients(values, errors, warnings)

    def _read_closely(self, place: int, cell: Any) -> float:
        """A gap, or a level that is written in another way."""
        marker = self.markers[place]
        if cell is ABSENT:
            message = f'"{marker.name}" is required: {_allowed(marker)}. The markers are {self._names()}.'
            raise InputError(message, field=marker.name)
        text = label(cell)
        if cell is None or text in BLANKS or key(text) in self._unknown[place]:
            return np.nan
        if isinstance(marker, CategoricalMarker) and key(text) in self._codes[place]:
            return self._codes[place][key(text)]
        hint = "" if isinstance(marker, CategoricalMarker) else hint_for(text)
        message = f'"{marker.name}" must be {_allowed(marker)}, not {quoted([str(cell)])}.{hint}'
        raise InputError(message, field=marker.name)

    def _names(self) -> str:
        return quoted([marker.name for marker in self.markers] or list(self._all), 30)


def _codes_of(marker: CategoricalMarker, unknown: Collection[str]) -> dict[str | float, float]:
    """Each level's index, under its label, its key and any number that it stands for."""
    codes: dict[str | float, float] = {}
    for code, level in enumerate(marker.levels):
        if key(level) not in unknown:
            codes[level] = codes[key(level)] = code
            if level.isascii() and level.isdigit() and len(level) < 16:
                codes[int(level)] = code
    return codes


def _two_codes(marker: Marker) -> bool:
    return isinstance(marker, NumericMarker) and marker.two_codes


def _allowed(marker: Marker) -> str:
    if isinstance(marker, CategoricalMarker):
        return f"one of {quoted(marker.levels, 30)}"
    if marker.two_codes:
        return f"{marker.range[0]:g} or {marker.range[1]:g}"
    return f"a finite number (the trial had {marker.range[0]:g} to {marker.range[1]:g})"


def _usual(marker: NumericMarker) -> tuple[float, float]:
    """The values that need no warning. Rounding may have carried the trial's range past the limits."""
    (low, high), limits = marker.range, marker.limits
    return (low, high) if limits is None else (max(low, limits[0]), min(high, limits[1]))


def _plausible(marker: NumericMarker) -> tuple[float, float]:
    """The declared limits; or else one more of the trial's ranges on each side, with no sign that it never had."""
    if marker.limits:
        return marker.limits
    low, high = marker.range
    # A skewed marker spans at least this ratio, so on its log scale this too is within one range.
    lowest, highest = low - (high - low), SKEWED_RATIO * high if marker.skewed else high + (high - low)
    return max(lowest, 0.0) if low >= 0 else lowest, min(highest, 0.0) if high <= 0 else highest


def _judge(marker: Marker, value: float, extrapolate: bool, allow_missing: bool, *, flagged: bool) -> str:
    """The warning for a gap or a value outside the trial's range, unless it must be refused."""
    if math.isnan(value) or isinstance(marker, CategoricalMarker):
        if not (marker.missing or allow_missing):
            message = f'"{marker.name}" is empty, but no patient in the trial lacked it. Give {_allowed(marker)}'
            raise InputError(f"{message}, or set `allow_missing` to use the trial's mean.", field=marker.name)
        if flagged:
            others = f"the {marker.missing:,} patients of the trial who lacked it too"
            return f'"{marker.name}" is unknown, so the answer rests on {others}.'
        return f'"{marker.name}" is unknown, so the trial\'s mean stands in for it.'
    low, high = _plausible(marker)
    if marker.limits and not low <= value <= high:
        message = (
            f'"{marker.name}" is {value:g}, outside its limits, {low:g} to {high:g}. Check the value and its units.'
        )
        raise InputError(message, field=marker.name)
    if marker.two_codes:
        message = f'"{marker.name}" is {value:g}, but the trial had only {_allowed(marker)}.'
        if extrapolate:
            return message
        raise InputError(f"{message} Check its coding, or set `extrapolate`.", field=marker.name)
    trial_range = f"the trial's range, {marker.range[0]:g} to {marker.range[1]:g}"
    if not (extrapolate or low <= value <= high):
        message = f'"{marker.name}" is {value:g}, far outside {trial_range}. Check its units, or set `extrapolate`.'
        raise InputError(message, field=marker.name)
    return f'"{marker.name}" is {value:g}, outside {trial_range}.'
