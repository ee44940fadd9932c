"""The workers that `rxrule serve` runs beside its API."""

import logging
import os
import subprocess
import sys
import threading
import time
from contextlib import suppress

import sqlalchemy as sa

from rxrule.service.store import workers
from rxrule.service.store.database import UNAVAILABLE

logger = logging.getLogger(__name__)


def _release(process: subprocess.Popen[bytes]) -> None:
    """Tell a worker that the database is migrated, so that it may begin."""
    assert process.stdin is not None
    with suppress(BrokenPipeError):
        os.write(process.stdin.fileno(), b"\n")


class LocalWorkers:
    """Keeps `count` worker processes running, each of which stops when this process does, however that happens."""

    def __init__(self, engine: sa.Engine, count: int):
        self._engine, self._count = engine, count
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self._stopping = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)

    def start_first(self) -> None:
        """Start one worker alone: the service is ready sooner, and the rest find the kernels compiled."""
        if self._count:
            self._spawn()

    def release_first(self) -> None:
        """Call this once the database is migrated."""
        for process in self._processes.values():
            _release(process)

    def await_first(self) -> None:
        for worker, process in self._processes.items():
            while not self._is_warm(worker):
                if process.poll() is not None:
                    sys.exit("rxrule: the worker stopped while starting. Its log is above.")
                time.sleep(0.05)

    def start_rest(self) -> None:
        self._supervisor.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._supervisor.is_alive():
            self._supervisor.join()
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            try:
                process.wait(5)
            except subprocess.TimeoutExpired:
                process.kill()

    def _spawn(self) -> subprocess.Popen[bytes]:
        worker = workers.new_worker_id()
        command = [sys.executable, "-P", "-m", "rxrule.cli.main", "worker", "--local", worker]
        # Its own session keeps Ctrl-C from it, so that the server stops it in order.
        self._processes[worker] = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        return self._processes[worker]

    def _is_warm(self, worker: str) -> bool:
        with self._engine.connect() as connection:
            return worker in workers.alive(connection)

    def _supervise(self) -> None:
        while True:
            for worker, process in list(self._processes.items()):
                if process.poll() is not None:
                    logger.warning("Worker %s ended with status %s: starting another", worker, process.returncode)
                    del self._processes[worker]
                    # It is known to be dead, so its jobs need not wait for its silence to be noticed.
                    with suppress(*UNAVAILABLE), self._engine.begin() as connection:
                        workers.forget(connection, worker)
            while len(self._processes) < self._count:
                _release(self._spawn())
            if self._stopping.wait(0.5):
                return
