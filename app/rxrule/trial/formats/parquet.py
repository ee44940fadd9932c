"""Parquet, in which a few kilobytes can stand for billions of cells."""

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from rxrule.trial.limits import Limits

BATCH_CELLS = 4_000_000


def read_parquet(content: bytes, limits: Limits) -> pd.DataFrame:
    opened = pyarrow.parquet.ParquetFile(pa.BufferReader(content))
    about, schema = opened.metadata, opened.schema_arrow
    groups = [about.row_group(place) for place in range(about.num_row_groups)]
    limits.check_shape(max(about.num_rows, sum(group.num_rows for group in groups)), about.num_columns)
    limits.check("unpacked_bytes", sum(group.total_byte_size for group in groups))
    flat = [field for field in schema if not pa.types.is_nested(field.type)]
    widths = [field.type.byte_width for field in flat if pa.types.is_fixed_size_binary(field.type)]
    limits.check("unpacked_bytes", about.num_rows * sum(widths))
    # Text stays in its dictionary, or one long label in every row would be copied out each time.
    repeated = [
        place
        for place in range(about.num_columns)
        if about.schema.column(place).physical_type == "BYTE_ARRAY"
        and any(group.column(place).has_dictionary_page for group in groups)
    ]
    opened = pyarrow.parquet.ParquetFile(pa.BufferReader(content), metadata=about, read_dictionary=repeated)
    names = None if len(flat) == len(schema) else [field.name for field in flat]
    batches, rows, size = [], 0, 0
    for batch in opened.iter_batches(max(BATCH_CELLS // max(len(flat), 1), 1), columns=names, use_threads=False):
        rows, size = rows + batch.num_rows, size + batch.nbytes
        limits.check_shape(rows, batch.num_columns)
        limits.check("unpacked_bytes", size)
        batches.append(batch)
    if not batches:
        return pd.DataFrame(columns=[field.name for field in flat])
    table = pa.Table.from_batches(batches)
    table.validate(full=True)
    frame: pd.DataFrame = table.replace_schema_metadata().to_pandas(use_threads=False)
    for place, field in enumerate(table.schema):
        if pa.types.is_dictionary(field.type) and not pa.types.is_dictionary(flat[place].type):
            # Only a column that was saved as a category is one: "<0.1" among numbers must still be refused.
            frame.isetitem(place, frame.iloc[:, place].astype(object))  # type: ignore[arg-type]
        if _is_binary(field.type):
            frame.isetitem(place, frame.iloc[:, place].map(_as_text, na_action="ignore").array)
    return frame


def _is_binary(kind: pa.DataType) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return kind in (pa.binary(), pa.large_binary(), pa.binary_view()) or bool(pa.types.is_fixed_size_binary(kind))


def _as_text(cell: bytes) -> str:
    try:
        return cell.decode()
    except UnicodeDecodeError:
        return cell.hex()
