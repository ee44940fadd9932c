"""New patients, checked against the marker schema of a model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, create_model

from rxrule.arrays import Floats
from rxrule.errors import InputError
from rxrule.model.tables import check_last_row, marker_cells
from rxrule.trial.cells import BLANKS, key, keys, label, quoted
from rxrule.trial.markers import CategoricalMarker, Marker, NumericMarker
from rxrule.trial.rows import Number, Rows

# How many of the trial's ranges a value may lie outside it before it is taken for a slip.
FARTHEST = 5
ABSENT = object()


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


class PatientSchema:
    def __init__(self, markers: Sequence[Marker], missing: Mapping[str, list[str]], unused: Collection[str] = ()):
        """`unused` names may be sent, and are ignored."""
        self.markers = markers
        self.missing = missing
        self._known = frozenset({*(marker.name for marker in markers), *unused})
        self._adapters = [_adapter(marker, keys(missing.get(marker.name, ()))) for marker in markers]
        self._codes = [
            {level: code for code, level in enumerate(marker.levels)} if isinstance(marker, CategoricalMarker) else None
            for marker in markers
        ]
        ranges = [marker.range if isinstance(marker, NumericMarker) else (0, np.inf) for marker in markers]
        self._low, self._high = np.array(ranges, float).reshape(-1, 2).T
        self._two_codes = [place for place, marker in enumerate(markers) if _two_codes(marker)]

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
        closed = len(self._known) == len(self.markers)
        config = ConfigDict(extra="forbid" if closed else "ignore")
        return dict(create_model("Patient", __config__=config, **fields).model_json_schema())

    def read(self, patients: Sequence[Mapping[str, Any]], *, extrapolate: bool, allow_missing: bool) -> Patients:
        errors = {}
        for index, patient in enumerate(patients):
            if not patient.keys() <= self._known:
                name = next(str(name) for name in patient if name not in self._known)
                message = f"{quoted([name])} is not a marker of this model. Its markers are {self._names()}."
                errors[index] = InputError(message, field=name)
        columns = [[patient.get(marker.name, ABSENT) for patient in patients] for marker in self.markers]
        return self._read(columns, len(patients), errors, extrapolate, allow_missing)

    def read_frame(self, frame: pd.DataFrame, *, extrapolate: bool, allow_missing: bool) -> Patients:
        """Other columns are ignored, and NaN is a gap."""
        rows = Rows(frame, np.arange(len(frame)), {})
        columns: list[list[Any] | Floats] = []
        for marker in self.markers:
            cells = rows.cells(marker.name, "markers")
            if isinstance(marker, NumericMarker) and cells.dtype.kind in "iuf" and marker.name not in self.missing:
                numbers = np.array(cells.array, np.float64)
                if not np.isinf(numbers).any():
                    columns.append(numbers)
                    continue
            columns.append(marker_cells(rows, marker))
        check_last_row(rows, self.markers)
        return self._read(columns, len(frame), {}, extrapolate, allow_missing)

    def _read(
        self,
        columns: Sequence[list[Any] | Floats],
        size: int,
        errors: dict[int, InputError],
        extrapolate: bool,
        allow_missing: bool,
    ) -> Patients:
        values = np.empty((size, len(columns)))
        for place, cells in enumerate(columns):
            values[:, place] = self._validate(place, cells, errors) if isinstance(cells, list) else cells
        warnings: dict[int, list[str]] = {}
        usual = (values >= self._low) & (values <= self._high)
        for place in self._two_codes:
            usual[:, place] &= values[:, place] % 1 == 0
        for index, place in () if usual.all() else np.argwhere(~usual).tolist():
            try:
                note = _judge(self.markers[place], float(values[index, place]), extrapolate, allow_missing)
                warnings.setdefault(index, []).append(note)
            except InputError as error:
                errors.setdefault(index, error)
        if errors:
            values[list(errors)] = np.nan
        return Patients(values, errors, warnings)

    def _validate(self, place: int, cells: list[Any], errors: dict[int, InputError]) -> list[Any]:
        marker, adapter, codes = self.markers[place], self._adapters[place], self._codes[place]
        try:
            valid = adapter.validate_python(cells)
        except ValidationError as error:
            for index in {int(problem["loc"][0]) for problem in error.errors(include_url=False)}:
                message = f'"{marker.name}" must be {_allowed(marker)}, not {quoted([str(cells[index])])}.'
                if cells[index] is ABSENT:
                    message = f'"{marker.name}" is required: {_allowed(marker)}. The markers are {self._names()}.'
                errors.setdefault(index, InputError(message, field=marker.name))
                cells[index] = None
            valid = adapter.validate_python(cells)
        return valid if codes is None else list(map(codes.get, valid))

    def _names(self) -> str:
        return quoted([marker.name for marker in self.markers], 30)


def _adapter(marker: Marker, unknown: frozenset[str]) -> TypeAdapter[list[Any]]:
    if isinstance(marker, NumericMarker):
        return TypeAdapter(list[Annotated[Number | None, BeforeValidator(partial(_as_number, unknown))]])
    level_of = {key(level): level for level in marker.levels} | {level: level for level in marker.levels}
    cell: Any = Annotated[marker.annotation() | None, BeforeValidator(partial(_as_level, unknown, level_of))]
    return TypeAdapter(list[cell])


def _as_number(unknown: frozenset[str], cell: Any) -> Any:
    if isinstance(cell, str) and cell.strip() in BLANKS:
        return None
    if unknown and cell is not None and key(label(cell)) in unknown:
        return None
    # Pydantic would read true as 1, and "1_0" as 10.
    return ABSENT if isinstance(cell, bool) or (isinstance(cell, str) and "_" in cell) else cell


def _as_level(unknown: frozenset[str], level_of: Mapping[str, str], cell: Any) -> Any:
    if cell is None or (isinstance(cell, str) and cell in level_of):
        return level_of.get(cell) if cell else None
    text = label(cell)
    return None if text in BLANKS or key(text) in unknown else level_of.get(key(text), text)


def _two_codes(marker: Marker) -> bool:
    return isinstance(marker, NumericMarker) and marker.two_codes


def _allowed(marker: Marker) -> str:
    if isinstance(marker, CategoricalMarker):
        return f"one of {quoted(marker.levels, 30)}"
    if marker.two_codes:
        return f"{marker.range[0]:g} or {marker.range[1]:g}"
    return f"a finite number (the trial had {marker.range[0]:g} to {marker.range[1]:g})"


def _plausible(marker: NumericMarker) -> tuple[float, float]:
    low, high = marker.range
    return low - FARTHEST * (high - low), high + FARTHEST * (high - low)


def _judge(marker: Marker, value: float, extrapolate: bool, allow_missing: bool) -> str:
    """The warning for a gap or a value outside the trial's range, unless it must be refused."""
    if np.isnan(value) or isinstance(marker, CategoricalMarker):
        if not (marker.missing or allow_missing):
            message = f'"{marker.name}" is empty, but no patient in the trial lacked it. Give {_allowed(marker)}'
            raise InputError(f"{message}, or set `allow_missing` to use the trial's mean.", field=marker.name)
        return f'"{marker.name}" is unknown, so the trial\'s mean stands in for it.'
    if marker.two_codes:
        message = f'"{marker.name}" is {value:g}, but the trial had only {_allowed(marker)}.'
        if extrapolate:
            return message
        raise InputError(f"{message} Check its coding, or set `extrapolate`.", field=marker.name)
    trial_range = f"the trial's range, {marker.range[0]:g} to {marker.range[1]:g}"
    low, high = _plausible(marker)
    if not (extrapolate or low <= value <= high):
        message = f'"{marker.name}" is {value:g}, far outside {trial_range}. Check its units, or set `extrapolate`.'
        raise InputError(message, field=marker.name)
    return f'"{marker.name}" is {value:g}, outside {trial_range}.'
