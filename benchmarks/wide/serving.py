"""Asking stored models: one patient, many, the report, the pages and CDS Hooks."""

import json
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from functools import partial
from pathlib import Path
from urllib.parse import urlencode

import rxrule
from benchmarks.wide.inputs import FORMATS
from benchmarks.wide.measure import in_python, running
from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.http.cds import examples
from rxrule.methods.registry import METHODS
from rxrule.simulation.any_size import draw, markers_of, spec
from rxrule.simulation.demo import DEMO_SPEC, demo_trial

EMPTY_SERVER = """
import sys, fastapi, uvicorn
app = fastapi.FastAPI()
@app.get("/health")
async def health():
    return {}
uvicorn.run(app, port=int(sys.argv[1]), log_level="error", access_log=False)
"""
BATCH, NEW_PATIENTS = 100_000, 200
JSON = {"Content-Type": "application/json"}
# The two servers are measured in turn, so that a slow spell of the machine falls on both.
TURNS, TURN_SECONDS = 4, 0.3


class Fitted:
    """An evaluated model, here and in the service."""

    def __init__(self, run, method, patients, markers):
        trial = draw(patients, markers)
        self.model = rxrule.fit(trial, **spec(trial, method))
        with tempfile.NamedTemporaryFile() as file:
            self.model.save(file.name)
            self.id = run.server.call("POST", "/models/import", content=Path(file.name).read_bytes()).json()["id"]
        self.route = "/score" if method in DIAGNOSTIC_METHODS else "/recommend"
        # Many, or the processor would learn one patient's way through the trees.
        self.patients = draw(NEW_PATIENTS, markers)[markers_of(trial)].to_dict("records")
        self.patient = self.patients[0]
        self.paths = [f"{self.route}?{urlencode({'model': self.id, **patient})}" for patient in self.patients]


def _models(run, shapes):
    for shape in shapes:
        for method in [*METHODS, *DIAGNOSTIC_METHODS]:
            if run.wants(method, *shape):
                yield method, shape, Fitted(run, method, *shape)


def _for(seconds):
    end = time.perf_counter() + seconds
    return lambda: time.perf_counter() < end


def _slowest(latencies):
    return f"{1000 * statistics.quantiles(latencies, n=100, method='inclusive')[98]:.1f} ms"


def single(run):
    """Rows of (method, patients, markers, Python's time, requests a second, of an empty route's, 99th percentile)."""
    with running("-c", EMPTY_SERVER) as empty:
        for method, shape, fitted in _models(run, [(300, 3), (5000, 3), (300, 30), (300, 2000)]):
            started = time.perf_counter()
            for patient in fitted.patients:
                fitted.model.answer(patient)
            python = f"{1e6 * (time.perf_counter() - started) / NEW_PATIENTS:.0f} µs"
            ours, theirs = [], []
            for _ in range(TURNS):
                ours += run.server.latencies(fitted.paths, _for(TURN_SECONDS))
                theirs += empty.latencies(["/health"], _for(TURN_SECONDS))
            rate = f"{len(ours) / TURNS / TURN_SECONDS:,.0f}"
            yield method, *shape, python, rate, f"{len(ours) / len(theirs):.2f}", _slowest(ours)


def _batch_calls(server, fitted, patients):
    fields = {"model": fitted.id, "intervals": True, "extrapolate": True}
    body, file = json.dumps(fields | {"patients": patients.to_dict("records")}).encode(), FORMATS["csv"](patients)
    return {
        "JSON": partial(server.call, "POST", fitted.route, content=body, headers=JSON),
        "CSV": partial(server.call, "POST", fitted.route, data=fields | {"format": "csv"}, files={"file": file}),
    }


