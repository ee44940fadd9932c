"""Elapsed time and peak memory, of a Python call and of a real service."""

import multiprocessing
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path

import httpx
import psutil

QUICK_SECONDS, QUICK_REPEATS = 0.5, 5
AN_HOUR = 3600


@dataclass(frozen=True)
class Cost:
    seconds: float
    # Resident memory at the peak, beyond what was resident before.
    megabytes: float

    def __str__(self):
        time_taken = f"{1000 * self.seconds:.3g} ms" if self.seconds < 0.9995 else f"{self.seconds:.3g} s"
        return f"{time_taken}, {max(self.megabytes, 0):,.0f} MB"


def timed(call):
    """Once if it is slow, and otherwise the median of a few."""
    times = []
    while len(times) < QUICK_REPEATS and sum(times) < QUICK_SECONDS:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def _status_megabytes(name):
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(name))
    return int(line.split()[1]) / 1024


def in_python(call, most_seconds):
    """In a fork of this process, which gives the call a peak of its own and can be stopped."""

    def child():
        before = _status_megabytes("VmRSS")
        theirs.send(Cost(timed(call), _status_megabytes("VmHWM") - before))

    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    process = context.Process(target=child)
    with ours:
        with theirs:
            process.start()
        try:
            return ours.recv() if ours.poll(most_seconds) else f"over {most_seconds:g} s"
        finally:
            process.kill()
            process.join()


@dataclass(frozen=True)
class Server:
    client: httpx.Client
    process: psutil.Popen
    start_up: float

    def megabytes(self):
        """Of all its processes. Pages that forks share are counted in each."""
        total = 0
        for process in [self.process, *self.process.children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                total += process.memory_info().rss
        return total / 2**20

    def cost(self, call):
        seen, done = [self.megabytes()], threading.Event()

        def watch():
            while not done.wait(0.05):
                seen.append(self.megabytes())

        watcher = threading.Thread(target=watch)
        watcher.start()
        try:
            return Cost(timed(call), max(*seen, self.megabytes()) - seen[0])
        finally:
            done.set()
            watcher.join()

    def call(self, method, path, **request):
        response = self.client.request(method, path, **request)
        assert response.is_success, response.text
        return response

    def upload(self, content):
        return self.call("POST", "/datasets", files={"file": ("trial", content)}).json()["id"]

    def fit(self, dataset, spec):
        model = self.call("POST", f"/fit?wait={AN_HOUR}", json={"dataset": dataset, **spec}).json()
        assert model["status"] == "ready", model["error"] or model["status"]
        return model["id"]

    def latencies(self, paths, going_on):
        """Of GETs, one after another on one connection. A bare socket, since a library would cost more than they do."""
        self.call("GET", paths[0])
        requests, seconds = cycle(f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode() for path in paths), []
        with socket.create_connection(("127.0.0.1", self.client.base_url.port)) as connection:
            while going_on() or len(seconds) < 2:
                sent = time.perf_counter()
                connection.sendall(next(requests))
                reply = connection.recv(65536)
                while not reply.endswith(b"}"):
                    reply += connection.recv(65536)
                seconds.append(time.perf_counter() - sent)
                assert reply.startswith(b"HTTP/1.1 200"), reply
        return seconds


@contextmanager
def running(*arguments, **variables):
    """Start Python with these arguments and a free port, and wait until it is healthy."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=AN_HOUR, trust_env=False)
    with tempfile.TemporaryDirectory() as folder, client:
        environment = os.environ | {"RXRULE_DATABASE_URL": "sqlite:///rxrule.db", "RXRULE_LOG_LEVEL": "error"}
        environment |= variables
        started = time.perf_counter()
        command = [sys.executable, *arguments, str(port)]
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        try:
            while process.poll() is None:
                with suppress(httpx.ConnectError):
                    client.get("/health").raise_for_status()
                    break
                time.sleep(0.02)
            yield Server(client, process, time.perf_counter() - started)
        finally:
            process.terminate()
            process.wait()


def rxrule_serve(**settings):
    variables = {f"RXRULE_{name.upper()}": str(value) for name, value in settings.items()}
    return running("-m", "rxrule.cli.main", "serve", "--port", **variables)
