"""Connecting, migrating, locking, erasing, finding and paging."""

import fcntl
import logging
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite
lazy from alembic import command
lazy from alembic.config import Config
lazy from alembic.migration import MigrationContext
lazy from alembic.script import ScriptDirectory

from rxrule.service.errors import ConflictError
from rxrule.service.store.tables import not_found

logger = logging.getLogger(__name__)

# What is raised while the database is down, full or overloaded.
UNAVAILABLE = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)

_MIGRATION_LOCK = 0x7278_7275_6C65
_ADMISSION_LOCK = _MIGRATION_LOCK + 1
_ERASE_SECONDS = 30
_BUSY_SECONDS = 30
_MIGRATION_SECONDS = 600
# PostgreSQL sends bytes as hexadecimal text, and no value of over 1 GiB.
PIECE_BYTES = 2**28


def connect(url: str) -> sa.Engine:
    # Parameters hold patients' rows, and would otherwise be quoted in every database error.
    common: dict[str, Any] = {"hide_parameters": True, "max_overflow": 20}
    if not url.startswith("sqlite"):
        # No prepared statements: behind PgBouncer, the next transaction may be on another server connection.
        options = {"connect_timeout": 10, "prepare_threshold": None}
        return sa.create_engine(url, pool_pre_ping=True, connect_args=options, **common)
    engine = sa.create_engine(url, connect_args={"timeout": _BUSY_SECONDS, "isolation_level": "IMMEDIATE"}, **common)

    @sa.event.listens_for(engine, "do_connect")
    def create_private(*_: object) -> None:
        """SQLite would let every user read it. Its -wal and -shm files take the database's own permissions."""
        if engine.url.database and engine.url.database != ":memory:" and "uri" not in engine.url.query:
            # Never an existing file, since closing a second handle on it would drop SQLite's locks. SQLite itself
            # reports a path that cannot be written.
            with suppress(OSError):
                Path(engine.url.database).resolve().touch(0o600, exist_ok=False)

    @sa.event.listens_for(engine, "connect")
    def set_pragmas(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON")

    return engine


@contextmanager
def migration_lock(engine: sa.Engine) -> Iterator[None]:
    """Held across transactions, so that processes that start together migrate one after the other."""
    if engine.dialect.name == "sqlite":
        # The folder, since closing a second handle on the file would drop SQLite's own locks.
        folder = os.open(Path(engine.url.database or "").resolve().parent, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX)
            yield
        finally:
            os.close(folder)
        return
    # A transaction's lock, since behind PgBouncer a session's would be left on a server connection that lives on.
    with engine.connect() as connection:
        started, said = time.monotonic(), False
        # Polled, and as plain text that leaves no snapshot open: an index that is built concurrently waits for those.
        while not connection.exec_driver_sql(f"SELECT pg_try_advisory_xact_lock({_MIGRATION_LOCK})").scalar():
            connection.rollback()
            holder = "If none is running, end the session that holds an advisory lock in pg_locks."
            if time.monotonic() - started > _MIGRATION_SECONDS:
                raise ConflictError(f"Another migration has not ended in {_MIGRATION_SECONDS} seconds. {holder}")
            if time.monotonic() - started > 2 and not said:
                logger.warning("Waiting for another migration. %s", holder)
                said = True
            time.sleep(0.1)
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        yield


@contextmanager
def begin_exclusive(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A transaction that waits for every other one that this function began, in any process."""
    with engine.begin() as connection:
        if engine.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADMISSION_LOCK)))
        yield connection


def is_locked(connection: sa.Connection) -> bool:
    """Whether a write to SQLite would have to wait. PostgreSQL has no lock on the whole database."""
    if connection.dialect.name != "sqlite":
        return False
    connection.exec_driver_sql("PRAGMA busy_timeout = 100")
    try:
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    except sa.exc.OperationalError:
        return True
    finally:
        connection.rollback()
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * _BUSY_SECONDS}")
    return False


def erase_deleted(engine: sa.Engine) -> None:
    """SQLite zeroes deleted rows in its log. Copy the zeros to the file, and cut off the log's earlier copies."""
    if engine.dialect.name != "sqlite":
        return
    deadline = time.monotonic() + _ERASE_SECONDS
    with engine.connect() as connection:
        while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
            if time.monotonic() > deadline:
                raise sa.exc.TimeoutError("Another program is holding the database open for reading.")
            time.sleep(0.02)


@contextmanager
def begin_erasing(engine: sa.Engine) -> Iterator[sa.Connection]:
    """A transaction whose deleted rows are then erased from the disk. It is exclusive too."""
    try:
        with begin_exclusive(engine) as connection:
            yield connection
    finally:
        # Even where nothing was found: this may be the retry of a call that deleted but could not erase.
        erase_deleted(engine)


def migrate(engine: sa.Engine) -> None:
    """Bring our tables up to date."""
    package = Path(__file__).parents[2]
    # A wheel carries the migrations inside the package; a checkout has them at its root.
    folder = package / "migrations" if (package / "migrations").is_dir() else package.parents[1] / "migrations"
    config = Config()
    config.set_main_option("script_location", str(folder).replace("%", "%%"))
    with begin_exclusive(engine) as connection:
        known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
        if unknown := set(MigrationContext.configure(connection).get_current_heads()) - known:
            fault = f"A newer release of rxrule has migrated it to version {min(unknown)}; this one knows {max(known)}."
            raise ConflictError(f"{fault} Upgrade rxrule, or restore a backup.")
        config.attributes["connection"] = connection
        command.upgrade(config, "head")


def insert(connection: sa.Connection, table: sa.Table) -> sqlite.Insert | postgresql.Insert:
    """An INSERT in the connection's dialect, which supports ON CONFLICT."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def find(connection: sa.Connection, table: sa.Table, identifier: str, *columns: sa.ColumnElement[Any]) -> sa.RowMapping:
    row = connection.execute(sa.select(*columns).where(table.c.id == identifier)).mappings().first()
    if row is None:
        raise not_found(table.name.removesuffix("s"), identifier)
    return row


def read_bytes(connection: sa.Connection, column: sa.Column[bytes], where: sa.ColumnElement[bool]) -> bytes | None:
    """One row's bytes, however many. None if there is no such row."""
    if connection.dialect.name == "sqlite":
        return connection.scalar(sa.select(column).where(where))
    pieces: list[bytes] = []
    while not pieces or len(pieces[-1]) == PIECE_BYTES:
        piece = sa.func.substr(column, 1 + len(pieces) * PIECE_BYTES, PIECE_BYTES, type_=sa.LargeBinary)
        if (found := connection.scalar(sa.select(piece).where(where))) is None:
            return None
        pieces.append(found)
    return b"".join(pieces)


def newest_first(
    connection: sa.Connection, query: sa.Select[Any], *, limit: int, offset: int
) -> tuple[list[sa.RowMapping], int]:
    """One page of a query's rows, and how many there are in all."""
    total = connection.execute(sa.select(sa.func.count()).select_from(query.subquery())).scalar_one()
    ordered = query.order_by(query.selected_columns.created_at.desc(), query.selected_columns.id)
    return list(connection.execute(ordered.limit(limit).offset(offset)).mappings()), total
