"""Storing trials, and computing on them."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from pandas import DataFrame

from rxrule.service.offload import offload
from rxrule.service.state import Service
from rxrule.service.store import datasets
from rxrule.service.store.database import begin_erasing
from rxrule.service.store.tables import new_id
from rxrule.service.upload import Upload
from rxrule.trial.columns import Column, describe_columns
from rxrule.trial.notes import notes_of
from rxrule.trial.rows import empty_rows


def add(service: Service, upload: Upload, dataset: str | None = None) -> str:
    """Store a trial until it is deleted, and return its id, which is new unless given. An unreadable one is refused."""
    dataset, profile = dataset or new_id(), apply(service, upload, profile_of)
    with service.engine.begin() as connection:
        datasets.add(connection, dataset, upload, kept=True, **profile)
    return dataset


def describe(service: Service, dataset: str) -> sa.RowMapping:
    """A dataset's file name, size and number of rows."""
    with service.engine.connect() as connection:
        return datasets.describe(connection, dataset)


def columns(service: Service, dataset: str) -> list[Column]:
    """A dataset's columns, as they were described on arrival."""
    with service.engine.connect() as connection:
        return [Column(**column) for column in datasets.columns_of(connection, dataset)]


def page(service: Service, *, limit: int, offset: int) -> tuple[list[sa.RowMapping], int]:
    """Some datasets, newest first, and how many there are in all."""
    with service.engine.connect() as connection:
        return datasets.page(connection, limit=limit, offset=offset)


def delete(service: Service, dataset: str) -> None:
    """Erase the rows and the per-patient scores made from them. Ready models stay; unfinished fits are cancelled."""
    service.fits.stop_all_on(dataset)
    with begin_erasing(service.engine) as connection:
        datasets.delete(connection, dataset)


def apply[T](service: Service, source: Upload | str, function: Callable[..., T], *arguments: Any) -> T:
    """Return `function(table, *arguments)` for an upload or a dataset's id, from a child process if it is large."""
    if isinstance(source, str):
        with service.engine.connect() as connection:
            source = datasets.upload_of(connection, source)
    result: T = offload(source.content, _read_and_apply, source, function, arguments)
    return result


def profile_of(table: DataFrame) -> dict[str, Any]:
    """What is stored beside a trial's bytes: its number of `rows`, its `columns`, and `warnings` on how it was read."""
    described = [column.model_dump(exclude_none=True) for column in describe_columns(table)]
    return {"rows": len(table) - len(empty_rows(table)), "columns": described, "warnings": notes_of(table).warnings}


def _read_and_apply[T](upload: Upload, function: Callable[..., T], arguments: tuple[Any, ...]) -> T:
    return function(upload.table(), *arguments)
