"""A problem document that answers a request for a page becomes a page, whichever layer raised it."""

from dataclasses import dataclass

from fastapi import Request
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from rxrule.http.api.problems import MEDIA_TYPE, Problem
from rxrule.http.pages.pages import page


@dataclass
class ErrorPages:
    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or not (scope["path"] in ("/", "/ui") or scope["path"].startswith("/ui/")):
            return await self.app(scope, receive, send)
        held: list[Message] = []

        async def send_unless_a_problem(message: Message) -> None:
            if held or Headers(raw=list(message.get("headers", ()))).get("content-type") == MEDIA_TYPE:
                held.append(message)
            else:
                await send(message)

        await self.app(scope, receive, send_unless_a_problem)
        if held:
            start, *body = held
            problem = Problem.model_validate_json(b"".join(part["body"] for part in body))
            response = page(Request(scope), "error", problem.status, problem=problem)
            replaced = {name for name, _ in response.raw_headers}
            response.raw_headers += [header for header in start["headers"] if header[0] not in replaced]
            await response(scope, receive, send)
        return None
