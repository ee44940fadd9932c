"""CSV and its kin, separated by commas, semicolons, tabs or bars."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from rxrule.errors import InputError
from rxrule.trial.cells import GAPS
from rxrule.trial.formats.grids import TOP_ROWS, assemble, find_header, holds_number, identifier_places
from rxrule.trial.limits import Limits
from rxrule.trial.numerals import OTHER_MARK, decimal_mark, marks_shown

# A tie goes to the earlier, since commas also turn up inside names and numbers.
DELIMITERS = "\t;|,"
SAMPLE_CHARACTERS, FEWEST_SAMPLE_LINES = 200_000, 6
LINE = re.compile(r"[^\n]*\n")
COMMENT = re.compile(r"#(?!\d)")
NO_DECIMAL_MARK = "\x01"


def read_delimited(text: str, limits: Limits) -> pd.DataFrame:
    if "\r" in text:
        text = re.sub(r"\r\r?\n?", "\n", text) if "\r\r\n" in text else text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.rstrip("\n\x1a ").lstrip("\n") + "\n"
    limits.check("rows", text.count("\n") - TOP_ROWS)
    sample = _sample(text, limits)
    delimiter = max(DELIMITERS, key=lambda candidate: _regularity(sample, candidate))
    reader = _records(sample, delimiter)
    top, ends = zip(*((record, reader.line_num) for record in reader), strict=True)
    place = find_header(top)
    below = [record for record in top[place + 1 :] if any(map(str.strip, record))]
    body = text[sum(map(len, sample[: ends[place]])) :]
    header = _fit_header(top[place], below, quoted_or_tabbed=body.startswith('"') or delimiter == "\t")
    lines = body.count("\n")
    limits.check_shape(lines, len(header))
    limits.check("cells", body.count(delimiter))

    identifiers = identifier_places(header)
    marks = marks_shown(cell for record in below for place, cell in enumerate(record) if place not in identifiers)
    # The parser converts only what is beyond doubt. The rest stays text, for `assemble` to weigh.
    decimal = "," if marks == {","} and delimiter != "," else decimal_mark(".", set(), marks, delimiter)
    columns = None
    if lines and f'{delimiter} "' not in body:
        columns = _parse(body, header, delimiter, decimal)
    if columns is None or len(columns[0]) != lines or body.count('"', body.rfind("\n", 0, -1) + 1) % 2:
        body = _regular(body, header, delimiter)
        columns = _parse(body, header, delimiter, decimal) if body else None
    if body and columns is None:
        raise InputError("The file's rows cannot be split into cells. Save it again as CSV.", field="data")
    if columns and decimal and len(marks) < len(OTHER_MARK) and _shows(OTHER_MARK[decimal], columns, identifiers):
        # The sample may have misled the parser, and the order of the rows must not change a number.
        columns = _parse(body, header, delimiter, None)
    return assemble(header, columns or [pa.array([], pa.string())] * len(header), marks, delimiter)


def _shows(mark: str, columns: list[Any], identifiers: set[int]) -> bool:
    """Whether a number that was left as text has this mark."""
    numeral = rf"^[^\pL]*\{mark}\d[\d.,eE+\-\s]*$"
    texts = (cells for place, cells in enumerate(columns) if isinstance(cells, pa.Array) and place not in identifiers)
    return any(pc.any(pc.match_substring_regex(cells, numeral)).as_py() for cells in texts)


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in LINE.finditer(text))


def _records(lines: Iterator[str] | list[str], delimiter: str, *, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _sample(text: str, limits: Limits) -> list[str]:
    sample: list[str] = []
    size = 0
    for line in islice(_lines(text), TOP_ROWS):
        if size > SAMPLE_CHARACTERS and len(sample) >= FEWEST_SAMPLE_LINES:
            break
        # Halved, since a cell may hold a comma of its own.
        limits.check("columns", max(map(line.count, DELIMITERS)) // 2)
        sample.append(line)
        size += len(line)
    return sample


def _regularity(sample: list[str], delimiter: str) -> tuple[int, int]:
    """How many lines split into the same number of cells, and into how many."""
    try:
        widths = Counter(len(record) for record in _records(sample, delimiter) if len(record) > 1)
    except csv.Error:
        return -1, 0
    width, count = max(widths.items(), key=lambda item: item[1], default=(0, 0))
    # A file of one column is taken as comma-separated.
    return count, width > 2 if count else delimiter == ","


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


def _parse(body: str, header: Sequence[str], delimiter: str, decimal: str | None) -> list[Any] | None:
    """Columns of numbers or of text, or None if the rows are not all alike."""
    content = body.encode()
    names = list(map(str, range(len(header))))

    def parse(as_text: list[str]) -> Any:
        return pyarrow.csv.read_csv(
            pa.BufferReader(content),
            pyarrow.csv.ReadOptions(column_names=names, block_size=min(len(content) + 1, 2**30), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(as_text, pa.string()),
                null_values=sorted(GAPS),
                true_values=[],
                false_values=[],
                decimal_point=decimal or NO_DECIMAL_MARK,
            ),
        )

    identifiers = [names[place] for place in identifier_places(header)]
    try:
        table = parse(identifiers)
    except pa.ArrowInvalid:
        return None
    # The parser would turn the procedure code 0X60 into 96, and the label 10:30 into 10:30:00.
    hexadecimal = any(letter in body and f"0{letter}" in body for letter in "xX")
    suspects = [
        field.name for field in table.schema if pa.types.is_time(field.type) or (hexadecimal and field.type == "int64")
    ]
    if suspects:
        as_written = parse(identifiers + suspects)
        for name in suspects:
            if pc.any(pc.match_substring_regex(as_written[name], "[xX:]")).as_py():
                table = table.set_column(int(name), name, as_written[name])
    columns = []
    for column in table.columns:
        cells = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
        numeric = pa.types.is_floating(cells.type) or pa.types.is_integer(cells.type)
        columns.append(cells.to_numpy(zero_copy_only=False) if numeric else cells.cast(pa.string()))
    return columns


def _regular(body: str, header: Sequence[str], delimiter: str) -> str:
    """The rows written again evenly, without notes below the table. A row of the wrong length is refused."""
    written = io.StringIO()
    writer = csv.writer(written, delimiter=delimiter, lineterminator="\n")
    width, row, after_gap = len(header), 0, False
    note: InputError | None = None
    comment: InputError | None = None
    rows_begin_with_hash = False
    try:
        for row, record in enumerate(_records(_lines(body), delimiter, strict=True), 1):
            if any("\n" in cell and cell.count(delimiter) >= max(width - 1, 2) for cell in record):
                raise _open_quote(row)
            if not any(map(str.strip, record)):
                record, after_gap = [""] * width, True
            elif len(record) == width:
                if note:
                    raise note
                after_gap = False
                rows_begin_with_hash |= record[0].startswith("#")
            elif COMMENT.match(record[0]):
                comment, record = comment or _ragged(row, len(record), header, delimiter), [""] * width
            elif after_gap and 2 * len(record) <= width and not holds_number(record):
                note, record = note or _ragged(row, len(record), header, delimiter), [""] * width
            else:
                raise _ragged(row, len(record), header, delimiter)
            writer.writerow(record)
    except csv.Error:
        raise _open_quote(row + 1) from None
    if comment and rows_begin_with_hash:
        raise comment
    return written.getvalue()


def _open_quote(row: int) -> InputError:
    message = f"Row {row} has a quotation mark that is not closed at the end of its cell. Close it or remove it."
    return InputError(message, field="data", row=row)


def _ragged(row: int, cells: int, header: Sequence[str], delimiter: str) -> InputError:
    column = header[min(cells, len(header) - 1)].strip()
    separator = "a tab" if delimiter == "\t" else f'"{delimiter}"'
    cause = f'it runs past column "{column}". Put any cell that holds {separator} in quotation marks'
    if cells < len(header):
        cause = f'it ends before column "{column}". Write every cell, even an empty one, or remove the row'
    message = f"Row {row} has {cells} cells where the header has {len(header)}, so {cause}."
    return InputError(message, field="data", column=column, row=row)
