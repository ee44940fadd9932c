"""Models, from queued to ready.

A job can run twice, and can race with a cancel or a delete. So every write by a job first updates the model's row on
condition that the fit has not ended: that locks the row, and the first ending stands.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, get_args

import sqlalchemy as sa

from rxrule.service.errors import ConflictError, NotReadyError
from rxrule.service.store.database import find, newest_first, read_bytes
from rxrule.service.store.tables import UtcTime, chunks, datasets, held_out, models, not_found, receipts

Status = Literal["queued", "running", "ready", "failed", "cancelled"]
UNFINISHED = ("queued", "running")
# How much of the progress bar the chunks fill, where there are any.
CHUNKS_SHARE = 0.9

_SUMMARY = [models.c[name] for name in ("id", "created_at", "dataset", "method", "status", "progress", "error")]


@dataclass(frozen=True)
class FitResult:
    card: str
    content: bytes
    held_out: bytes | None


def add_queued(
    connection: sa.Connection, model: str, *, dataset: str, method: str, card: str, chunk_count: int, cost: float = 0
) -> None:
    values = {"dataset": dataset, "method": method, "card": card, "chunks": chunk_count, "cost": cost}
    connection.execute(models.insert().values(id=model, status="queued", progress=0, **values))


def add_ready(connection: sa.Connection, model: str, *, method: str, card: str, content: bytes) -> None:
    values = {"method": method, "card": card, "content": content}
    connection.execute(models.insert().values(id=model, status="ready", progress=1, chunks=0, **values))


def summary(connection: sa.Connection, model: str) -> sa.RowMapping:
    return find(connection, models, model, *_SUMMARY, models.c.chunks, models.c.seconds, models.c.cost)


def require_ready(connection: sa.Connection, model: str) -> sa.RowMapping:
    """The model's summary. Raises ConflictError unless its fit has succeeded."""
    row = summary(connection, model)
    if row["status"] in UNFINISHED:
        remedy = f"GET /models/{model}?wait=60 answers when its fit has ended."
        raise NotReadyError(f'Model "{model}" is still {row["status"]}. {remedy}')
    if row["status"] != "ready":
        raise ConflictError(f'Model "{model}" has the status {row["status"]}. {row["error"] or "Fit it again."}')
    return row


def describe(connection: sa.Connection, model: str) -> sa.RowMapping:
    return find(connection, models, model, *_SUMMARY, models.c.card)


def content_of(connection: sa.Connection, model: str) -> bytes:
    if (content := read_bytes(connection, models.c.content, models.c.id == model)) is None:
        raise not_found("model", model)
    return content


def held_out_of(connection: sa.Connection, model: str) -> bytes | None:
    return read_bytes(connection, held_out.c.content, held_out.c.model == model)


def chunks_of(connection: sa.Connection, model: str) -> list[bytes]:
    query = sa.select(chunks.c.content).where(chunks.c.model == model).order_by(chunks.c.number)
    return list(connection.scalars(query))


def finished_chunks(connection: sa.Connection, model: str) -> set[int]:
    return set(connection.scalars(sa.select(chunks.c.number).where(chunks.c.model == model)))


def page(
    connection: sa.Connection, *, limit: int, offset: int, status: Status | None = None, dataset: str | None = None
) -> tuple[list[sa.RowMapping], int]:
    filters = {name: value for name, value in {"status": status, "dataset": dataset}.items() if value}
    return newest_first(connection, sa.select(*_SUMMARY).filter_by(**filters), limit=limit, offset=offset)


def unfinished(connection: sa.Connection) -> list[sa.RowMapping]:
    query = sa.select(*_SUMMARY, models.c.chunks, models.c.cost, models.c.started_at)
    return list(connection.execute(query.where(models.c.status.in_(UNFINISHED))).mappings())


def unfinished_on(connection: sa.Connection, dataset: str) -> list[str]:
    query = sa.select(models.c.id).where(models.c.dataset == dataset, models.c.status.in_(UNFINISHED))
    return list(connection.scalars(query))


