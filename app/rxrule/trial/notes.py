"""What a file says about its columns beyond their cells. It travels in the table's `attrs`."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import pandas as pd


@dataclass(frozen=True)
class Notes:
    """Each mapping is by column name."""

    titles: dict[str, str] = field(default_factory=dict)
    # The value label that stands in the table for each code.
    value_labels: dict[str, dict[str, str]] = field(default_factory=dict)
    # The position and text of a cell such as 1.234, where nothing says which of two numbers it is.
    ambiguous: dict[str, tuple[int, str]] = field(default_factory=dict)
    # The index of each row in which a column of labels has a gap because the file said NA, which may be a label too.
    said_na: dict[str, list[int]] = field(default_factory=dict)
    # What the user should know of how the file was read.
    warnings: list[str] = field(default_factory=list)

    def attach(self, table: pd.DataFrame) -> pd.DataFrame:
        if any(vars(self).values()):
            table.attrs["rxrule"] = _Shared(vars(self))
        return table

    def renamed(self, names: dict[str, str]) -> Self:
        by_column = {name: notes for name, notes in vars(self).items() if isinstance(notes, dict)}
        changes: dict[str, Any] = {
            name: {names.get(column, column): note for column, note in notes.items()}
            for name, notes in by_column.items()
        }
        return replace(self, **changes)


class _Shared(dict[str, Any]):
    """A dictionary, since pandas writes `attrs` into a Parquet file as JSON."""

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # pandas would otherwise copy every note each time that a column is taken.
        return self


def notes_of(table: pd.DataFrame) -> Notes:
    notes = table.attrs.get("rxrule")
    return Notes(**notes) if isinstance(notes, _Shared) else Notes()


def warn(table: pd.DataFrame, warning: str) -> pd.DataFrame:
    notes = notes_of(table)
    return replace(notes, warnings=[*notes.warnings, warning]).attach(table)
