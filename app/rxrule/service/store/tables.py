"""The tables. A change here needs a migration."""

import secrets
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from rxrule.service.errors import NotFoundError


class SafeText(sa.TypeDecorator[str]):
    """Text that may come from a user. PostgreSQL cannot store NUL or compare with it."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and value.replace("\0", "\N{REPLACEMENT CHARACTER}")


class UtcTime(sa.TypeDecorator[datetime]):
    """A time in UTC, which SQLite hands back without its zone."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> datetime | None:
        moment: datetime | None = value
        return moment and (moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC))


def not_found(kind: str, identifier: str, plural: str = "") -> NotFoundError:
    remedy = f"GET /{plural or kind + 's'} lists those that exist."
    return NotFoundError(f'There is no {kind} "{identifier[:80]}". {remedy}', kind)


def new_id() -> str:
    return secrets.token_hex(8)


def _created_at() -> sa.Column[datetime]:
    return sa.Column("created_at", UtcTime, nullable=False, index=True, default=lambda: datetime.now(UTC))


metadata = sa.MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    _created_at(),
    sa.Column("filename", SafeText),
    # How to read the file, where the user said.
    sa.Column("sheet", SafeText),
    sa.Column("encoding", SafeText),
    sa.Column("delimiter", SafeText),
    sa.Column("decimal", SafeText),
    sa.Column("header_row", sa.Integer),
    # False for data that came with a fit: it is deleted with the last model that uses it.
    sa.Column("kept", sa.Boolean, nullable=False),
    sa.Column("size", sa.BigInteger, nullable=False),
    sa.Column("rows", sa.Integer, nullable=False),
    # Described once, on arrival, so that showing them does not read the file again.
    sa.Column("columns", sa.JSON, nullable=False),
    sa.Column("warnings", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

models = sa.Table(
    "models",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    _created_at(),
    sa.Column("dataset", SafeText, sa.ForeignKey("datasets.id", ondelete="SET NULL"), index=True),
    sa.Column("method", SafeText, nullable=False),
    sa.Column("status", SafeText, nullable=False, index=True),
    sa.Column("progress", sa.Float, nullable=False),
    sa.Column("error", SafeText),
    sa.Column("chunks", sa.Integer, nullable=False),
    # The time that its finished chunks took.
    sa.Column("seconds", sa.Double, nullable=False, default=0),
    # The seconds of one core that the whole fit was expected to take.
    sa.Column("cost", sa.Double, nullable=False, server_default="0"),
    sa.Column("started_at", UtcTime),
    # JSON, as the API serves it.
    sa.Column("card", sa.Text, nullable=False),
    # The model file, once the status is "ready".
    sa.Column("content", sa.LargeBinary),
)

aliases = sa.Table(
    "aliases",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    _created_at(),
    sa.Column("model", SafeText, sa.ForeignKey("models.id"), nullable=False, index=True),
)

# The fits that came with an Idempotency-Key. `id` is a digest of the key, and `request` of the data and the spec.
receipts = sa.Table(
    "receipts",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    sa.Column("request", SafeText, nullable=False),
    sa.Column("model", SafeText, sa.ForeignKey("models.id", ondelete="CASCADE"), nullable=False, index=True),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    _created_at(),
    sa.Column("name", SafeText, nullable=False),
    sa.Column("role", SafeText, nullable=False),
    sa.Column("digest", SafeText, nullable=False),
    # The names that the key is limited to. With none of either, it opens every model.
    sa.Column("aliases", sa.JSON, nullable=False, server_default="[]"),
    sa.Column("services", sa.JSON, nullable=False, server_default="[]"),
)

# Per-patient scores, which outlive neither their dataset nor their model.
held_out = sa.Table(
    "held_out",
    metadata,
    sa.Column("model", SafeText, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("dataset", SafeText, sa.ForeignKey("datasets.id", ondelete="CASCADE"), nullable=False, index=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

# The finished pieces of a fit's resampling, until the fit ends.
chunks = sa.Table(
    "chunks",
    metadata,
    sa.Column("model", SafeText, sa.ForeignKey("models.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("id", SafeText, primary_key=True),
    # Seconds since 1970 on the database's clock, so that machines need not agree on the time.
    sa.Column("seen_at", sa.Double, nullable=False),
)


def is_ours(name: str | None, kind: str, parents: object) -> bool:
    """Alembic's filter. The job engine migrates its own tables, which in SQLite sit beside ours."""
    return kind != "table" or name in metadata.tables
