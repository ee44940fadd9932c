"""From a file or JSON rows to a table."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd


def read_table(content: bytes, filename: str = "", sheet: str | None = None) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(content), keep_default_na=False, na_values=[""])


def table_from_rows(rows: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(list(rows))
