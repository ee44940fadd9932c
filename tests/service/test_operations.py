"""Two APIs and their workers, as real processes that share only a database."""

import json
import re
import signal
import uuid
from collections import Counter
from contextlib import ExitStack
from datetime import datetime
from types import SimpleNamespace

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from rxrule.service.store import keys
from rxrule.service.store.database import connect
from rxrule.simulation.demo import DEMO_PATIENT
from tests.service.conftest import DATABASES, new_database
from tests.service.faults import FIT, undisturbed
from tests.service.processes import Server, Worker, is_gone, kill, until
from tests.service.support import ENDLESS, ended, fit, refusal, submit

pytestmark = pytest.mark.slow

QUICK_FIT = {name: value for name, value in FIT.items() if name != "resamples"} | {"evaluation": "none"}


@pytest.fixture(scope="module", params=DATABASES)
def site(request, tmp_path_factory):
    """`local` is on loopback and runs one of the two workers. `public` is on every address."""
    folder = tmp_path_factory.mktemp
    with ExitStack() as stack:
        url = stack.enter_context(new_database(request.param, folder("database")))
        worker = stack.enter_context(Worker(folder("worker"), url))
        local = Server(folder("api"), url, "--workers", "1", log_level="debug")
        public = Server(folder("api"), url, "--workers", "0", "--host", "0.0.0.0")
        stack.callback(public.stop)
        for api in (local, public):
            stack.enter_context(api)
        engine = connect(local.settings.database_url)
        stack.callback(engine.dispose)
        with engine.begin() as connection:
            _, key = keys.create(connection, "tests", "admin")
        public.client.base_url = public.client.base_url.copy_with(host="127.0.0.1")
        public.client.headers["authorization"] = f"Bearer {key}"
        until(lambda: public.client.get("/models").is_success)
        for command in (worker, local):
            command.await_line("taking jobs")
        yield SimpleNamespace(url=url, local=local, public=public, worker=worker, key=key)


def busy(site):
    return [bool(command.fitting_children()) for command in (site.local, site.worker)]


def recommend(api, model, headers=None, **changes):
    return api.client.get("/recommend", params={"model": model, **DEMO_PATIENT, **changes}, headers=headers)


def log_lines(command):
    return [json.loads(line) for line in command.log.splitlines() if not line.startswith("rxrule is ready")]


def metrics(api):
    families = text_string_to_metric_families(api.client.get("/metrics").text)
    return Counter({(each.name, *each.labels.values()): each.value for family in families for each in family.samples})


def test_either_api_serves_a_model_and_neither_does_once_it_is_deleted(site):
    for maker, other in [(site.local, site.public), (site.public, site.local)]:
        model = fit(maker.client, QUICK_FIT)["id"]
        here, there = (recommend(api, model).raise_for_status().json() for api in (maker, other))
        assert here == there
        maker.client.delete(f"/models/{model}").raise_for_status()
        for api in (other, maker):
            refusal(recommend(api, model), 404)


def test_both_workers_take_chunks_of_one_bootstrap_and_the_other_api_can_cancel_it(site):
    until(lambda: not any(busy(site)))
    model = submit(site.local.client, ENDLESS | {"dataset": None, "data": FIT["data"]})
    until(lambda: all(busy(site)))
    assert site.public.client.post(f"/models/{model}/cancel").json()["status"] == "cancelled"
    until(lambda: not any(busy(site)))


def test_bound_to_every_address_only_health_answers_without_a_key(site):
    paths = site.public.client.get("/openapi.json").json()["paths"]
    calls = {(method, re.sub(r"{.+?}", "x", path)) for path, methods in paths.items() for method in methods}
    calls |= {("get", path) for path in ("/", "/docs", "/openapi.json", "/metrics", "/ui/static/x", "/cds-services")}
    with httpx.Client(base_url=site.public.client.base_url, trust_env=False) as stranger:
        statuses = {(method, path): stranger.request(method, path).status_code for method, path in calls}
    answered = {call: status for call, status in statuses.items() if status != 401}
    assert answered == {("get", "/health"): 200, ("get", "/health/live"): 200}


