"""What surrounds every request: access, its turn, the log line, the metric and the answer to a fault."""

import logging
import random
import re
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from http import HTTPMethod

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rxrule.http.access import HEALTH, Access
from rxrule.http.metrics import Metrics
from rxrule.http.turns import Turn, Turns
from rxrule.service.logs import request_id

# Operators filter their logs by this name.
logger = logging.getLogger("rxrule.api")

# A log line costs a good part of a recommendation, and these come by the thousand.
_FREQUENT = {"/recommend", "/score", "/metrics", *HEALTH}
_METHODS = frozenset(HTTPMethod)
# A caller's own id is logged, so it is taken only in a form that cannot be a name or a record number.
_UUID = re.compile(rb"[0-9a-fA-F]{8}(-?[0-9a-fA-F]{4}){3}-?[0-9a-fA-F]{12}")
_ALWAYS = ((b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff"))


@dataclass
class Guard:
    """The outermost middleware. Plain ASGI, since Starlette's `BaseHTTPMiddleware` would halve the request rate."""

    app: ASGIApp
    access: Access
    metrics: Metrics
    turns: Turns
    error_response: Callable[[Request, Exception], Awaitable[Response]]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status = time.perf_counter(), 0
        headers = dict(scope["headers"])
        given = headers.get(b"x-request-id")
        identifier = given.decode() if given and _UUID.fullmatch(given) else f"{random.getrandbits(128):032x}"
        request_id.set(identifier)

        turn = Turn(self.turns, scope, receive, int(headers.get(b"content-length", 0)))

        async def send_and_note(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                # Now, or a client that is slow to read would keep others waiting.
                turn.end()
                message["headers"] = [*message.get("headers", ()), *_ALWAYS, (b"x-request-id", identifier.encode())]
            await send(message)

        try:
            role = await self.access.admit(scope["method"], scope["path"], scope["http_version"], headers)
            scope.setdefault("state", {}).update(role=role, turn=turn)
            await turn.begin()
            await self.app(scope, turn.receive, send_and_note)
        except Exception as error:
            response = await self.error_response(Request(scope), error)
            if response.status_code == 500:
                logger.exception("A request raised an exception")
            if not status:
                await response(scope, receive, send_and_note)
        finally:
            turn.end()
        self._record(scope, status, time.perf_counter() - started)
        return None

    def _record(self, scope: Scope, status: int, seconds: float) -> None:
        # The route's pattern, never the path or query as sent: those can hold a patient's values.
        route = scope["path"] if scope["path"] in _FREQUENT else getattr(scope.get("route"), "path", "-")
        method = scope["method"] if scope["method"] in _METHODS else "-"
        self.metrics.request_seconds(method, route, status).observe(seconds)
        level = logging.DEBUG if status == 200 and route in _FREQUENT else logging.INFO
        if logger.isEnabledFor(level):
            facts = {"method": method, "route": route, "status": status, "ms": round(1000 * seconds, 1)}
            logger.log(level, "%s %s %d %.1f ms", *facts.values(), extra={"facts": facts})
