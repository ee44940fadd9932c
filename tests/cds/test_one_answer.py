"""Python, GET, POST, CSV, the calculator and a card give one answer for one patient."""

import io
import json
from dataclasses import replace

import pandas as pd
import pytest

import rxrule
from rxrule.cohort.support import Condition, Unsupported
from rxrule.evaluation.estimates import Estimate
from rxrule.model.file import to_bytes
from rxrule.report import wording
from rxrule.service.cds.binding import Binding
from rxrule.service.cds.cards import escaped
from rxrule.service.store import models
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial
from tests.cds.conftest import store
from tests.cds.support import SYSTEM, about, bundle, card_from, demo_call, key_of, publish
from tests.outcomes import test_count, test_ordinal
from tests.web.support import Page

FIELDS = ["recommendation", "basis", "rule_choice", "reason"]
PATIENTS = [DEMO_PATIENT, DEMO_PATIENT | {"age": 80, "gene_score": 5}]


def card_for(client, name, model, patient, **fields):
    markers, results = {}, {}
    for marker in model.card.markers:
        source = {"name": marker.name, "codes": [f"{SYSTEM}|{marker.name}"], "max_age_days": 40_000}
        if marker.type == "numeric":
            markers[marker.name] = source | {"source": "quantity", "units": {"1": {}}}
            result = {"valueQuantity": {"value": patient[marker.name], "code": "1"}}
        else:
            markers[marker.name] = source | {"source": "coded", "values": {level: level for level in marker.levels}}
            result = {"valueString": patient[marker.name]}
        results[marker.name] = about(
            "Observation", marker.name, status="final", effectiveDateTime="2020-01-01", **result
        )
    fields |= {"model": name, "title": name, "patients": {}, "markers": markers}
    call = demo_call()
    for marker, source in Binding.model_validate(fields).markers.items():
        call["prefetch"][source.query.key] = bundle(results[marker])
    return card_from(client, publish(client, **fields), call)


def ask_everywhere(client, name, model, patients, follow):
    """Python's answers, once every other interface has given the same."""
    options = {"follow": follow} if follow else {}
    asked = {"model": name, **options}
    answers = [model.answer(patient, **options) for patient in patients]
    file = {"file": ("patients.csv", pd.DataFrame(patients).to_csv(index=False))}
    tables = [
        model.recommend(patients, **options),
        pd.DataFrame([client.get("/recommend", params=asked | patient).json() for patient in patients]),
        pd.DataFrame(client.post("/recommend", json=asked | {"patients": patients}).json()["recommendations"]),
        pd.DataFrame(client.post("/recommend", data=asked, files=file).json()["recommendations"]),
        pd.read_csv(io.BytesIO(client.post("/recommend", data=asked | {"format": "csv"}, files=file).content)),
    ]
    for table in tables:
        assert table[FIELDS].to_dict("records") == pd.DataFrame(answers)[FIELDS].to_dict("records")
    for patient, answer in zip(patients, answers, strict=True):
        card = card_for(client, name, model, patient, **options)
        typed = {f"marker.{marker}": value for marker, value in patient.items()}
        text = Page(client.post(card["links"][0]["url"], data=typed)).text
        assert f"{answer['recommendation']} {answer['reason']}" in text
        assert card["detail"].startswith(escaped(answer["reason"]))
        assert answer["recommendation"] in card["summary"]
        if answer["recommendation"] != answer["rule_choice"]:
            assert answer["rule_choice"] not in card["summary"]
            assert "The model expects" not in text + card["detail"]
            assert not any(words in text for words in ("in 100", "What drives it"))
        if model.evaluation.worse_than:
            assert all("did worse" in shown for shown in (text, card["summary"]))
    return answers


def judged(model, verdict, gain):
    """The same rule, as if its gain over its best arm had been another."""
    found = model.evaluation
    gains = found.gain | {found.best_overall: Estimate(estimate=gain, lower=gain - 0.02, upper=gain + 0.02)}
    evaluation = found.model_copy(update={"verdict": verdict, "gain": gains})
    return replace(model, card=model.card.model_copy(update={"evaluation": evaluation}))


@pytest.mark.parametrize(
    ("verdict", "gain", "basis"),
    [
        ("rule_helps", 0.05, "rule"),
        ("one_arm_for_all", 0.01, "best_overall"),
        ("one_arm_for_all", -0.05, "best_overall"),
        ("inconclusive", 0.01, "rule"),
        ("inconclusive", -0.01, "best_overall"),
        ("inconclusive", -0.05, "best_overall"),
        ("not_evaluated", None, "rule"),
    ],
)
def test_every_interface_gives_one_answer_under_each_verdict(client, engine, fitted, verdict, gain, basis):
    name, model = f"{verdict}{gain}", judged(fitted["demo"], verdict, gain) if gain else fitted["untested"]
    store(engine, name, model)
    choices = ["chemotherapy", "hormone_therapy"]
    for follow, followed in ((None, basis), ("rule", "rule")):
        answers = ask_everywhere(client, name, model, PATIENTS, follow)
        expected = choices if followed == "rule" else [model.evaluation.best_overall] * 2
        assert [answer["recommendation"] for answer in answers] == expected
    for path in (f"/ui/models/{name}", f"/models/{name}/report"):
        assert ("do not use it" in client.get(path).text) == (gain == -0.05)


def evaluated_as(model, **changes):
    return replace(
        model, card=model.card.model_copy(update={"evaluation": model.evaluation.model_copy(update=changes)})
    )


