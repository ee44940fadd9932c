"""Fitting models, and looking after them."""

import asyncio
import time
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import BaseModel, Field
from pydantic_core import from_json
from starlette.concurrency import run_in_threadpool

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.fitting.loading import from_bytes
from rxrule.http.api import idempotency, openapi
from rxrule.http.api.bodies import MULTIPART, Fields, answer, media_type, read_fields, take_file, take_source
from rxrule.http.api.cache import LEASE_SECONDS, require_ready
from rxrule.http.api.paging import Limit, Offset, Page, next_page
from rxrule.http.api.service import Service, TheService
from rxrule.model.card import Card
from rxrule.service.store import aliases, models
from rxrule.service.store.tables import new_id

router = APIRouter(tags=["Models"])

Wait = Annotated[float, Query(ge=0, le=3600, description="Answer when the fit has ended, or after this many seconds.")]
IdempotencyKey = Annotated[
    str | None,
    Header(
        alias=idempotency.HEADER,
        min_length=1,
        max_length=255,
        description="Any text that is new for each fit. A retry with the same key gets the same model.",
    ),
]


class ModelSummary(BaseModel):
    id: str
    created_at: datetime
    dataset: str | None = Field(description="Null for an imported model, and once the dataset is deleted.")
    method: str
    status: models.Status
    progress: float = Field(ge=0, le=1)
    error: str | None = Field(description="Why the fit failed, and what to do.")


class StoredModel(Card, ModelSummary):
    """A treatment rule. Until it is ready, `evaluation` is null."""


class StoredDiagnosticModel(DiagnosticCard, ModelSummary):
    """A diagnostic score. Until it is ready, `evaluation` is null."""


class Models(Page):
    models: list[ModelSummary]


Stored = StoredModel | StoredDiagnosticModel


def _view(service: Service, model: str) -> dict[str, Any]:
    with service.engine.connect() as connection:
        row = dict(models.describe(connection, model))
    card: dict[str, Any] = from_json(row.pop("card"))
    return row | card


def _id_of(service: Service, name: str) -> str:
    with service.engine.connect() as connection:
        return aliases.resolve(connection, name)


async def _view_after(service: Service, model: str, wait: float) -> dict[str, Any]:
    started = time.monotonic()
    while (waited := time.monotonic() - started) < wait and not service.stopping:
        if await run_in_threadpool(service.status, model) not in models.UNFINISHED:
            break
        # Often at first, so that waiting adds at most about a tenth to a short fit.
        await asyncio.sleep(min(max(0.015, waited / 10), 0.25, wait - waited))
    return await run_in_threadpool(_view, service, model)


@router.post(
    "/fit",
    status_code=202,
    response_model=Stored,
    response_description="Accepted. `Location` names the model.",
    responses={200: {"model": Stored, "description": "The fit ended within `wait`: see `status`."}},
    openapi_extra=openapi.fit_body(),
)
async def fit(service: TheService, fields: Fields, wait: Wait = 0, key: IdempotencyKey = None) -> Response:
    """Fit a model in the background. Whatever can be checked is refused here, before anything is stored."""
    model = await run_in_threadpool(service.submit, take_source(fields), fields, new_id(), key)
    view = await _view_after(service, model, wait)
    ended = wait > 0 and view["status"] not in models.UNFINISHED
    return answer(view, 200 if ended else 202, {"Location": f"/models/{model}"})


@router.get("/models")
def list_models(
    service: TheService,
    request: Request,
    status: models.Status | None = None,
    dataset: str | None = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Models:
    """Newest first."""
    with service.engine.connect() as connection:
        rows, total = models.page(connection, limit=limit, offset=offset, status=status, dataset=dataset)
    following = next_page(request, limit=limit, offset=offset, total=total)
    return Models(models=[ModelSummary(**row) for row in rows], total=total, next=following)


@router.post("/models/import", status_code=201, response_model=Stored, openapi_extra=openapi.import_body())
async def import_model(service: TheService, request: Request) -> Response:
    """Store a file from GET /models/{id}/export or from `model.save`, under a new id."""
    if media_type(request) == MULTIPART:
        content = take_file(await read_fields(request)).content
    else:
        content = await request.body()
    model = new_id()

    def store() -> dict[str, Any]:
        card = from_bytes(content).card
        with service.engine.begin() as connection:
            models.add_ready(connection, model, method=card.spec.method, card=card.model_dump_json(), content=content)
        return _view(service, model)

    return answer(await run_in_threadpool(store), 201, {"Location": f"/models/{model}"})


@router.get("/models/{id}", response_model=Stored)
async def read_model(service: TheService, id: openapi.ModelId, wait: Wait = 0) -> Response:
    """The fit's status, who was analysed and, once it is ready, whether the rule is worth using."""
    return answer(await _view_after(service, await run_in_threadpool(_id_of, service, id), wait))


@router.get("/models/{id}/schema")
async def read_patient_schema(service: TheService, id: openapi.ModelId) -> dict[str, Any]:
    """The JSON Schema of a patient for this model."""
    model_id, model = await service.cache.resolve(id)
    return await run_in_threadpool(model.patients.json_schema) | {"x-model": model_id}


@router.get(
    "/models/{id}/export",
    response_class=Response,
    responses={200: {"description": "The model file.", "content": openapi.BINARY}},
)
def export_model(service: TheService, id: openapi.ModelId) -> Response:
    """The model as one file, for POST /models/import or `rxrule.load`. It holds no patient's row."""
    with service.engine.connect() as connection:
        id = aliases.resolve(connection, id)
        require_ready(connection, id)
        content = models.content_of(connection, id)
    headers = {"Content-Disposition": f'attachment; filename="{id}.rxrule"'}
    return Response(content, media_type="application/octet-stream", headers=headers)


@router.post("/models/{id}/cancel", response_model=Stored)
def cancel_fit(service: TheService, id: openapi.ModelId) -> Response:
    """Stop a queued or running fit. One that has ended is left as it is: `status` tells which happened."""
    service.fits.stop(id, "cancelled")
    return answer(_view(service, id))


@router.delete("/models/{id}", status_code=204)
async def delete_model(service: TheService, id: openapi.ModelId) -> None:
    """Delete a model, stopping its fit. Once this has answered, no API process serves it."""
    await run_in_threadpool(service.delete_model, id)
    await asyncio.sleep(LEASE_SECONDS)
