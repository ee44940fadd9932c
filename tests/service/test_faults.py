import errno
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from rxrule.service.jobs.queue import RESTARTS
from rxrule.service.settings import Settings
from tests.service.faults import FIT, survive, undisturbed
from tests.service.processes import Command, Server, until
from tests.service.support import ended, refusal, submit

pytestmark = pytest.mark.slow


def test_fits_end_with_the_same_numbers_through_random_kills(tmp_path, database_url):
    """RXRULE_TEST_KILLS=50 makes it a soak test, which kills the server too."""
    kills = int(os.environ.get("RXRULE_TEST_KILLS", 0))
    victims = random.Random(0).choices(["child", "worker", "server"], k=kills) or ["child", "child", "worker"]
    assert survive(tmp_path, database_url, victims) == Counter(victims)


def test_a_job_that_keeps_killing_its_worker_fails_and_the_job_beside_it_ends(database_url):
    command = [sys.executable, "-m", "tests.service.fatal_job", Settings(database_url=database_url).database_url]
    printed = subprocess.run(command, cwd=Path(__file__).parents[2], check=True, stdout=subprocess.PIPE, text=True)
    events = Counter(printed.stdout.splitlines())
    assert (events["fatal began"], events["fatal failed"]) == (RESTARTS + 1, 1)
    assert (events["harmless ended"], events["harmless failed"]) == (1, 0)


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


@contextmanager
def own_postgresql(folder):
    """A PostgreSQL of the test's own, on a private socket: its URL, and a way to stop and start it."""
    programs = sorted(Path("/usr/lib/postgresql").glob("*/bin"))
    if not programs:
        pytest.skip("PostgreSQL is not installed")
    user = "postgres" if os.geteuid() == 0 else None
    shutil.chown(folder, user or os.geteuid())

    def control(*words):
        command = [programs[-1] / "pg_ctl", "-s", "-D", "data", "-l", "log", *words]
        subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

    control("init", "-o", "-U postgres --auth trust -E UTF8 --no-locale --no-sync")
    control("start", "-o", f"-c listen_addresses= -k {folder}")
    try:
        yield f"postgresql://postgres@/postgres?host={folder}", control
    finally:
        control("stop", "-m", "immediate")


@pytest.fixture
def cluster():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, own_postgresql(folder) as running:
        yield running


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


@pytest.fixture
def small_disk():
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=96m,mode=755", "tmpfs", folder], check=False).returncode:
            pytest.skip("a tmpfs cannot be mounted")
        yield Path(folder)
        subprocess.run(["umount", folder], check=True)


def test_while_postgresqls_disk_is_full_clients_get_503_and_no_accepted_fit_is_lost(tmp_path, small_disk):
    with own_postgresql(small_disk) as (url, _), Server(tmp_path, url, "--workers", "1") as server:
        accepted, filler = [submit(server.client, FIT) for _ in range(2)], small_disk / "filler"
        with pytest.raises(OSError, match=os.strerror(errno.ENOSPC)):
            filler.write_bytes(bytes(shutil.disk_usage(small_disk).total))
        # Pages that PostgreSQL already has may hold a few more.
        while (response := server.client.post("/fit", json=FIT)).status_code == 202:
            accepted.append(response.json()["id"])
        refusal(response, 503)
        assert response.headers["retry-after"]
        # If the disk filled before a job was taken, it is the job engine that fails to write.
        until(lambda: "waiting for the database" in server.log or "UPDATE dbos.workflow_status" in server.log)
        filler.unlink()
        assert [ended(server.client, model)["evaluation"] for model in accepted] == [undisturbed()] * len(accepted)
        assert server.client.get("/models").json()["total"] == len(accepted)
