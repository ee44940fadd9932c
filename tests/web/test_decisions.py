"""The pages of a flowchart, a budget, a harm and a threshold for each arm."""

import numpy as np
import pytest

import rxrule
from rxrule.report import wording
from rxrule.report.cells import difference
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial
from tests.web.support import PATIENT, Page, store, upload


def with_sepsis(trial):
    chance = 0.02 + 0.1 * (trial["arm"] == "chemotherapy")
    return trial.assign(sepsis=(np.random.default_rng(0).random(len(trial)) < chance).astype(int))


@pytest.fixture(scope="module")
def decided(service):
    trial = with_sepsis(demo_trial())
    weighed = {"harm": {"outcome": "sepsis", "weight": 0.5}, "budget": 0.3, "threshold": {"chemotherapy": 0.02}}
    models = {
        "weighed": rxrule.fit(trial, **DEMO_SPEC | weighed | {"method": "logistic_mle", "repeats": 2}),
        "flowchart": rxrule.fit(trial, **DEMO_SPEC | {"method": "policy_tree", "options": {"depth": 1}, "repeats": 2}),
    }
    for name, model in models.items():
        store(service, name, model)
    return models


def test_the_calculator_gives_both_outcomes_under_each_arm(client, decided):
    page = Page(client.post("/ui/models/weighed/calculator", data=PATIENT | {"follow": "rule"}))
    answer = decided["weighed"].answer(DEMO_PATIENT)
    for arm, risk in answer["harm"].items():
        assert f"{arm} {wording.risk(risk)}" in page.text
        assert f"{arm} {wording.level(decided['weighed'].card, answer['expected'][arm])}" in page.text
    assert "only if its benefit exceeds" in page.text
    assert not page.all("section", id="path")


def test_the_calculator_asks_only_what_the_flowchart_does_and_shows_the_way(client, decided):
    [step] = decided["flowchart"].path(DEMO_PATIENT).steps
    field = f"marker.{step.marker}"
    page = Page(client.post("/ui/models/flowchart/calculator", data={field: PATIENT[field], "follow": "rule"}))
    assert {box["name"] for box in page.all("input")} == {field, "follow"}
    assert f"{step.question}? {step.answer.capitalize()}" in page.text


def test_the_api_needs_only_that_marker_and_accepts_the_rest(client, decided):
    [name] = decided["flowchart"].needed_markers
    alone = {name: DEMO_PATIENT[name]}
    prefixed = {f"marker.{marker}": value for marker, value in DEMO_PATIENT.items()}
    first, second = (client.get("/recommend", params={"model": "flowchart"} | each) for each in (alone, prefixed))
    assert (first.status_code, first.json()) == (200, second.json())
    batch = client.post("/recommend", json={"model": "flowchart", "patients": [alone, DEMO_PATIENT]}).json()
    assert [each["benefit"] for each in batch["recommendations"]] == [first.json()["benefit"]] * 2


def test_a_models_page_has_its_flowchart_its_budget_and_its_harm(client, decided):
    weighed, tree = (Page(client.get(f"/ui/models/{name}")) for name in decided)
    assert {"harm", "budget"} <= {section.get("id") for section in weighed.all("section")}
    assert "With chemotherapy, the risk of the event (sepsis) was" in weighed.text
    assert "At most 30% of patients" in weighed.text
    assert len(tree.all("img", src="/models/flowchart/figures/flowchart.svg")) == 1
    assert "This is the rule itself" in tree.text
    assert "short summary" not in tree.text


def test_a_harm_under_another_name_and_coding_validates_as_under_the_models_own(client, decided):
    model, second = decided["weighed"], with_sepsis(demo_trial(800, seed=4))
    found = model.validate(second).evaluation
    second["infection"] = second.pop("sepsis").map({0: "clear", 1: "septic"})
    path = upload(client, second).replace("/trials/", "/models/weighed/validate/")
    answers = Page(client.get(path)).values | {"event.recurrence": "yes", "outcome_is": "bad"}
    assert list(Page(client.post(path, data=answers)).errors) == ["harm"]
    assert list(Page(client.post(path, data=answers | {"harm": "infection"})).errors) == ["harm_event"]
    text = Page(client.post(path, data=answers | {"harm": "infection", "harm_event.infection": "septic"})).text
    assert difference(model.card, found.gain["hormone_therapy"]).aside in text
    assert wording.interval(found.harm.value, wording.risk) in text
