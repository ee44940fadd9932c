"""What is stored about who may call."""

import sqlalchemy as sa

from rxrule.service.grants import Grant
from rxrule.service.state import Service
from rxrule.service.store import aliases, cds, keys


def grants(service: Service) -> dict[str, Grant]:
    """What every API key opens, by the key's digest."""
    with service.engine.connect() as connection:
        rows = keys.every(connection)
        published = cds.models_by_service(connection) if any(row["services"] for row in rows) else {}
        return {row["digest"]: _grant(connection, row, published) for row in rows}


def _grant(connection: sa.Connection, key: sa.RowMapping, published: dict[str, str]) -> Grant:
    if not key["aliases"] and not key["services"]:
        return Grant(key["role"])
    names = {*key["aliases"], *(published[name] for name in key["services"] if name in published)}
    # Also the id that each name stands for now, since answers and a card's link to the calculator give that.
    ids = {aliases.resolve(connection, name) for name in names}
    return Grant(key["role"], frozenset(names | ids), frozenset(key["services"]))


def use_token(service: Service, issuer: str, nonce: str, expires_at: float) -> bool:
    """Record a JWT as used. Returns False if it is a replay, whichever API process saw it first."""
    with service.engine.begin() as connection:
        return cds.use_token(connection, issuer, nonce, expires_at)
