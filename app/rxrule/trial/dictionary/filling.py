"""The spec's `columns`, filled in from what the table says of itself."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from rxrule.trial.cells import key, keys, label
from rxrule.trial.notes import notes_of
from rxrule.trial.spec import LONGEST_LABEL, BaseSpec, ColumnSpec


def with_dictionary[AnySpec: BaseSpec](spec: AnySpec, table: pd.DataFrame) -> AnySpec:
    """Add the file's labels and a pandas category's order, for the columns that are shown. The user's entries win."""
    notes = notes_of(table)
    categories = {
        str(name).strip(): place
        for place, (name, dtype) in enumerate(table.dtypes.items())
        if isinstance(dtype, pd.CategoricalDtype)
    }
    # Never the patient column, whose value labels may be names.
    shown = [name for role, names in spec.roles().items() if role != "id" for name in names]
    columns = dict(spec.columns)
    for name in [*shown, *(name for name in spec.where if name != spec.id)]:
        if name in notes.titles or name in notes.value_labels or name in categories:
            own = category_order(table.iloc[:, categories[name]]) if name in categories else {}
            entry = spec.columns.get(name, ColumnSpec())
            title = entry.label or label(notes.titles.get(name, ""))[:LONGEST_LABEL] or None
            values = _merged(notes.value_labels.get(name) or own, entry.values or {}) or entry.values
            if title or values:
                columns[name] = entry.model_copy(update={"label": title, "values": values})
    return spec.model_copy(update={"columns": columns})


def category_order(cells: pd.Series[Any]) -> dict[str, str]:
    """A pandas category's levels as `values`. Empty for another column, or where pandas has merely sorted them."""
    if not isinstance(cells.dtype, pd.CategoricalDtype):
        return {}
    levels = cells.cat.remove_unused_categories().cat.categories
    chosen = cells.dtype.ordered or not levels.is_monotonic_increasing
    return {text: text for text in map(label, levels)} if chosen else {}


def _merged(own: Mapping[str, str], given: Mapping[str, str]) -> dict[str, str]:
    """A value label stands in the table for its code, and a spec may name either. So new words go under both."""
    texts, words_of = keys(own.values()), {key(code): words for code, words in given.items()}
    entries: list[dict[str, str]] = []
    for code, text in own.items():
        # As in `with_labels`, a code that is also a label means the label.
        names = [text] if key(code) in texts else [code, text]
        words = next((words_of[key(name)] for name in reversed(names) if key(name) in words_of), text)
        # Another level's label under this code comes from the spec of a file that was coded otherwise.
        reworded = words != text and (key(text) in words_of or key(words) not in texts)
        entries.append(dict.fromkeys(names, words) if reworded else {names[0]: text})
    place = {code: index for index, code in enumerate(words_of)}
    places = [min(place.get(key(name), len(place)) for name in pair) for pair in own.items()]
    if len(place) not in places:
        entries = [entries[index] for index in sorted(range(len(entries)), key=places.__getitem__)]
    merged = {code: words for entry in entries for code, words in entry.items()}
    known = texts | keys(own)
    return merged | {code: words for code, words in given.items() if key(code) not in known}
