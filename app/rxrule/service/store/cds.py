"""What CDS Hooks keeps: bindings, feedback, and the tokens already used. A change to a table needs a migration."""

import json
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

import sqlalchemy as sa

from rxrule.service.store.database import insert, newest_first
from rxrule.service.store.tables import SafeText, UtcTime, metadata, not_found

# A token is remembered for this long after it expires, in case another machine's clock is behind.
_CLOCK_MARGIN_SECONDS = 3600

bindings = sa.Table(
    "cds_bindings",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    sa.Column("created_at", UtcTime, nullable=False),
    sa.Column("binding", sa.JSON, nullable=False),
)

feedback = sa.Table(
    "cds_feedback",
    metadata,
    sa.Column("binding", SafeText, sa.ForeignKey("cds_bindings.id", ondelete="CASCADE"), primary_key=True),
    # A digest of the card's id, so that feedback that is sent twice counts once.
    sa.Column("card", SafeText, primary_key=True),
    sa.Column("outcome", SafeText, primary_key=True),
)

tokens = sa.Table(
    "cds_tokens",
    metadata,
    # A digest of the issuer and the `jti`.
    sa.Column("id", SafeText, primary_key=True),
    sa.Column("expires_at", sa.Double, nullable=False, index=True),
)


def _digest(*parts: str) -> str:
    return sha256(json.dumps(parts).encode()).hexdigest()


def _add_if_new(connection: sa.Connection, table: sa.Table, **values: Any) -> bool:
    adding = insert(connection, table).values(values).on_conflict_do_nothing()
    return bool(connection.execute(adding.returning(*table.primary_key)).all())


def publish(connection: sa.Connection, name: str, binding: dict[str, Any]) -> bool:
    """Store a binding. Returns True if it is new, and False if it replaces one."""
    if _add_if_new(connection, bindings, id=name, created_at=datetime.now(UTC), binding=binding):
        return True
    connection.execute(bindings.update().where(bindings.c.id == name).values(binding=binding))
    return False


def read(connection: sa.Connection, name: str, kind: str = "cds-binding") -> sa.RowMapping:
    """`kind` names it in the error: an administrator asks for a binding, and a health record for a service."""
    row = connection.execute(bindings.select().where(bindings.c.id == name)).mappings().first()
    if row is None:
        raise not_found(kind, name)
    return row


def every(connection: sa.Connection) -> list[sa.RowMapping]:
    return list(connection.execute(bindings.select().order_by(bindings.c.id)).mappings())


def models_by_service(connection: sa.Connection) -> dict[str, str]:
    """The id or alias that each service asks."""
    return {row["id"]: row["binding"]["model"] for row in every(connection)}


def services_on(connection: sa.Connection, name: str) -> list[str]:
    """The services that were published with this id or alias."""
    return [service for service, model in models_by_service(connection).items() if model == name]


def page(connection: sa.Connection, *, limit: int, offset: int) -> tuple[list[sa.RowMapping], int]:
    return newest_first(connection, bindings.select(), limit=limit, offset=offset)


def delete(connection: sa.Connection, name: str) -> None:
    read(connection, name)
    connection.execute(bindings.delete().where(bindings.c.id == name))


def add_feedback(connection: sa.Connection, name: str, outcomes: Iterable[tuple[str, str]]) -> None:
    """Each of `outcomes` is a card's id and what became of it."""
    # Sorted, so that two requests about the same cards cannot deadlock.
    rows = [{"binding": name, "card": _digest(card), "outcome": outcome} for card, outcome in sorted(set(outcomes))]
    connection.execute(insert(connection, feedback).on_conflict_do_nothing(), rows)


def feedback_counts(connection: sa.Connection, name: str) -> dict[str, int]:
    query = sa.select(feedback.c.outcome, sa.func.count()).where(feedback.c.binding == name)
    return {row[0]: row[1] for row in connection.execute(query.group_by(feedback.c.outcome))}


def use_token(connection: sa.Connection, issuer: str, nonce: str, expires_at: float) -> bool:
    """Record a JWT as used. Returns False if any API process has seen it before."""
    connection.execute(tokens.delete().where(tokens.c.expires_at < time.time() - _CLOCK_MARGIN_SECONDS))
    return _add_if_new(connection, tokens, id=_digest(issuer, nonce), expires_at=expires_at)
