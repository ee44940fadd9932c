import os
import secrets
from contextlib import ExitStack, contextmanager

import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient

from rxrule.http.app import create_app
from rxrule.service.jobs import queue
from rxrule.service.settings import Settings
from rxrule.service.state import Service
from tests.service.processes import Server
from tests.service.support import connected

POSTGRES = os.environ.get("RXRULE_TEST_POSTGRES")
DATABASES = ["sqlite", "postgresql"] if POSTGRES else ["sqlite"]


@contextmanager
def new_database(kind, folder):
    if kind == "sqlite":
        yield f"sqlite:///{folder}/rxrule.db"
        return
    admin = sa.create_engine(Settings(database_url=POSTGRES).database_url, isolation_level="AUTOCOMMIT")
    name = f"rxrule_test_{secrets.token_hex(4)}"
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield admin.url.set(database=name).render_as_string(hide_password=False)
        finally:
            connection.exec_driver_sql(f"DROP DATABASE {name} WITH (FORCE)")
    admin.dispose()


@pytest.fixture(params=DATABASES)
def database_url(request, tmp_path):
    """An empty database of each kind."""
    with new_database(request.param, tmp_path) as url:
        yield url


@pytest.fixture(scope="session", params=DATABASES)
def server(request, tmp_path_factory):
    """`rxrule serve` with two workers and the demo models, on each kind of database."""
    folder = tmp_path_factory.mktemp("server")
    for name in ("statistics", "random", "signal"):
        (folder / f"{name}.py").write_text("raise SystemExit('A stray file was imported')")
    with (
        new_database(request.param, folder) as url,
        Server(folder, url, "--demo", "--workers", "2", max_body_bytes=2_000_000, log_level="debug") as running,
    ):
        yield running


@pytest.fixture
def api():
    """Starts an API in this process, with no worker: `api(url, **settings)` is its client."""
    with ExitStack() as stack:

        def start(url, **settings):
            engine = stack.enter_context(connected(url))
            queue.migrate(engine)
            service = Service(Settings(database_url=url, **settings), engine)
            return TestClient(create_app(service), base_url="http://127.0.0.1:8000")

        yield start


@pytest.fixture
def client(server):
    return server.client
