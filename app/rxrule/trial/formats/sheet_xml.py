"""What calamine does not tell of an xlsx or ods worksheet: hidden rows, and formulas with no saved result.

An xlsx sheet is searched and not parsed, which would take several times as long as reading its cells does.
"""

import io
import posixpath
import re
import zipfile
from dataclasses import dataclass, field
from xml.etree import ElementTree

from rxrule.errors import InputError

# The row and column of its first cell, and of its last.
Block = tuple[tuple[int, int], tuple[int, int]]

ROW = re.compile(rb"<(?:\w+:)?row\b([^>]*)>")
HIDDEN = re.compile(rb"""hidden=["'](?:1|true)""")
ROW_NUMBER = re.compile(rb"""\sr=["'](\d+)""")
FORMULA_TAG = re.compile(rb"f(?<=[<:]f)[\s/>]")
FORMULA_CELL = re.compile(
    rb"<(?:\w+:)?c\b(?P<attributes>[^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^<]*<[^>]*>)\s*(?:<(?:\w+:)?v\b[^>]*>(?P<result>[^<]*))?"
)
TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
VALUE_TYPE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"
ODS_FEATURES = (b":visibility=", b":number-rows-spanned=", b":formula=")


@dataclass(frozen=True)
class SheetLayout:
    """Rows and columns count from 0, at the cell A1."""

    hidden: list[range] = field(default_factory=list)
    merged: list[Block] = field(default_factory=list)


def is_open_document(content: bytes) -> bool:
    if not content.startswith(b"PK"):
        return False
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return "content.xml" in archive.namelist()


def layout_of(content: bytes, sheet: str) -> SheetLayout:
    """Raises an InputError for a formula with no saved result. The binary formats, xls and xlsb, show nothing here."""
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if "content.xml" in archive.namelist():
                return _ods_layout(archive.read("content.xml"), sheet)
            if "xl/workbook.xml" in archive.namelist():
                return _xlsx_layout(archive, sheet)
    return SheetLayout()


def _unsaved(where: str) -> InputError:
    return InputError(
        f"The formula in {where} has no saved result, as happens when a program writes a workbook. Open the file in a "
        "spreadsheet, recalculate it and save it again.",
        field="data",
    )


def _xlsx_layout(archive: zipfile.ZipFile, sheet: str) -> SheetLayout:
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    entry = next(each for each in book.iterfind("{*}sheets/*") if each.get("name") == sheet)
    link = next(value for name, value in entry.items() if name.endswith("}id"))
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in links if each.get("Id") == link)
    path = posixpath.normpath(posixpath.join("/xl", target)).lstrip("/").lower()
    xml = archive.read(next(name for name in archive.namelist() if name.lower() == path))
    if FORMULA_TAG.search(xml):
        to_recalculate = any(each.get("fullCalcOnLoad") in ("1", "true") for each in book.iterfind("{*}calcPr"))
        _refuse_unsaved_formulas(list(FORMULA_CELL.finditer(xml)), to_recalculate)
    layout, number = SheetLayout(), 0
    for attributes in ROW.findall(xml) if HIDDEN.search(xml) else ():
        number = int(stated[1]) if (stated := ROW_NUMBER.search(attributes)) else number + 1
        if HIDDEN.search(attributes):
            layout.hidden.append(range(number - 1, number))
    return layout


def _refuse_unsaved_formulas(formulas: list[re.Match[bytes]], to_recalculate: bool) -> None:
    # Some programs write 0 for every result, and ask the spreadsheet to work them out on opening.
    placeholders = to_recalculate and all(formula["result"] == b"0" for formula in formulas)
    for formula in formulas:
        empty_text = formula["result"] is not None and re.search(rb"""t=["']str""", formula["attributes"])
        if placeholders or not (formula["result"] or empty_text):
            cell = re.search(rb"""\sr=["'](\w+)""", formula["attributes"])
            raise _unsaved(f"cell {cell[1].decode()}" if cell else "a cell")


def _ods_layout(xml: bytes, sheet: str) -> SheetLayout:
    layout = SheetLayout()
    if not any(feature in xml for feature in ODS_FEATURES):
        return layout
    tables = ElementTree.fromstring(xml).iter(f"{TABLE}table")
    row_number = 0
    for row in next(table for table in tables if table.get(f"{TABLE}name") == sheet).iter(f"{TABLE}table-row"):
        repeats, column = int(row.get(f"{TABLE}number-rows-repeated", 1)), 0
        if row.get(f"{TABLE}visibility", "visible") != "visible":
            layout.hidden.append(range(row_number, row_number + repeats))
        for cell in row:
            if cell.get(f"{TABLE}formula") and not cell.get(VALUE_TYPE) and not len(cell):
                raise _unsaved(f"row {row_number + 1} and column {column + 1} of the worksheet")
            height, width = (int(cell.get(f"{TABLE}number-{way}-spanned", 1)) for way in ("rows", "columns"))
            if height > 1:
                layout.merged.append(((row_number, column), (row_number + height - 1, column + width - 1)))
            column += int(cell.get(f"{TABLE}number-columns-repeated", 1))
        row_number += repeats
    return layout
