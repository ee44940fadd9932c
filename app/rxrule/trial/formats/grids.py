"""What text files and worksheets share: finding the header, and turning columns of cells into a table."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rxrule.errors import InputError
from rxrule.trial.cells import GAPS, NUMBER, label, quoted
from rxrule.trial.notes import Notes
from rxrule.trial.numerals import EXACT, marks_shown, plain_number, readings
from rxrule.trial.rows import IDENTIFIER

# How far down the header may be.
TOP_ROWS = 100
NUMERAL = r"^[-+−]?[\d.,'’ \x{a0}\x{202f}\x{2009}]+([eE][-+]?\d+)?$"


def find_header(rows: Sequence[Sequence[str]]) -> int:
    """The first row that is about as full as the table, so that titles and comments above it are passed over."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if not any(filled):
        raise InputError("The file is empty.", field="data")
    comments = [bool(row) and row[0].startswith("#") and len(row[0]) > 1 for row in rows]
    fullest = max([count for count, comment in zip(filled, comments, strict=True) if not comment], default=0)
    full = [place for place, count in enumerate(filled) if 2 * count > fullest]
    header = full[0]
    for place in full[1:]:
        set_apart = filled[place] > filled[header] + (place == header + 1) or comments[header]
        if not set_apart or holds_number(rows[place]):
            break
        header = place
    # A title with separators in it can be as full as the table, but is seldom as wide.
    width = Counter(len(row) for row, count in zip(rows, filled, strict=True) if count).most_common(1)[0][0]
    if len(rows[header]) != width:
        place = next(place for place, row in enumerate(rows) if filled[place] and len(row) == width)
        named = not holds_number(rows[place]) and not any(cell.strip() in GAPS for cell in rows[place][1:])
        if width > 1 and named and any(map(holds_number, rows[place + 1 :])):
            header = place
    names = [cell.strip() for cell in rows[header] if cell.strip()]
    if all(NUMBER.fullmatch(name) for name in names):
        message = f"The table begins with {quoted(names, 3)}, which are not column names. Add a header row."
        raise InputError(message, field="data")
    return header


def holds_number(row: Sequence[str]) -> bool:
    return any(readings(cell.strip()) for cell in row)


def identifier_places(header: Sequence[str]) -> set[int]:
    """The columns to keep as they are written: 007 is not patient 7, nor 1.10 patient 1.1."""
    return {place for place, name in enumerate(header) if IDENTIFIER.fullmatch(name.strip())}


def table_from_grid(rows: list[list[Any]]) -> pd.DataFrame:
    """From a worksheet's cells, with None for an empty one."""
    top = [
        ["" if cell is None else cell if isinstance(cell, str) else label(cell) for cell in row]
        for row in rows[:TOP_ROWS]
    ]
    header = find_header(top)
    columns, identifiers = [], identifier_places(top[header])
    for place in range(len(top[header])):
        cells = [row[place] for row in rows[header + 1 :]]
        if place in identifiers:
            cells = [label(cell) if isinstance(cell, float) else cell for cell in cells]
        numeric = set(map(type, cells)) <= {float, int, type(None)}
        columns.append(np.array(cells, float) if numeric else pa.array(map(_as_text, cells), pa.string()))
    return assemble(top[header], columns, set(), "")


def _as_text(cell: Any) -> str | None:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else str(cell) + ("" if "e" in str(cell) else EXACT)
    return None if cell is None else str(cell)


def assemble(header: Sequence[str], columns: list[Any], marks: set[str], delimiter: str) -> pd.DataFrame:
    """From NumPy columns of numbers and Arrow columns of text. `marks` are the decimal marks seen so far."""
    names = [name.strip() or f"column {place}" for place, name in enumerate(header, 1)]
    written = {place for place, cells in enumerate(columns) if not isinstance(cells, np.ndarray)}
    identifiers = written & identifier_places(header)
    for place in identifiers:
        columns[place] = _as_written(columns[place])
    texts = {place: _Text(columns[place]) for place in sorted(written - identifiers)}
    marks = marks.union(*(text.marks for text in texts.values()))
    notes = Notes()
    for place, text in texts.items():
        columns[place], doubt = text.settle(marks, delimiter)
        if doubt:
            notes.ambiguous[names[place]] = doubt
    kept = [place for place, name in enumerate(header) if name.strip() or not pd.isna(columns[place]).all()]
    table = pd.DataFrame({place: columns[place] for place in kept})
    table.columns = pd.Index([names[place] for place in kept])
    if len(table) and all(pd.isna(columns[place][-1]) for place in kept):
        table = table.iloc[: np.flatnonzero(table.notna().any(axis=1)).max(initial=-1) + 1]
    return notes.attach(table)


def _trimmed(cells: Any) -> Any:
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, pa.array(GAPS)), None, cells)


def _as_written(cells: Any) -> Any:
    """Text, or whole numbers where that loses nothing, since they are far quicker to check for repeats."""
    cells = _trimmed(cells)
    with contextlib.suppress(pa.ArrowInvalid):
        numbers = cells.cast(pa.int64())
        if not cells.null_count and numbers.cast(pa.string()).equals(cells):
            return numbers.to_numpy()
    return cells.to_pandas().array


class _Text:
    """A column of text, held as its distinct cells."""

    def __init__(self, cells: Any):
        cells = _trimmed(cells).dictionary_encode()
        self.codes, self.distinct = cells.indices, cells.dictionary
        self.is_numeral = pc.match_substring_regex(self.distinct, NUMERAL)
        self.numerals: list[str] = self.distinct.filter(self.is_numeral).to_pylist()
        self.marks = marks_shown(self.numerals)

    def settle(self, marks: set[str], delimiter: str) -> tuple[Any, tuple[int, str] | None]:
        """The column, as numbers if it holds nothing else, and its first ambiguous cell."""
        plain = [plain_number(text, self.marks, marks, delimiter) for text in self.numerals]
        if None in plain:
            cells, text = self.distinct.take(self.codes), self.numerals[plain.index(None)]
            return cells.to_pandas().array, (pc.index(cells, text).as_py(), text)
        distinct = pc.replace_with_mask(self.distinct, self.is_numeral, pa.array(plain, pa.string()))
        if len(plain) == len(distinct):
            with contextlib.suppress(pa.ArrowInvalid):
                return distinct.cast(pa.float64()).take(self.codes).to_numpy(zero_copy_only=False), None
        return distinct.take(self.codes).to_pandas().array, None
