"""The workers that `rxrule serve` runs beside its API.

Each has a socket to the server as its stdin. The first byte on it lets the worker begin. It echoes every later one,
which shows that it is not frozen whatever the state of the database, and it stops when the socket closes.
`NEW_FIT` also makes it look at the queue.
"""

import logging
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from rxrule.service.jobs.child import the_template
from rxrule.service.settings import Settings
from rxrule.service.store import workers
from rxrule.service.store.database import UNAVAILABLE
lazy from rxrule.kernels.cache import cache_folder

logger = logging.getLogger(__name__)

_COMMAND = (sys.executable, "-P", "-m", "rxrule.cli.main")
NEW_FIT = b"!"
_CHECK_SECONDS = 0.5
# How long a new worker may take over its imports.
_STARTING_SECONDS = 120


@dataclass
class _Worker:
    process: subprocess.Popen[bytes]
    line: socket.socket
    # Counted in checks and not by the clock, so that a machine that was asleep kills no worker on waking.
    seconds_left: float = _STARTING_SECONDS

    def call(self, message: bytes = b"\n") -> None:
        with suppress(OSError):
            self.line.send(message)

    def has_answered(self) -> bool:
        try:
            return bool(self.line.recv(4096))
        except OSError:
            return False


class LocalWorkers:
    """Keeps `count` worker processes running, each of which stops when this process does, however that happens."""

    def __init__(self, engine: sa.Engine, count: int):
        self._engine, self._count = engine, count
        self._workers: dict[str, _Worker] = {}
        self._compiler: subprocess.Popen[bytes] | None = None
        self._stopping = threading.Event()
        self._supervisor = threading.Thread(target=self._supervise, daemon=True)

    def start_first(self) -> None:
        """Start one worker alone, so that the service is ready sooner. On a first start, a second core compiles."""
        if self._count:
            self._spawn()
            if not any(cache_folder().iterdir()):
                self._compiler = subprocess.Popen([*_COMMAND, "compile"], stderr=subprocess.DEVNULL)

    def release_first(self) -> None:
        """Call this once the database is migrated."""
        for worker in self._workers.values():
            worker.call()

    def await_first(self) -> None:
        """Call this once the API is warm, since the template is forked from this process here."""
        the_template().start(fork=True)
        for name, worker in self._workers.items():
            while not self._is_warm(name):
                if worker.process.poll() is not None:
                    sys.exit("rxrule: the worker stopped while starting. Its log is above.")
                time.sleep(0.05)
        self.stop_compiler()
        if self._compiler:
            self._compiler.wait()

    def start_rest(self) -> None:
        self._supervisor.start()

    def announce_fit(self) -> None:
        for worker in list(self._workers.values()):
            worker.call(NEW_FIT)

    def stop(self) -> None:
        self._stopping.set()
        self.stop_compiler()
        if self._supervisor.is_alive():
            self._supervisor.join()
        for worker in self._workers.values():
            worker.process.terminate()
        for worker in self._workers.values():
            try:
                worker.process.wait(5)
            except subprocess.TimeoutExpired:
                worker.process.kill()
            worker.line.close()

    def stop_compiler(self) -> None:
        """It alone would outlive this process. This does not wait, so a signal handler may call it."""
        if self._compiler:
            self._compiler.terminate()

    def _spawn(self) -> _Worker:
        name, door = workers.new_worker_id(), the_template().door.fileno()
        ours, theirs = socket.socketpair()
        ours.setblocking(False)
        command = [*_COMMAND, "worker", "--local", name, "--template", str(door)]
        with theirs:
            # Its own session keeps Ctrl-C from it, so that the server stops it in order.
            process = subprocess.Popen(command, stdin=theirs.fileno(), pass_fds=[door], start_new_session=True)
        self._workers[name] = _Worker(process, ours)
        return self._workers[name]

    def _is_warm(self, name: str) -> bool:
        with self._engine.connect() as connection:
            return name in workers.alive(connection)

    def _supervise(self) -> None:
        patience = Settings().takeover_seconds
        while True:
            for name, worker in list(self._workers.items()):
                worker.seconds_left = patience if worker.has_answered() else worker.seconds_left - _CHECK_SECONDS
                if worker.seconds_left < 0:
                    logger.warning("Worker %s does not answer: killing it", name)
                    worker.process.kill()
                if worker.process.poll() is not None:
                    self._forget(name)
            while len(self._workers) < self._count:
                self._spawn()
            for worker in self._workers.values():
                worker.call()
            if self._stopping.wait(_CHECK_SECONDS):
                return

    def _forget(self, name: str) -> None:
        worker = self._workers.pop(name)
        worker.line.close()
        logger.warning("Worker %s ended with status %s: starting another", name, worker.process.returncode)
        # It is known to be dead, so its jobs need not wait for its silence to be noticed.
        with suppress(*UNAVAILABLE), self._engine.begin() as connection:
            workers.forget(connection, name)
