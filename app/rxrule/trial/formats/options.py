"""What a user may say about how to read a file. Every interface that takes a file takes these."""

import codecs
from collections.abc import Callable, MutableMapping
from typing import Any, TypedDict, cast

from rxrule.errors import InputError

MOST_HEADER_ROW = 10**6


class FileOptions(TypedDict, total=False):
    sheet: str | None
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    header_row: int | None


MEANINGS = frozendict(
    {
        "sheet": "the name of the worksheet, SAS dataset or R table that holds the patients",
        "encoding": 'the name of the text\'s encoding, such as "utf-8" or "windows-1250"',
        "delimiter": 'the one character between cells, such as ";", or "tab"',
        "decimal": 'the decimal mark, "." or ","',
        "header_row": "the line or worksheet row that holds the column names, counted from 1",
    }
)


def take_file_options(fields: MutableMapping[str, Any]) -> FileOptions:
    """Remove the options from `fields`, and return those that were given, checked."""
    options = {}
    for name, read in _READERS.items():
        if (value := fields.pop(name, None)) in (None, ""):
            continue
        options[name] = read(str(value)) if isinstance(value, str | int) else None
        if options[name] is None:
            raise InputError(f"`{name}` should be {MEANINGS[name]}.", field=name)
    return cast(FileOptions, options)


def _encoding(name: str) -> str | None:
    try:
        "a".encode(name)
    except LookupError, ValueError:
        return None
    # Python also lists ways of escaping text as encodings, and punycode takes quadratic time.
    return None if codecs.lookup(name).name in ("punycode", "idna", "unicode-escape", "raw-unicode-escape") else name


def _delimiter(text: str) -> str | None:
    text = {"tab": "\t", "\\t": "\t", "space": " "}.get(text.lower(), text)
    return text if len(text) == 1 and text.isascii() and not text.isalnum() and text not in '"\r\n\0' else None


def _header_row(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 10 and 1 <= int(text) <= MOST_HEADER_ROW else None


_READERS: frozendict[str, Callable[[str], Any]] = frozendict(
    {
        "sheet": str,
        "encoding": _encoding,
        "delimiter": _delimiter,
        "decimal": {".": ".", ",": ","}.get,
        "header_row": _header_row,
    }
)


def choose_table(names: list[str], sheet: str | None, kind: str) -> int:
    """The place of the table that `sheet` names, or of the only one. `kind` is the format's word for a table."""
    if not names:
        raise InputError(f"The file holds no {kind}.", field="data")
    remedy = "Name one under `sheet`: " + ", ".join(f'"{name}"' for name in names[:30]) + "."
    if sheet is None:
        if len(names) > 1:
            raise InputError(f"The file has {len(names)} {kind}s with data. {remedy}", field="sheet", choices=names)
        return 0
    if sheet in names:
        return names.index(sheet)
    alike = [place for place, name in enumerate(names) if name.strip().casefold() == sheet.strip().casefold()]
    if len(alike) != 1:
        raise InputError(f'The file has no {kind} "{sheet}". {remedy}', field="sheet", choices=names)
    return alike[0]
