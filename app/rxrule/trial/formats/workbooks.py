"""A worksheet's cells, from Excel or OpenDocument. This runs in the reader's own process."""

import io
from dataclasses import dataclass
from typing import Any

lazy from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from rxrule.trial.formats.options import FileOptions, choose_table
from rxrule.trial.formats.sheet_xml import Block, is_open_document, layout_of
from rxrule.trial.limits import Limits


@dataclass(frozen=True)
class Worksheet:
    """Rows and columns count from 0, at the first that holds anything."""

    # None is an empty cell.
    rows: list[list[Any]]
    # How many empty rows lie above these.
    top: int = 0
    merged: tuple[Block, ...] = ()
    hidden: tuple[int, ...] = ()


def read_worksheet(content: bytes, options: FileOptions, limits: Limits) -> Worksheet:
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    # Calamine knows the merged cells of every format but OpenDocument.
    knows_merges = not is_open_document(content)
    sheet = _choose_sheet(book, options.get("sheet"), knows_merges)
    limits.check_shape(sheet.height - 1, sheet.width)
    rows: list[list[Any]] = [
        [cell.value if isinstance(cell, CellError) else cell for cell in row]
        for row in sheet.to_python(preserve_errors=True, empty_as_none=True)
    ]
    top, left = sheet.start or (0, 0)
    layout = layout_of(content, sheet.name)
    merged = tuple(
        ((first - top, column - left), (last - top, last_column - left))
        for (first, column), (last, last_column) in (sheet.merged_cell_ranges if knows_merges else layout.merged)
        if last > first and 0 <= first - top < len(rows) and 0 <= column - left < sheet.width
    )
    hidden = (row - top for run in layout.hidden for row in range(max(run.start, top), min(run.stop, top + len(rows))))
    return Worksheet(rows, top, merged, tuple(hidden))


def _choose_sheet(book: Any, name: str | None, load_merged_cells: bool) -> Any:
    def load(about: Any) -> Any:
        return book.get_sheet_by_name(about.name, load_merged_cells=load_merged_cells)

    worksheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if name:
        return load(worksheets[choose_table([sheet.name for sheet in worksheets], name, "worksheet")])
    visible = [load(sheet) for sheet in worksheets if sheet.visible == SheetVisibleEnum.Visible]
    filled = [sheet for sheet in visible if sheet.height] or visible[:1]
    # A single line or column beside a real table is a note.
    tables = [sheet for sheet in filled if min(sheet.height, sheet.width) > 1] or filled
    return tables[choose_table([sheet.name for sheet in tables], None, "worksheet")]
