"""API keys. A key is 256 random bits, so a plain hash of it cannot be reversed and a slow one would add nothing."""

import secrets
from collections.abc import Sequence
from hashlib import sha256
from typing import Literal

import sqlalchemy as sa

from rxrule.service.store.tables import api_keys, new_id

Role = Literal["admin", "recommend"]
PREFIX = "rxrule_"
# An API process trusts its copy of the keys for this long.
LEASE_SECONDS = 0.5


def digest(key: str) -> str:
    return sha256(key.encode()).hexdigest()


def create(
    connection: sa.Connection, name: str, role: Role, *, aliases: Sequence[str] = (), services: Sequence[str] = ()
) -> tuple[str, str]:
    """The key's id, and the key itself, which is not kept."""
    identifier, key = new_id(), PREFIX + secrets.token_hex(32)
    limits = {"aliases": list(aliases), "services": list(services)}
    connection.execute(api_keys.insert().values(id=identifier, name=name, role=role, digest=digest(key), **limits))
    return identifier, key


def every(connection: sa.Connection) -> list[sa.RowMapping]:
    return list(connection.execute(api_keys.select().order_by(api_keys.c.created_at)).mappings())


def revoke(connection: sa.Connection, identifier: str) -> bool:
    return connection.execute(api_keys.delete().where(api_keys.c.id == identifier)).rowcount == 1
