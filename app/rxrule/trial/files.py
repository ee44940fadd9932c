"""From a file or JSON rows to a table."""

import io
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat

Source = pd.DataFrame | str | PathLike[str] | Sequence[Mapping[str, Any]] | Mapping[str, Any]


def read_table(content: bytes, filename: str = "", sheet: str | None = None) -> pd.DataFrame:
    if content.startswith(b"HEADER RECORD*******LIB"):
        return pd.DataFrame(pyreadstat.read_xport(io.BytesIO(content))[0])
    return pd.read_csv(io.BytesIO(content), keep_default_na=False, na_values=[""])


def table_from_rows(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows))


def load_table(source: Source, sheet: str | None = None) -> pd.DataFrame:
    """What the Python interface accepts: a DataFrame, a file's path, rows, or one row."""
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, str | PathLike):
        return read_table(Path(source).read_bytes(), Path(source).name, sheet)
    return table_from_rows([source] if isinstance(source, Mapping) else source)
