"""`rxrule serve`: the API and its local workers.

The port opens only once the API and a worker are warm, so no request ever waits for the compiler.
"""

import gc
import ipaddress
import logging
import socket
import sys
from collections.abc import Callable
from contextlib import suppress
from types import FrameType

import sqlalchemy as sa
import uvicorn

from rxrule.service.jobs.local import LocalWorkers
from rxrule.service.settings import Settings
from rxrule.service.store.database import UNAVAILABLE, erase_deleted
lazy from rxrule.http.api import demo as demo_models
lazy from rxrule.http.api.aside import prepare_children
lazy from rxrule.http.api.service import Service
lazy from rxrule.http.app import create_app
lazy from rxrule.service.warm_up import warm_up_serving

logger = logging.getLogger(__name__)


def _reserve_port(settings: Settings) -> socket.socket:
    """Bind without listening, so that a port in use is reported before the wait for warmth and not after it."""
    listener = socket.socket(socket.AF_INET6 if ":" in settings.host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((settings.host, settings.port))
    except OSError as error:
        sys.exit(f"rxrule: cannot listen on {settings.host}:{settings.port}: {error.strerror}. Set --host or --port.")
    return listener


def _address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    address = ipaddress.ip_address(host)
    if address.is_unspecified:
        return f"http://localhost:{port}"
    return f"http://[{host}]:{port}" if address.version == 6 else f"http://{host}:{port}"


def serve(settings: Settings, engine: sa.Engine, migrate: Callable[[sa.Engine], None], *, demo: bool) -> None:
    listener = _reserve_port(settings)
    # Access is decided by the address that was bound, whatever name stood for it.
    settings = settings.model_copy(update={"host": listener.getsockname()[0]})
    local_workers = LocalWorkers(engine, settings.workers)
    try:
        logger.info("Starting")
        local_workers.start_first()
        migrate(engine)
        # In case the last run was killed between a deletion and its erasure.
        with suppress(*UNAVAILABLE):
            erase_deleted(engine)
        local_workers.release_first()

        # The API's lazy imports load here, while the worker starts.
        service = Service(settings, engine)
        app = create_app(service)
        warm_up_serving(backwards=True)
        local_workers.await_first()
        if demo:
            demo_models.add(service, wait=settings.workers > 0)
        local_workers.start_rest()
        prepare_children()
        # A report is drawn in a thread, and one patient's request must not wait long for its turn.
        sys.setswitchinterval(0.001)
        gc.freeze()
        gc.enable()

        class Server(uvicorn.Server):
            def handle_exit(self, sig: int, frame: FrameType | None) -> None:
                service.stopping = True
                super().handle_exit(sig, frame)

        # uvicorn's own access log, and its log of WebSocket requests, would print patients' query strings.
        config = uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=10)
        listener.listen(config.backlog)
        address = _address(listener)
        print(f"rxrule is ready at {address}, with every call described at {address}/docs", flush=True)
        if settings.needs_key:
            print("Every call but /health needs a key. Make one with: rxrule keys create NAME --role admin", flush=True)
        if demo:
            print(demo_models.calls_to_try(address), flush=True)
        Server(config).run(sockets=[listener])
    finally:
        local_workers.stop()
