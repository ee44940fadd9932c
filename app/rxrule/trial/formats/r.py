"""R's .rds and .rda files. This runs in the reader's own process.

The library's own DataFrames would lose the columns' labels, and keep dates as numbers, so its parsed objects are used.
"""

from typing import Any

lazy import numpy as np
lazy import pandas as pd
lazy from rdata.conversion import SimpleConverter, convert_attrs
lazy from rdata.parser import RObjectType, parse_data

from rxrule.trial.formats.encodings import wrong_encoding
from rxrule.trial.formats.options import FileOptions, choose_table
from rxrule.trial.formats.stored import StoredColumn, StoredTable, durations, moments
from rxrule.trial.limits import Limits


def read_r(content: bytes, options: FileOptions, limits: Limits) -> StoredTable:
    parsed = parse_data(content, extension=".rda" if content.startswith(b"RD") else ".rds")
    # For the strings that R did not mark with an encoding of their own.
    encoding = options.get("encoding") or parsed.extra.encoding or "utf-8"
    reader = _Reader(encoding)
    tables = reader.tables(parsed.object)
    names = [name for name, _ in tables]
    frame = tables[choose_table(names, options.get("sheet") if any(names) else None, "data frame")][1]
    attributes = reader.attributes(frame)
    # Rows without names are stored as NA and minus their number.
    row_names = attributes["row.names"]
    rows = abs(int(row_names[1])) if np.ma.is_masked(row_names) else len(row_names)
    limits.check_shape(rows, len(frame.value))
    named = zip(reader.texts(attributes["names"]), frame.value, strict=True)
    columns = [column for name, vector in named if (column := reader.column(name or "", vector, rows))]
    return StoredTable(columns, encoding if reader.beyond_ascii else None)


class _Reader:
    def __init__(self, encoding: str):
        self.encoding, self.beyond_ascii = encoding, False
        self.convert = SimpleConverter({}, default_encoding=encoding).convert

    def attributes(self, item: Any) -> Any:
        return convert_attrs(item, self.convert)

    def texts(self, values: Any) -> list[str | None]:
        """The library leaves as bytes what it cannot decode, and NumPy then does so for the rest of the vector."""
        texts = values.tolist() if isinstance(values, np.ndarray) else list(values)
        if any(isinstance(text, bytes) for text in texts):
            raise wrong_encoding(self.encoding)
        self.beyond_ascii |= not all(text.isascii() for text in texts if text)
        return list(texts)

    def tables(self, top: Any) -> list[tuple[str, Any]]:
        """The data frames by name: of an .rda, which is a linked list, or of an .rds, which is one or a list."""
        items = []
        if top.info.type is RObjectType.VEC and not self._is_frame(top):
            names = self.attributes(top).get("names", range(1, len(top.value) + 1))
            items = list(zip(map(str, names), top.value, strict=True))
        while top.info.type is RObjectType.LIST:
            items.append((str(self.convert(top.tag)), top.value[0]))
            top = top.value[1]
        return [(name, item) for name, item in items or [("", top)] if self._is_frame(item)]

    def _is_frame(self, item: Any) -> bool:
        return item.info.type is RObjectType.VEC and "data.frame" in list(self.attributes(item).get("class", ()))

    def column(self, name: str, vector: Any, rows: int) -> StoredColumn | None:
        """None for a list or a matrix, such as a Surv object."""
        flat = (RObjectType.STR, RObjectType.LGL, RObjectType.INT, RObjectType.REAL)
        if vector.info.type not in flat or len(vector.value) != rows:
            return None
        attributes = self.attributes(vector)
        title = self.texts(np.ravel(attributes.get("label", [])))
        # haven keeps the value labels of SPSS and Stata as a named vector.
        labels = attributes.get("labels")
        value_labels: dict[Any, Any] = {}
        if hasattr(labels, "coords"):
            value_labels = dict(zip(labels.values.tolist(), self.texts(labels[labels.dims[0]].values), strict=True))
        cells = self._cells(vector, attributes)
        return StoredColumn(name, cells, str(title[0]) if len(title) == 1 else None, value_labels)

    def _cells(self, vector: Any, attributes: Any) -> Any:
        if vector.info.type is RObjectType.STR:
            return self.texts(map(self.convert, vector.value))
        classes, gaps = set(attributes.get("class", ())), np.ma.getmaskarray(vector.value)
        values = np.ma.getdata(vector.value)
        if "factor" in classes:
            # A level may be NA, or be listed twice.
            places, levels = pd.factorize(np.array(self.texts(attributes["levels"]), object))
            codes = np.append(places, -1)[np.where(gaps, -1, values - 1)]
            return pd.Categorical.from_codes(codes, pd.Index(levels, dtype=str), ordered="ordered" in classes)
        if vector.info.type is RObjectType.LGL:
            return pd.arrays.BooleanArray(values.astype(bool), gaps) if gaps.any() else values.astype(bool)
        if "integer64" in classes:
            values = values.astype(np.float64).view(np.int64)
            gaps = values == np.iinfo(np.int64).min
        # haven keeps SPSS's codes for unknown among the values.
        low, high = attributes.get("na_range", (np.inf, np.inf))
        gaps = (
            gaps
            | np.isin(values, attributes.get("na_values", ()))
            | ((values >= low) & (values <= high) & (low < np.inf))
        )
        values = np.where(gaps, np.nan, values) if gaps.any() or values.dtype.kind == "f" else values.astype(np.int64)
        if classes & {"Date", "POSIXct"}:
            return moments(values, "1970-01-01", "D" if "Date" in classes else "s")
        # Any other difftime, such as days of follow-up, stays a number in its own units.
        return durations(values) if "hms" in classes else values
