"""SAS, Stata and SPSS files. This runs in the reader's own process."""

import io
import re
from dataclasses import replace
from typing import Any

lazy import numpy as np
lazy import pyreadstat

from rxrule.trial.formats.encodings import decode, wrong_encoding
from rxrule.trial.formats.options import FileOptions, choose_table
from rxrule.trial.formats.stored import StoredColumn, StoredTable, durations, moments
from rxrule.trial.limits import Limits

# A transport file is a library's header of three 80-byte records, and then each dataset under a header of its own.
RECORD, LIBRARY_HEADER = 80, 240
MEMBER = re.compile(rb"HEADER RECORD\*{7}MEMB(ER|V8)  HEADER RECORD!{7}")
# Stata has stated its encoding since format 118.
OLD_STATA = re.compile(rb"[^<]|<stata_dta><header><release>117")
# Gives each byte a character of its own, so that the text can be decoded once all of it has been seen.
BYTE_FOR_BYTE = "ISO-8859-1"

# Display formats, without their widths.
SAS_DATES = re.compile(
    r"DATE|DAY|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|[EB]8601DA|IS8601DA|JUL(IAN|DAY)|MONYY|YYMON|MONTH|"
    r"MONNAME|DOWNAME|QTRR?|YEAR|WEEK(DATE|DATX|DAY|[UVW])|WORDDAT[EX]|NLDATE\w*|EURDF(DD|DE|MY|WDX|WKX)|MINGUO|NENGO"
)
SAS_DATETIMES = re.compile(r"DATETIME|DATEAMPM|DT[A-Z]+|([EB]|IS)8601D[NTXZ]|MDYAMPM|NLDATM\w*|EURDFDT")
SPSS_DATES = re.compile(r"[AEJS]?DATE|QYR|MOYR|WKYR")
SPSS_DATETIMES = re.compile(r"DATETIME|YMDHMS")
DURATIONS = re.compile(r"[DM]?TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|([EB]|IS)8601(TM|TZ|LZ)|NLTIM\w*")
STATA_PERIOD = re.compile(r"%-?(?:t([cCdwmqh])|d)")
MONTHS_IN = frozendict({"m": 1, "q": 3, "h": 6})


def read_statistical(kind: str, content: bytes, options: FileOptions, limits: Limits) -> StoredTable:
    if kind == "xport":
        content = _one_dataset(content, options.get("sheet"))
    given = options.get("encoding")
    as_bytes = bool(given or kind == "xport" or (kind == "dta" and OLD_STATA.match(content)))

    def read(**how: Any) -> Any:
        reader, encoding = getattr(pyreadstat, f"read_{kind}"), BYTE_FOR_BYTE if as_bytes else None
        try:
            return reader(
                io.BytesIO(content), output_format="dict", encoding=encoding, disable_datetime_conversion=True, **how
            )
        except (UnicodeDecodeError, pyreadstat.ReadstatError) as error:
            if "encoding" in str(error) or isinstance(error, UnicodeDecodeError):
                raise wrong_encoding("in the encoding that it states") from None
            raise

    # The header alone, so that a file that claims too much costs no memory.
    _, about = read(metadataonly=True)
    limits.check_shape(about.number_rows or 0, about.number_columns)
    # Where the file does not state its length, one row past the limit is enough to refuse it.
    most = min(limits.rows, limits.cells // max(about.number_columns, 1)) + 1
    cells, about = read(row_limit=0 if about.number_rows else most)
    limits.check_shape(max(map(len, cells.values()), default=0), len(cells))
    columns = [
        StoredColumn(
            name,
            _typed(values, kind, about.readstat_variable_types[name], about.original_variable_types.get(name) or ""),
            about.column_names_to_labels.get(name),
            about.variable_value_labels.get(name, {}),
        )
        for name, values in cells.items()
    ]
    if not (texts := _beyond_ascii(columns)):
        return StoredTable(columns)
    return _decoded(columns, texts, given) if as_bytes else StoredTable(columns, about.file_encoding)


def _one_dataset(content: bytes, sheet: str | None) -> bytes:
    """The library would read the next dataset's header and rows as more rows of the first."""
    members = [member for member in MEMBER.finditer(content) if member.start() % RECORD == 0]
    if len(members) < 2:
        return content
    names = [
        content[member.start() + 2 * RECORD + 8 :][: 8 if member[1] == b"ER" else 32].decode(BYTE_FOR_BYTE).strip()
        for member in members
    ]
    starts, place = [*(member.start() for member in members), len(content)], choose_table(names, sheet, "dataset")
    return content[:LIBRARY_HEADER] + content[starts[place] : starts[place + 1]]


def _typed(values: Any, kind: str, storage: str, shown_as: str) -> Any:
    """Text as a list, and all else as an array. A date is a number that its display format marks as one."""
    if storage == "string":
        return list(values)
    name = shown_as.upper().rstrip("0123456789.")
    if kind == "dta" and (period := STATA_PERIOD.match(shown_as)):
        return _stata_dates(np.array(values, float), period[1] or "d")
    if kind == "sav" and SPSS_DATES.fullmatch(name):
        return moments(np.array(values, float) / 86_400, "1582-10-14", "D")
    if kind == "sav" and SPSS_DATETIMES.fullmatch(name):
        return moments(values, "1582-10-14", "s")
    if DURATIONS.fullmatch(name):
        return durations(values)
    if kind in ("xport", "sas7bdat") and (SAS_DATES.fullmatch(name) or SAS_DATETIMES.fullmatch(name)):
        return moments(values, "1960-01-01", "D" if SAS_DATES.fullmatch(name) else "s")
    numbers = np.array(values, np.float32 if storage == "float" else np.float64)
    return numbers.astype(np.int64) if storage.startswith("int") and not np.isnan(numbers).any() else numbers


def _stata_dates(amounts: Any, period: str) -> Any:
    """Stata counts from 1960. A week, month, quarter or half-year becomes its first day."""
    if period in MONTHS_IN:
        return moments(amounts * MONTHS_IN[period], "1960-01", "M")
    if period == "w":
        # Each of Stata's years has 52 weeks, the first of which begins on 1 January.
        years, weeks = np.divmod(amounts, 52)
        new_year = moments(12 * years, "1960-01", "M").astype("M8[D]")
        amounts = (new_year - np.datetime64("1960-01-01")) / np.timedelta64(1, "D") + 7 * weeks
    return moments(amounts, "1960-01-01", "ms" if period in "cC" else "D")


def _beyond_ascii(columns: list[StoredColumn]) -> list[str]:
    texts: set[Any] = set()
    for column in columns:
        texts.update([column.name, column.title], column.value_labels, column.value_labels.values())
        texts.update(column.cells if isinstance(column.cells, list) else ())
    return sorted(text for text in texts if isinstance(text, str) and not text.isascii())


def _decoded(columns: list[StoredColumn], texts: list[str], encoding: str | None) -> StoredTable:
    if not (decoded := decode("".join(f"{text}\n" for text in texts).encode(BYTE_FOR_BYTE), encoding)):
        raise wrong_encoding("in an encoding that can be detected")
    proper = {text: text.encode(BYTE_FOR_BYTE).decode(decoded[1], "replace") for text in texts}

    def mended(cell: Any) -> Any:
        return proper.get(cell, cell)

    columns = [
        replace(
            column,
            name=mended(column.name),
            cells=list(map(mended, column.cells)) if isinstance(column.cells, list) else column.cells,
            title=mended(column.title),
            value_labels={mended(code): mended(text) for code, text in column.value_labels.items()},
        )
        for column in columns
    ]
    return StoredTable(columns, decoded[1])
