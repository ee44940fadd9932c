"""The tables that Python users hold, as pandas DataFrames."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from rxrule.errors import InputError
from rxrule.trial.files import Source, load_table


class ArrowTable(Protocol):
    """A table of polars, PyArrow, DuckDB or any other library that has Arrow's PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


type Data = Source | ArrowTable | pd.Series[Any] | np.ndarray


def as_frame(data: Data, **file_options: Any) -> pd.DataFrame:
    """All that `load_table` takes; also an Arrow table, a structured array, a dict of columns, or a row as a Series."""
    return load_table(_as_source(data), **file_options)


def _as_source(data: Any) -> Any:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series):
        if data.index.has_duplicates:
            raise InputError("A Series is one patient, with each marker named once.", field="data")
        row = load_table({str(name): cell for name, cell in data.items()})
        return row if data.name is None else row.set_axis([data.name])
    if isinstance(data, np.ndarray | np.void):
        return _from_array(data)
    if isinstance(data, Mapping) and any(map(pd.api.types.is_list_like, data.values())):
        return _from_columns(data)
    if hasattr(data, "__arrow_c_stream__"):
        try:
            return pa.table(data).to_pandas()
        except pa.ArrowException:
            raise InputError("The data are not a table with named columns. Give a whole table.", field="data") from None
    if hasattr(data, "collect"):
        raise InputError("The data are a lazy table. Call its `collect()` first.", field="data")
    return data


def _from_array(array: np.ndarray | np.void) -> pd.DataFrame:
    if array.dtype.names is None:
        message = "The array's columns have no names. Give a structured array, or pandas.DataFrame(array, columns=...)."
        raise InputError(message, field="data")
    # Column by column, so that a masked cell stays a gap.
    columns = {name: np.atleast_1d(array[name]) for name in array.dtype.names}
    return _from_columns(
        {
            name: np.strings.decode(cells, "utf-8") if cells.dtype.kind == "S" else cells
            for name, cells in columns.items()
        }
    )


def _from_columns(columns: Mapping[str, Any]) -> pd.DataFrame:
    remedy = "Give each column one value for each patient."
    # pandas would copy a lone value to every patient, and pad a short Series with gaps.
    lengths = {len(cells) if pd.api.types.is_list_like(cells) else None for cells in columns.values()}
    if len(lengths) > 1:
        raise InputError(f"The columns differ in length. {remedy}", field="data")
    try:
        frame = pd.DataFrame(dict(columns))
    except ValueError, TypeError:
        raise InputError(f"The columns do not make a table. {remedy}", field="data") from None
    if {len(frame)} != lengths:
        raise InputError("The columns are indexed by different patients. Give them one index.", field="data")
    return frame
