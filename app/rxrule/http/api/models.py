"""Fitting models, and looking after them."""

from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response
from pydantic import BaseModel, Field, create_model
from starlette.concurrency import run_in_threadpool

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.http import openapi
from rxrule.http.bodies import Fields, answer, read_model_file, take_source
from rxrule.http.dependencies import TheService
from rxrule.http.paging import Limit, Offset, Page, next_page
from rxrule.model.card import Card
from rxrule.report.marker_text import described_schema
from rxrule.service import idempotency
from rxrule.service.operations import fits, models
from rxrule.service.state import Service
from rxrule.service.store.models import UNFINISHED, Status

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
    status: Status
    progress: float = Field(ge=0, le=1)
    queue_place: int | None = Field(description="While queued: 1 if it is next among fits of its size.")
    expected_seconds: float | None = Field(description="Roughly, until it ends. Null once it has, or with no worker.")
    error: str | None = Field(description="Why the fit failed, and what to do.")


class Models(Page):
    models: list[ModelSummary]


def _view_schema(name: str, card: type[BaseModel], kind: str) -> Any:
    """For OpenAPI alone. Generated clients name their classes after `name`, so it must not change."""
    return create_model(
        name, __base__=(card, ModelSummary), __doc__=f"{kind}. Until it is ready, `evaluation` is null."
    )


_RULE_VIEW = _view_schema("StoredModel", Card, "A treatment rule")
_SCORE_VIEW = _view_schema("StoredDiagnosticModel", DiagnosticCard, "A diagnostic score")
_VIEW = _RULE_VIEW | _SCORE_VIEW


def _view(service: Service, model: str) -> dict[str, Any]:
    """A model as the API shows it: its status and its card, in one object."""
    row = models.describe(service, model)
    return {name: row[name] for name in ModelSummary.model_fields} | models.card_in(row).model_dump(mode="json")


async def _view_after(service: Service, model: str, wait: float) -> dict[str, Any]:
    await fits.wait(service, model, wait)
    return await run_in_threadpool(_view, service, model)


@router.post(
    "/fit",
    status_code=202,
    response_model=_VIEW,
    response_description="Accepted. `Location` names the model.",
    responses={200: {"model": _VIEW, "description": "The fit ended within `wait`: see `status`."}},
    openapi_extra=openapi.fit_body(),
)
async def fit(
    service: TheService, request: Request, fields: Fields, wait: Wait = 0, key: IdempotencyKey = None
) -> Response:
    """Fit a model in the background. Whatever can be checked is refused here, before anything is stored."""
    model = await run_in_threadpool(fits.submit, service, take_source(fields), fields, idempotency_key=key)
    # Waiting is not heavy.
    request.state.turn.end()
    view = await _view_after(service, model, wait)
    ended = wait > 0 and view["status"] not in UNFINISHED
    return answer(view, 200 if ended else 202, {"Location": f"/models/{model}"})


@router.get("/models")
def list_models(
    service: TheService,
    request: Request,
    status: Status | None = None,
    dataset: str | None = None,
    limit: Limit = 50,
    offset: Offset = 0,
) -> Models:
    """Newest first."""
    rows, total = models.page(service, limit=limit, offset=offset, status=status, dataset=dataset)
    following = next_page(request, limit=limit, offset=offset, total=total)
    return Models(models=[ModelSummary(**row) for row in rows], total=total, next=following)


@router.post("/models/import", status_code=201, response_model=_VIEW, openapi_extra=openapi.import_body())
async def import_model(service: TheService, request: Request) -> Response:
    """Store a file from GET /models/{id}/export or from `model.save`, under a new id."""
    model = await run_in_threadpool(models.import_file, service, await read_model_file(request))
    return answer(await run_in_threadpool(_view, service, model), 201, {"Location": f"/models/{model}"})


@router.get("/models/{id}", response_model=_VIEW)
async def read_model(service: TheService, id: openapi.ModelId, wait: Wait = 0) -> Response:
    """The fit's status, who was analysed and, once it is ready, whether the rule is worth using."""
    return answer(await _view_after(service, await run_in_threadpool(models.id_of, service, id), wait))


@router.get("/models/{id}/schema")
def read_patient_schema(service: TheService, id: openapi.ModelId) -> dict[str, Any]:
    """The JSON Schema of a patient for this model."""
    model_id, model = service.cache.get(id)
    return described_schema(model.card, model.patients.json_schema()) | {"x-model": model_id}


@router.get(
    "/models/{id}/export",
    response_class=Response,
    responses={200: {"description": "The model file.", "content": openapi.BINARY}},
)
def export_model(service: TheService, id: openapi.ModelId) -> Response:
    """The model as one file, for POST /models/import or `rxrule.load`. It holds no patient's row."""
    id, content = models.export_file(service, id)
    headers = {"Content-Disposition": f'attachment; filename="{id}.rxrule"'}
    return Response(content, media_type="application/octet-stream", headers=headers)


@router.post("/models/{id}/cancel", response_model=_VIEW)
def cancel_fit(service: TheService, id: openapi.ModelId) -> Response:
    """Stop a queued or running fit. One that has ended is left as it is: `status` tells which happened."""
    fits.cancel(service, id)
    return answer(_view(service, id))


@router.delete("/models/{id}", status_code=204)
def delete_model(service: TheService, id: openapi.ModelId) -> None:
    """Delete a model, stopping its fit. Once this has answered, no API process serves it."""
    models.delete(service, id)