@pytest.mark.parametrize("verdict", ["rule_helps", "one_arm_for_all"])
def test_a_patient_unlike_anyone_on_an_arm_is_not_advised_it_anywhere_on_the_card(client, engine, fitted, verdict):
    model = evaluated_as(fitted["demo"], verdict=verdict, best_overall="chemotherapy")
    young = [Condition(marker="age", test="<", value=60)]
    groups = [Unsupported(arm="chemotherapy", conditions=young, patients=200, received=0)]
    data = model.card.data
    data = data.model_copy(update={"assignment": data.assignment.model_copy(update={"unsupported": groups})})
    name, model = f"unsupported-{verdict}", replace(model, card=model.card.model_copy(update={"data": data}))
    store(engine, name, model)
    advice = ("Give chemotherapy", "Best arm overall: chemotherapy", "support following the rule")
    for age, arm in ((52, "hormone_therapy"), (65, "chemotherapy")):
        patient = DEMO_PATIENT | {"age": age}
        answer, card = model.answer(patient), card_for(client, name, model, patient)
        assert answer["recommendation"] == arm
        assert arm in card["summary"]
        assert card["detail"].startswith(escaped(answer["reason"]))
        assert any(words in card["detail"] for words in advice) == (arm == "chemotherapy")
        assert card["detail"].count("a guess") == (arm != "chemotherapy")
    call = demo_call()
    call["prefetch"][key_of("nodes")] = None
    card = card_from(client, publish(client, model=name), call)
    assert card["summary"].startswith("No recommendation.")
    assert "chemotherapy" not in card["summary"] + card["detail"]


@pytest.mark.parametrize("verdict", ["rule_helps", "one_arm_for_all", "inconclusive"])
def test_a_card_says_the_caveat_once(client, engine, fitted, verdict):
    caveat = "A confounder that was not measured could undo this."
    model = evaluated_as(fitted["demo"], verdict=verdict, caveat=caveat, statement=f"A finding. {caveat}")
    store(engine, f"caveat-{verdict}", model)
    assert card_for(client, f"caveat-{verdict}", model, DEMO_PATIENT)["detail"].count(caveat) == 1


@pytest.mark.parametrize(("outcome", "spec"), [(test_count, test_count.RATE), (test_ordinal, test_ordinal.SPEC)])
def test_a_card_gives_the_figures_of_a_count_or_an_ordinal_outcome(client, engine, outcome, spec):
    name, patient = spec["outcome_type"], {"a": 0.5, "b": -1.0}
    model = rxrule.fit(outcome.draw(), **spec, method="logistic_mle")
    store(engine, name, model)
    answer, card = model.answer(patient), card_for(client, name, model, patient)
    assert card["summary"] == answer["reason"]
    for arm, expected in answer["expected"].items():
        assert f"- arm = {arm}: {wording.level(model.card, expected)}" in card["detail"]
    assert (
        "events per day" if name == "count" else f"- dead: {wording.percent(answer['chances']['0']['dead'])}"
    ) in card["detail"]


def test_streptomycin_is_recommended_to_all_unless_the_rule_is_asked_for(client, engine, data_folder):
    trial = pd.read_csv(data_folder / "strep_tb.csv")
    markers = ["gender", "baseline_condition", "baseline_temp", "baseline_cavitation"]
    spec = {"treatment": "arm", "control": "Control", "outcome": "died", "outcome_is": "bad", "markers": markers}
    model = rxrule.fit(trial.assign(died=trial["rad_num"] == 1), **spec)
    store(engine, "strep", model)
    patients = trial[markers].drop_duplicates().iloc[::3].to_dict("records")
    advised, own = (ask_everywhere(client, "strep", model, patients, follow) for follow in (None, "rule"))
    assert {answer["recommendation"] for answer in advised} == {"Streptomycin"}
    assert [answer["recommendation"] for answer in own] == [answer["rule_choice"] for answer in advised]
    assert {answer["recommendation"] for answer in own} == {"Control", "Streptomycin"}


def test_a_marker_named_follow_keeps_its_name_in_a_query(client, engine):
    spec = DEMO_SPEC | {"method": "logistic_mle", "markers": ["follow"], "repeats": 2}
    model = judged(rxrule.fit(demo_trial().rename(columns={"gene_score": "follow"}), **spec), "one_arm_for_all", 0.01)
    store(engine, "followed", model)
    for query, basis in (("follow=5", "best_overall"), ("marker.follow=5&follow=rule", "rule")):
        answer = client.get(f"/recommend?model=followed&{query}").json()
        assert (answer["basis"], answer["benefit"]) == (basis, model.answer({"follow": 5})["benefit"])


def test_a_follow_that_is_not_known_is_refused_everywhere(client):
    asked = {"model": "demo", "follow": "me"}
    refusals = [
        client.get("/recommend", params=asked | DEMO_PATIENT),
        client.post("/recommend", json=asked | {"patients": PATIENTS}),
        client.post("/score", json={"model": "score", "follow": "rule", "patients": PATIENTS}),
    ]
    assert {(refusal.status_code, refusal.json()["field"]) for refusal in refusals} == {(422, "follow")}
    assert client.get("/ui/models/demo/calculator?follow=me").status_code == 422


def test_a_card_stored_in_format_1_is_served_up_to_date(client, engine, fitted):
    model = judged(fitted["demo"], "one_arm_for_all", -0.05)
    card = model.card.model_dump(mode="json")
    del card["evaluation"]["large_enough"], card["spec"]["follow"]
    with engine.begin() as connection:
        models.add_ready(connection, "old", method="logistic_mle", card=json.dumps(card), content=to_bytes(model))
    served = client.get("/models/old").json()
    assert served["spec"]["follow"] == "evidence"
    assert served["evaluation"]["statement"].endswith("do not use it.")
