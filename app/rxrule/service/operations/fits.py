"""Starting a fit, waiting for it and cancelling it."""

import asyncio
import logging
import time
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa
from pandas import DataFrame

from rxrule.errors import InputError
from rxrule.fitting.analysis import prepare
from rxrule.fitting.cost import MARGIN, refit_seconds, refits
from rxrule.fitting.sharing import count_chunks
from rxrule.fitting.specs import Spec, parse_spec
from rxrule.service.errors import QueueFullError
from rxrule.service.idempotency import Receipt
from rxrule.service.jobs.fits import SHORTER
from rxrule.service.operations.datasets import apply, profile_of
from rxrule.service.state import Service
from rxrule.service.store import datasets, models
from rxrule.service.store.database import begin_exclusive
from rxrule.service.store.tables import new_id
from rxrule.service.upload import Upload

logger = logging.getLogger(__name__)


def submit(
    service: Service,
    source: Upload | str,
    fields: Mapping[str, Any],
    *,
    model: str | None = None,
    idempotency_key: str | None = None,
) -> str:
    """Check all that can be checked, then queue the fit for a worker. A refused request stores nothing.

    `source` is a trial or a stored dataset's id, and `fields` are those of the spec. Returns the model's id: `model`
    or a new one, unless an earlier request with this `idempotency_key` has made the model already.
    """
    spec, model = parse_spec(fields), model or new_id()
    receipt = Receipt.of(idempotency_key, source, spec) if idempotency_key else None
    # Once before the costly checks, so that a retry or a refusal is quick, and again where no request can race.
    with service.engine.connect() as connection:
        if earlier := _admit(service, connection, receipt):
            return earlier
    card, chunks, cost, profile = apply(service, source, _check, spec, isinstance(source, Upload))
    _require_time(spec, cost, service.settings.max_fit_seconds)
    dataset = source if isinstance(source, str) else new_id()
    with begin_exclusive(service.engine) as connection:
        if earlier := _admit(service, connection, receipt):
            return earlier
        if isinstance(source, Upload):
            datasets.add(connection, dataset, source, kept=False, **profile)
        service.fits.submit(connection, model, dataset=dataset, method=spec.method, card=card, chunks=chunks, cost=cost)
        if receipt:
            models.add_receipt(connection, receipt.key, receipt.request, model)
    service.announce_fit()
    logger.info("Model %s: queued", model)
    return model


def has_ended(service: Service, model: str) -> bool:
    """Whether the fit has succeeded, failed or been cancelled."""
    with service.engine.connect() as connection:
        return models.summary(connection, model)["status"] not in models.UNFINISHED


async def wait(service: Service, model: str, seconds: float) -> None:
    """Return when the fit has ended, the seconds have passed or the service is stopping. It holds no thread."""
    started = time.monotonic()
    while (waited := time.monotonic() - started) < seconds and not service.stopping:
        if await asyncio.to_thread(has_ended, service, model):
            return
        # Often at first, so that waiting adds at most about a tenth to a short fit.
        await asyncio.sleep(min(max(0.015, waited / 10), 0.25, seconds - waited))


def cancel(service: Service, model: str) -> None:
    """Stop a queued or running fit. One that has ended is left as it is."""
    service.fits.stop(model, "cancelled")


def _admit(service: Service, connection: sa.Connection, receipt: Receipt | None) -> str | None:
    """The model that this request has already made, or else None if the queue has room."""
    if receipt and (earlier := receipt.earlier_model(connection)):
        return earlier
    most = service.settings.max_queued_fits
    if sum(models.count_by_status(connection, models.UNFINISHED).values()) >= most:
        remedy = "Try again later, cancel some, or raise RXRULE_MAX_QUEUED_FITS."
        raise QueueFullError(f"The queue is full, at {most:,} unfinished fits. {remedy}")
    return None


def _require_time(spec: Spec, cost: float, most_seconds: float) -> None:
    """Refuse a fit that would pass the limit even if its estimate is several times too high."""
    if cost > MARGIN * most_seconds:
        field = "resamples" if "bootstrap" in spec.evaluation else "method"
        message = f"This fit would take about {cost:,.0f} seconds of work, and the limit is {most_seconds:,g}."
        raise InputError(f"{message} {SHORTER}", field=field)


def _check(table: DataFrame, spec: Spec, is_new: bool) -> tuple[str, int, float, dict[str, Any]]:
    """The card, the number of chunks, the expected seconds and, for a table that is not stored yet, its profile."""
    analysis = prepare(table, spec)
    card = analysis.card
    cost = refits(spec, card.data.used) * refit_seconds(spec, analysis.options, card.data.used, len(card.markers))
    return card.model_dump_json(), count_chunks(analysis), cost, profile_of(table) if is_new else {}
