"""What the routes share, and the acts that more than one caller needs."""

from collections.abc import Mapping
from typing import Annotated, Any

import sqlalchemy as sa
from fastapi import Depends, Request
from pandas import DataFrame

from rxrule.analysis import prepare
from rxrule.api.cache import ModelCache
from rxrule.jobs.fits import Fits
from rxrule.jobs.queue import Queue
from rxrule.settings import Settings
from rxrule.store import datasets, models
from rxrule.store.tables import new_id
from rxrule.trial.spec import parse_spec
from rxrule.upload import Upload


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

    def table(self, source: Upload | str) -> DataFrame:
        if isinstance(source, str):
            with self.engine.connect() as connection:
                source = datasets.upload_of(connection, source)
        return source.table()

    def add_dataset(self, upload: Upload, dataset: str) -> None:
        table = upload.table()
        with self.engine.begin() as connection:
            _store(connection, dataset, upload, table, kept=True)

    def submit(self, source: Upload | str, fields: Mapping[str, Any], model: str) -> None:
        """Check all that can be checked, then store the fit for a worker. A refused request stores nothing."""
        spec = parse_spec(fields)
        table = self.table(source)
        analysis = prepare(table, spec)
        card = analysis.card.model_dump_json()
        dataset = source if isinstance(source, str) else new_id()
        with self.engine.begin() as connection:
            if isinstance(source, Upload):
                _store(connection, dataset, source, table, kept=False)
            self.fits.submit(connection, model, dataset=dataset, method=spec.method, card=card, chunks=analysis.chunks)


def _store(connection: sa.Connection, dataset: str, upload: Upload, table: DataFrame, *, kept: bool) -> None:
    datasets.add(connection, dataset, upload, rows=len(table), columns=[str(name) for name in table.columns], kept=kept)


async def service_of(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(service_of)]
