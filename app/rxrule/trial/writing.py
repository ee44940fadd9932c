"""A table as CSV that is safe to open in a spreadsheet."""

import codecs
import re
from functools import cache
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from rxrule.trial.cells import NUMBER

# Also after a semicolon, tab or line break, where a spreadsheet that splits on those would begin a cell.
FORMULA_START = re.compile(r'(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])')


def write_csv(table: pd.DataFrame) -> bytes:
    """UTF-8 with a byte-order mark, which Excel needs. Text that could start a formula gets an apostrophe."""
    safe = cache(_as_text)

    def written(cells: pd.Series[Any]) -> Any:
        if cells.dtype.kind in "iufb":
            return pa.array(cells)
        texts = (" ".join(cell) if isinstance(cell, list) else str(cell) for cell in cells.tolist())
        return pa.array([safe(text) or None for text in texts], pa.string(), cells.isna().to_numpy())

    columns, names = [written(cells) for _, cells in table.items()], [safe(str(name)) for name in table.columns]
    file = pa.BufferOutputStream()
    pyarrow.csv.write_csv(pa.table(columns, names=names), file, pyarrow.csv.WriteOptions(eol="\r\n"))
    return codecs.BOM_UTF8 + bytes(file.getvalue())


def _as_text(text: str) -> str:
    return text if NUMBER.fullmatch(text) else FORMULA_START.sub(r"\1'", text)
