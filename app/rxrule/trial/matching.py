"""Bringing a table into line with a spec or a model: one spelling for each column, and NA where it is a label."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

import pandas as pd
from pydantic import ValidationError

from rxrule.errors import InputError
from rxrule.trial.cells import NA, key, keys, quoted
from rxrule.trial.notes import notes_of, warn
from rxrule.trial.spec import BaseSpec, explain

# The fields that name columns. A column keeps its first spelling, so a marker is called what `markers` calls it.
NAMING_FIELDS = (
    *("markers", "treatment", "outcome", "time", "exposure", "id", "adjust_for", "categorical", "interactions"),
    *("cluster", "strata", "weights", "subgroups", "harm", "propensity", "where", "missing", "columns"),
)


def match[AnySpec: BaseSpec](table: pd.DataFrame, spec: AnySpec) -> tuple[pd.DataFrame, AnySpec]:
    """Both, with each column spelt in one way, and with each NA settled as a label or a gap."""
    names = names_in(spec)
    if inexact := _by_case(table, names):
        spelling: dict[str, str] = {}
        for name in names:
            spelling.setdefault(inexact.get(name, name), name)
        table = _renamed(table, spelling)
        fields = {field: getattr(spec, field) for field in spec.model_fields_set}
        try:
            spec = spec.model_validate(fields | _respelt(spec, lambda name: spelling[inexact.get(name, name)]))
        except ValidationError as error:
            raise explain(error, type(spec)) from None
    return _settle_na(table, spec), spec


def spelt_as(table: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """The table with these names for the columns that differ from them only in case."""
    return _renamed(table, {own: name for name, own in _by_case(table, names).items() if own not in names})


def names_in(spec: BaseSpec) -> list[str]:
    names: list[str] = []

    def note(name: str) -> str:
        names.append(name)
        return name

    _respelt(spec, note)
    return names


def _respelt(spec: BaseSpec, spell: Callable[[str], str]) -> dict[str, Any]:
    """The fields that name columns, with each name passed through `spell`."""

    def each(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return [each(item) for item in value]
        return spell(value) if isinstance(value, str) else value

    fields: dict[str, Any] = {}
    for field in NAMING_FIELDS:
        if not (value := getattr(spec, field, None)) or (field, value) == ("propensity", "estimate"):
            continue
        if field == "propensity" and isinstance(value, dict):
            fields[field] = {arm: each(chance) for arm, chance in value.items()}
        elif field == "harm":
            fields[field] = dict(value) | {"outcome": spell(value.outcome)}
        elif isinstance(value, dict):
            fields[field] = {spell(name): entry for name, entry in value.items()}
            if len(fields[field]) < len(value):
                raise InputError(f"`{field}` names one column in two spellings. Name it once.", field=field)
        else:
            fields[field] = each(value)
    return fields


def _by_case(table: pd.DataFrame, names: Iterable[str]) -> dict[str, str]:
    """For each name that the table lacks, the one column that differs from it only in case."""
    own = {str(name).strip() for name in table.columns.tolist()}
    if not (absent := [name for name in names if name not in own]):
        return {}
    alike: dict[str, list[str]] = {}
    for name in own:
        alike.setdefault(name.casefold(), []).append(name)
    return {name: found[0] for name in absent if len(found := alike.get(name.casefold(), [])) == 1}


def _renamed(table: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    if not names:
        return table
    renamed = table.set_axis([names.get(str(name).strip(), name) for name in table.columns.tolist()], axis=1)
    return notes_of(table).renamed(names).attach(renamed)


def with_na_as_label(table: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    """The table with the text NA back in these columns, wherever the file had it."""
    said_na = {name: rows for name, rows in notes_of(table).said_na.items() if name in names}
    if not said_na:
        return table
    table = table.copy(deep=False)
    for place, name in enumerate(table.columns.tolist()):
        if rows := said_na.get(str(name).strip()):
            cells = table.iloc[:, place].astype(object)
            table.isetitem(place, cells.mask(table.index.isin(rows) & cells.isna(), NA).array)
    return table


def _settle_na(table: pd.DataFrame, spec: BaseSpec) -> pd.DataFrame:
    labels, doubted, baseline = [], [], set(spec.baseline_columns())
    for name in notes_of(table).said_na:
        column, wanted = spec.columns.get(name), spec.where.get(name)
        if key(NA) in keys(spec.missing.get(name, ())):
            continue
        if column and column.values:
            # A dictionary that lists the labels has said which they are.
            labels += [name] * (NA in column.values)
        elif (column and column.type == "category") or (isinstance(wanted, list) and NA in wanted):
            labels.append(name)
        elif name in baseline:
            doubted.append(name)
    table = with_na_as_label(table, labels)
    if not doubted:
        return table
    return warn(
        table.copy(deep=False),
        f'"NA" was read as a gap in {quoted(doubted)}. If it is a label, such as North America, give the column the '
        'type "category" under `columns`; if it is a gap, listing it under `missing` ends this warning.',
    )
