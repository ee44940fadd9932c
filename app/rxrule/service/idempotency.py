"""Telling a retried request for a fit from a new one."""

import json
from dataclasses import dataclass
from hashlib import sha256
from typing import Self

import sqlalchemy as sa

from rxrule.errors import InputError
from rxrule.fitting.specs import Spec
from rxrule.service.store import models
from rxrule.service.upload import Upload

HEADER = "Idempotency-Key"


@dataclass(frozen=True)
class Receipt:
    """Digests of the caller's key, and of the data and spec that were sent with it."""

    key: str
    request: str

    @classmethod
    def of(cls, key: str, source: Upload | str, spec: Spec) -> Self:
        """Digest what the request means and not its bytes, since a form's boundary changes at each retry."""
        data = source if isinstance(source, str) else [sha256(source.content).hexdigest(), source.options or None]
        request = json.dumps([data, spec.model_dump()], sort_keys=True)
        return cls(sha256(key.encode()).hexdigest(), sha256(request.encode()).hexdigest())

    def earlier_model(self, connection: sa.Connection) -> str | None:
        earlier = models.receipt(connection, self.key)
        if earlier and earlier["request"] != self.request:
            message = f'This {HEADER} made model "{earlier["model"]}", from other data or another spec. Use a new key.'
            raise InputError(message, field=HEADER)
        return earlier["model"] if earlier else None
