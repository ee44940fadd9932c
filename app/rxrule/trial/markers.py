"""The marker schema: read from a trial's columns, stored with the model, and applied to each new patient."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats
from rxrule.trial.cells import NUMBER, UNKNOWN, quoted, slip_of
from rxrule.trial.disclosure import FEWEST_PATIENTS, shown_ranges
from rxrule.trial.limits import Limits, variable
from rxrule.trial.rows import LARGEST_NUMBER, Labelled, Number, Rows
from rxrule.trial.slips import is_declared, refuse_wild_columns
from rxrule.trial.spec import BaseSpec

# A skewed marker's highest value is over this many times its mean.
SKEWED_RATIO = 4
# A commoner label is taken to be meant, however like another it is.
RARE_SHARE = 0.02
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
    range: tuple[float, float] = Field(description="What the trial had, rounded outwards.")
    limits: tuple[float, float] | None = Field(None, description="What is possible, as the spec declares it.")
    skewed: bool | None = Field(None, description="Whether it is never negative and has a long upper tail.")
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
    rows: Rows, names: Sequence[str], spec: BaseSpec, field: str = "markers"
) -> tuple[list[Marker], Floats]:
    """Each column's schema, and the raw values: patients by markers, with a category's index and NaN for a gap."""
    for name in spec.columns:
        # Under a misspelt name, limits would silently guard nothing and a label would never show.
        rows.place(name, "columns")
    values, levels = _read_values(rows, names, spec, field)
    ordered = np.array(values.T, order="C")
    ordered.sort(axis=1)
    gaps = np.isnan(ordered).sum(axis=1)
    for index in np.flatnonzero(gaps == len(values)).tolist():
        message = f'Column "{names[index]}" is empty in the rows used. Remove it from `{field}`.'
        raise InputError(message, field=field, column=names[index])
    # A category's indices are no amounts.
    ordered[list(levels)] = 0.0
    refuse_wild_columns(rows, spec, names, values, ordered)

    known = len(values) - gaps
    low, high = ordered[:, 0], ordered[np.arange(len(names)), known - 1]
    two_codes = ((low == 0) | (low == 1)) & (high == low + 1)
    two_codes[two_codes] = ~(ordered[two_codes] % 1 > 0).any(axis=1)
    low, high = np.where(two_codes, [low, high], shown_ranges(ordered))
    skewed = is_skewed(low, np.nansum(ordered, axis=1) / known, high)
    for index in np.flatnonzero((gaps > 0) & (known < FEWEST_PATIENTS)).tolist():
        if index not in levels:
            # No rule can be learned from so few, and the model would store their mean to stand in for the gaps.
            values[~np.isnan(values[:, index]), index] = low[index]
    limits = {name: column.limits for name, column in spec.columns.items()}
    facts = zip(names, gaps.tolist(), low.tolist(), high.tolist(), two_codes.tolist(), skewed.tolist(), strict=True)
    markers: list[Marker] = [
        CategoricalMarker(name=name, missing=missing, levels=levels[index])
        if index in levels
        else NumericMarker(
            name=name, missing=missing, range=(least, most), two_codes=coded, skewed=tailed, limits=limits.get(name)
        )
        for index, (name, missing, least, most, coded, tailed) in enumerate(facts)
    ]
    return markers, values


def is_skewed[Amount: (float, Floats)](low: Amount, mean: Amount, high: Amount) -> Bools:
    """Whether a marker's own scale is the logarithm, as for most laboratory values."""
    return np.asarray((low >= 0) & (high > SKEWED_RATIO * mean))


def marker_warnings(markers: Sequence[Marker], values: Floats) -> list[str]:
    """Labels that look misspelt, and numbers that almost nobody has. Both arguments are from `read_markers`."""
    warnings, sparse = [], []
    for place, marker in enumerate(markers):
        if marker.type == "numeric":
            if marker.missing and len(values) - marker.missing < FEWEST_PATIENTS:
                sparse.append(marker.name)
            continue
        codes = values[~np.isnan(values[:, place]), place].astype(np.int64)
        counts = dict(zip(marker.levels, np.bincount(codes, minlength=len(marker.levels)).tolist(), strict=True))
        for level, count in counts.items():
            rare = count < max(FEWEST_PATIENTS, RARE_SHARE * len(codes))
            if rare and not UNKNOWN.fullmatch(level) and (cause := slip_of(level, counts, marker.levels)):
                warnings.append(
                    f'In column "{marker.name}", the rare label {quoted([level])} {cause}, but is fitted as a category '
                    "of its own. If it is a slip, correct it."
                )
    if sparse:
        warnings.append(f"Fewer than {FEWEST_PATIENTS} patients have a value of {quoted(sparse)}, so it is not used.")
    return warnings


def declared_categories(spec: BaseSpec) -> set[str]:
    return {*spec.categorical, *(name for name, column in spec.columns.items() if column.type == "category")}


def _read_values(rows: Rows, names: Sequence[str], spec: BaseSpec, field: str) -> tuple[Floats, dict[int, list[str]]]:
    """The raw values, and the levels of each column that is a category."""
    categorical = declared_categories(spec)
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
        column = None
        if name in categorical or not (kinds[index] in "iuf" or is_declared(spec, name)):
            column = rows.labels(name, field)
        if column is not None and name not in categorical and holds_dates(column):
            raise InputError(
                f'Column "{name}" holds dates or times, which cannot be a marker. Turn them into a number, such as '
                f"age or days since diagnosis, or remove the column from `{field}`.",
                field=field,
                column=name,
            )
        if column is not None and (
            name in categorical or is_pandas_category(rows.column(places[index])) or not mostly_numbers(column)
        ):
            _check_levels(column, name, field, limits().categories, declared=name in categorical)
            levels[index], values[:, index] = column.levels, np.where(column.codes < 0, np.nan, column.codes)
        else:
            otherwise = "change its `type`" if is_declared(spec, name) else f'name "{name}" under `categorical`'
            values[:, index] = rows.numbers(name, field, f"Correct it, list it under `missing`, or {otherwise}.")
    return values, levels


def is_pandas_category(cells: pd.Series[Any]) -> bool:
    return isinstance(cells.dtype, pd.CategoricalDtype)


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
