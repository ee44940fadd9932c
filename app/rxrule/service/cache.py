"""Ready models, kept in memory so that a recommendation does not touch the database."""

import asyncio
import time
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import sqlalchemy as sa

from rxrule.fitting.loading import AnyModel, from_bytes
from rxrule.service.grants import require_model
from rxrule.service.store import aliases, models

# A model is served for this long after the database last confirmed it. Deleting it or moving an alias waits as long
# before it returns, so that no API process is behind once the change has been acknowledged.
LEASE_SECONDS = 0.25


class LoadedModel(NamedTuple):
    id: str
    model: AnyModel


class ModelCache:
    def __init__(self, engine: sa.Engine, size: int):
        self._engine = engine
        self._load = lru_cache(maxsize=size)(self._read)
        # By id or alias: when the lease ends, and the model. Replaced and never changed, so threads need no lock.
        self._leases: dict[str, tuple[float, LoadedModel]] = {}

    def get(self, name: str) -> LoadedModel:
        """The model with this id or alias. Raises ForbiddenError, NotFoundError, or ConflictError if not ready."""
        require_model(name)
        return self._leased(name) or self._renew_lease(name)

    async def get_async(self, name: str) -> LoadedModel:
        """As `get`, for an event loop."""
        require_model(name)
        # asyncio's threads, not the web framework's, which uploads and batches can fill.
        return self._leased(name) or await asyncio.to_thread(self._renew_lease, name)

    def _leased(self, name: str) -> LoadedModel | None:
        lease = self._leases.get(name)
        return lease[1] if lease and time.monotonic() < lease[0] else None

    def _renew_lease(self, name: str) -> LoadedModel:
        now = time.monotonic()
        with self._engine.connect() as connection:
            model_id = aliases.resolve(connection, name)
            created_at = models.require_ready(connection, model_id)["created_at"]
        loaded = LoadedModel(model_id, self._load(model_id, created_at))
        current = {other: lease for other, lease in self._leases.items() if now < lease[0]}
        self._leases = current | {name: (now + LEASE_SECONDS, loaded)}
        return loaded

    def _read(self, model_id: str, created_at: datetime) -> AnyModel:
        # `created_at` is only part of the key: a deleted demo model comes back under the same id.
        with self._engine.connect() as connection:
            return from_bytes(models.content_of(connection, model_id))
