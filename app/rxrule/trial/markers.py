"""The marker schema: read from a trial's columns, stored with the model, and applied to each new patient."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats
from rxrule.trial.cells import NUMBER, USUAL_CODES, quoted
from rxrule.trial.limits import Limits, variable
from rxrule.trial.rows import LARGEST_NUMBER, Labelled, Number, Rows

# How many of the other values' ranges away a 9 or a 999 must lie to be taken for a code.
CODE_APART = 1.5
# Also 1,5 and 12%, which are amounts although they cannot be read as they stand.
AMOUNT = re.compile(rf"{NUMBER.pattern}|[$€£]? ?[+\-−]?\d[\d.,]* ?[%$€£]?", re.ASCII)
LIMIT = re.compile(r"[<>≤≥]=? ?[+\-−]?[.,]?\d[\d.,]*")
BAND = re.compile(r"\d ?(-|–|to) ?<?\d")
# Not 2a, 40s or 4th, which are a stage, a decade and a rank.
WITH_UNIT = re.compile(r"[+\-−]?\d[\d.,]*(?: |(?=[glm]|[^\W\d_]{2}|°))(?!th$)((?:[^\W\d_]|°)\S*)", re.I)
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){{1,2}}|\d\d?[- ]?{MONTH}[- ]?(\d\d){{1,2}}|"
    rf"{MONTH} \d\d?,? \d{{4}})([ T:]\d\d?:.*)?|(\d+ days?,? )?\d\d?:\d\d:\d\d.*",
    re.I,
)


class BaseMarker(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str
    missing: int = Field(0, description="How many of the trial's patients lacked it.")
    gap_flag: bool | None = Field(
        None, description="Whether the rule sees the fact of a gap. Null in format 1, where it did from 20 gaps on."
    )


class NumericMarker(BaseMarker):
    type: Literal["numeric"] = "numeric"
    range: tuple[float, float]
    two_codes: bool = Field(False, description="It held only 0 and 1, or 1 and 2, so no other value is accepted.")

    def annotation(self) -> Any:
        return Number


class CategoricalMarker(BaseMarker):
    type: Literal["categorical"] = "categorical"
    levels: list[str] = Field(min_length=1)

    def annotation(self) -> Any:
        return Literal[tuple(self.levels)]


Marker = Annotated[NumericMarker | CategoricalMarker, Field(discriminator="type")]


def read_markers(
    rows: Rows, names: Sequence[str], categorical: Collection[str], field: str = "markers"
) -> tuple[list[Marker], Floats]:
    """Each column's schema, and the raw values: patients by markers, with a category's index and NaN for a gap."""
    categorical = set(categorical)
    places = np.array([rows.place(name, field) for name in names], np.int64)
    kinds = [rows.kinds[place] for place in places.tolist()]
    plain = np.array(
        [
            kind in "iuf" and not (name in categorical or name in rows.missing)
            for name, kind in zip(names, kinds, strict=True)
        ],
        bool,
    )
    values = np.zeros((len(rows.kept), len(names)))
    # Thousands of numeric columns are read as one block.
    if plain.any():
        values[:, plain] = rows.table.take(places[plain], axis=1).to_numpy(np.float64, na_value=np.nan)[rows.kept]
    levels: dict[int, list[str]] = {}
    # Read only if there is a category: it costs a twentieth of a small fit.
    limits = cache(Limits.from_environment)
    for index in np.flatnonzero(~plain | (np.abs(values) > LARGEST_NUMBER).any(axis=0)).tolist():
        name = names[index]
        column = None if kinds[index] in "iuf" and name not in categorical else rows.labels(name, field)
        if column is not None and name not in categorical and holds_dates(column):
            raise InputError(
                f'Column "{name}" holds dates or times, which cannot be a marker. Turn them into a number, such as '
                f"age or days since diagnosis, or remove the column from `{field}`.",
                field=field,
                column=name,
            )
        if column is not None and (name in categorical or not mostly_numbers(column)):
            _check_levels(column, name, field, limits().categories, declared=name in categorical)
            levels[index], values[:, index] = column.levels, np.where(column.codes < 0, np.nan, column.codes)
        else:
            remedy = f'Correct it, list it under `missing`, or name "{name}" under `categorical`.'
            values[:, index] = rows.numbers(name, field, remedy)
    by_marker = np.ascontiguousarray(values.T)
    gaps = np.isnan(by_marker).sum(axis=1)
    for index in np.flatnonzero(gaps == len(values)).tolist():
        message = f'Column "{names[index]}" is empty in the rows used. Remove it from `{field}`.'
        raise InputError(message, field=field, column=names[index])
    low, high = np.fmin.reduce(by_marker, axis=1), np.fmax.reduce(by_marker, axis=1)
    for index in np.flatnonzero(_is_usual_code(low) | _is_usual_code(high)).tolist():
        if index not in levels:
            _refuse_code_for_unknown(by_marker[index], rows, names[index])
    two_codes = ((low == 0) | (low == 1)) & (high == low + 1)
    two_codes[two_codes] = ~(by_marker[two_codes] % 1 > 0).any(axis=1)
    facts = zip(names, gaps.tolist(), low.tolist(), high.tolist(), two_codes.tolist(), strict=True)
    markers: list[Marker] = [
        CategoricalMarker(name=name, missing=missing, levels=levels[index])
        if index in levels
        else NumericMarker(name=name, missing=missing, range=(least, most), two_codes=coded)
        for index, (name, missing, least, most, coded) in enumerate(facts)
    ]
    return markers, values


def _is_usual_code(values: Floats) -> Bools:
    return np.asarray((np.abs(values)[:, None] == USUAL_CODES).any(axis=1))


def _refuse_code_for_unknown(values: Floats, rows: Rows, name: str) -> None:
    """One age of 999 is enough to reverse a regression."""
    distinct = np.unique(values[~np.isnan(values)])
    for end, rest in ((distinct[-1], distinct[:-1]), (distinct[0], distinct[1:])):
        if abs(end) in USUAL_CODES and len(rest) > 1 and np.abs(rest - end).min() > CODE_APART * np.ptp(rest):
            row = rows.row_number(values == end)
            raise InputError(
                f'Column "{name}" has {end:g} in row {row}, far from its other values, {rest[0]:g} to {rest[-1]:g}. '
                f"If that means unknown, list it under `missing`; if it is real, write it as {end:g}.001.",
                field="missing",
                column=name,
                row=row,
            )


def holds_dates(column: Labelled) -> bool:
    levels = column.levels[:: len(column.levels) // 100 + 1]
    return 2 * sum(bool(DATE.fullmatch(level)) for level in levels) > len(levels)


def too_many_levels(column: Labelled) -> bool:
    """Whether it has more labels than real categories would, for its number of rows."""
    return len(column.levels) > max(12, len(column.codes) // 5)


def mostly_numbers(column: Labelled) -> bool:
    """Whether the text in a column is more likely a slip, such as "<0.1", than a sign that it holds categories."""
    numeric = np.array([bool(AMOUNT.fullmatch(level)) for level in column.levels], bool)
    if numeric.sum() > 10 or 2 * numeric[column.codes[column.codes >= 0]].sum() >= (column.codes >= 0).sum():
        return True
    # "<40" beside "40-60" is a category.
    if any(map(BAND.search, column.levels)):
        return False
    if numeric.any() and any(map(LIMIT.fullmatch, column.levels)):
        return True
    units = Counter(found[1].casefold() for found in map(WITH_UNIT.fullmatch, column.levels) if found)
    # Two amounts give the same fit as two categories.
    return max(units.values(), default=0) > max(2, len(column.levels) / 2)


def _check_levels(column: Labelled, name: str, field: str, most: int, *, declared: bool) -> None:
    count = len(column.levels)
    if count > most or (not declared and too_many_levels(column)):
        raise InputError(
            f'Column "{name}" has {count} different labels ({quoted(column.levels, 3)}), so it looks like an '
            "identifier, a date or numbers written as text. Correct it or remove it; or, if it holds up to "
            f"{most} real categories ({variable('categories')}), name it under `categorical`.",
            field=field,
            column=name,
        )
