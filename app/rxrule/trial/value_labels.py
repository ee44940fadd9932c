"""Tables from SAS, Stata, SPSS and R, where a number may be a code with a label."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from rxrule.trial.cells import NUMBER, UNKNOWN, USUAL_CODES, key, keys, label
from rxrule.trial.formats.stored import StoredColumn
from rxrule.trial.notes import Notes, notes_of
from rxrule.trial.numerals import as_typed
from rxrule.trial.spec import BaseSpec

# These words also turn up in findings, such as "No missing doses".
HINTS_AT_UNKNOWN = re.compile(
    r"\b(unknown|missing|refus\w+|declined|don.?t know|do not know|no (answer|response|data)|n/?a|dk|"
    r"not (known|done|applicable|available|asked|answered|assessed|measured|recorded|reported|stated))\b",
    re.I,
)
NINES = re.compile(r"9+[789]")
# Up to this share of a coded column may lack a label, as a slip would.
UNLABELLED_SHARE = 0.1


def labelled_table(columns: Sequence[StoredColumn]) -> pd.DataFrame:
    notes = Notes(titles={column.name: column.title for column in columns if column.title})
    series = []
    for column in columns:
        cells = pd.Series(column.cells)
        if cells.dtype == np.float32:
            cells = pd.Series(as_typed(cells.to_numpy()))
        if isinstance(column.cells, list):
            cells = cells.mask(cells == "")
        if labels := {code: label(text) for code, text in column.value_labels.items() if label(text)}:
            cells, shown = _apply_labels(cells, labels)
            notes.value_labels[column.name] = {label(code): text for code, text in shown.items()}
        series.append(cells)
    # R allows two columns one name.
    table = pd.DataFrame(dict(enumerate(series))).set_axis([column.name for column in columns], axis=1)
    return notes.attach(table)


def _apply_labels(cells: pd.Series[Any], labels: dict[Any, str]) -> tuple[pd.Series[Any], dict[Any, str]]:
    """The column, and the labels that now stand in it for their codes."""
    unlabelled = cells[cells.notna() & ~cells.isin(labels)]
    unknown = [code for code, text in labels.items() if HINTS_AT_UNKNOWN.search(text)]
    mostly_labelled = len(unlabelled) <= UNLABELLED_SHARE * cells.count()
    coded = unlabelled.empty or (mostly_labelled and unlabelled.nunique() < len(labels) - len(unknown))
    if cells.dtype.kind in "iuf" and not coded:
        # A measurement. Its labels mark gaps, the ends of a scale, or special codes, which must not pass as amounts.
        low, high = unlabelled.min(), unlabelled.max()
        meanings = {code: _meaning(code, text, low, high) for code, text in labels.items()}
        cells = cells.mask(cells.isin([code for code in labels if meanings[code] == "gap"]))
        labels = {code: text for code, text in labels.items() if meanings[code] == "doubt"}
        if not cells.isin(labels).any():
            return cells, {}
    uses = Counter(map(key, labels.values()))
    labels = {code: text if uses[key(text)] == 1 else f"{text} ({label(code)})" for code, text in labels.items()}
    codes, values = pd.factorize(cells)
    texts = np.array([*(labels.get(value) or label(value) for value in values.tolist()), None], object)
    return pd.Series(texts[codes]), labels


def _meaning(code: Any, text: str, low: float, high: float) -> Literal["amount", "gap", "doubt"]:
    """Of a labelled code, in a measurement whose other values run from `low` to `high`."""
    if isinstance(code, str) or code == 0 or low <= code <= high:
        return "doubt" if UNKNOWN.fullmatch(text) else "amount"
    far = max(low - code, code - high) > max(high - low, 2)
    special = far or code < 0 <= low or NINES.fullmatch(label(code))
    hint = HINTS_AT_UNKNOWN.search(text)
    if UNKNOWN.fullmatch(text) or (hint and (special or abs(code) in USUAL_CODES)):
        return "gap"
    return "doubt" if special or (hint and not key(text).startswith("no ")) else "amount"


def amounts_of(table: pd.DataFrame, name: str, low: float, high: float) -> dict[str, float | None]:
    """What value labels stand for in a measurement of known range. A few patients may all be at a scale's ends."""
    amounts: dict[str, float | None] = {}
    for code, text in notes_of(table).value_labels.get(name, {}).items():
        if NUMBER.fullmatch(code) and (meaning := _meaning(float(code), text, low, high)) != "doubt":
            amounts[text] = float(code) if meaning == "amount" else None
    return amounts


def with_labels[AnySpec: BaseSpec](spec: AnySpec, table: pd.DataFrame) -> AnySpec:
    """The spec with each code replaced by the value label that stands for it in the table."""
    value_labels = notes_of(table).value_labels
    if not value_labels:
        return spec

    def named(column: str, text: str) -> str:
        labels = value_labels.get(column, {})
        return text if key(text) in keys(labels.values()) else labels.get(text, text)

    changes: dict[str, Any] = {
        field: {
            column: [text and named(column, text) for text in texts] if isinstance(texts, list) else texts
            for column, texts in getattr(spec, field).items()
        }
        for field in ("where", "missing")
    }
    for field in ("event", "censored"):
        if texts := getattr(spec, field, None):
            changes[field] = [named(spec.outcome, text) for text in texts]
    if treatment := getattr(spec, "treatment", None):
        given = spec.model_dump(include={"control", "propensity", "threshold"})
        changes["control"] = named(treatment, given["control"])
        for field in ("propensity", "threshold"):
            if isinstance(given[field], dict):
                changes[field] = {named(treatment, arm): number for arm, number in given[field].items()}
    return spec.model_copy(update=changes)
