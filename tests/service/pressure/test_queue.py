"""A fit's place in the queue, its expected time, and short fits passing long ones."""

import pytest

import rxrule
from rxrule.fitting import sharing
from rxrule.fitting.analysis import prepare
from rxrule.fitting.specs import parse_spec
from rxrule.methods.registry import METHODS
from rxrule.model.file import pack
from rxrule.service.jobs.forecast import early_progress
from rxrule.service.store import models, workers
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial
from tests.service.processes import until
from tests.service.support import ENDLESS, QUICK, connected, fit, refusal, submit

ROWS = {"dataset": None, "data": demo_trial(200).to_dict("records")}


def test_queued_fits_show_their_place_and_once_there_is_a_worker_their_time(api, database_url):
    client = api(database_url)
    longest, long = (submit(client, ENDLESS | ROWS | {"resamples": count}) for count in (200, 20))
    first, second = (submit(client, QUICK | ROWS | {"method": "auto"}) for _ in range(2))

    def shown(field):
        listed = {model["id"]: model[field] for model in client.get("/models").json()["models"]}
        assert listed == {model: client.get(f"/models/{model}").json()[field] for model in listed}
        return [listed[model] for model in (first, second, long, longest)]

    assert shown("queue_place") == [1, 2, 1, 2]
    assert shown("expected_seconds") == [None] * 4
    with connected(client.app.state.service.settings.database_url) as engine, engine.begin() as connection:
        workers.beat(connection, "worker")
        models.advance(connection, first)
    assert shown("queue_place") == [None, 1, 1, 2]
    seconds = shown("expected_seconds")
    assert 0 < seconds[0] < seconds[1] < seconds[2] < seconds[3]
    client.post(f"/models/{long}/cancel")
    assert (shown("queue_place"), shown("expected_seconds")[2]) == ([None, 1, None, 1], None)


def test_a_fit_that_could_not_end_within_the_limit_is_refused_and_nothing_is_stored(api, database_url):
    client = api(database_url, max_fit_seconds=60)
    problem = refusal(client.post("/fit", json=ENDLESS | ROWS))
    assert (problem["field"], "RXRULE_MAX_FIT_SECONDS" in problem["detail"]) == ("resamples", True)
    assert client.get("/datasets").json()["total"] == 0
    submit(client, QUICK | ROWS)


@pytest.mark.slow
def test_short_fits_and_short_bootstraps_pass_long_ones_whose_progress_moves_at_once(server, client):
    until(lambda: not server.fitting_children())
    slow = QUICK | {"method": "tree_boosting", "evaluation": "cross_fit", "repeats": 100, "options": {"rounds": 5000}}
    long = [submit(client, fields) for fields in (slow, slow, ENDLESS)]
    try:
        until(lambda: client.get(f"/models/{long[0]}").json()["progress"] > 0)
        fit(client, QUICK)
        fit(client, QUICK | {"evaluation": "bootstrap", "resamples": 20})
        assert {client.get(f"/models/{model}").json()["status"] for model in long} <= set(models.UNFINISHED)
    finally:
        for model in long:
            client.delete(f"/models/{model}")


@pytest.mark.parametrize("fields", [*({"method": name} for name in METHODS), {"evaluation": "bootstrap"}], ids=str)
def test_a_cross_fit_in_chunks_gives_the_model_of_one_process(fields, monkeypatch):
    monkeypatch.setattr(sharing, "CHUNK_SECONDS", 1e-9)
    # As for a large trial, where every method refits.
    monkeypatch.setattr("rxrule.evaluation.one_fit.MOST_PATIENTS", 0)
    spec = parse_spec(DEMO_SPEC | {"method": "logistic_mle", "repeats": 2, "resamples": 20, **fields})
    analysis, seen = prepare(demo_trial(120), spec), []
    numbers = range(sharing.count_chunks(analysis))
    chunks = [sharing.run_chunk(analysis, number, seen.append, threads=1) for number in numbers]
    assert seen == [0.2, 0.4, 0.6, 0.8, 1] * 2
    whole = analysis.finish(threads=1)
    monkeypatch.delattr("rxrule.evaluation.cross_fit.judge_fold")
    shared = sharing.finish(analysis, chunks, seen.append, threads=1)
    assert shared.card.evaluation.model_dump_json() == whole.card.evaluation.model_dump_json()
    assert (shared.answer(DEMO_PATIENT), pack(shared.held_out)) == (whole.answer(DEMO_PATIENT), pack(whole.held_out))


@pytest.mark.slow
def test_the_workers_share_a_long_cross_fit_and_give_the_numbers_of_one_process(server, client):
    # The rounds make it look long, though stumps are quick.
    spec = DEMO_SPEC | {"method": "tree_boosting", "options": {"rounds": 5000, "max_depth": 1}, "repeats": 2}
    model = fit(client, spec | {"data": demo_trial(4500).to_dict("records")})
    with connected(server.settings.database_url) as engine, engine.connect() as connection:
        assert models.summary(connection, model["id"])["chunks"] == 2
    assert model["evaluation"] == rxrule.fit(demo_trial(4500), **spec).card.model_dump(mode="json")["evaluation"]


def test_progress_from_the_clock_starts_at_the_expected_pace_and_stays_below_a_tenth():
    assert early_progress(1, 1000) == pytest.approx(0.001, rel=0.01)
    assert early_progress(10**6, 1000) <= 0.1
