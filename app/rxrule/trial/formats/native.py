"""Runs the Excel, SAS, Stata and SPSS libraries in a process of their own, under a cap on memory and time.

On a damaged file they can crash, hang or ask for terabytes, which no `except` would catch. The child imports no pandas,
so that it starts quickly.

No library does this from a user's script. pebble, like the service's own children, rests on multiprocessing, which
either runs that script again in the child, or forks it with its threads and its memory.
"""

import contextlib
import io
import os
import pickle
import subprocess
import sys
import zipfile
from typing import Any
lazy import resource

lazy import pyreadstat
lazy from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from rxrule.errors import InputError
from rxrule.trial.limits import Limits, variable

FORMAT_NAMES = frozendict(
    {"excel": "Excel", "xport": "SAS transport", "sas7bdat": "SAS", "dta": "Stata", "sav": "SPSS"}
)
# A worksheet is held as a full rectangle, so two far-apart cells can cost far more than any ordinary file of its size.
WORKBOOK_BASE_BYTES, WORKBOOK_BYTES_PER_BYTE = 2**29, 60


def open_apart(kind: str, content: bytes, sheet: str | None, limits: Limits) -> Any:
    """A worksheet's rows, or a statistics file's columns with their titles and value labels."""
    memory = limits.reader_bytes
    if kind == "excel":
        size = len(content)
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                size = sum(member.file_size for member in archive.infolist())
        limits.check("unpacked_bytes", size)
        memory = min(memory, WORKBOOK_BASE_BYTES + WORKBOOK_BYTES_PER_BYTE * size)
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps((kind, content, sheet, limits, memory)),
            capture_output=True,
            timeout=limits.reader_seconds,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
        )
    except subprocess.TimeoutExpired:
        message = f"The file took more than {limits.reader_seconds} seconds to read. Save it as CSV or Parquet"
        raise InputError(f"{message}, or raise {variable('reader_seconds')}.", field="data") from None
    if child.returncode:
        raise InputError(
            f"The {FORMAT_NAMES[kind]} file cannot be read: it is damaged, has a password, or claims more cells than "
            "fit in memory. Save the table again, alone, or as CSV.",
            field="data",
        )
    answer = pickle.loads(child.stdout)
    if isinstance(answer, InputError):
        raise answer
    return answer


def _worksheet_rows(content: bytes, name: str | None, limits: Limits) -> list[list[Any]]:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheet = _choose_sheet(book, name)
    limits.check_shape(sheet.height - 1, sheet.width)
    rows: list[list[Any]] = [
        [cell.value if isinstance(cell, CellError) else cell for cell in row]
        for row in sheet.to_python(preserve_errors=True, empty_as_none=True)
    ]
    top, left = sheet.start or (0, 0)
    # A cell merged downwards, such as one arm label beside all of its patients, holds for each of its rows.
    for (first, column), (last, last_column) in sheet.merged_cell_ranges:
        if column == last_column and 0 <= first - top < len(rows) and 0 <= column - left < sheet.width:
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return rows


def _choose_sheet(book: Any, name: str | None) -> Any:
    worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    choices = "Name one under `sheet`: " + ", ".join(f'"{sheet.name}"' for sheet in worksheets[:30]) + "."
    if name:
        for sheet in worksheets:
            if sheet.name.strip().casefold() == name.strip().casefold():
                return book.get_sheet_by_name(sheet.name, load_merged_cells=True)
        raise InputError(f'The workbook has no worksheet "{name}". {choices}', field="sheet")
    visible = [
        book.get_sheet_by_name(sheet.name, load_merged_cells=True)
        for sheet in worksheets
        if sheet.visible == SheetVisibleEnum.Visible
    ]
    filled = [sheet for sheet in visible if sheet.height] or visible[:1]
    # A single line or column beside a real table is a note.
    tables = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    if len(tables) != 1:
        raise InputError(f"The workbook has {len(tables)} worksheets with data. {choices}", field="sheet")
    return tables[0]


def _labelled_columns(kind: str, content: bytes, limits: Limits) -> tuple[Any, Any, Any]:
    def read(**options: Any) -> Any:
        return getattr(pyreadstat, f"read_{kind}")(io.BytesIO(content), output_format="dict", **options)

    try:
        return _read_within(read, {}, limits)
    except UnicodeDecodeError, pyreadstat.ReadstatError:
        # SAS transport and older Stata files do not say how their text is encoded.
        return _read_within(read, {"encoding": "windows-1252"}, limits)


def _read_within(read: Any, options: dict[str, str], limits: Limits) -> tuple[Any, Any, Any]:
    _, about = read(metadataonly=True, **options)
    limits.check_shape(about.number_rows or 0, about.number_columns)
    # Where the file does not state its length, one row past the limit is enough to refuse it.
    most = min(limits.rows, limits.cells // max(about.number_columns, 1)) + 1
    columns, about = read(row_limit=0 if about.number_rows else most, **options)
    limits.check_shape(max(map(len, columns.values()), default=0), len(columns))
    return columns, about.column_names_to_labels, about.variable_value_labels


def _read_in_child() -> None:
    kind, content, sheet, limits, memory = pickle.load(sys.stdin.buffer)
    # Not every system has these caps, and a lower one may be in force already.
    with contextlib.suppress(ImportError, ValueError, OSError):
        # A core dump would hold patients' rows, and the cap on time also ends a child whose parent was killed.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (limits.reader_seconds + 1,) * 2)
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    # The libraries print their complaints, which must not mix with the answer.
    with os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)
        answer: object
        try:
            excel = kind == "excel"
            answer = _worksheet_rows(content, sheet, limits) if excel else _labelled_columns(kind, content, limits)
        except InputError as error:
            answer = error
        pickle.dump(answer, pipe)


if __name__ == "__main__":
    _read_in_child()