def count_by_status(connection: sa.Connection, among: tuple[str, ...] = get_args(Status)) -> dict[str, int]:
    query = sa.select(models.c.status, sa.func.count()).where(models.c.status.in_(among)).group_by(models.c.status)
    return {row[0]: row[1] for row in connection.execute(query)}


def longest_wait(connection: sa.Connection) -> float:
    """The age in seconds of the oldest fit that no worker has begun."""
    query = sa.select(models.c.created_at).where(models.c.status == "queued").order_by(models.c.created_at)
    oldest: datetime | None = connection.scalar(query.limit(1))
    return (datetime.now(UTC) - oldest).total_seconds() if oldest else 0


def add_receipt(connection: sa.Connection, key: str, request: str, model: str) -> None:
    connection.execute(receipts.insert().values(id=key, request=request, model=model))


def receipt(connection: sa.Connection, key: str) -> sa.RowMapping | None:
    return connection.execute(receipts.select().where(receipts.c.id == key)).mappings().first()


def _update_unfinished(connection: sa.Connection, model: str, **values: Any) -> bool:
    update = models.update().where(models.c.id == model, models.c.status.in_(UNFINISHED)).values(values)
    return connection.execute(update).rowcount == 1


def advance(connection: sa.Connection, model: str, progress: float = 0) -> bool:
    """Mark the fit as running and never move its progress back. False if it has ended or is gone."""
    furthest = sa.case((models.c.progress < progress, progress), else_=models.c.progress)
    started_at = sa.func.coalesce(models.c.started_at, sa.literal(datetime.now(UTC), UtcTime))
    return _update_unfinished(connection, model, status="running", progress=furthest, started_at=started_at)


def add_chunk(connection: sa.Connection, model: str, number: int, content: bytes, seconds: float = 0) -> bool:
    """Store a finished chunk. Returns True if it was the last one missing."""
    if not advance(connection, model):
        return False
    done = finished_chunks(connection, model)
    if number in done:
        return False
    connection.execute(chunks.insert().values(model=model, number=number, content=content))
    _update_unfinished(connection, model, seconds=models.c.seconds + seconds)
    share: float = (len(done) + 1) / summary(connection, model)["chunks"]
    advance(connection, model, CHUNKS_SHARE * share)
    return share == 1


def _end(connection: sa.Connection, model: str, **values: Any) -> bool:
    ended = _update_unfinished(connection, model, **values)
    connection.execute(chunks.delete().where(chunks.c.model == model))
    return ended


def complete(connection: sa.Connection, model: str, result: FitResult) -> bool:
    # The dataset's row is locked first, as deleting it does. In the other order the two could deadlock.
    own_dataset = sa.select(models.c.dataset).where(models.c.id == model).scalar_subquery()
    held = sa.select(datasets.c.id).where(datasets.c.id == own_dataset).with_for_update(read=True, key_share=True)
    connection.execute(held)
    if not _end(connection, model, status="ready", progress=1, card=result.card, content=result.content):
        return False
    dataset = summary(connection, model)["dataset"]
    if result.held_out is not None and dataset is not None:
        connection.execute(held_out.insert().values(model=model, dataset=dataset, content=result.held_out))
    return True


def stop(connection: sa.Connection, model: str, status: Literal["failed", "cancelled"], error: str | None) -> bool:
    return _end(connection, model, status=status, error=error)


def delete(connection: sa.Connection, model: str) -> None:
    """Delete the model, and data that came with a fit and that no other model uses."""
    dataset = summary(connection, model)["dataset"]
    unkept = sa.and_(datasets.c.id == dataset, ~datasets.c.kept)
    # Without this lock, the last two models deleted at once would each leave the data to the other.
    connection.execute(sa.select(datasets.c.id).where(unkept).with_for_update(key_share=True))
    connection.execute(models.delete().where(models.c.id == model))
    connection.execute(datasets.delete().where(unkept, ~sa.exists().where(models.c.dataset == dataset)))
