"""What a file says about its columns beyond their cells. It travels in the table's `attrs`."""

from dataclasses import dataclass, field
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

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # pandas would otherwise copy every note each time that a column is taken.
        return self

    def attach(self, table: pd.DataFrame) -> pd.DataFrame:
        if self.titles or self.value_labels or self.ambiguous:
            table.attrs["rxrule"] = self
        return table


def notes_of(table: pd.DataFrame) -> Notes:
    notes = table.attrs.get("rxrule")
    return notes if isinstance(notes, Notes) else Notes()
