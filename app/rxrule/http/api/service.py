"""What the routes share, and the acts that more than one caller needs."""

import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import Depends, Request
from pandas import DataFrame
from starlette.exceptions import HTTPException

from rxrule.fitting.analysis import prepare
from rxrule.fitting.specs import Spec, parse_spec
from rxrule.http.api.aside import aside
from rxrule.http.api.cache import ModelCache
from rxrule.http.api.idempotency import Receipt
from rxrule.service.jobs.fits import Fits
from rxrule.service.jobs.queue import Queue
from rxrule.service.settings import Settings
from rxrule.service.store import aliases, datasets, models
from rxrule.service.store.database import begin_alone, erase_deleted
from rxrule.service.store.tables import new_id
from rxrule.service.upload import Upload
from rxrule.trial.cells import quoted
from rxrule.trial.columns import Column, describe_columns
from rxrule.trial.rows import empty_rows

logger = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings, engine: sa.Engine):
        self.settings = settings
        self.engine = engine
        self.fits = Fits(engine, Queue(engine))
        self.cache = ModelCache(engine, settings.cached_models)
        # Set at shutdown, to end the requests that are waiting for a fit.
        self.stopping = False

    def status(self, model: str) -> str:
        with self.engine.connect() as connection:
            return str(models.summary(connection, model)["status"])

    def on_table[Answer](self, source: Upload | str, function: Callable[..., Answer], *arguments: Any) -> Answer:
        """`function(table, *arguments)`, for an upload or a stored dataset."""
        if isinstance(source, str):
            with self.engine.connect() as connection:
                source = datasets.upload_of(connection, source)
        answer: Answer = aside(source.content, _on_table, source, function, arguments)
        return answer

    def columns(self, dataset: str) -> list[Column]:
        with self.engine.connect() as connection:
            return [Column(**column) for column in datasets.columns_of(connection, dataset)]

    def add_dataset(self, upload: Upload, dataset: str) -> None:
        facts = self.on_table(upload, _facts)
        with self.engine.begin() as connection:
            datasets.add(connection, dataset, upload, kept=True, **facts)

    def delete_dataset(self, dataset: str) -> None:
        self.fits.stop_all_on(dataset)
        with self._erasing() as connection:
            datasets.delete(connection, dataset)

    def delete_model(self, model: str) -> None:
        self.fits.stop(model, "cancelled")
        with self._erasing() as connection:
            if names := aliases.of_model(connection, model):
                remedy = "Move or delete each under /aliases first."
                raise HTTPException(409, f'Model "{model}" is in use under the alias {quoted(names)}. {remedy}')
            models.delete(connection, model)

    @contextmanager
    def _erasing(self) -> Iterator[sa.Connection]:
        try:
            with self.engine.begin() as connection:
                yield connection
        finally:
            # Even where nothing was found: this may be the retry of a call that deleted but could not erase.
            erase_deleted(self.engine)

    def submit(
        self, source: Upload | str, fields: Mapping[str, Any], model: str, idempotency_key: str | None = None
    ) -> str:
        """Check all that can be checked, then store the fit for a worker. A refused request stores nothing.

        Returns `model`, or the model that an earlier request with this key made.
        """
        spec = parse_spec(fields)
        receipt = Receipt.of(idempotency_key, source, spec) if idempotency_key else None
        # Once before the costly checks, so that a retry or a refusal is quick, and again where no request can race.
        with self.engine.connect() as connection:
            if earlier := self._admit(connection, receipt):
                return earlier
        card, chunks, facts = self.on_table(source, _checked, spec, isinstance(source, Upload))
        dataset = source if isinstance(source, str) else new_id()
        with begin_alone(self.engine) as connection:
            if earlier := self._admit(connection, receipt):
                return earlier
            if isinstance(source, Upload):
                datasets.add(connection, dataset, source, kept=False, **facts)
            self.fits.submit(connection, model, dataset=dataset, method=spec.method, card=card, chunks=chunks)
            if receipt:
                models.add_receipt(connection, receipt.key, receipt.request, model)
        logger.info("Model %s: queued", model)
        return model

    def _admit(self, connection: sa.Connection, receipt: Receipt | None) -> str | None:
        """The model that this request has already made, or else None if the queue has room."""
        if receipt and (earlier := receipt.earlier_model(connection)):
            return earlier
        if sum(models.count_by_status(connection, models.UNFINISHED).values()) >= self.settings.max_queued_fits:
            fault = f"The queue is full, at {self.settings.max_queued_fits:,} unfinished fits."
            remedy = "Try again later, cancel some, or raise RXRULE_MAX_QUEUED_FITS."
            raise HTTPException(429, f"{fault} {remedy}", {"Retry-After": "10"})
        return None


def _on_table[Answer](upload: Upload, function: Callable[..., Answer], arguments: tuple[Any, ...]) -> Answer:
    return function(upload.table(), *arguments)


def _checked(table: DataFrame, spec: Spec, is_new: bool) -> tuple[str, int, dict[str, Any]]:
    """The card, the number of chunks and, for a table that is not stored yet, its facts."""
    analysis = prepare(table, spec)
    return analysis.card.model_dump_json(), analysis.chunks, _facts(table) if is_new else {}


def _facts(table: DataFrame) -> dict[str, Any]:
    columns = [column.model_dump(exclude_none=True) for column in describe_columns(table)]
    return {"rows": len(table) - len(empty_rows(table)), "columns": columns}


async def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(service_of)]
