"""The part of the fit form that is the spec's `columns`. Each box is named after its column, as in `unit.age`."""

from collections.abc import Mapping
from typing import Any

from rxrule.http.pages.forms import Form
from rxrule.trial.cells import label, quoted
from rxrule.trial.columns import Column
from rxrule.trial.spec import ColumnSpec

_TEXTS = ("label", "unit", "type")


def entry_in(form: Form, name: str) -> dict[str, Any]:
    """What was typed about one column. A mistake is noted in `form.errors`."""
    entry: dict[str, Any] = {part: form.one(f"{part}.{name}") or None for part in _TEXTS}
    values = {}
    for line in form.lines(f"values.{name}"):
        # A code may itself hold the sign, as "<=40" does.
        code, sign, words = line.partition(" = " if " = " in line else "=")
        if not (sign and code.strip() and words.strip()):
            form.errors["columns"] = f"Write each value of {quoted([name])} as code = words. Check {quoted([line])}."
        values[code.strip()] = words.strip()
    limits = [form.number(f"{end}.{name}") for end in ("lowest", "highest")]
    if any(limits) and not all(limits):
        form.errors["columns"] = f"Give both the lowest and the highest possible value of {quoted([name])}."
    return entry | {"values": values or None, "limits": limits if all(limits) else None}


def boxes_of(entries: Mapping[str, ColumnSpec], columns: Mapping[str, Column]) -> dict[str, list[str]]:
    """An earlier spec's entries as the form's values, without what the file says anyway."""
    boxes: dict[str, list[str]] = {"columns": []}
    for name, entry in entries.items():
        if name not in columns or entry == ColumnSpec.model_construct(
            label=columns[name].label, values=columns[name].codes
        ):
            continue
        boxes["columns"].append(name)
        boxes |= {f"{part}.{name}": [getattr(entry, part) or ""] for part in _TEXTS}
        boxes[f"values.{name}"] = ["\n".join(f"{code} = {words}" for code, words in (entry.values or {}).items())]
        if entry.limits:
            boxes[f"lowest.{name}"], boxes[f"highest.{name}"] = ([label(end)] for end in entry.limits)
    return boxes
