"""What text files and worksheets share: finding the header, and turning columns of cells into a table."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from rxrule.errors import InputError
from rxrule.trial.cells import GAPS, NA, NUMBER, label, quoted
from rxrule.trial.formats.options import FileOptions
from rxrule.trial.formats.workbooks import Worksheet
from rxrule.trial.notes import Notes, warn
from rxrule.trial.numerals import EXACT, Marks, marks_shown, readings
from rxrule.trial.rows import IDENTIFIER

# How far down the header may be.
TOP_ROWS = 100
NUMERAL = r"^[-+−]?[\d.,'’ \x{a0}\x{202f}\x{2009}]+([eE][-+]?\d+)?$"
GAP_TEXTS, NO_TEXT = pa.array(sorted(GAPS)), pa.scalar(None, pa.string())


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
        message = f"The table begins with {quoted(names, 3)}, which are not column names. Add a header row"
        raise InputError(f"{message}, or give its number under `header_row`.", field="data")
    return header


def no_header_at(row: int) -> InputError:
    return InputError(f"Row {row} of the file holds no column names. Correct `header_row`.", field="header_row")


def holds_number(row: Sequence[str]) -> bool:
    return any(readings(cell.strip()) for cell in row)


def identifier_places(header: Sequence[str]) -> set[int]:
    """The columns to keep as they are written: 007 is not patient 7, nor 1.10 patient 1.1."""
    return {place for place, name in enumerate(header) if IDENTIFIER.fullmatch(name.strip())}


def table_from_worksheet(sheet: Worksheet, options: FileOptions) -> pd.DataFrame:
    rows = sheet.rows
    # A cell merged downwards, such as one arm label beside all of its patients, holds for each of its rows.
    for (first, column), (last, _) in sheet.merged:
        for row in rows[first + 1 : last + 1]:
            row[column] = rows[first][column]
    if number := options.get("header_row"):
        header = number - 1 - sheet.top
        if not 0 <= header < len(rows) or all(cell is None for cell in rows[header]):
            raise no_header_at(number)
    else:
        header = find_header([_as_names(row) for row in rows[:TOP_ROWS]])
    # Only now, since a title that was merged across the table would have passed for its header.
    for (first, column), (last, last_column) in sheet.merged:
        for row in rows[first : last + 1] if first > header else ():
            row[column : last_column + 1] = [row[column]] * len(row[column : last_column + 1])
    names, body = _as_names(rows[header]), rows[header + 1 :]
    columns, identifiers = [], identifier_places(names)
    for place in range(len(names)):
        cells = [row[place] for row in body]
        if place in identifiers:
            cells = [label(cell) if isinstance(cell, float) else cell for cell in cells]
        numeric = set(map(type, cells)) <= {float, int, type(None)}
        columns.append(np.array(cells, float) if numeric else pa.array(map(_as_text, cells), pa.string()))
    table = assemble(names, columns, Marks(given=options.get("decimal")))
    if hidden := [row for row in sheet.hidden if row > header and any(cell is not None for cell in rows[row])]:
        warn(
            table,
            f"Rows that are hidden or filtered out in the worksheet were read like the rest: {len(hidden):,}, from its "
            f"row {hidden[0] + sheet.top + 1}. To leave them out, delete them or use `where`.",
        )
    return table


def _as_names(row: list[Any]) -> list[str]:
    return ["" if cell is None else cell if isinstance(cell, str) else label(cell) for cell in row]


def _as_text(cell: Any) -> str | None:
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() else str(cell) + ("" if "e" in str(cell) else EXACT)
    return None if cell is None else str(cell)


def assemble(header: Sequence[str], columns: list[Any], marks: Marks) -> pd.DataFrame:
    """From NumPy columns of numbers and Arrow columns of text. `marks` has the decimal marks seen so far."""
    names = [name.strip() or f"column {place}" for place, name in enumerate(header, 1)]
    written = {place for place, cells in enumerate(columns) if not isinstance(cells, np.ndarray)}
    identifiers = written & identifier_places(header)
    for place in identifiers:
        columns[place] = _as_written(columns[place])
    texts = {place: _Text(columns[place]) for place in sorted(written - identifiers)}
    marks = replace(marks, shown=marks.shown.union(*(text.marks for text in texts.values())))
    notes = Notes()
    for place, text in texts.items():
        columns[place], doubt = text.settle(marks)
        if text.said_na:
            notes.said_na[names[place]] = text.said_na
        if doubt:
            notes.ambiguous[names[place]] = doubt
    kept = [place for place, name in enumerate(header) if name.strip() or not pd.isna(columns[place]).all()]
    table = pd.DataFrame({place: columns[place] for place in kept})
    table.columns = pd.Index([names[place] for place in kept])
    if len(table) and all(pd.isna(columns[place][-1]) for place in kept):
        table = table.iloc[: np.flatnonzero(table.notna().any(axis=1)).max(initial=-1) + 1]
    return notes.attach(table)


def _with_gaps(cells: Any) -> Any:
    return pc.if_else(pc.is_in(cells, GAP_TEXTS), NO_TEXT, cells)


def _as_written(cells: Any) -> Any:
    """Text, or whole numbers where that loses nothing, since they are far quicker to check for repeats."""
    cells = _with_gaps(pc.utf8_trim_whitespace(cells))
    with contextlib.suppress(pa.ArrowInvalid):
        numbers = cells.cast(pa.int64())
        if not cells.null_count and numbers.cast(pa.string()).equals(cells):
            return numbers.to_numpy()
    return cells.to_pandas().array


class _Text:
    """A column of text, held as its distinct cells."""

    def __init__(self, cells: Any):
        trimmed = pc.utf8_trim_whitespace(cells)
        cells = _with_gaps(trimmed).dictionary_encode()
        self.codes, self.distinct = cells.indices, cells.dictionary
        self.is_numeral = pc.match_substring_regex(self.distinct, NUMERAL)
        self.numerals: list[str] = self.distinct.filter(self.is_numeral).to_pylist()
        self.marks = marks_shown(self.numerals)
        # Among numbers, NA can only be a gap.
        may_be_label = cells.null_count and not 0 < len(self.numerals) == len(self.distinct)
        self.said_na: list[int] = pc.indices_nonzero(pc.equal(trimmed, NA)).to_pylist() if may_be_label else []

    def settle(self, marks: Marks) -> tuple[Any, tuple[int, str] | None]:
        """The column, as numbers if it holds nothing else, and its first ambiguous cell."""
        plain = marks.plain_numbers(self.numerals, self.marks)
        if None in plain:
            cells, text = self.distinct.take(self.codes), self.numerals[plain.index(None)]
            return cells.to_pandas().array, (pc.index(cells, text).as_py(), text)
        distinct = pc.replace_with_mask(self.distinct, self.is_numeral, pa.array(plain, pa.string()))
        if len(plain) == len(distinct):
            with contextlib.suppress(pa.ArrowInvalid):
                return distinct.cast(pa.float64()).take(self.codes).to_numpy(zero_copy_only=False), None
        return distinct.take(self.codes).to_pandas().array, None
