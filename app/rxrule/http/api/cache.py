"""Ready models, kept in memory so that a recommendation does not touch the database."""

import asyncio
import time
from datetime import datetime
from functools import lru_cache

import sqlalchemy as sa
from starlette.exceptions import HTTPException

from rxrule.fitting.loading import AnyModel, from_bytes
from rxrule.service.store import aliases, models

# A model is served for this long after the database last confirmed it. Deleting it or moving an alias waits as long
# before it answers, so that no API process is behind once the change has been acknowledged.
LEASE_SECONDS = 0.25


def require_ready(connection: sa.Connection, model: str) -> sa.RowMapping:
    row = models.summary(connection, model)
    if row["status"] in models.UNFINISHED:
        remedy = f"GET /models/{model}?wait=60 answers when its fit has ended."
        raise HTTPException(409, f'Model "{model}" is still {row["status"]}. {remedy}', {"Retry-After": "1"})
    if row["status"] != "ready":
        raise HTTPException(409, f'Model "{model}" has the status {row["status"]}. {row["error"] or "Fit it again."}')
    return row


class ModelCache:
    def __init__(self, engine: sa.Engine, size: int):
        self._engine = engine
        self._load = lru_cache(maxsize=size)(self._read)
        self._leases: dict[str, tuple[float, tuple[str, AnyModel]]] = {}

    async def get(self, name: str) -> AnyModel:
        return (await self.resolve(name))[1]

    async def resolve(self, name: str) -> tuple[str, AnyModel]:
        """The id and the model, from an id or an alias."""
        now = time.monotonic()
        lease = self._leases.get(name)
        if lease and now < lease[0]:
            return lease[1]
        # asyncio's threads, not the framework's, which uploads and batches can fill.
        loaded = await asyncio.to_thread(self._confirm, name)
        self._leases = {other: lease for other, lease in self._leases.items() if now < lease[0]}
        self._leases[name] = now + LEASE_SECONDS, loaded
        return loaded

    def _confirm(self, name: str) -> tuple[str, AnyModel]:
        with self._engine.connect() as connection:
            model = aliases.resolve(connection, name)
            created_at = require_ready(connection, model)["created_at"]
        return model, self._load(model, created_at)

    def _read(self, model: str, created_at: datetime) -> AnyModel:
        # `created_at` is only part of the key: a deleted demo model comes back under the same id.
        with self._engine.connect() as connection:
            return from_bytes(models.content_of(connection, model))
