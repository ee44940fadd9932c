"""Every error as an RFC 9457 problem document."""

import errno
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from sqlalchemy.exc import IntegrityError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from rxrule.errors import InputError
from rxrule.service.errors import ConflictError, ForbiddenError, NotFoundError, NotReadyError, QueueFullError
from rxrule.service.fields import as_input_error
from rxrule.service.jobs.child import ChildDiedError
from rxrule.service.store.database import UNAVAILABLE

MEDIA_TYPE = "application/problem+json"
# These are answered inside all middleware, so that the answer gets its CORS headers. The guard catches the rest.
EXPECTED_ERRORS = (
    InputError,
    RequestValidationError,
    NotFoundError,
    ForbiddenError,
    ConflictError,
    QueueFullError,
    HTTPException,
    IntegrityError,
    ClientDisconnect,
    *UNAVAILABLE,
)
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


def problem_for(error: Exception, method: str) -> tuple[Problem, Mapping[str, str]]:
    """The document and the headers that answer an error. This is the one place where errors get their statuses."""
    match error:
        case InputError():
            return problem_of(error), {}
        case RequestValidationError():
            # FastAPI starts each location with the part of the request: query, path or body.
            return problem_of(as_input_error([(fault["loc"][1:], fault["msg"]) for fault in error.errors()])), {}
        case NotFoundError():
            return problem(404, str(error), field=error.kind), {}
        case ForbiddenError():
            return problem(403, str(error)), {}
        case NotReadyError():
            return problem(409, str(error)), {"Retry-After": "1"}
        case ConflictError():
            return problem(409, str(error)), {}
        case QueueFullError():
            return problem(429, str(error)), {"Retry-After": "10"}
        case HTTPException():
            from_router = error.detail == HTTPStatus(error.status_code).phrase
            no_call = f"There is no such call with {method}. See /docs for those there are."
            return problem(error.status_code, no_call if from_router else error.detail), error.headers or {}
        case IntegrityError():
            return problem(409, "Another request changed what this one uses. Check it, and try again."), {}
        case ClientDisconnect():
            return problem(400, "The connection closed before the body ended. Send it again."), {}
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            return problem(503, "The server's disk is full. Try again later."), _RETRY
        case ChildDiedError():
            cause = "The process that worked on this request died, most likely killed for want of memory."
            return problem(503, f"{cause} Try again, or send fewer rows or columns."), _RETRY
        case _ if isinstance(error, UNAVAILABLE):
            return problem(503, "The database is away, busy or full. Try again shortly."), _RETRY
        case _:
            return problem(500, "rxrule met a fault of its own. Report it with the server's log."), {}
