"""CSV and its kin, separated by commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections.abc import Sequence
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rxrule.errors import InputError
from rxrule.trial.cells import GAPS, NA
from rxrule.trial.formats.grids import (
    TOP_ROWS,
    assemble,
    find_header,
    holds_number,
    identifier_places,
    no_header_at,
)
from rxrule.trial.formats.options import FileOptions
from rxrule.trial.limits import Limits
from rxrule.trial.numerals import OTHER_MARK, Marks, marks_shown

# A tie goes to the earlier, since commas also turn up inside names and numbers.
DELIMITERS = "\t;|,"
NOT_DELIMITERS = bytes(set(range(256)) - set(f"{DELIMITERS}\n".encode()))
SAMPLE_CHARACTERS, FEWEST_SAMPLE_LINES = 200_000, 6
LINE = re.compile(r"[^\n]*\n")
COMMENT = re.compile(r"#(?!\d)")
# What follows a cell's opening quotation mark, up to its closing one.
QUOTED = r'(?:[^"]++|"")*+'
NO_DECIMAL_MARK = "\x01"

# The module's own limit would refuse a cell of over 131,072 characters.
csv.field_size_limit(2**31 - 1)


def read_delimited(text: str, options: FileOptions, limits: Limits) -> pd.DataFrame:
    if "\r" in text:
        text = re.sub(r"\r\r?\n?", "\n", text) if "\r\r\n" in text else text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.rstrip("\n\x1a ") + "\n"
    header_row = options.get("header_row")
    text = text.split("\n", header_row - 1)[-1] if header_row else text.lstrip("\n")
    limits.check("rows", text.count("\n") - TOP_ROWS)
    sample = _sample(text, limits)
    delimiter = options.get("delimiter") or _sniff(sample)
    reader = _records(sample, delimiter)
    top, ends = zip(*((record, reader.line_num) for record in reader), strict=True) if sample else ((), ())
    if header_row and not (top and any(map(str.strip, top[0]))):
        raise no_header_at(header_row)
    place = 0 if header_row else find_header(top)
    below = [record for record in top[place + 1 :] if any(map(str.strip, record))]
    body = text[sum(map(len, sample[: ends[place]])) :]
    header = _fit_header(top[place], below, quoted_or_tabbed=body.startswith('"') or delimiter == "\t")
    lines, separators = body.count("\n"), body.count(delimiter)
    limits.check_sparse(lines, len(header), lines + separators)
    limits.check("cells", separators)

    identifiers = identifier_places(header)
    shown = marks_shown(cell for record in below for place, cell in enumerate(record) if place not in identifiers)
    marks = Marks(frozenset(shown), delimiter, options.get("decimal"))
    as_text = identifiers | _labels_at_risk(below)
    columns = _parse(body, header, marks, as_text) if body else [pa.array([], pa.string())] * len(header)
    return assemble(header, columns, marks)


def _labels_at_risk(rows: list[list[str]]) -> set[int]:
    """The parser would turn the label 10:30 into 10:30:00, and drop the NA of a column that holds nothing else."""
    columns = enumerate(zip_longest(*rows, fillvalue=""))
    return {place for place, cells in columns if ":" in "".join(cells) or (NA in cells and GAPS.issuperset(cells))}


def _records(lines: Any, delimiter: str) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ")


def _sample(text: str, limits: Limits) -> list[str]:
    sample: list[str] = []
    size = 0
    for line in (found[0] for found in islice(LINE.finditer(text), TOP_ROWS)):
        if size > SAMPLE_CHARACTERS and len(sample) >= FEWEST_SAMPLE_LINES:
            break
        # Halved, since a cell may hold a comma of its own.
        if len(line) < SAMPLE_CHARACTERS or '"' not in line:
            limits.check("columns", max(map(line.count, DELIMITERS)) // 2)
        sample.append(line)
        size += len(line)
    return sample


def _sniff(sample: list[str]) -> str:
    """The sniffer is shown only the separators of lines that are like a typical one, so no title, note or quotation."""
    unquoted = re.sub(f'"(?<![^{DELIMITERS}\n ]"){QUOTED}"', "", "".join(sample))
    lines = unquoted.encode(errors="replace").translate(None, NOT_DELIMITERS).decode().split("\n")
    if not (lines := [line for line in lines if line]):
        return ","
    typical = sorted(lines, key=len)[len(lines) // 2]
    counts = {mark: typical.count(mark) for mark in set(typical)}
    alike = [line for line in lines if any(line.count(mark) == count for mark, count in counts.items())]
    # Of the lines above the first with all of these separators, only the last can be the header.
    first = next(place for place, line in enumerate(alike) if counts.keys() <= set(line))
    alike = alike[max(first - 1, 0) :]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(DELIMITERS)
    try:
        return sniffer.sniff("\n".join(alike), "".join(counts)).delimiter
    except csv.Error:
        message = 'The file does not show what separates its cells. Give that under `delimiter`, such as ";".'
        raise InputError(message, field="delimiter") from None


def _fit_header(header: list[str], below: list[list[str]], *, quoted_or_tabbed: bool) -> list[str]:
    """Allow for a header that differs in length from every row alike."""
    if not below or len(below[0]) == len(header):
        return header
    width = len(below[0])
    rows = [row for row in below if len(row) > 1]
    if any(len(row) != width for row in rows):
        return header
    if not any(cell.strip() for row in [header, *rows] for cell in row[min(width, len(header)) :]):
        return [*header, *[""] * width][:width]
    # R's write.table gives the row names no heading.
    if width == len(header) + 1 and quoted_or_tabbed and len({row[0] for row in rows}) == len(rows):
        return ["", *header]
    return header


def _parse(body: str, header: Sequence[str], marks: Marks, as_text: set[int]) -> list[Any]:
    """Columns of numbers where that is beyond doubt. The rest stays text, for `assemble` to weigh."""
    delimiter = marks.delimiter
    separator = re.escape(delimiter)
    if '"' in body and f'{delimiter} "' in body and delimiter != " ":
        # The parser takes a quotation mark after a space for part of the cell.
        body = re.sub(f'(?<![^{separator}\n]) *("{QUOTED}")', r"\1", body)
    content = body.encode()

    def has_cell(pattern: str) -> bool:
        whole = pa.array([content], pa.large_binary())
        return bool(
            pc.match_substring_regex(whole, f'(^|[{separator}\n])[ "]*{pattern}[ "]*[{separator}\n]')[0].as_py()
        )

    decimal = marks.given or (min(marks.shown) if len(marks.shown) == 1 else None)
    if decimal == delimiter:
        decimal = None
    elif decimal and not marks.given and (other := OTHER_MARK[decimal]) != delimiter and other in body:
        # The top rows may mislead, and the order of the rows must not change a number.
        number = rf"[^\pL{separator}\n{other}]*\{other}\d[\d{decimal}eE+\-]*"
        decimal = None if has_cell(number) else decimal
    # The parser would turn the procedure code 0X60 into 96.
    if any(letter in body and f"0{letter}" in body for letter in "xX") and has_cell("0[xX][0-9a-fA-F]+"):
        as_text = set(range(len(header)))

    uneven = _UnevenRows(header, delimiter)
    names = list(map(str, range(len(header))))
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=min(len(content) + 1, 2**30), use_threads=False),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=uneven.add
            ),
            pyarrow.csv.ConvertOptions(
                column_types={names[place]: pa.string() for place in as_text if place < len(names)},
                null_values=sorted(GAPS),
                true_values=[],
                false_values=[],
                decimal_point=decimal or NO_DECIMAL_MARK,
            ),
        )
    except pa.ArrowInvalid:
        _refuse_open_quote(body, len(header), delimiter)
        message = "The file's rows cannot be split into cells. Save it again as CSV."
        raise uneven.refusal or InputError(message, field="data") from None
    if len(table) + len(uneven.skipped) != body.count("\n") or body.count('"', body.rfind("\n", 0, -1) + 1) % 2:
        _refuse_open_quote(body, len(header), delimiter)
    return [_cells(column) for column in uneven.put_back(table).columns]


def _cells(column: Any) -> Any:
    cells = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type):
        return cells.to_numpy(zero_copy_only=False)
    return cells.cast(pa.string())


class _UnevenRows:
    """The rows of the wrong length. Blank lines, comments and notes below the table are skipped; the rest refused."""

    def __init__(self, header: Sequence[str], delimiter: str):
        self.header, self.delimiter = header, delimiter
        self.skipped: list[int] = []
        # The row and the number of cells of each.
        self.comments: list[tuple[int, int]] = []
        self.notes: list[tuple[int, int]] = []
        self.refusal: InputError | None = None

    def add(self, row: Any) -> str:
        record: list[str] = next(_records(io.StringIO(row.text), self.delimiter), [])
        if any(map(str.strip, record)):
            if COMMENT.match(record[0]):
                self.comments.append((row.number, len(record)))
            elif 2 * len(record) <= len(self.header) and not holds_number(record):
                self.notes.append((row.number, len(record)))
            else:
                self.refusal = self._ragged(row.number, len(record))
                return "error"
        self.skipped.append(row.number - 1)
        return "skip"

    def put_back(self, table: Any) -> Any:
        """The table with an empty row for each that was skipped, so that messages count rows as the file does."""
        if not self.skipped:
            return table
        is_skipped = np.zeros(len(table) + len(self.skipped), bool)
        is_skipped[self.skipped] = True
        table = table.take(pa.array(np.cumsum(~is_skipped) - 1, mask=is_skipped))
        if self.comments and pc.any(pc.starts_with(table[0].cast(pa.string()), "#")).as_py():
            raise self._ragged(*self.comments[0])
        if self.notes:
            # Notes come after an empty row, and no patient comes after them.
            first = self.notes[0][0]
            rest = table.slice(max(first - 2, 0))
            texts = (pc.utf8_trim_whitespace(column.cast(pa.string())) for column in rest.columns)
            if first == 1 or any(pc.any(pc.not_equal(cells, "")).as_py() for cells in texts):
                raise self._ragged(*self.notes[0])
        return table

    def _ragged(self, row: int, cells: int) -> InputError:
        return _ragged(row, cells, self.header, self.delimiter)


def _refuse_open_quote(body: str, width: int, delimiter: str) -> None:
    """A quotation that is not closed at the end of its cell, or only rows later, has swallowed patients."""
    separator, inside_cells = re.escape(delimiter), 0
    for cell in re.finditer(f'"(?<![^{separator}\n]")({QUOTED})(" *(?=[{separator}\n]))?', body):
        breaks = cell[1].count("\n")
        if breaks and (not cell[2] or cell[1].count(delimiter) >= max(width - 1, 2)):
            row = body.count("\n", 0, cell.start()) - inside_cells + 1
            message = f"Row {row} has a quotation mark that is not closed at the end of its cell."
            raise InputError(f"{message} Close it or remove it.", field="data", row=row)
        inside_cells += breaks


def _ragged(row: int, cells: int, header: Sequence[str], delimiter: str) -> InputError:
    column = header[min(cells, len(header) - 1)].strip()
    separator = "a tab" if delimiter == "\t" else f'"{delimiter}"'
    cause = f'it runs past column "{column}". Put any cell that holds {separator} in quotation marks'
    if cells < len(header):
        cause = f'it ends before column "{column}". Write every cell, even an empty one, or remove the row'
    message = f"Row {row} has {cells} cell{'s' * (cells != 1)} where the header has {len(header)}, so {cause}."
    if row == 1:
        message += " If the header or the separator was mistaken, give `header_row` or `delimiter`."
    return InputError(message, field="data", column=column, row=row)
