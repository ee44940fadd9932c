"""Lists, a page at a time, newest first."""

from typing import Annotated
from urllib.parse import urlencode

from fastapi import Query, Request
from pydantic import BaseModel, Field

Limit = Annotated[int, Query(ge=1, le=1000, description="The most to return.")]
Offset = Annotated[int, Query(ge=0, le=10**9, description="How many to pass over.")]


class Page(BaseModel):
    total: int = Field(description="How many there are on all pages.")
    next: str | None = Field(description="The path of the next page, or null on the last.")


def next_page(request: Request, *, limit: int, offset: int, total: int) -> str | None:
    query = urlencode({**request.query_params, "offset": offset + limit})
    return f"{request.scope['path']}?{query}" if offset + limit < total else None
