"""New patients' cells, from a DataFrame or a file."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rxrule.kernels.arrays import Floats
from rxrule.trial.cells import key, keys, label
from rxrule.trial.markers import Marker
from rxrule.trial.rows import Rows, refuse_summary_row
from rxrule.trial.value_labels import amounts_of


def plain_cells(cells: pd.Series[Any]) -> list[Any]:
    return cells.astype(object).where(cells.notna(), None).tolist()


def marker_cells(rows: Rows, marker: Marker) -> list[Any] | Floats:
    """An array where the column already holds a numeric marker's numbers."""
    column = rows.cells(marker.name, "markers")
    if marker.type == "numeric" and column.dtype.kind in "iuf":
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan), np.float64)
    cells = plain_cells(column)
    if marker.type == "numeric" and (amounts := amounts_of(rows.table, marker.name, *marker.range)):
        return [amounts.get(cell, cell) for cell in cells]
    return cells


def check_last_row(rows: Rows, markers: Sequence[Marker]) -> None:
    """Refuse a row of totals or means; but in a small batch, one patient alone may have had a "total" resection."""
    if not len(rows.kept) or not rows.places:
        return
    cell = key(label(rows.column(0).iloc[rows.kept[-1]]))
    first = (marker for marker in markers if rows.places[marker.name] == [0])
    if not any(marker.type == "categorical" and cell in keys(marker.levels) for marker in first):
        refuse_summary_row(rows)
