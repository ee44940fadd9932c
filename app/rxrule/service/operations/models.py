"""Reading, importing, exporting and deleting stored models. A `name` is an id or an alias."""

import time
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.fitting.loading import from_bytes
from rxrule.model.card import Card
from rxrule.service.cache import LEASE_SECONDS
from rxrule.service.errors import ConflictError
from rxrule.service.jobs.forecast import Forecast, forecasts
from rxrule.service.offload import LARGE_BYTES, in_child
from rxrule.service.state import Service
from rxrule.service.store import aliases, cds, models, workers
from rxrule.service.store.database import begin_erasing
from rxrule.service.store.tables import new_id
from rxrule.trial.cells import quoted


def id_of(service: Service, name: str) -> str:
    """The id that an alias points to. Any other name is returned as it is."""
    with service.engine.connect() as connection:
        return aliases.resolve(connection, name)


def describe(service: Service, model: str) -> dict[str, Any]:
    """A model's status, progress, `queue_place` and `expected_seconds`, and its `card` as JSON text. By id only."""
    with service.engine.connect() as connection:
        return _with_forecasts(service, connection, [models.describe(connection, model)])[0]


def _with_forecasts(service: Service, connection: sa.Connection, rows: list[sa.RowMapping]) -> list[dict[str, Any]]:
    known = {}
    if any(row["status"] in models.UNFINISHED for row in rows):
        live = workers.alive(connection, service.settings.takeover_seconds)
        known = forecasts(models.unfinished(connection), len(live))
    return [{**row, **asdict(known.get(row["id"], Forecast()))} for row in rows]


def card_in(row: Mapping[Any, Any]) -> Card | DiagnosticCard:
    """The card of a row from `describe`. Reading it brings one that an earlier release stored up to date."""
    kind = DiagnosticCard if row["method"] in DIAGNOSTIC_METHODS else Card
    return kind.model_validate(from_json(row["card"]))


def page(
    service: Service, *, limit: int, offset: int, status: models.Status | None = None, dataset: str | None = None
) -> tuple[list[dict[str, Any]], int]:
    """Some models without their cards, newest first, and how many pass the filters in all."""
    with service.engine.connect() as connection:
        rows, total = models.page(connection, limit=limit, offset=offset, status=status, dataset=dataset)
        return _with_forecasts(service, connection, rows), total


def import_file(service: Service, content: bytes) -> str:
    """Store a model file under a new id, and return the id. A damaged file is refused."""
    # A small file unpacks to little, or else is refused as padded.
    model, card = new_id(), _card_of(content) if len(content) < LARGE_BYTES else in_child(_card_of, content)
    with service.engine.begin() as connection:
        models.add_ready(connection, model, method=card.spec.method, card=card.model_dump_json(), content=content)
    return model


def _card_of(content: bytes) -> Card | DiagnosticCard:
    return from_bytes(content).card


def export_file(service: Service, name: str) -> tuple[str, bytes]:
    """A ready model's id and its file."""
    with service.engine.connect() as connection:
        model = aliases.resolve(connection, name)
        models.require_ready(connection, model)
        return model, models.content_of(connection, model)


def delete(service: Service, model: str) -> None:
    """Stop the model's fit and erase it, unless an alias or a service uses it. On return, no API serves it."""
    service.fits.stop(model, "cancelled")
    with begin_erasing(service.engine) as connection:
        if names := aliases.of_model(connection, model):
            remedy = "Move or delete each under /aliases first."
            raise ConflictError(f'Model "{model}" is in use under the alias {quoted(names)}. {remedy}')
        require_unpublished(connection, models.summary(connection, model)["id"])
        models.delete(connection, model)
    time.sleep(LEASE_SECONDS)


def require_unpublished(connection: sa.Connection, name: str) -> None:
    """Raise ConflictError if a CDS Hooks service asks this id or alias."""
    if services := cds.services_on(connection, name):
        remedy = "Publish each with another model, or delete it under /cds-bindings, first."
        raise ConflictError(f'"{name}" is published as the CDS Hooks service {quoted(services)}. {remedy}')
