"""New patients' cells, from a DataFrame or a file."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rxrule.errors import InputError
from rxrule.kernels.arrays import Floats
from rxrule.trial.cells import NA, key, keys, label
from rxrule.trial.markers import Marker
from rxrule.trial.matching import spelt_as, with_na_as_label
from rxrule.trial.rows import Rows, refuse_summary_row
from rxrule.trial.value_labels import amounts_of


def plain_cells(cells: pd.Series[Any]) -> list[Any]:
    return cells.astype(object).where(cells.notna(), None).tolist()


def matched_to(rows: Rows, markers: Sequence[Marker], known: Collection[str]) -> Rows:
    """With each marker's column under the model's own name for it, and NA as a label where the model has that level.

    `known` includes the unused markers, so that one of those never passes for a marker that differs only in case.
    """
    names = dict.fromkeys(marker.name for marker in markers)
    with_na = {marker.name for marker in markers if marker.type == "categorical" and NA in marker.levels}
    table = with_na_as_label(spelt_as(rows.table, known), with_na)
    rows = rows if table is rows.table else replace(rows, table=table)
    for name in (name for name in names if name not in rows.places):
        # Refused here if it is absent, and below if its column is that of another marker.
        other = rows.table.columns[rows.place(name, "markers")]
        message = f'The model has both "{name}" and "{other}", but the data have only one. Give each its own column.'
        raise InputError(message, field="markers", column=name)
    return rows


def marker_cells(rows: Rows, marker: Marker) -> list[Any] | Floats:
    """An array where the column already holds a numeric marker's numbers."""
    column = rows.cells(marker.name, "markers")
    if marker.type == "numeric" and column.dtype.kind in "iuf":
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan), np.float64)
    cells = plain_cells(column)
    if marker.type == "numeric" and (amounts := amounts_of(rows.table, marker.name, *marker.range)):
        return [amounts.get(cell, cell) for cell in cells]
    return cells


def check_last_row(rows: Rows, markers: Mapping[str, Marker]) -> None:
    """Refuse a row of totals or means; but in a small batch, one patient alone may have had a "total" resection."""
    if not len(rows.kept) or not rows.places:
        return
    cell = key(label(rows.column(0).iloc[rows.kept[-1]]))
    first = (marker for name, marker in markers.items() if rows.places.get(name) == [0])
    if not any(marker.type == "categorical" and cell in keys(marker.levels) for marker in first):
        refuse_summary_row(rows)
