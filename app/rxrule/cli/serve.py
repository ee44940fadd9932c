"""`rxrule serve`: the API and its local workers.

The port opens only once the API and a worker are warm, so no request ever waits for the compiler.
"""

import argparse
import ipaddress
import logging
import re
import signal
import socket
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from types import FrameType
from urllib.parse import urlencode

lazy import uvicorn

from rxrule.cli import startup
from rxrule.cli.files import open_model
from rxrule.errors import InputError
lazy from rxrule.http.app import create_app
lazy from rxrule.service.demo import DATASET, MODEL
lazy from rxrule.service.errors import NotFoundError
lazy from rxrule.service.jobs.child import start_template
lazy from rxrule.service.jobs.local import LocalWorkers
lazy from rxrule.service.operations import aliases, demo, models
lazy from rxrule.service.settings import Settings
lazy from rxrule.service.state import Service
lazy from rxrule.service.store.database import UNAVAILABLE, erase_deleted
lazy from rxrule.service.warm_up import warm_up_serving
lazy from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", help="the address to listen on (default: 127.0.0.1)")
    parser.add_argument("--port", type=int, help="the port, or 0 for any free one (default: 8000)")
    parser.add_argument("--workers", type=int, help="how many local workers (default: one a core, at most 4)")
    parser.add_argument("--demo", action="store_true", help="fit a simulated trial and print calls to try")
    parser.add_argument(
        "--model",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="also serve this saved model, with the file's name as its alias; may be repeated",
    )


def _by_alias(paths: Sequence[Path]) -> dict[str, bytes]:
    """The files' contents. They are opened now, so that a bad one is reported before the warm-up."""
    contents = {}
    for path in paths:
        open_model(path)
        alias = "-".join(re.findall(aliases.NAME, path.stem.lower()))[:64] or "model"
        if alias in contents:
            raise InputError(f'Two files would be served as "{alias}". Rename one.', field="model")
        contents[alias] = path.read_bytes()
    return contents


def _add_model(service: Service, alias: str, content: bytes) -> None:
    """Point the alias at this file's model. A restart with the same file stores no second copy."""
    with suppress(NotFoundError):
        if models.export_file(service, alias)[1] == content:
            return
    model = models.import_file(service, content)
    try:
        aliases.point(service, alias, model)
    except InputError as error:
        models.delete(service, model)
        raise InputError(f"A model is served under its file's name, but {error}", field="model") from None


def _reserve_port(settings: Settings) -> socket.socket:
    """Bind without listening, so that a port in use is reported at once and not after the warm-up."""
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


def _calls_to_try(address: str) -> str:
    form = {"dataset": DATASET, **DEMO_SPEC, "markers": ",".join(DEMO_SPEC["markers"]), "method": "tree_boosting"}
    fields = " ".join(f"-F {name}={value}" for name, value in form.items())
    return f"""
The demo model is fitted to a SIMULATED trial of chemotherapy for breast cancer. It says nothing about real patients.

Ask about a patient:
  curl '{address}/recommend?{urlencode({"model": MODEL, **DEMO_PATIENT})}'

See whether the rule is worth using:
  curl '{address}/models/{MODEL}'

Fit another (for your own trial, put -F file=@trial.csv in place of the dataset):
  curl '{address}/fit?wait=60' {fields}
"""


def run(arguments: argparse.Namespace) -> None:
    startup.exit_at_once_on(signal.SIGTERM)
    settings, engine = startup.configure(host=arguments.host, port=arguments.port, workers=arguments.workers)
    startup.check_limits()
    saved = _by_alias(arguments.model)
    listener = _reserve_port(settings)
    # Access is decided by the address that was bound, whatever name stood for it.
    settings = settings.model_copy(update={"host": listener.getsockname()[0]})
    local_workers = LocalWorkers(engine, settings.workers)
    startup.exit_at_once_on(signal.SIGTERM, first=local_workers.stop_compiler)
    try:
        logger.info("Starting")
        local_workers.start_first()
        startup.migrate_or_exit(engine)
        # In case the last run was killed between a deletion and its erasure.
        with suppress(*UNAVAILABLE):
            erase_deleted(engine)
        local_workers.release_first()

        # The API's lazy imports load here, while the worker starts.
        service = Service(settings, engine)
        service.announce_fit = local_workers.announce_fit
        app = create_app(service)
        warm_up_serving(backwards=True)
        local_workers.await_first()
        if arguments.demo:
            demo.add(service, wait=settings.workers > 0)
        for alias, content in saved.items():
            _add_model(service, alias, content)
        local_workers.start_rest()
        # With the routes' modules loaded, since a child writes the answer to a large batch.
        start_template(create_app.__module__)

        class Server(uvicorn.Server):
            def handle_exit(self, sig: int, frame: FrameType | None) -> None:
                service.stopping = True
                super().handle_exit(sig, frame)

        # uvicorn's own access log, and its log of WebSocket requests, would print patients' query strings.
        config = uvicorn.Config(app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=10)
        server = Server(config)
        # From here there may be requests to finish, so the signal stops the server in order.
        signal.signal(signal.SIGTERM, server.handle_exit)
        listener.listen(config.backlog)
        address = _address(listener)
        print(f"rxrule is ready at {address}, with every call described at {address}/docs", flush=True)
        if settings.needs_key:
            print("Every call but /health needs a key. Make one with: rxrule keys create NAME --role admin", flush=True)
        for alias in saved:
            print(f"Serving {address}/models/{alias}: ask it with model={alias}", flush=True)
        if arguments.demo:
            print(_calls_to_try(address), flush=True)
        server.run(sockets=[listener])
    finally:
        local_workers.stop()
