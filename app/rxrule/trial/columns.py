"""A table's columns, described so that a client can build a spec without seeing a patient."""

import re
from typing import Any, Literal

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field

from rxrule.kernels.arrays import Floats
from rxrule.trial.cells import GAPS, NUMBER, label
from rxrule.trial.checks.leaks import running_numbers
from rxrule.trial.dictionary.filling import category_order
from rxrule.trial.dictionary.ordering import in_display_order
from rxrule.trial.disclosure import FEWEST_PATIENTS, shown_ranges
from rxrule.trial.limits import Limits
from rxrule.trial.markers import holds_dates, is_pandas_category, mostly_numbers, too_many_levels
from rxrule.trial.notes import notes_of
from rxrule.trial.rows import IDENTIFIER, LARGEST_NUMBER, as_labels, empty_rows

PERSONAL = re.compile(
    r"(.*[ _.-])?(id|mrn|ssn|e-?mail|phone|address|postcode|zip|initials|dob|(first|last|sur|full)[ _.-]?name)|"
    r"name|(patient|pat|subject|participant|record|nhs)[ _.-]?(name|no|nr|num|number)?",
    re.I,
)
MOST_CODES = 12
# Whole numbers this long that never repeat may be record numbers.
LONG_NUMBER = 100_000
BLOCK_CELLS = 4_000_000


class Column(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    name: str
    type: Literal["numeric", "categorical", "identifier", "date", "text", "empty"] = Field(
        description="Only `numeric` and `categorical` columns can be markers, and only they show any value."
    )
    missing: int = Field(description="How many rows lack a value.")
    range: tuple[float, float] | None = Field(None, description="Rounded outwards.")
    levels: list[str] | None = Field(None, description="The categories, or a numeric column's few whole numbers.")
    rare_levels: int | None = Field(None, description="How many more are withheld, for having under five patients.")
    label: str | None = Field(None, description="The file's own description of the column.")
    codes: dict[str, str] | None = Field(None, description="The value label of each code. A spec may use either.")
    problem: str | None = Field(None, description="What must be put right before the column is used.")


def describe_columns(table: pd.DataFrame) -> list[Column]:
    names = [str(name).strip() for name in table.columns.tolist()]
    numeric = np.flatnonzero([dtype.kind in "iuf" for dtype in table.dtypes.tolist()])
    facts: dict[int, dict[str, Any]] = {}
    step = max(BLOCK_CELLS // max(len(table), 1), 1)
    for start in range(0, len(numeric), step):
        places = numeric[start : start + step].tolist()
        block = table.take(places, axis=1).to_numpy(np.float64, na_value=np.nan)
        facts.update(zip(places, _numbers(block, [names[place] for place in places]), strict=True))
    notes, empty, most = notes_of(table), len(empty_rows(table)), Limits.from_environment().categories
    repeated = pd.Index(names).duplicated(keep=False)
    columns = []
    for place, name in enumerate(names):
        found = facts.get(place) or _text(table.iloc[:, place], name, most)
        found["missing"] -= empty
        if IDENTIFIER.fullmatch(name) or PERSONAL.fullmatch(name):
            found = {"type": "identifier", "missing": found["missing"]}
        elif name in notes.ambiguous:
            problem = f"Row {notes.ambiguous[name][0] + 1} has a mark that may be for decimals or for thousands."
            found = {"type": "numeric", "missing": found["missing"], "problem": problem}
        elif found["type"] in ("numeric", "categorical"):
            found["codes"] = notes.value_labels.get(name) or None
            if found.get("levels"):
                found["levels"] = in_display_order(
                    found["levels"], found["codes"] or category_order(table.iloc[:, place])
                )
        if repeated[place]:
            found["problem"] = "Another column has the same name."
        columns.append(Column(name=name, label=notes.titles.get(name), **found))
    return columns


def _numbers(values: Floats, names: list[str]) -> list[dict[str, Any]]:
    gaps, huge = np.isnan(values).sum(axis=0).tolist(), np.abs(values) > LARGEST_NUMBER
    values = np.where(huge, np.nan, values)
    # The row of gaps gives a table with no rows a range of NaN.
    ordered = np.sort(np.vstack([values, np.full(len(names), np.nan)]).T.copy(), axis=1)
    lows, highs = (ends.tolist() for ends in shown_ranges(ordered))
    whole, running = np.asarray(~(values > np.floor(values)).any(axis=0)), running_numbers(values, names)
    facts = []
    for place, (missing, low, high) in enumerate(zip(gaps, lows, highs, strict=True)):
        found: dict[str, Any] = {"type": "numeric", "missing": missing}
        if missing == len(values) or running[place]:
            found["type"] = "identifier" if running[place] else "empty"
        elif low <= high:
            found["range"] = (low, high)
            if whole[place]:
                distinct, counts = np.unique(ordered[place, ~np.isnan(ordered[place])], return_counts=True)
                if distinct[0] >= LONG_NUMBER and len(distinct) == len(values) - missing:
                    del found["range"]
                elif len(distinct) <= min(MOST_CODES, (len(values) - missing) / 2):
                    found |= _common_levels(dict(zip(map(label, distinct.tolist()), counts.tolist(), strict=True)))
        facts.append(found)
    for place in np.flatnonzero(huge.any(axis=0)).tolist():
        facts[place]["problem"] = f"Row {huge[:, place].argmax() + 1} is infinite or too large."
    return facts


def _text(cells: pd.Series[Any], name: str, most_levels: int) -> dict[str, Any]:
    try:
        # The top rows settle the type of a column of names or dates, which would be slow to read in full.
        column = as_labels(cells.iloc[: 50 * most_levels])
        whole = len(column.levels) <= most_levels or mostly_numbers(column)
        if whole and len(column.codes) < len(cells):
            column = as_labels(cells)
    except TypeError:
        return {"type": "text", "missing": int(cells.isna().sum()), "problem": "It holds lists or objects."}
    missing = int((column.codes < 0).sum() if whole else (cells.isna() | cells.isin(GAPS)).sum())
    if not column.levels:
        return {"type": "empty", "missing": missing}
    if holds_dates(column):
        return {"type": "date", "missing": missing}
    if mostly_numbers(column) and not is_pandas_category(cells):
        numbers = [float(level) if NUMBER.fullmatch(level) else np.nan for level in column.levels]
        values = np.array([*numbers, np.nan])[column.codes]
        [found] = _numbers(values[:, None], [name])
        if (stray := np.isnan(values) & (column.codes >= 0)).any():
            found["problem"] = f"Row {stray.argmax() + 1} is not a plain number."
        return found | {"missing": missing, "type": "numeric" if found["type"] == "empty" else found["type"]}
    count, filled = len(column.levels), int((column.codes >= 0).sum())
    if count > most_levels or too_many_levels(column) or count > max(filled / 2, 2) or count == filled:
        return {"type": "identifier" if count == filled > 1 else "text", "missing": missing}
    return {"type": "categorical", "missing": missing, **_common_levels(column.counts())}


def _common_levels(counts: dict[str, int]) -> dict[str, Any]:
    levels = [level for level, count in counts.items() if count >= FEWEST_PATIENTS]
    return {"levels": levels, "rare_levels": len(counts) - len(levels) or None}
