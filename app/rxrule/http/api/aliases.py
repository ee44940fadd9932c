"""Stable names for models, so that a client need not change when its model is replaced."""

import re
import time
from datetime import datetime
from typing import Annotated

from fastapi import APIRouter, Path, Request
from pydantic import BaseModel, ConfigDict, Field

from rxrule.errors import InputError
from rxrule.http.api import demo, openapi
from rxrule.http.api.bodies import Fields, validated
from rxrule.http.api.cache import LEASE_SECONDS, require_ready
from rxrule.http.api.paging import Limit, Offset, Page, next_page
from rxrule.http.api.service import TheService
from rxrule.service.store import aliases

router = APIRouter(prefix="/aliases", tags=["Aliases"])

AliasName = Annotated[
    str, Path(pattern=r"^[a-z0-9][a-z0-9._-]{0,63}$", openapi_examples={"demo": {"value": "adjuvant-chemo"}})
]
_MODEL_ID = re.compile(r"[0-9a-f]{16}")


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
    if _MODEL_ID.fullmatch(id) or id in (demo.MODEL, demo.OTHER_MODEL, demo.SCORE_MODEL):
        raise InputError(f'"{id}" could be taken for a model\'s id. Choose another name.', field="id")
    model = validated(AliasTarget, fields).model
    with service.engine.begin() as connection:
        require_ready(connection, model)
        aliases.point(connection, id, model)
        alias = Alias(**aliases.read(connection, id))
    time.sleep(LEASE_SECONDS)
    return alias


@router.get("")
def list_aliases(service: TheService, request: Request, limit: Limit = 50, offset: Offset = 0) -> Aliases:
    """Newest first."""
    with service.engine.connect() as connection:
        rows, total = aliases.page(connection, limit=limit, offset=offset)
    following = next_page(request, limit=limit, offset=offset, total=total)
    return Aliases(aliases=[Alias(**row) for row in rows], total=total, next=following)


@router.get("/{id}")
def read_alias(service: TheService, id: AliasName) -> Alias:
    """The model that an alias points to."""
    with service.engine.connect() as connection:
        return Alias(**aliases.read(connection, id))


@router.delete("/{id}", status_code=204)
def delete_alias(service: TheService, id: AliasName) -> None:
    """Delete the name. Its model stays."""
    with service.engine.begin() as connection:
        aliases.delete(connection, id)
    time.sleep(LEASE_SECONDS)