def batches(run):
    """100,000 patients, with intervals. Rows of (method, patients, markers, Python's cost, JSON's, CSV's)."""
    for method, shape, fitted in _models(run, [(300, 3), (5000, 3), (300, 30)]):
        patients = draw(BATCH, shape[1])[list(fitted.patient)]
        ask = fitted.model.score if method in DIAGNOSTIC_METHODS else fitted.model.recommend
        python = in_python(partial(ask, patients, extrapolate=True), run.most_seconds)
        yield method, *shape, python, *map(run.server.cost, _batch_calls(run.server, fitted, patients).values())


def company(run):
    """One patient's wait while the service is busy. Rows of (with what, requests, 99th percentile, longest)."""
    server, fitted = run.server, Fitted(run, "auto", 300, 30)
    large = draw(BATCH, 30)
    batch, rows = _batch_calls(server, fitted, large[list(fitted.patient)]), FORMATS["json"](large)
    file, trial = FORMATS["csv"](large), draw(5000, 30)
    dataset, stored = server.upload(FORMATS["csv"](trial)), server.upload(file)
    second = {"dataset": stored, "extrapolate": True}

    def fit_on_every_worker():
        workers = server.call("GET", "/health").json()["workers"]
        with ThreadPoolExecutor(workers) as pool:
            list(pool.map(server.fit, [dataset] * workers, [spec(trial, "tree_boosting", repeats=2)] * workers))

    work = {
        "a fit on every worker": fit_on_every_worker,
        "a batch in JSON": batch["JSON"],
        "a batch in CSV": batch["CSV"],
        "an upload in CSV": partial(server.upload, file),
        "an upload of JSON rows": partial(
            server.call, "POST", "/datasets", content=b'{"data":%b}' % rows, headers=JSON
        ),
        "a large fit's checks": partial(server.fit, stored, spec(large, "logistic_mle", evaluation="none")),
        "a validation": partial(server.call, "POST", f"/models/{fitted.id}/validate", json=second),
        "a report": partial(server.call, "GET", f"/models/{fitted.id}/report"),
    }
    for what, call in work.items():
        if run.wants(what):
            with ThreadPoolExecutor(1) as pool:
                busy = pool.submit(call)
                latencies = server.latencies(fitted.paths, lambda busy=busy: not busy.done())
                busy.result()
            yield what, len(latencies), _slowest(latencies), f"{1000 * max(latencies):.0f} ms"


def pages(run):
    """Rows of (what, patients, markers, Python's cost, HTTP's cost)."""
    server = run.server
    for shape in [(300, 3), (300, 30), (300, 2000), (5000, 30)]:
        fitted, dataset = Fitted(run, "auto", *shape), server.upload(FORMATS["csv"](draw(*shape)))
        typed = {f"marker.{name}": value for name, value in fitted.patient.items()}
        typed["pasted"] = "\n".join(f"{name} = {value}" for name, value in fitted.patient.items())
        with tempfile.NamedTemporaryFile() as file:
            fitted.model.report(file.name)
            python = in_python(partial(fitted.model.report, file.name), run.most_seconds)
        yield "report", *shape, python, server.cost(partial(server.call, "GET", f"/models/{fitted.id}/report"))
        calls = {
            "fit form": partial(server.call, "GET", f"/ui/trials/{dataset}"),
            "list of models": partial(server.call, "GET", "/ui/models"),
            "model page": partial(server.call, "GET", f"/ui/models/{fitted.id}"),
            "calculator": partial(server.call, "POST", f"/ui/models/{fitted.id}/calculator", data=typed),
        }
        for what, call in calls.items():
            yield what, *shape, "", server.cost(call)
    trial = demo_trial()
    model = server.fit(server.upload(FORMATS["csv"](trial)), DEMO_SPEC)
    server.call("PUT", "/cds-bindings/demo", json=examples.BINDING | {"model": model})
    hook = partial(server.call, "POST", "/cds-services/demo", json=examples.call(date.today()))
    yield "CDS Hooks card", len(trial), len(DEMO_SPEC["markers"]), "", server.cost(hook)
