"""Frozen processes, long locks, PgBouncer, large files, newer databases, races and the container's settings."""

import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
import yaml
from dbos import DBOS

from rxrule.cli.main import main
from rxrule.service.jobs import queue
from rxrule.service.settings import Settings
from rxrule.service.store import database, datasets, workers
from rxrule.service.upload import Upload
from tests.service.conftest import POSTGRES, new_database
from tests.service.faults import FIT, undisturbed
from tests.service.processes import Server, is_gone, kill, until
from tests.service.support import QUICK, connected, ended, fit, submit


@pytest.mark.slow
def test_a_frozen_worker_and_a_killed_template_are_replaced(tmp_path, database_url):
    with Server(tmp_path, database_url, "--workers", "1", takeover_seconds=2) as server:
        model = submit(server.client, FIT)
        [worker] = server.workers()
        until(server.fitting_children)
        kill(worker, signal.SIGSTOP)
        assert ended(server.client, model)["evaluation"] == undisturbed()
        assert is_gone(worker)
        [template] = set(server.process.children()) - set(server.workers())
        kill(template)
        assert fit(server.client, FIT)["evaluation"] == undisturbed()
        assert server.client.get("/health").json() == {"status": "ok", "workers": 1}


@pytest.mark.slow
def test_a_long_lock_on_sqlite_makes_no_worker_look_dead(tmp_path):
    url = f"sqlite:///{tmp_path}/rxrule.db"
    with Server(tmp_path, url, "--workers", "2", takeover_seconds=3) as server, connected(url) as engine:
        until(lambda: server.client.get("/health").json()["workers"] == 2)
        with closing(sqlite3.connect(tmp_path / "rxrule.db", timeout=30)) as other:
            other.execute("CREATE TABLE forgotten (id)")
            other.execute(
                "CREATE TRIGGER note AFTER DELETE ON workers BEGIN INSERT INTO forgotten VALUES (old.id); END"
            )
            other.execute("BEGIN IMMEDIATE")
            time.sleep(4.5)
            assert server.client.get("/health").json() == {"status": "ok", "workers": 2}
            other.rollback()
            with engine.connect() as connection:
                until(lambda: len(workers.alive(connection, 3)) == 2)
            assert other.execute("SELECT * FROM forgotten").fetchall() == []


@pytest.fixture
def bounced(tmp_path):
    """An empty database's URL, and its URL through a PgBouncer in transaction mode, on a private socket."""
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")
    if not POSTGRES or not program:
        pytest.skip("PostgreSQL and PgBouncer are needed")
    with new_database("postgresql", tmp_path) as direct, tempfile.TemporaryDirectory(dir="/tmp") as folder:
        url, user = sa.make_url(direct), "postgres" if os.geteuid() == 0 else None
        server = f"host={url.query.get('host', url.host)} port={url.port or 5432} user={url.username}"
        password = f" password={url.password}" if url.password else ""
        # Round robin, so that one client's transactions do land on different server connections.
        Path(folder, "pool.ini").write_text(
            f"[databases]\npooled = {server} dbname={url.database}{password}\n[pgbouncer]\nunix_socket_dir = {folder}\n"
            "listen_port = 6432\nauth_type = any\npool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 4\n"
        )
        shutil.chown(folder, user or os.geteuid())
        with subprocess.Popen([program, "--quiet", "pool.ini"], cwd=folder, user=user) as pool:
            try:
                until(Path(folder, ".s.PGSQL.6432").exists)
                yield direct, f"postgresql://{url.username}@/pooled?host={folder}&port=6432"
            finally:
                pool.kill()


@pytest.mark.slow
def test_behind_pgbouncer_migrations_leave_no_lock_and_fits_end(tmp_path, bounced):
    direct, pooled = bounced
    with connected(Settings(database_url=pooled).database_url) as engine, ThreadPoolExecutor(2) as pool:
        list(pool.map(queue.migrate, [engine] * 4))
    with connected(direct) as engine, engine.connect() as connection:
        here = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
        assert connection.scalar(sa.text(f"SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND {here}")) == 0
    with Server(tmp_path, pooled, "--workers", "1") as server:
        models = [submit(server.client, FIT) for _ in range(3)]
        assert [ended(server.client, model)["evaluation"] for model in models] == [undisturbed()] * 3
    assert faults_in(server.log, ("warning", "error")) == []


