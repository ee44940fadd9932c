"""An idle service's processor time and memory, and how /health and /recommend answer under each kind of load.

python -m benchmarks.speed.load [SECTION ...] [--workers 2] [--database EMPTY_POSTGRESQL_URL]
"""

import argparse
import io
import json
import socket
import statistics
import time
import zipfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from urllib.parse import urlencode

import psutil

from benchmarks.wide.measure import rxrule_serve
from rxrule.model.archive import MANIFEST
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial

SMALL = DEMO_SPEC | {"method": "logistic_mle", "evaluation": "none"}
LONG = DEMO_SPEC | {"method": "tree_boosting", "repeats": 100, "options": {"rounds": 5000}}
IDLE_SECONDS = 15


def total(server, measure):
    amount = 0
    for process in [server.process, *server.process.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            amount += measure(process)
    return amount


def memory(server):
    """A page that several processes share is counted once in all (PSS), and then once in each (RSS)."""
    once, each = (
        total(server, lambda one, kind=kind: getattr(one.memory_full_info(), kind)) for kind in ("pss", "rss")
    )
    return f"{once / 2**20:,.0f} MB (RSS {each / 2**20:,.0f} MB)"


def under_load(server, model, calls):
    """Make all the calls at once, and time the light requests meanwhile."""
    paths = ["/health", f"/recommend?{urlencode({'model': model, **DEMO_PATIENT})}"]
    started = time.perf_counter()
    with ThreadPoolExecutor(len(calls)) as pool:
        answers = [pool.submit(call) for call in calls]

        def going_on():
            time.sleep(0.01)
            return not all(answer.done() for answer in answers)

        seconds = server.latencies(paths, going_on)
    statuses = dict(Counter(answer.result().status_code for answer in answers))
    light = (
        f"{name} median {1000 * statistics.median(own):.0f} ms, worst {1000 * max(own):.0f} ms"
        for name, own in (("/health", seconds[::2]), ("/recommend", seconds[1::2]))
    )
    return f"{statuses} in {time.perf_counter() - started:.1f} s; {'; '.join(light)}"


def idle(server, dataset, model):
    time.sleep(3)
    before = total(server, lambda process: sum(process.cpu_times()[:2]))
    time.sleep(IDLE_SECONDS)
    share = (total(server, lambda process: sum(process.cpu_times()[:2])) - before) / IDLE_SECONDS
    held, seconds = memory(server), []
    for pause in range(10):
        time.sleep(0.3 + 0.02 * pause)
        started = time.perf_counter()
        server.fit(dataset, SMALL)
        seconds.append(time.perf_counter() - started)
    ready = f"{statistics.median(seconds):.2f} s, at worst {max(seconds):.2f} s"
    return f"{share:.1%} of a core, {held}; a small fit is ready in {ready}"


def reports(server, dataset, model):
    return under_load(server, model, [lambda: server.client.get(f"/models/{model}/report")] * 45)


def uploads(server, dataset, model):
    file = {"file": ("trial.csv", demo_trial(50_000).to_csv(index=False).encode())}
    return under_load(server, model, [lambda: server.client.post("/datasets", files=file)] * 60)


def stalled(server, dataset, model):
    head = b"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 70000000\r\n\r\n"
    before = server.process.memory_info().rss
    with ExitStack() as stack:
        address = "127.0.0.1", server.client.base_url.port
        connections = [stack.enter_context(socket.create_connection(address)) for _ in range(10)]
        for connection in connections:
            connection.sendall(head + bytes(60 * 10**6))
        grown = (server.process.memory_info().rss - before) / 2**20
        answers = Counter(connection.recv(12).split()[1].decode() for connection in connections)
    return f"ten uploads that stall at 60 MB take {grown:.0f} MB, and are answered {dict(answers)}"


def swelling(server, dataset, model):
    """Small files that would unpack to hundreds of megabytes. A child counts about 320 MB that it only shares."""
    sparse, padded = json.dumps([{f"k{row}": 1} for row in range(5000)]), io.BytesIO()
    with zipfile.ZipFile(padded, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(MANIFEST, b"{}" + b" " * 300_000_000)
    calls = {
        "sparse JSON": lambda: server.client.post("/datasets", files={"file": ("sparse.json", sparse)}),
        "a padded model file": lambda: server.client.post("/models/import", content=padded.getvalue()),
    }
    return "; ".join(f"{name} takes {server.cost(call)}, and gets {call().status_code}" for name, call in calls.items())


def fits(server, dataset, model):
    long = server.call("POST", "/fit", json={"dataset": dataset, **LONG}).json()["id"]
    small = {"dataset": dataset, **SMALL}
    result = under_load(server, model, [lambda: server.client.post("/fit?wait=600", json=small)] * 90)
    view = server.call("POST", f"/models/{long}/cancel").json()
    return f"beside a long fit that reached {view['progress']:.1%}, {result}"


SECTIONS = {section.__name__: section for section in (idle, reports, uploads, stalled, swelling, fits)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("sections", nargs="*", choices=SECTIONS)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--database", default="sqlite:///rxrule.db")
    arguments = parser.parse_args()
    with rxrule_serve(database_url=arguments.database, workers=arguments.workers, stall_seconds=5) as running:
        trial = running.upload(demo_trial().to_csv(index=False).encode())
        evaluated = running.fit(trial, SMALL | {"evaluation": "cross_fit"})
        while running.call("GET", "/health").json()["workers"] < arguments.workers:
            time.sleep(0.1)
        for name in arguments.sections or SECTIONS:
            print(f"{name}: {SECTIONS[name](running, trial, evaluated)}", flush=True)
