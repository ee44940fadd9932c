"""/cds-bindings: an administrator publishes a model as a CDS service."""

from datetime import datetime

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from rxrule.http import openapi
from rxrule.http.bodies import Fields
from rxrule.http.cds import examples
from rxrule.http.cds.examples import ServiceId
from rxrule.http.dependencies import TheService
from rxrule.http.paging import Limit, Offset, Page, next_page
from rxrule.service.cds.binding import Binding
from rxrule.service.fields import validated
from rxrule.service.operations import cds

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
    rows, total = cds.page(service, limit=limit, offset=offset)
    following = next_page(request, limit=limit, offset=offset, total=total)
    return Bindings(bindings=[Published(**row) for row in rows], total=total, next=following)


@router.put(
    "/{id}",
    responses={201: {"model": Published, "description": "It is new."}},
    openapi_extra=openapi.body(openapi.refer(Binding), {"The demo model": examples.BINDING}),
)
def publish_cds_binding(service: TheService, id: ServiceId, fields: Fields, response: Response) -> Published:
    """Publish a model as a CDS service, or replace the binding of one. It is checked against the model's markers."""
    row, is_new = cds.publish(service, id, validated(Binding, fields))
    if is_new:
        response.status_code = 201
    return Published(**row)


@router.get("/{id}")
def read_cds_binding(service: TheService, id: ServiceId) -> Published:
    """The binding, with every default filled in."""
    return Published(**cds.describe(service, id))


@router.delete("/{id}", status_code=204)
def delete_cds_binding(service: TheService, id: ServiceId) -> None:
    """Withdraw the service and delete its feedback. The model stays."""
    cds.withdraw(service, id)


@router.get("/{id}/feedback")
def count_cds_feedback(service: TheService, id: ServiceId) -> FeedbackCounts:
    """What clinicians did with the service's cards."""
    return FeedbackCounts(**cds.count_feedback(service, id))