def test_the_job_engines_private_steps_make_the_schema_that_its_public_call_makes(database_url, tmp_path):
    def described(url):
        with connected(url) as engine:
            schema, found = None if engine.dialect.name == "sqlite" else "dbos", sa.inspect(engine)
            versions = sa.table("dbos_migrations", sa.column("version"), schema=schema)
            with engine.connect() as connection:
                version = connection.scalar(sa.select(versions))
            tables = sorted(set(found.get_table_names(schema)) - {"alembic_version", *tables_of_ours})
            return version, {name: [each["name"] for each in found.get_columns(name, schema)] for name in tables}

    tables_of_ours, other = datasets.datasets.metadata.tables, tmp_path / "other"
    other.mkdir()
    with connected(database_url) as engine:
        queue.migrate(engine)
    with new_database(sa.make_url(database_url).get_backend_name(), other) as url:
        DBOS.migrate(url)
        assert "workflow_status" in described(url)[1]
        assert described(database_url) == described(url)


def faults_in(log, levels):
    lines = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    return [line for line in lines if line["level"] in levels and "compiling" not in line["message"]]


@pytest.mark.parametrize("size", [0, 999, 1000, 3001])
def test_a_file_is_read_back_whole_from_pieces(database_url, monkeypatch, size):
    monkeypatch.setattr(database, "PIECE_BYTES", 1000)
    upload = Upload(random.Random(size).randbytes(size), "trial")
    with connected(database_url) as engine:
        database.migrate(engine)
        with engine.begin() as connection:
            datasets.add(connection, "trial", upload, rows=1, columns=[], warnings=[], kept=True)
            assert datasets.upload_of(connection, "trial") == upload


def test_a_database_from_a_newer_release_is_refused_in_words(database_url, monkeypatch):
    with connected(database_url) as engine:
        database.migrate(engine)
        with engine.begin() as connection:
            connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    monkeypatch.setenv("RXRULE_DATABASE_URL", database_url)
    monkeypatch.setattr("rxrule.cli.startup.configure_logs", lambda *_: None)
    with pytest.raises(SystemExit, match=r"newer release.*9999.*Upgrade rxrule"):
        main(["migrate"])


@pytest.mark.slow
def test_cancels_and_deletes_that_race_with_the_workers_log_no_error(server, client):
    earlier = len(server.log)

    def race(seed):
        rng = random.Random(seed)
        dataset = client.post("/datasets", json={"data": FIT["data"]}).json()["id"]
        evaluation = rng.choice([{"evaluation": "cross_fit", "repeats": 2}, {"evaluation": "bootstrap"}])
        model = submit(client, QUICK | {"dataset": dataset} | evaluation)
        time.sleep(rng.uniform(0, 0.5))
        calls = [
            ("POST", f"/models/{model}/cancel"),
            ("DELETE", f"/models/{model}"),
            ("DELETE", f"/datasets/{dataset}"),
        ]
        with ThreadPoolExecutor(3) as pool:
            return {answer.status_code for answer in pool.map(lambda call: client.request(*call), rng.sample(calls, 3))}

    with ThreadPoolExecutor(2) as pool:
        assert set().union(*pool.map(race, range(20))) <= {200, 204, 404}
    with connected(server.settings.database_url) as engine:
        until(queue.Queue(engine).is_empty)
    assert faults_in(server.log[earlier:], ("error",)) == []


def test_the_containers_get_every_setting_in_the_env_file():
    services = yaml.safe_load((Path(__file__).parents[3] / "docker-compose.yml").read_text())["services"]
    assert [services[name]["env_file"] for name in ("api", "worker")] == [".env"] * 2
