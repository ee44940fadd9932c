"""Every error as an RFC 9457 problem document."""

import errno
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError
from sqlalchemy.exc import IntegrityError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from rxrule.errors import InputError
from rxrule.service.jobs.child import ChildDiedError
from rxrule.service.store.database import UNAVAILABLE
from rxrule.service.store.tables import NotFoundError

MEDIA_TYPE = "application/problem+json"
_RETRY = {"Retry-After": "2"}


class Problem(BaseModel):
    """What went wrong and what to do about it (RFC 9457)."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="Where, what, and the remedy.")
    field: str | None = Field(default=None, description="The field or marker at fault.")
    column: str | None = Field(default=None, description="The data column at fault.")
    row: int | None = Field(default=None, description="The data row at fault.")


def problem(status: int, detail: str, **where: Any) -> Problem:
    return Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, **where)


def problem_of(error: InputError) -> Problem:
    return problem(422, str(error), field=error.field, column=error.column, row=error.row)


def respond(document: Problem, headers: Mapping[str, str] | None = None) -> Response:
    return Response(document.model_dump_json(exclude_none=True), document.status, headers, MEDIA_TYPE)


def as_input_error(error: ValidationError | RequestValidationError) -> InputError:
    faults = error.errors()[:5]
    # FastAPI starts each location with the part of the request: query, path or body.
    start = 1 if isinstance(error, RequestValidationError) else 0
    fields = [".".join(map(str, fault["loc"][start:])) for fault in faults]
    message = " ".join(f'"{field}": {fault["msg"]}.' for field, fault in zip(fields, faults, strict=True))
    return InputError(message, field=fields[0])


def response_to(error: Exception, method: str) -> Response:
    match error:
        case InputError():
            return respond(problem_of(error))
        case RequestValidationError():
            return respond(problem_of(as_input_error(error)))
        case NotFoundError():
            return respond(problem(404, str(error), field=error.kind))
        case HTTPException():
            bare = error.detail == HTTPStatus(error.status_code).phrase
            detail = f"There is no such call with {method}. See /docs for those there are." if bare else None
            return respond(problem(error.status_code, detail or error.detail), error.headers)
        case IntegrityError():
            return respond(problem(409, "Another request changed what this one uses. Check it, and try again."))
        case ClientDisconnect():
            return respond(problem(400, "The connection closed before the body ended. Send it again."))
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            return respond(problem(503, "The server's disk is full. Try again later."), _RETRY)
        case ChildDiedError():
            cause = "The process that worked on this request died, most likely killed for want of memory."
            return respond(problem(503, f"{cause} Try again, or send fewer rows or columns."), _RETRY)
        case _ if isinstance(error, UNAVAILABLE):
            return respond(problem(503, "The database is away, busy or full. Try again shortly."), _RETRY)
        case _:
            return respond(problem(500, "rxrule met a fault of its own. Report it with the server's log."))


async def _handle(request: Request, error: Exception) -> Response:
    return response_to(error, request.method)


def install(app: FastAPI) -> None:
    known = (InputError, RequestValidationError, NotFoundError, HTTPException, IntegrityError, ClientDisconnect)
    for kind in (*known, *UNAVAILABLE):
        app.add_exception_handler(kind, _handle)
