"""What is stored about who may call."""

from rxrule.service.state import Service
from rxrule.service.store import cds, keys


def roles(service: Service) -> dict[str, keys.Role]:
    """The role of every API key, by the key's digest."""
    with service.engine.connect() as connection:
        return {row["digest"]: row["role"] for row in keys.every(connection)}


def use_token(service: Service, issuer: str, nonce: str, expires_at: float) -> bool:
    """Record a JWT as used. Returns False if it is a replay, whichever API process saw it first."""
    with service.engine.begin() as connection:
        return cds.use_token(connection, issuer, nonce, expires_at)
