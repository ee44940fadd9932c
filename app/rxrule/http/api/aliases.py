"""Stable names for models, so that a client need not change when its model is replaced."""

from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Path, Request
from pydantic import BaseModel, ConfigDict, Field

from rxrule.http import openapi
from rxrule.http.bodies import Fields
from rxrule.http.dependencies import TheService
from rxrule.http.paging import Limit, Offset, Page, next_page
from rxrule.service import demo
from rxrule.service.fields import validated
from rxrule.service.operations import aliases

router = APIRouter(prefix="/aliases", tags=["Aliases"])

AliasName = Annotated[str, Path(pattern=f"^{aliases.NAME}$", openapi_examples={"demo": {"value": "adjuvant-chemo"}})]


class AliasTarget(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str = Field(description="The id of a ready model.")


class Alias(AliasTarget):
    id: str
    created_at: datetime


class Aliases(Page):
    aliases: list[Alias]


@router.put("/{id}", openapi_extra=openapi.body(openapi.refer(AliasTarget), {"The demo": {"model": demo.MODEL}}))
def point_alias(service: TheService, id: AliasName, fields: Fields) -> Alias:
    """Make an alias, or move it. Once this has answered, every API process follows it."""
    return Alias(**aliases.point(service, id, validated(AliasTarget, fields).model))


@router.get("")
def list_aliases(service: TheService, request: Request, limit: Limit = 50, offset: Offset = 0) -> Aliases:
    """Newest first."""
    rows, total = aliases.page(service, limit=limit, offset=offset)
    following = next_page(request, limit=limit, offset=offset, total=total)
    return Aliases(aliases=[Alias(**row) for row in rows], total=total, next=following)


@router.get("/{id}")
def read_alias(service: TheService, id: AliasName) -> Alias:
    """The model that an alias points to."""
    return Alias(**aliases.describe(service, id))


@router.delete("/{id}", status_code=204)
def delete_alias(service: TheService, id: AliasName) -> None:
    """Delete the name. Its model stays."""
    aliases.delete(service, id)
