"""Heavy requests take turns, and wait on the event loop with their bodies on disk.

So they can fill neither the threads, the database's connections nor the memory, and light requests never wait for them.
"""

import asyncio
import re
import threading
from collections import deque
from concurrent.futures import Future
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile
from typing import IO

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.types import Message, Receive, Scope

from rxrule.service.errors import QueueFullError
from rxrule.service.offload import LARGE_BYTES
from rxrule.service.settings import Settings

# These are heavy whatever their size, since they work on a whole trial, or draw. Any large body is heavy too.
_HEAVY = frozendict(
    GET=re.compile(r"/models/[^/]+/(report|export|figures/.+)|(/ui)?/compare"),
    POST=re.compile(
        r"/fit|/datasets|/evaluate|/models/import|/ui/trials(/[^/]+)?|/ui/models|(/ui)?/models/[^/]+/validate.*"
    ),
)
# A clinician is waiting for a card, and a whole problem list is often larger than LARGE_BYTES.
_HOOK, _LARGE_HOOK_BYTES = re.compile(r"/cds-services/[^/]+"), 2**22
# A body has stalled unless this much more of it, or its end, comes within each `stall_seconds`.
_PROGRESS_BYTES = 2**14
_PIECE_BYTES = 2**18


class Turns:
    """One API process's line of heavy requests."""

    def __init__(self, settings: Settings):
        self.settings = settings
        # Not asyncio's semaphore, which would tie the application to one event loop.
        self._lock, self._free, self._waiting = threading.Lock(), 2 * settings.cores, deque[Future[None]]()

    async def take(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            if len(self._waiting) >= self.settings.max_waiting_requests:
                remedy = "Try again shortly, send fewer at once, or raise RXRULE_MAX_WAITING_REQUESTS."
                raise QueueFullError(f"Too many uploads, fits and reports are waiting. {remedy}")
            self._waiting.append(turn := Future[None]())
        await asyncio.wrap_future(turn)

    def give_back(self) -> None:
        with self._lock:
            while self._waiting:
                if (turn := self._waiting.popleft()).set_running_or_notify_cancel():
                    return turn.set_result(None)
            self._free += 1
            return None


class Turn:
    """One request's passage. Its `receive` takes in the whole body, waits if the request is heavy, then hands it on."""

    def __init__(self, turns: Turns, scope: Scope, receive: Receive, announced_bytes: int):
        self._turns, self._receive, self._announced = turns, receive, announced_bytes
        self._method, heavy = scope["method"], _HEAVY.get(scope["method"])
        self._heavy = bool(heavy and heavy.fullmatch(scope["path"]))
        self._large_bytes = _LARGE_HOOK_BYTES if _HOOK.fullmatch(scope["path"]) else LARGE_BYTES
        self._body: IO[bytes] | None = None
        self._left, self._holding = 0, False

    async def begin(self) -> None:
        if self._heavy and self._method == "GET":
            await self._wait()

    async def receive(self) -> Message:
        if self._body is None:
            self._body = await self._spool()
            if self._heavy or self._left >= self._large_bytes:
                await self._wait()
        elif self._body.closed:
            return await self._receive()
        piece = self._body.read(_PIECE_BYTES)
        self._left -= len(piece)
        if self._left:
            # Reading never yields, so other requests would wait until all of a large form was parsed.
            await asyncio.sleep(0)
        else:
            self._body.close()
        return {"type": "http.request", "body": piece, "more_body": self._left > 0}

    def end(self) -> None:
        """Let the next heavy request begin. It may be called more than once."""
        if self._holding:
            self._holding = False
            self._turns.give_back()
        if self._body:
            self._body.close()

    async def _wait(self) -> None:
        if not self._holding:
            await self._turns.take()
            self._holding = True

    async def _spool(self) -> IO[bytes]:
        # Checked before the first read, so that a client that announces too much need not send it.
        self._check_size(self._announced)
        with ExitStack() as on_failure:
            body = on_failure.enter_context(SpooledTemporaryFile(LARGE_BYTES))
            while await self._spool_more(body):
                pass
            self._left = body.tell()
            body.seek(0)
            on_failure.pop_all()
            return body

    async def _spool_more(self, body: IO[bytes]) -> bool:
        """False once the body has ended."""
        seconds, enough = self._turns.settings.stall_seconds, body.tell() + _PROGRESS_BYTES
        try:
            async with asyncio.timeout(seconds):
                while body.tell() < enough:
                    message = await self._receive()
                    if message["type"] == "http.disconnect":
                        raise ClientDisconnect
                    body.write(message.get("body", b""))
                    self._check_size(body.tell())
                    if not message.get("more_body"):
                        return False
        except TimeoutError:
            detail = f"The body stalled for {seconds:g} seconds. Send it again, or raise RXRULE_STALL_SECONDS."
            raise HTTPException(408, detail, {"Connection": "close"}) from None
        return True

    def _check_size(self, size: int) -> None:
        if size > (most := self._turns.settings.max_body_bytes):
            remedy = "Send fewer rows or columns, or raise RXRULE_MAX_BODY_BYTES."
            raise HTTPException(413, f"The body is over the limit of {most:,} bytes. {remedy}")
