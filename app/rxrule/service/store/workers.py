"""Which workers are alive. A worker has a row from when it is warm until it stops or falls silent."""

import secrets
import socket

import sqlalchemy as sa

from rxrule.service.store.tables import workers

_UNIX_EPOCH_JULIAN_DAY = 2440587.5

MACHINE = f"{socket.gethostname()}/"


def new_worker_id() -> str:
    """Fresh at every start, so that a restarted worker's old jobs are seen to have no owner."""
    return MACHINE + secrets.token_hex(4)


def _now(connection: sa.Connection) -> sa.ColumnElement[float]:
    if connection.dialect.name == "sqlite":
        return (sa.func.julianday("now", type_=sa.Double) - _UNIX_EPOCH_JULIAN_DAY) * 86400
    return sa.cast(sa.extract("epoch", sa.func.clock_timestamp()), sa.Double)


def beat(connection: sa.Connection, worker: str) -> None:
    if not connection.execute(workers.update().where(workers.c.id == worker).values(seen_at=_now(connection))).rowcount:
        connection.execute(workers.insert().values(id=worker, seen_at=_now(connection)))


def alive(connection: sa.Connection, within_seconds: float = float("inf")) -> set[str]:
    return set(
        connection.scalars(sa.select(workers.c.id).where(_now(connection) - workers.c.seen_at <= within_seconds))
    )


def forget(connection: sa.Connection, worker: str) -> None:
    connection.execute(workers.delete().where(workers.c.id == worker))


def forget_silent(connection: sa.Connection, seconds: float) -> None:
    connection.execute(workers.delete().where(_now(connection) - workers.c.seen_at > seconds))
