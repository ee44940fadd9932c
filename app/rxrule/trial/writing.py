"""A table as CSV that is safe to open in a spreadsheet."""

import re
from typing import Any

import pandas as pd

from rxrule.trial.cells import NUMBER

# Also after a semicolon, tab or line break, where a spreadsheet that splits on those would begin a cell.
FORMULA_START = re.compile(r'(^|[;\t\r\n])(?=[\s"]*[=+\-@＝＋－＠])')


def write_csv(table: pd.DataFrame) -> bytes:
    """UTF-8 with a byte-order mark, which Excel needs. Text that could start a formula gets an apostrophe."""
    safe = table.set_axis(range(table.shape[1]), axis=1)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind not in "iufbM":
            safe[place] = safe[place].astype(object).map(_as_text, na_action="ignore")
    header = [_as_text(name) for name in table.columns]
    return safe.to_csv(index=False, header=header, lineterminator="\r\n").encode("utf-8-sig", "replace")


def _as_text(cell: Any) -> str:
    text = " ".join(map(str, cell)) if isinstance(cell, list | tuple) else str(cell)
    return text if NUMBER.fullmatch(text) else FORMULA_START.sub(r"\1'", text)
