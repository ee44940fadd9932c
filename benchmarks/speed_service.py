"""The service's speed through HTTP: start-up, a small fit, and GET /recommend beside an empty FastAPI route.

    python -m benchmarks.speed_service [--seconds 5]

Run it twice: the first start of a fresh installation includes compiling the kernels. Both servers are measured by the
same client over one kept-alive connection, and by the processor time that each spends on a request.
"""

import argparse
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from urllib.parse import urlencode

import httpx
import psutil

from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial

METHODS = ("auto", "logistic_mle", "tree_boosting", "logistic_boosting")
EMPTY_SERVER = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.get("/health")
async def health():
    return {}
uvicorn.run(app, port=int(sys.argv[1]), log_level="error", access_log=False)
"""


@contextmanager
def running(*arguments):
    """Start Python with these arguments and a free port, and wait until it is healthy."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, httpx.Client(base_url=f"http://127.0.0.1:{port}") as client:
        environment = os.environ | {"RXRULE_DATABASE_URL": "sqlite:///rxrule.db", "RXRULE_LOG_LEVEL": "error"}
        started = time.perf_counter()
        command = [sys.executable, *arguments, str(port)]
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.DEVNULL)
        try:
            while process.poll() is None:
                with suppress(httpx.ConnectError):
                    client.get("/health").raise_for_status()
                    break
                time.sleep(0.05)
            client.timeout = 600
            yield client, process, time.perf_counter() - started
        finally:
            process.terminate()
            process.wait()


def hammer(client, process, path, seconds):
    """Requests a second, the server's processor microseconds a request, and the 99th percentile in milliseconds."""
    client.get(path).raise_for_status()
    request, latencies = f"GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n".encode(), []
    # A bare socket, since an HTTP library would cost more than the server does.
    with socket.create_connection(("127.0.0.1", client.base_url.port)) as connection:
        spent, end = sum(process.cpu_times()[:2]), time.perf_counter() + seconds
        while (sent := time.perf_counter()) < end:
            connection.sendall(request)
            reply = connection.recv(65536)
            while not reply.endswith(b"}"):
                reply += connection.recv(65536)
            latencies.append(time.perf_counter() - sent)
            assert reply.startswith(b"HTTP/1.1 200"), reply
        spent = sum(process.cpu_times()[:2]) - spent
    return len(latencies) / seconds, 1e6 * spent / len(latencies), 1e3 * statistics.quantiles(latencies, n=100)[98]


def fit(client, rows, **fields):
    started = time.perf_counter()
    model = client.post("/fit?wait=600", json={"data": rows, **DEMO_SPEC, **fields}).raise_for_status().json()
    assert model["status"] == "ready", model["error"]
    return model["id"], time.perf_counter() - started


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seconds", type=float, default=5, help="how long each request rate is measured")
    seconds = parser.parse_args().seconds
    rows = demo_trial(500).to_dict("records")

    with (
        running("-c", EMPTY_SERVER) as (empty_client, empty_process, _),
        running("-m", "rxrule.cli", "serve", "--workers", "2", "--port") as (client, process, start_up),
    ):
        print(f"Start to healthy: {start_up:.1f} s")
        print(f"The first fit, no evaluation: {fit(client, rows, evaluation='none')[1]:.2f} s")
        while client.get("/health").json()["workers"] < 2:
            time.sleep(0.1)

        print("\nPOST /fit to ready, 500 patients, median of 7 (s)\nmethod              no evaluation  cross_fit")
        models = {}
        for method in METHODS:
            medians = []
            for evaluation in ("none", "cross_fit"):
                fits = [fit(client, rows, method=method, evaluation=evaluation) for _ in range(7)]
                medians.append(statistics.median(elapsed for _, elapsed in fits))
                models[method] = fits[0][0]
            print(f"{method:20}{medians[0]:13.2f}{medians[1]:11.2f}")

        print("\nGET /recommend      requests/s  of empty  server µs  99% (ms)")
        empty = hammer(empty_client, empty_process, "/health", seconds)
        results = {"empty route": empty}
        paths = {
            method: f"/recommend?{urlencode({'model': model, **DEMO_PATIENT})}" for method, model in models.items()
        }
        for method, path in paths.items():
            results[method] = hammer(client, process, path, seconds)
        long_fit = {"data": rows, **DEMO_SPEC, "method": "logistic_boosting", "evaluation": "double_bootstrap"}
        client.post("/fit", json=long_fit).raise_for_status()
        results["  while fitting"] = hammer(client, process, paths[METHODS[-1]], seconds)
        for name, (rate, cost, slowest) in results.items():
            print(f"{name:20}{rate:10.0f}{rate / empty[0]:10.2f}{cost:11.0f}{slowest:10.2f}")


if __name__ == "__main__":
    main()
