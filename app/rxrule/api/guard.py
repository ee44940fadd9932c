"""What surrounds every request: the size limit, the log line and the answer to a fault."""

import logging
import time
from dataclasses import dataclass

from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rxrule.api.problems import problem, respond

logger = logging.getLogger("rxrule.api")

# A log line costs a good part of a recommendation, and these come by the thousand.
_FREQUENT = {"/recommend", "/score", "/health"}


@dataclass
class Guard:
    """Plain ASGI, since Starlette's middleware class would halve the request rate."""

    app: ASGIApp
    max_body_bytes: int

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        started, status, received = time.perf_counter(), 0, 0

        async def receive_within_limit() -> Message:
            nonlocal received
            # Checked before the first read, so that a client that announces too much need not send it.
            self._check_size(int(dict(scope["headers"]).get(b"content-length", 0)))
            message = await receive()
            received += len(message.get("body", b""))
            self._check_size(received)
            return message

        async def send_and_note(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message.get("headers", ()), (b"cache-control", b"no-store")]
            await send(message)

        try:
            await self.app(scope, receive_within_limit, send_and_note)
        except Exception:
            logger.exception("A request raised an exception")
            if not status:
                fault = problem(500, "rxrule met a fault of its own. Report it with the server's log.")
                await respond(fault)(scope, receive, send_and_note)
        # The route's pattern, never the path or query as sent: those can hold a patient's values.
        route = scope["path"] if scope["path"] in _FREQUENT else getattr(scope.get("route"), "path", "-")
        level = logging.DEBUG if status == 200 and route in _FREQUENT else logging.INFO
        logger.log(level, "%s %s %d %.1f ms", scope["method"], route, status, 1000 * (time.perf_counter() - started))
        return None

    def _check_size(self, size: int) -> None:
        if size > self.max_body_bytes:
            remedy = "Send fewer rows or columns, or raise RXRULE_MAX_BODY_BYTES."
            raise HTTPException(413, f"The body is over the limit of {self.max_body_bytes:,} bytes. {remedy}")
