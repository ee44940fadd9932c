"""From a file or JSON rows to a table. A file's format is told from its content, never from its name."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Mapping, Sequence
from compression import zstd
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from pydantic_core import from_json

from rxrule.errors import InputError
from rxrule.trial.cells import NA, quoted
from rxrule.trial.disclosure import FEWEST_PATIENTS
from rxrule.trial.formats.delimited import read_delimited
from rxrule.trial.formats.encodings import decode, is_utf8
from rxrule.trial.formats.grids import table_from_worksheet
from rxrule.trial.formats.native import FORMAT_NAMES, open_apart
from rxrule.trial.formats.options import FileOptions, take_file_options
from rxrule.trial.formats.parquet import read_parquet
from rxrule.trial.limits import Limits
from rxrule.trial.notes import notes_of, warn
from rxrule.trial.numerals import as_typed
from rxrule.trial.rows import IDENTIFIER
from rxrule.trial.value_labels import labelled_table

Source = pd.DataFrame | str | PathLike[str] | Sequence[Mapping[str, Any]] | Mapping[str, Any]

SIGNATURES = frozendict(
    {
        "gzip": rb"\x1f\x8b",
        "xz": rb"\xfd7zXZ\x00",
        "bzip2": rb"BZh[1-9]1AY&SY",
        "zstd": rb"\x28\xb5\x2f\xfd",
        "r": rb"RD[XA][23]\r?\n|X\n\x00{3}[\x02\x03]|A\r?\n[23]\r?\n\d{6}\r?\n\d{6}\r?\n",
        "workbook": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
        "parquet": rb"PAR1[\x00-\x08\x10-\x1f]",
        "xport": rb"HEADER RECORD\*{7}LIB",
        "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
        "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
        "sav": rb"\$FL[23]",
    }
)
OPENERS: frozendict[str, Any] = frozendict({"gzip": gzip.open, "xz": lzma.open, "bzip2": bz2.open, "zstd": zstd.open})
JSON_START = re.compile(r'\s*(\[\s*[\[\]{]|\{\s*["}])')
FORMATS = "CSV, TSV, Excel, OpenDocument, SAS, Stata, SPSS, R, Parquet or JSON rows"


def read_table(
    content: bytes, filename: str = "", *, limits: Limits | None = None, **options: Unpack[FileOptions]
) -> pd.DataFrame:
    """Empty rows inside the table are kept, so that messages count rows as the file does."""
    limits = limits or Limits.from_environment()
    limits.check("file_bytes", len(content))
    try:
        table = _read(content, _checked(options), limits)
    except InputError:
        raise
    except MemoryError:
        raise InputError("The data do not fit in memory. Send fewer rows or columns.", field="data") from None
    except Exception:
        # The libraries raise errors of every kind on a damaged file, and their messages may quote a patient's row.
        file = f'"{filename}"' if filename else "The file"
        raise InputError(f"{file} is damaged or cut short. Save it again as {FORMATS}.", field="data") from None
    limits.check_shape(*table.shape)
    return table


def table_from_rows(rows: Sequence[Mapping[str, Any]], limits: Limits | None = None) -> pd.DataFrame:
    limits = limits or Limits.from_environment()
    remedy = 'Write the data as a list of objects, one for each patient: [{"age": 63, "sex": "F"}, ...].'
    if isinstance(rows, str | bytes) or not isinstance(rows, Sequence):
        raise InputError(f"The data are not a list of rows. {remedy}", field="data")
    limits.check("rows", len(rows))
    names: dict[str, Any] = {}
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict | Mapping):
            raise InputError(f"Row {number} is not an object. {remedy}", field="data", row=number)
        names.update(row)
    limits.check_sparse(len(rows), len(names), sum(map(len, rows)))
    columns = {name: _column([row.get(name) for row in rows]) for name in names}
    return _na_as_gaps(pd.DataFrame(columns, pd.RangeIndex(len(rows))))


def load_table(source: Source, sheet: str | None = None, **options: Any) -> pd.DataFrame:
    """What the Python interface accepts: a DataFrame, a file's path, rows, or one row.

    `sheet`, `encoding`, `delimiter`, `decimal` and `header_row` say how to read a file, as in docs/data.md.
    """
    options["sheet"] = sheet
    if isinstance(source, pd.DataFrame):
        _checked(options)
        return _in_double_precision(source)
    if isinstance(source, str | PathLike):
        path = Path(source)
        try:
            Limits.from_environment().check("file_bytes", path.stat().st_size)
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f'"{path}" cannot be opened: {error.strerror}.', field="data") from None
        return read_table(content, path.name, **options)
    _checked(options)
    return table_from_rows([source] if isinstance(source, Mapping) else source)


def _checked(options: Mapping[str, Any]) -> FileOptions:
    checked = take_file_options(others := dict(options))
    for name in others:
        known = ", ".join(FileOptions.__annotations__)
        raise InputError(f"`{name}` is not known. A file is read with: {known}.", field=name)
    return checked


def _column(cells: list[Any]) -> pd.Series[Any]:
    try:
        return pd.Series(cells)
    except OverflowError, ValueError, TypeError:
        return pd.Series(cells, dtype=object)


def format_of(content: bytes) -> str:
    return next((kind for kind, signature in SIGNATURES.items() if re.match(signature, content)), "text")


def _read(content: bytes, options: FileOptions, limits: Limits) -> pd.DataFrame:
    if (kind := format_of(content)) in OPENERS:
        content = _unpack(content, kind, limits)
        kind = format_of(content)
    if kind == "workbook":
        return table_from_worksheet(open_apart(kind, content, options, limits), options)
    if kind == "parquet":
        return _na_as_gaps(_in_double_precision(read_parquet(content, limits)))
    if kind in FORMAT_NAMES:
        stored = open_apart(kind, content, options, limits)
        return _state_encoding(_na_as_gaps(labelled_table(stored.columns), factors=False), stored.encoding)
    text, encoding = decode(content, options.get("encoding")) or ("\0", None)
    if "\0" in (text := text.lstrip("\ufeff")):
        message = f"The file is not in a format that can be read. Save it as {FORMATS}, with text in UTF-8."
        raise InputError(message, field="data")
    table = _read_json(text, limits) if JSON_START.match(text) else read_delimited(text, options, limits)
    return _state_encoding(table, encoding)


def _state_encoding(table: pd.DataFrame, encoding: str | None) -> pd.DataFrame:
    """Only a person can tell whether the labels came out right."""
    if encoding is None or is_utf8(encoding):
        return table
    statement = f"The file was read as {encoding}"
    if not (examples := _labels_beyond_ascii(table)):
        return warn(table, f"{statement}. If that is wrong, name its own under `encoding`.")
    remedy = 'If that is misspelt, name the file\'s own under `encoding`, such as "windows-1250".'
    return warn(table, f"{statement}, which gives {quoted(examples[:3])}. {remedy}")


def _labels_beyond_ascii(table: pd.DataFrame) -> list[str]:
    """Column names and common labels, with the most accents first, since one accent may be right by chance."""
    texts = [*map(str, table.columns), *notes_of(table).titles.values()]
    for place in _text_places(table):
        if not IDENTIFIER.fullmatch(str(table.columns[place])):
            counts = table.iloc[:, place].astype(str).value_counts(sort=False)
            texts += counts.index[counts >= FEWEST_PATIENTS].tolist()
    accented = dict.fromkeys(text for text in texts if not text.isascii())
    return sorted(accented, key=lambda text: len(text.encode("ascii", "ignore")) - len(text))


def _text_places(table: pd.DataFrame) -> list[int]:
    return [place for place, dtype in enumerate(table.dtypes.tolist()) if dtype.kind == "O"]


def _na_as_gaps(table: pd.DataFrame, *, factors: bool = True) -> pd.DataFrame:
    """As in a text file. With `factors` false, a factor keeps a level NA, since R has a gap of its own."""
    said_na = {}
    for place in _text_places(table):
        cells = table.iloc[:, place]
        if (factors or cells.dtype != "category") and (found := cells.eq(NA)).any():
            said_na[str(table.columns[place]).strip()] = table.index[found].tolist()
            kept = cells.cat.remove_categories(NA) if cells.dtype == "category" else cells.mask(found)
            table.isetitem(place, kept.array)
    return replace(notes_of(table), said_na=said_na).attach(table)


def _in_double_precision(table: pd.DataFrame) -> pd.DataFrame:
    """So that a code such as 99.9 equals the 99.9 of a spec."""
    dtypes = table.dtypes.tolist()
    places = [place for place, dtype in enumerate(dtypes) if dtype.kind == "f" and dtype.itemsize == 4]
    if not places:
        return table
    doubles = pd.DataFrame(as_typed(table.take(places, axis=1).to_numpy(np.float32, na_value=np.nan)), table.index)
    others = np.setdiff1d(np.arange(len(dtypes)), places)
    joined = pd.concat([doubles, table.take(others, axis=1)], axis=1, ignore_index=True)
    joined = joined.take(np.argsort([*places, *others]), axis=1).set_axis(table.columns, axis=1)
    joined.attrs = table.attrs
    return joined


def _unpack(content: bytes, kind: str, limits: Limits) -> bytes:
    """Measured first and kept second, so that a file that unpacks to too much costs no memory."""
    with OPENERS[kind](io.BytesIO(content)) as stream:
        first = stream.read(2**25)
        while True:
            limits.check("unpacked_bytes", stream.tell())
            if not stream.read(2**22):
                break
        if stream.tell() == len(first):
            return bytes(first)
        stream.seek(0)
        return bytes(stream.read())


def _read_json(text: str, limits: Limits) -> pd.DataFrame:
    """A list of rows, an object that holds one such list, or a row on each line."""
    limits.check("rows", text.count("{") - 1)
    limits.check("cells", text.count(","))
    if text.lstrip().startswith("{") and re.search(r"\}[ \t]*[\r\n]\s*\{", text):
        text = "[" + ",\n".join(line for line in re.split(r"[\r\n]", text) if line.strip()) + "]"
    try:
        rows = from_json(text)
    except ValueError as error:
        raise InputError(f"The file is not valid JSON: {error}.", field="data") from None
    if isinstance(rows, dict):
        lists = [value for value in rows.values() if isinstance(value, list)]
        rows = [rows] if not lists else lists[0] if len(lists) == 1 else rows
    return table_from_rows(rows, limits)