def test_each_request_has_a_json_log_line_with_its_answers_id(site):
    given = str(uuid.uuid4())
    answers = [
        site.local.client.get("/models/absent", headers=headers) for headers in ({"x-request-id": given}, {}, {})
    ]
    identifiers = [answer.headers["x-request-id"] for answer in answers]
    assert (identifiers[0], len(set(identifiers))) == (given, 3)
    site.local.await_line(f"{identifiers[-1]}.*\n")
    for identifier in identifiers:
        (line,) = (line for line in log_lines(site.local) if line.get("request_id") == identifier)
        assert datetime.fromisoformat(line.pop("time")).tzinfo
        assert line.pop("message") == f"GET {line['route']} 404 {line.pop('ms')} ms"
        assert re.fullmatch(r"/models/{\w+}", line.pop("route"))
        facts = {"level": "info", "logger": "rxrule.api", "method": "GET", "status": 404}
        assert line == facts | {"process": site.local.process.pid, "request_id": identifier}


def test_metrics_count_this_apis_requests_and_the_whole_services_models_and_workers(site):
    apis = site.local, site.public
    before = [metrics(api) for api in apis]
    model = fit(site.local.client, QUICK_FIT)["id"]
    for _ in range(3):
        recommend(site.local, model)
    after = [metrics(api) for api in apis]

    def rise(*sample):
        return [late[sample] - early[sample] for early, late in zip(before, after, strict=True)]

    assert rise("rxrule_request_seconds_count", "GET", "/recommend", "200") == [3, 0]
    assert rise("rxrule_models", "ready") == [1, 1]
    gauges = ("rxrule_workers", "rxrule_database_up", "rxrule_queue_wait_seconds")
    assert [[values[name,] for name in gauges] for values in after] == [[2, 1, 0]] * 2


def test_no_patient_value_or_key_reaches_a_log_or_a_metric(site):
    age, name, client = 53.90417263, "Quillfeather", site.local.client
    rows = [FIT["data"][0] | {"age": age, "id": name}, *FIT["data"][1:]]
    model = fit(client, QUICK_FIT | {"data": rows})["id"]
    answers = [
        recommend(site.local, model, {"x-request-id": name}, age=age),
        recommend(site.local, model, nodes=name),
        recommend(site.local, name),
        recommend(site.public, model, age=name),
        client.post("/fit", json=QUICK_FIT | {"data": [rows[0] | {"age": name}, *rows[1:]]}),
        client.get(f"/{name}"),
    ]
    assert [answer.status_code for answer in answers] == [200, 422, 404, 422, 422, 404]
    site.local.await_line(answers[-1].headers["x-request-id"])
    apis = site.local, site.public
    texts = [command.log for command in (*apis, site.worker)] + [api.client.get("/metrics").text for api in apis]
    assert [secret for secret in (str(age), name, site.key) for text in texts if secret in text] == []


def test_a_fit_ends_once_with_the_same_numbers_through_sigterm_to_a_server_and_to_a_worker(site, tmp_path):
    """Last, since it stops them."""
    client, running, family = site.public.client, [site.local, site.worker], []

    def frozen_in_a_job():
        """So that the signal cannot come after the fit's end."""
        return [each for each in running if any(kill(child, signal.SIGSTOP) for child in each.fitting_children())]

    until(lambda: not any(busy(site)))
    model = submit(client, FIT)
    try:
        while running:
            for command in until(frozen_in_a_job):
                family += command.process.children(recursive=True)
                command.process.terminate()
                running.remove(command)
        assert [command.process.wait(30) for command in (site.local, site.worker)] == [0, 0]
    finally:
        for process in family:
            kill(process, signal.SIGCONT)
    until(lambda: all(map(is_gone, family)), seconds=10)
    assert client.get("/health").json()["workers"] == 0
    assert client.get(f"/models/{model}").json()["status"] == "running"

    with Worker(tmp_path, site.url) as heir:
        assert ended(client, model)["evaluation"] == undisturbed()
        heir.await_line(f"Model {model}: ready")
    logs = site.local.log + site.worker.log + heir.log
    assert logs.count(f"Model {model}: ready") == 1
    assert "Taking over" not in logs
