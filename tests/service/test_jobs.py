"""Jobs on real worker processes."""

import json
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

import rxrule
from rxrule.model.card import Card
from rxrule.service.jobs.fits import KEEPS_DYING, Fits
from rxrule.service.jobs.queue import RESTARTS, Queue
from rxrule.service.store import models
from rxrule.simulation.demo import DEMO_PATIENT, demo_trial
from tests.service.processes import Server, Worker, fitting_children, is_gone, kill, until
from tests.service.support import ENDLESS, QUICK, connected, ended, fit, jobs_table, refusal, submit

TRIAL = demo_trial(200)
CHUNKED = {name: value for name, value in QUICK.items() if name != "dataset"} | {
    "method": "logistic_boosting",
    "evaluation": "double_bootstrap",
    "resamples": 40,
    "inner_resamples": 10,
}
CHUNKED_FIT = CHUNKED | {"data": TRIAL.to_dict("records")}


@pytest.fixture(scope="module")
def undisturbed():
    return rxrule.fit(TRIAL, **CHUNKED).card.model_dump(mode="json")["evaluation"]


@pytest.mark.slow
def test_chunks_shared_among_workers_give_the_numbers_of_one_process_with_rising_progress(server, client, undisturbed):
    until(lambda: client.get("/health").json()["workers"] == 2)
    model, seen = submit(client, CHUNKED_FIT), []
    until(lambda: seen.append(client.get(f"/models/{model}").json()) or seen[-1]["status"] not in models.UNFINISHED)
    progress = [view["progress"] for view in seen]
    assert progress == sorted(progress)
    assert any(0 < share < 1 for share in progress)
    assert seen[-1]["evaluation"] == undisturbed
    with connected(server.settings.database_url) as engine, engine.connect() as connection:
        assert models.summary(connection, model)["chunks"] > 1
        assert models.chunks_of(connection, model) == []


@pytest.mark.slow
def test_a_long_fit_uses_every_worker_lets_small_fits_pass_and_dies_when_cancelled(server, client):
    until(lambda: not server.fitting_children())
    model = submit(client, ENDLESS)
    until(lambda: len(server.fitting_children()) == 2)
    waited = client.get(f"/models/{model}?wait=0.1").json()
    assert waited["status"] == "running"
    assert "running" in refusal(client.get("/recommend", params={"model": model, **DEMO_PATIENT}), 409)["detail"]
    fit(client, QUICK)

    assert client.post(f"/models/{model}/cancel").json()["status"] == "cancelled"
    until(lambda: not server.fitting_children(), seconds=10)
    assert "cancelled" in refusal(client.get(f"/models/{model}/export"), 409)["detail"]
    assert client.post(f"/models/{fit(client, QUICK)['id']}/cancel").json()["status"] == "ready"


@pytest.mark.slow
def test_a_fit_whose_child_keeps_dying_fails_with_a_reason_and_the_workers_go_on(server, client):
    until(lambda: not server.fitting_children())
    model, killed = submit(client, ENDLESS), set()

    def kill_children_until_it_ends():
        for child in server.fitting_children():
            killed.add(child.pid)
            kill(child)
        return client.get(f"/models/{model}").json()["status"] not in models.UNFINISHED

    until(kill_children_until_it_ends)
    failed = ended(client, model)
    assert (failed["status"], len(killed) > RESTARTS) == ("failed", True)
    assert "memory" in failed["error"]
    fit(client, QUICK)


@contextmanager
def planting(server, model, **changes):
    """Put a fit on the queue without the API's checks, and give the transaction before it commits."""
    demo = server.client.get("/models/demo").json()
    card = json.dumps({name: demo[name] for name in Card.model_fields} | {"spec": demo["spec"] | changes})
    with connected(server.settings.database_url) as engine, engine.begin() as connection:
        Fits(engine, Queue(engine)).submit(connection, model, dataset="demo", method="tree", card=card, chunks=0)
        yield connection


def test_a_fit_that_goes_wrong_in_the_worker_fails_with_the_reason(server, client):
    with planting(server, "unchecked", control="placebo"):
        pass
    assert "placebo" in ended(client, "unchecked")["error"]


def test_a_job_that_has_lost_too_many_workers_fails_with_a_reason(server, client):
    with planting(server, "fatal") as connection:
        history = f"status = 'PENDING', executor_id = 'dead', attributes = '{json.dumps({'starts': RESTARTS + 1})}'"
        connection.execute(sa.text(f"UPDATE {jobs_table(connection)} SET {history} WHERE workflow_uuid LIKE 'fatal/%'"))
    failed = ended(client, "fatal")
    assert (failed["status"], failed["error"]) == ("failed", KEEPS_DYING)


@pytest.mark.slow
def test_another_worker_takes_over_from_a_killed_one_with_the_same_numbers(tmp_path, database_url, undisturbed):
    with (
        Server(tmp_path, database_url, "--workers", "0") as api,
        Worker(tmp_path, database_url, takeover_seconds=2) as first,
    ):
        model = submit(api.client, CHUNKED_FIT)
        first.await_line("taking jobs")
        until(lambda: fitting_children(first.process))
        family = first.process.children(recursive=True)
        first.process.kill()
        until(lambda: all(map(is_gone, family)), seconds=10)
        assert api.client.get(f"/models/{model}").json()["status"] == "running"

        with Worker(tmp_path, database_url, takeover_seconds=2) as second:
            assert ended(api.client, model)["evaluation"] == undisturbed
            assert "Taking over" in second.log
        assert second.process.returncode == 0
        assert api.client.get("/health").json()["workers"] == 0


@pytest.mark.slow
def test_the_server_replaces_a_worker_that_dies(server, client):
    until(lambda: client.get("/health").json()["workers"] == 2)
    server.workers()[0].kill()
    server.await_line("starting another")
    until(lambda: client.get("/health").json()["workers"] == 2)
    fit(client, QUICK)


@pytest.mark.slow
def test_a_fit_over_its_time_or_memory_fails_with_the_limits_name(tmp_path):
    with Server(tmp_path, "sqlite:///rxrule.db", "--workers", "0") as api:
        for limit in ("max_fit_seconds", "max_fit_bytes"):
            model = submit(api.client, ENDLESS | {"dataset": None, "data": TRIAL.to_dict("records")})
            with Worker(tmp_path, "sqlite:///rxrule.db", **{limit: 1}):
                assert limit.upper() in ended(api.client, model)["error"]
