"""A harm and a budget over HTTP and on a card."""

import io

import pandas as pd
import pytest

import rxrule
from tests.cds.conftest import store
from tests.cds.test_one_answer import card_for
from tests.decision.trials import HARM, SPEC, trial

PATIENTS = [{"x": 2, "z": -1}, {"x": -0.3, "z": -1}, {"x": 0.5, "z": 2}]


def test_every_answer_and_the_card_show_both_outcomes_under_each_arm(client, engine):
    spec = SPEC | {"markers": ["x", "z"], "method": "logistic_mle", "repeats": 2, "threshold": {"drug": 0.02}}
    model = rxrule.fit(trial(), **spec, harm=HARM, budget=0.2, columns={"bleed": {"label": "a bleed"}})
    store(engine, "weighed", model)
    answers, asked = [model.answer(patient) for patient in PATIENTS], {"model": "weighed"}
    assert [(each["recommendation"], each["over_budget"]) for each in answers] == [
        ("drug", False),
        ("none", True),
        ("none", False),
    ]
    batch = client.post("/recommend", json=asked | {"patients": PATIENTS, "format": "csv"})
    table = pd.read_csv(io.BytesIO(batch.content))
    for patient, answer, row in zip(PATIENTS, answers, table.itertuples(), strict=True):
        assert client.get("/recommend", params=asked | patient).json() == asked | answer
        assert (row.reason, row.over_budget) == (answer["reason"], answer["over_budget"])
        assert row.harm_drug == pytest.approx(answer["harm"]["drug"])
        detail = card_for(client, "weighed", model, patient)["detail"].replace("\\", "")
        risks = "\n".join(f"- {arm}: {100 * risk:.1f}%" for arm, risk in answer["harm"].items())
        assert f"Expected risk of a bleed:\n\n{risks}" in detail
        assert f"only if its benefit exceeds {100 * (answer['benefit'] - answer['score']):.1f} percentage" in detail
