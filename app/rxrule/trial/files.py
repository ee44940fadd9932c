"""From a file or JSON rows to a table. A file's format is told from its content, never from its name."""

import gzip
import io
import lzma
import re
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import charset_normalizer
import pandas as pd
from pydantic_core import from_json

from rxrule.errors import InputError
from rxrule.trial.formats.delimited import read_delimited
from rxrule.trial.formats.grids import table_from_grid
from rxrule.trial.formats.native import open_apart
from rxrule.trial.formats.parquet import read_parquet
from rxrule.trial.limits import Limits
from rxrule.trial.value_labels import labelled_table

Source = pd.DataFrame | str | PathLike[str] | Sequence[Mapping[str, Any]] | Mapping[str, Any]

SIGNATURES = frozendict(
    {
        "gzip": rb"\x1f\x8b",
        "xz": rb"\xfd7zXZ\x00",
        "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
        "parquet": rb"PAR1[\x00-\x08\x10-\x1f]",
        "xport": rb"HEADER RECORD\*{7}LIB",
        "sas7bdat": rb"\x00{12}\xc2\xea\x81\x60",
        "dta": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
        "sav": rb"\$FL[23]",
    }
)
# In order of preference: the library's own ranking can take short UTF-8 for Windows text.
ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]
JSON_START = re.compile(r'\s*(\[\s*[\[\]{]|\{\s*["}])')
FORMATS = "CSV, TSV, Excel, SAS, Stata, SPSS, Parquet or JSON rows"


def read_table(
    content: bytes, filename: str = "", sheet: str | None = None, limits: Limits | None = None
) -> pd.DataFrame:
    """Empty rows inside the table are kept, so that messages count rows as the file does."""
    limits = limits or Limits.from_environment()
    limits.check("file_bytes", len(content))
    try:
        table = _read(content, sheet, limits)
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
    limits.check_shape(len(rows), len(names))
    return pd.DataFrame({name: _column([row.get(name) for row in rows]) for name in names}, pd.RangeIndex(len(rows)))


def load_table(source: Source, sheet: str | None = None) -> pd.DataFrame:
    """What the Python interface accepts: a DataFrame, a file's path, rows, or one row."""
    if isinstance(source, pd.DataFrame):
        return source
    if isinstance(source, str | PathLike):
        path = Path(source)
        try:
            Limits.from_environment().check("file_bytes", path.stat().st_size)
            content = path.read_bytes()
        except OSError as error:
            raise InputError(f'"{path}" cannot be opened: {error.strerror}.', field="data") from None
        return read_table(content, path.name, sheet)
    return table_from_rows([source] if isinstance(source, Mapping) else source)


def _column(cells: list[Any]) -> pd.Series[Any]:
    try:
        return pd.Series(cells)
    except OverflowError, ValueError, TypeError:
        return pd.Series(cells, dtype=object)


def format_of(content: bytes) -> str:
    return next((kind for kind, signature in SIGNATURES.items() if re.match(signature, content)), "text")


def _read(content: bytes, sheet: str | None, limits: Limits) -> pd.DataFrame:
    if (kind := format_of(content)) in ("gzip", "xz"):
        content = _unpack(content, kind, limits)
        kind = format_of(content)
    if kind == "excel":
        return table_from_grid(open_apart(kind, content, sheet, limits))
    if kind == "parquet":
        return read_parquet(content, limits)
    if kind in ("xport", "sas7bdat", "dta", "sav"):
        return labelled_table(*open_apart(kind, content, None, limits))
    fitting = charset_normalizer.from_bytes(content, cp_isolation=ENCODINGS, threshold=100, preemptive_behaviour=False)
    decoded = min(fitting, key=lambda match: ENCODINGS.index(match.encoding), default=None)
    if decoded is None or "\0" in (text := str(decoded).lstrip("\ufeff")):
        message = f"The file is not in a format that can be read. Save it as {FORMATS}, with text in UTF-8."
        raise InputError(message, field="data")
    return _read_json(text, limits) if JSON_START.match(text) else read_delimited(text, limits)


def _unpack(content: bytes, kind: str, limits: Limits) -> bytes:
    """Measured first and kept second, so that a file that unpacks to too much costs no memory."""
    opener: Any = gzip.open if kind == "gzip" else lzma.open
    with opener(io.BytesIO(content)) as stream:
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
