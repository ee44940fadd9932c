"""Trials, stored as they were sent."""

from typing import Any

import sqlalchemy as sa

from rxrule.errors import InputError
from rxrule.service.store.database import find, newest_first, read_bytes
from rxrule.service.store.tables import datasets, not_found
from rxrule.service.upload import Upload
from rxrule.trial.formats.options import MEANINGS, take_file_options

# A row holds at most 10⁹ bytes in SQLite, and little more in PostgreSQL.
_LARGEST_BYTES = 950_000_000
_OPTIONS = [datasets.c[name] for name in MEANINGS]
_SUMMARY = [
    *(datasets.c[name] for name in ("id", "created_at", "filename", "kept", "size", "rows", "warnings")),
    *_OPTIONS,
]


def add(
    connection: sa.Connection,
    dataset: str,
    upload: Upload,
    *,
    rows: int,
    columns: list[dict[str, Any]],
    warnings: list[str],
    kept: bool,
) -> None:
    if len(upload.content) > _LARGEST_BYTES:
        raise InputError(f"No file over {_LARGEST_BYTES:,} bytes can be stored. Compress it with gzip.", field="data")
    connection.execute(
        datasets.insert().values(
            id=dataset,
            filename=upload.filename,
            kept=kept,
            size=len(upload.content),
            rows=rows,
            columns=columns,
            warnings=warnings,
            content=upload.content,
            **upload.options,
        )
    )


def describe(connection: sa.Connection, dataset: str) -> sa.RowMapping:
    return find(connection, datasets, dataset, *_SUMMARY)


def columns_of(connection: sa.Connection, dataset: str) -> list[dict[str, Any]]:
    return list(find(connection, datasets, dataset, datasets.c["columns"])["columns"])


def upload_of(connection: sa.Connection, dataset: str) -> Upload:
    row = dict(find(connection, datasets, dataset, datasets.c.filename, *_OPTIONS))
    if (content := read_bytes(connection, datasets.c.content, datasets.c.id == dataset)) is None:
        raise not_found("dataset", dataset)
    return Upload(content, row["filename"], take_file_options(row))


def page(connection: sa.Connection, *, limit: int, offset: int) -> tuple[list[sa.RowMapping], int]:
    return newest_first(connection, sa.select(*_SUMMARY), limit=limit, offset=offset)


def delete(connection: sa.Connection, dataset: str) -> None:
    """Delete the rows and every per-patient score made from them. Finished models stay."""
    if not connection.execute(datasets.delete().where(datasets.c.id == dataset)).rowcount:
        raise not_found("dataset", dataset)
