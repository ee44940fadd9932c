"""Real rxrule processes, started by the installed command outside the checkout."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from rxrule.service.settings import Settings

# Long enough for a slow machine to compile every kernel.
STARTING_SECONDS = 900


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return result


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill(process, number=signal.SIGKILL):
    """False if it had gone already."""
    with suppress(psutil.NoSuchProcess):
        process.send_signal(number)
        return True
    return False


def fitting_children(owner):
    """A server's or a lone worker's grandchildren: its template process forks one for each job."""
    with suppress(psutil.NoSuchProcess):
        return [child for helper in owner.children() for child in helper.children() if not is_gone(child)]
    return []


class Command:
    def __init__(self, folder, database_url, *words, **settings):
        self.settings = Settings(database_url=database_url)
        environment = {name: value for name, value in os.environ.items() if not name.startswith("RXRULE_")}
        for name, value in {"database_url": database_url, **settings}.items():
            environment[f"RXRULE_{name.upper()}"] = str(value)
        self._log = Path(folder) / f"{words[0]}-{time.monotonic_ns()}.log"
        with self._log.open("w") as log:
            command = [Path(sys.executable).with_name("rxrule"), *words]
            self.process = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=subprocess.STDOUT)

    @property
    def log(self):
        return self._log.read_text()

    def await_line(self, pattern):
        def found():
            assert self.process.poll() is None, self.log
            return re.search(pattern, self.log)

        return until(found, STARTING_SECONDS)

    def fitting_children(self):
        return fitting_children(self.process)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
            self.process.wait(30)


class Worker(Command):
    def __init__(self, folder, database_url, **settings):
        super().__init__(folder, database_url, "worker", **settings)


class Server(Command):
    def __init__(self, folder, database_url, *words, **settings):
        super().__init__(folder, database_url, "serve", "--port", "0", *words, **settings)

    def __enter__(self):
        try:
            self.address = self.await_line(r"ready at (http://[^,]+),")[1]
        except BaseException:
            super().__exit__()
            raise
        self.client = httpx.Client(base_url=self.address, timeout=300, trust_env=False)
        return self

    def __exit__(self, *_):
        self.client.close()
        super().__exit__()

    def workers(self):
        return [child for child in self.process.children() if not is_gone(child) and "--local" in child.cmdline()]
