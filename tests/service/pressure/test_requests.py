"""Heavy, stalled and swollen requests."""

import io
import json
import os
import socket
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

import rxrule
from rxrule.errors import InputError
from rxrule.model.file import to_bytes
from rxrule.service import offload
from rxrule.service.operations import datasets, reports
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial
from tests.cds.support import card_from, demo_call, publish
from tests.service.processes import Server, until
from tests.service.support import QUICK, refusal

TRIAL = demo_trial(200)
FILE = {"file": ("trial.csv", TRIAL.to_csv(index=False))}


@pytest.fixture(scope="module")
def model_file():
    return to_bytes(rxrule.fit(TRIAL, **DEMO_SPEC, method="logistic_mle", repeats=2))


def test_heavy_requests_take_turns_the_excess_gets_429_and_light_ones_pass(api, database_url, model_file, monkeypatch):
    client, gate, begun, add = api(database_url, cores=1, max_waiting_requests=3), threading.Event(), [], datasets.add
    model = client.post("/models/import", content=model_file).json()["id"]

    def held(*arguments):
        begun.append(1)
        assert gate.wait(120)
        return add(*arguments)

    monkeypatch.setattr(datasets, "add", held)
    with ThreadPoolExecutor(8) as pool:
        uploads = [pool.submit(client.post, "/datasets", files=FILE) for _ in range(8)]
        try:
            until(lambda: sum(upload.done() for upload in uploads) == 3 and len(begun) == 2)
            refused = client.get(f"/models/{model}/report")
            assert refusal(refused, 429) and refused.headers["retry-after"]
            assert client.get("/health").json() == {"status": "degraded", "workers": 0}
            assert client.get("/recommend", params={"model": model, **DEMO_PATIENT}).status_code == 200
            assert client.post("/recommend", json={"model": model, "patients": [DEMO_PATIENT]}).status_code == 200
            long_record = demo_call() | {"extension": "x" * 2 * offload.LARGE_BYTES}
            assert card_from(client, publish(client, model=model), long_record)
        finally:
            gate.set()
    assert sorted(upload.result().status_code for upload in uploads) == [201] * 5 + [429] * 3
    assert client.post("/datasets", files=FILE).status_code == 201


def test_a_request_that_only_waits_for_its_fit_gives_up_its_turn(api, database_url):
    client, fields = api(database_url, cores=1), QUICK | {"dataset": None, "data": TRIAL.to_dict("records")}
    with ThreadPoolExecutor(3) as pool:
        waits = [pool.submit(client.post, "/fit?wait=200", json=fields) for _ in range(3)]
        until(lambda: client.get("/models").json()["total"] == 3)
        client.app.state.service.stopping = True
    assert [wait.result().status_code for wait in waits] == [202] * 3


@pytest.mark.slow
def test_a_report_and_its_figures_are_each_drawn_once_and_not_in_the_api(api, database_url, model_file, monkeypatch):
    client, drawn = api(database_url), []
    model = client.post("/models/import", content=model_file).json()["id"]
    monkeypatch.setattr(reports, "in_child", lambda *call: drawn.append(call) or offload.in_child(*call))
    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(client.get, [f"/models/{model}/report", f"/models/{model}/figures/gain.svg"] * 6))
    assert ({answer.status_code for answer in answers}, len({answer.text for answer in answers})) == ({200}, 2)
    assert len(drawn) == 2
    client.delete(f"/models/{model}")
    refusal(client.get(f"/models/{model}/report"), 404)


@pytest.mark.slow
def test_stalled_uploads_take_no_memory_and_no_turn_and_are_timed_out(tmp_path):
    head = b"POST /datasets HTTP/1.1\r\nHost: localhost\r\nContent-Length: 70000000\r\n\r\n"
    settings = {"stall_seconds": 3, "cores": 1, "max_waiting_requests": 0}
    with Server(tmp_path, "sqlite:///rxrule.db", "--workers", "0", **settings) as server:
        before = server.process.memory_info().rss
        stalled = [socket.create_connection(("127.0.0.1", server.client.base_url.port), 120) for _ in range(4)]
        for connection in stalled:
            connection.sendall(head + bytes(40 * 10**6))
        assert server.process.memory_info().rss - before < 40 * 10**6
        assert server.client.post("/datasets", files=FILE).status_code == 201
        for connection in stalled:
            with connection, connection.makefile("rb") as answer:
                assert answer.read().startswith(b"HTTP/1.1 408")


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["RXRULE_MAX_FIT_SECONDS", "RXRULE_MAX_FIT_BYTES"])
def test_the_apis_children_have_a_fits_limits(limit, monkeypatch):
    assert offload.in_child(os.getpid) != os.getpid()
    monkeypatch.setenv(limit, "1")
    with pytest.raises(InputError, match=limit):
        offload.in_child(time.sleep, 600)


def test_a_padded_model_file_and_sparse_rows_are_refused_before_they_are_unpacked(api, database_url, model_file):
    client, padded = api(database_url), io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(model_file)) as real, zipfile.ZipFile(padded, "w", zipfile.ZIP_DEFLATED) as copy:
        for name in real.namelist():
            copy.writestr(name, real.read(name) + (b" " * 20 * 10**6 if name == "model.json" else b""))
    assert "padded" in refusal(client.post("/models/import", content=padded.getvalue()))["detail"]
    sparse = json.dumps([{f"k{row}": 1} for row in range(5000)])
    assert "cells" in refusal(client.post("/datasets", files={"file": ("sparse.json", sparse)}))["detail"]
