import io

import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.report import render, wording
from rxrule.service.cds.cards import _markdown, _recommendation
from tests.outcomes import test_count, test_ordinal
from tests.web.support import Page, store, upload

ANSWERS = {"treatment": "arm", "control.arm": "0", "outcome": "y", "outcome_is": "bad", "markers": ["a", "b"]}
EVALUATED = {"method": "logistic_mle", "evaluation": "cross_fit", "repeats": 2}
PATIENT = {"a": 0.5, "b": -1.0}
KINDS = {
    "count": (test_count.draw, test_count.RATE | {"columns": {}}, {"exposure": "days"}),
    "ordinal": (
        test_ordinal.draw,
        test_ordinal.SPEC | {"utilities": test_ordinal.UTILITIES},
        {"order": "\r\n".join(test_ordinal.ORDER), "utilities": "1\r\n0.9\r\n0.55\r\n0\r\n0"},
    ),
}


@pytest.fixture(scope="module")
def models(service):
    found = {kind: rxrule.fit(draw(1500), **spec | EVALUATED) for kind, (draw, spec, _) in KINDS.items()}
    for kind, model in found.items():
        store(service, kind, model)
    return found


def calculate(client, kind):
    return Page(client.post(f"/ui/models/{kind}/calculator", data={f"marker.{n}": v for n, v in PATIENT.items()}))


@pytest.mark.parametrize("kind", KINDS)
def test_the_form_makes_the_spec_that_the_api_would_and_can_be_filled_from_it_again(client, kind):
    draw, spec, answers = KINDS[kind]
    path = upload(client, draw(200))
    expected = client.post("/fit", json=spec | {"dataset": path.rpartition("/")[2]}).json()
    answers = ANSWERS | answers | {"outcome_type": kind, "evaluation": "none"}
    for given in (answers, Page(client.get(path, params={"like": expected["id"]})).values | {"outcome_is": "bad"}):
        response = client.post(path, data=given)
        assert response.url.path.startswith("/ui/models/"), Page(response).errors
        assert client.get(response.url.path.removeprefix("/ui")).json()["spec"] == expected["spec"]


def test_a_level_that_was_left_out_is_refused_beside_the_list(client):
    page = Page(
        client.post(
            upload(client, test_ordinal.draw(200)), data=ANSWERS | {"outcome_type": "ordinal", "order": "none\nmild"}
        )
    )
    assert list(page.errors) == ["order"] and "dead; mild; moderate; none; severe" in page.text


@pytest.mark.parametrize("kind", KINDS)
def test_a_second_trial_is_validated_from_the_page_and_two_methods_are_compared(client, models, kind):
    draw, spec, _ = KINDS[kind]
    second = draw(1500, seed=1)
    path = f"/ui/models/{kind}/validate/{upload(client, second).rpartition('/')[2]}"
    page = Page(client.post(path, data=Page(client.get(path)).values | {"outcome_is": "bad"}))
    gain = models[kind].validate(second).evaluation.gain["1"].estimate
    assert page.status == 200 and wording.difference(models[kind].card, gain) in page.text
    other = rxrule.fit(draw(1500), **spec | EVALUATED | {"method": "owl"})
    assert len(rxrule.compare([models[kind], other]).models) == 2
    assert wording.unit(other.card) in render(other.card)


def test_every_interface_gives_the_same_chances(client, models):
    model = models["ordinal"]
    answer = client.get("/recommend", params={"model": "ordinal", **PATIENT}).json()
    assert answer["chances"] == model.answer(PATIENT)["chances"]
    batch = client.post("/recommend", json={"model": "ordinal", "patients": [PATIENT, {"a": "?"}], "format": "csv"})
    table = pd.read_csv(io.StringIO(batch.text))
    assert table["chance_1_dead"].tolist() == pytest.approx([answer["chances"]["1"]["dead"], np.nan], nan_ok=True)
    untreated, treated = (wording.percent(answer["chances"][arm]["severe"]) for arm in "01")
    assert f"severe {untreated} {treated}" in calculate(client, "ordinal").text
    assert f"- severe: {untreated} with " in _markdown(_recommendation(model.card, answer).blocks)


def test_a_small_rate_is_shown_with_its_digits_and_its_unit(client, models):
    answer, text = models["count"].answer(PATIENT), calculate(client, "count").text
    assert "Rate of y per day" in text and f"{answer['expected']['0']:.5f}" in text
    assert f"by {answer['benefit']:.5f} events per day" in text
