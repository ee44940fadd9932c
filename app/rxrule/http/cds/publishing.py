"""/cds-bindings: an administrator publishes a model as a CDS service."""

from datetime import datetime

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from rxrule.http.api import openapi
from rxrule.http.api.bodies import Fields, validated
from rxrule.http.api.paging import Limit, Offset, Page, next_page
from rxrule.http.api.service import TheService
from rxrule.http.cds import examples
from rxrule.http.cds.binding import Binding
from rxrule.http.cds.examples import ServiceId
from rxrule.service.store import cds

router = APIRouter(prefix="/cds-bindings", tags=["CDS Hooks"])


class Published(BaseModel):
    id: str = Field(description="The service is at /cds-services/{id}.")
    created_at: datetime
    binding: Binding


class Bindings(Page):
    bindings: list[Published]


class FeedbackCounts(BaseModel):
    """How many cards had each outcome."""

    accepted: int = 0
    overridden: int = 0


@router.get("")
def list_cds_bindings(service: TheService, request: Request, limit: Limit = 50, offset: Offset = 0) -> Bindings:
    """Newest first."""
    with service.engine.connect() as connection:
        rows, total = cds.page(connection, limit=limit, offset=offset)
    following = next_page(request, limit=limit, offset=offset, total=total)
    return Bindings(bindings=[Published(**row) for row in rows], total=total, next=following)


@router.put(
    "/{id}",
    responses={201: {"model": Published, "description": "It is new."}},
    openapi_extra=openapi.body(openapi.refer(Binding), {"The demo model": examples.BINDING}),
)
async def publish_cds_binding(service: TheService, id: ServiceId, fields: Fields, response: Response) -> Published:
    """Publish a model as a CDS service, or replace the binding of one. It is checked against the model's markers."""
    binding = validated(Binding, fields)
    _, model = await service.cache.resolve(binding.model)
    binding.for_model(model)

    def store() -> Published:
        with service.engine.begin() as connection:
            if cds.publish(connection, id, binding.model_dump(mode="json")):
                response.status_code = 201
            return Published(**cds.read(connection, id))

    return await run_in_threadpool(store)


@router.get("/{id}")
def read_cds_binding(service: TheService, id: ServiceId) -> Published:
    """The binding, with every default filled in."""
    with service.engine.connect() as connection:
        return Published(**cds.read(connection, id))


@router.delete("/{id}", status_code=204)
def delete_cds_binding(service: TheService, id: ServiceId) -> None:
    """Withdraw the service and delete its feedback. The model stays."""
    with service.engine.begin() as connection:
        cds.delete(connection, id)


@router.get("/{id}/feedback")
def count_cds_feedback(service: TheService, id: ServiceId) -> FeedbackCounts:
    """What clinicians did with the service's cards."""
    with service.engine.connect() as connection:
        cds.read(connection, id)
        return FeedbackCounts(**cds.feedback_counts(connection, id))
