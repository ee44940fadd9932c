import os
import resource
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.service.faults import FIT, survive, undisturbed
from tests.service.processes import Command, Server, until
from tests.service.support import ended, refusal, submit


def test_fits_end_with_the_same_numbers_through_random_kills(tmp_path, database_url):
    assert survive(tmp_path, database_url, ["child", "child", "worker"])["worker"] == 1


def test_processes_that_migrate_at_once_all_succeed(tmp_path, database_url):
    commands = [Command(tmp_path, database_url, "migrate") for _ in range(2)]
    assert [command.process.wait(120) for command in commands] == [0, 0], [command.log for command in commands]


def test_while_sqlite_cannot_write_clients_get_503_and_no_accepted_fit_is_lost(tmp_path):
    with Server(tmp_path, "sqlite:///rxrule.db", "--workers", "1") as server:
        writers = [server.process, *server.process.children()]
        model = submit(server.client, FIT)
        for process in writers:
            process.rlimit(resource.RLIMIT_FSIZE, (20_000, resource.RLIM_INFINITY))
        response = server.client.post("/fit", json=FIT)
        refusal(response, 503)
        assert response.headers["retry-after"]
        until(lambda: "waiting for the database" in server.log)
        for process in writers:
            process.rlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
        assert ended(server.client, model)["evaluation"] == undisturbed()
        assert server.client.get("/models").json()["total"] == 1


@pytest.fixture
def cluster():
    """A PostgreSQL of the test's own, on a private socket: its URL, and a way to stop and start it."""
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not programs:
        pytest.skip("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        shutil.chown(folder, user or os.geteuid())

        def control(*words):
            command = [programs[-1] / "pg_ctl", "-s", "-D", "data", "-l", "log", *words]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        control("init", "-o", "-U postgres --auth trust -E UTF8 --no-locale --no-sync")
        control("start", "-o", f"-c listen_addresses= -k {folder}")
        yield f"postgresql://postgres@/postgres?host={folder}", control
        control("stop", "-m", "immediate")


def test_no_accepted_fit_is_lost_when_postgresql_crashes_and_restarts(tmp_path, cluster):
    url, control = cluster
    with Server(tmp_path, url, "--workers", "1") as server:
        accepted = [submit(server.client, FIT) for _ in range(3)]
        control("stop", "-m", "immediate")
        try:
            response = server.client.post("/fit", json=FIT)
            refusal(response, 503)
            assert response.headers["retry-after"]
            assert [server.client.get(path).status_code for path in ("/health", "/health/live")] == [503, 200]
        finally:
            control("restart")
        assert [ended(server.client, model)["evaluation"] for model in accepted] == [undisturbed()] * 3
