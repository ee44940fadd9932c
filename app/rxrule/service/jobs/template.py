"""The template: a warm process that forks a child for each piece of numerical work.

A child starts in milliseconds with every kernel loaded, and a trial's rows leave memory when it ends. A server forks
its template from itself and shares it with its local workers, so the libraries are in memory once. multiprocessing's
fork server can do neither.

To ask for a child, a process sends one end of a new connection through the `door`, a socket that only the template's
owner and its local workers hold. Requests wait there while the template warms, or is replaced.
"""

import gc
import logging
import os
import signal
import socket
import stat
import sys
import threading
import time
import traceback
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NoReturn

lazy from rxrule.service.jobs.tasks import run_task
lazy from rxrule.service.warm_up import warm_up

logger = logging.getLogger(__name__)


class Template:
    def __init__(self, door: int | None = None):
        """Given the `door` of another process's template, this stands for that one."""
        self._lock, self._modules = threading.Lock(), set[str]()
        self._started = door is not None
        if door is None:
            self.door, self._inside = socket.socketpair()
        else:
            self.door = socket.socket(fileno=door)

    def start(self, *further_modules: str, fork: bool = False) -> None:
        """Begin to warm it unless it is running, without waiting. `fork` shares what this process has loaded."""
        with self._lock:
            self._modules = self._modules | {*further_modules}
            if not self._started:
                self._started = True
                process = self._fork() if fork and threading.active_count() == 1 else self._spawn()
                threading.Thread(target=self._keep_running, args=(process,), daemon=True).start()

    def connect(self) -> Connection:
        """A connection to a new child. Raises OSError if the template has ended for good."""
        self.start()
        ours, theirs = socket.socketpair()
        with ours, theirs:
            socket.send_fds(self.door, [b"."], [theirs.fileno()])
            return Connection(ours.detach())

    def _fork(self) -> int:
        owner = os.getpid()
        # Or the collector would write to every object, and each process would get its own copy of their pages.
        gc.freeze()
        if not (process := os.fork()):
            _let_go_of_sockets(but=self._inside.fileno())
            _live(self._inside, owner, self._modules)
        return process

    def _spawn(self) -> int:
        command = [sys.executable, "-P", "-m", __name__, str(os.getpid()), *self._modules]
        as_stdin = (os.POSIX_SPAWN_DUP2, self._inside.fileno(), 0)
        return os.posix_spawn(sys.executable, command, os.environ, file_actions=[as_stdin])

    def _keep_running(self, process: int) -> None:
        while os.WIFSIGNALED(os.waitpid(process, 0)[1]):
            logger.warning("The template process was killed: starting another")
            time.sleep(1)
            process = self._spawn()
        # It could not warm up, and has said why. Closing this ends every wait for it.
        self._inside.close()


def _let_go_of_sockets(*, but: int) -> None:
    """The owner's port and connections must close when it closes them. Their numbers stay taken, for its objects."""
    nothing = os.open(os.devnull, os.O_RDWR)
    for number in [int(entry.name) for entry in Path("/dev/fd").iterdir()]:
        with suppress(OSError):
            if number > 2 and number != but and stat.S_ISSOCK(os.fstat(number).st_mode):
                os.dup2(nothing, number, inheritable=False)
    os.close(nothing)


def _live(inside: socket.socket, owner: int, modules: Iterable[str]) -> NoReturn:
    """Warm up, then fork children until the owner has gone."""
    # Ctrl-C reaches the whole process group, and it is the owner's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    try:
        _warm(owner, modules)
        # The system then clears away each child that ends.
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        # The owner holds the other end, so this is empty once it and its workers have gone.
        while requests := socket.recv_fds(inside, 1, 1)[1]:
            with Connection(requests[0]) as connection, suppress(OSError):
                if not os.fork():
                    _be_child(inside, connection)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _be_child(inside: socket.socket, connection: Connection) -> NoReturn:
    try:
        inside.close()
        os.set_inheritable(connection.fileno(), False)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        run_task(connection)
    finally:
        os._exit(0)


def _warm(owner: int, modules: Iterable[str]) -> None:
    warm = threading.Event()

    def exit_with_owner() -> None:
        while not warm.wait(0.2):
            if os.getppid() != owner:
                os._exit(1)

    # A first compile is long.
    watch = threading.Thread(target=exit_with_owner, daemon=True)
    watch.start()
    # Loaded now, or every child would load them again.
    for module in ("rxrule.service.jobs.tasks", *modules):
        import_module(module)
    warm_up()
    gc.freeze()
    warm.set()
    watch.join()


if __name__ == "__main__":
    _live(socket.socket(fileno=0), int(sys.argv[1]), sys.argv[2:])
