import numpy as np
import pandas as pd
import pytest

from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.methods.registry import METHODS
from rxrule.simulation.demo import DEMO_SPEC, demo_trial
from tests.web.support import Page, upload

ANSWERS = {
    "treatment": "arm",
    "control.arm": "hormone_therapy",
    "outcome": "recurrence",
    "event.recurrence": "yes",
    "outcome_is": "bad",
    "markers": DEMO_SPEC["markers"],
}
TIMED = {"outcome_type": "time", "time": "months", "horizon": "24"}


@pytest.fixture(scope="module")
def path(client):
    rng = np.random.default_rng(1)
    extra = {"months": rng.uniform(1, 60, 400).round(1), "site": rng.integers(1, 4, 400), "a, b": rng.normal(size=400)}
    extra |= {"clinic": rng.integers(0, 40, 400), "ward": rng.choice(["A", "A", "B", ""], 400)}
    return upload(client, demo_trial(400).assign(**extra))


def spec_from(client, path, answers):
    response = client.post(path, data=answers)
    assert response.url.path.startswith("/ui/models/"), Page(response).errors
    return client.get(response.url.path.removeprefix("/ui")).json()


def test_nothing_that_could_reverse_a_recommendation_is_chosen_for_the_user(client, path):
    assert not {"treatment", "outcome", "outcome_is", "markers"} & set(Page(client.get(path)).values)
    offered = Page(client.post(path, data={"refresh": "true", "treatment": "arm", "outcome": "recurrence"}))
    assert [box["value"] for box in offered.all("input", name="control.arm")] == ["chemotherapy", "hormone_therapy"]
    assert not {"control.arm", "event.recurrence"} & set(offered.values)


def test_the_demo_is_labelled_as_simulated_and_still_asks_for_the_direction(client):
    assert "Try the demo trial" in Page(client.get("/")).text
    page = Page(client.post("/ui/demo"))
    assert "Simulated data" in page.text
    assert set(Page(client.post("/ui/trials/demo", data=page.values)).errors) == {"outcome_is"}
    assert "Simulated data" in Page(client.get("/ui/models/demo")).text


def test_every_option_of_every_method_has_a_field(client, path):
    names = {found.get("name") for _, found in Page(client.get(path)).elements}
    for method, described in (METHODS | DIAGNOSTIC_METHODS).items():
        assert {f"options.{method}.{name}" for name in described.options.model_fields} <= names


@pytest.mark.parametrize(
    ("answers", "fields"),
    [
        (
            TIMED
            | {"measure": "restricted_mean", "where": "site", "where.site": ["1", "2"], "markers": ["age", "a, b"]}
            | {"missing": "age", "missing.age": "28, 85", "assignment": "given", "propensity": "0.5", "seed": "3"},
            {"time": "months", "horizon": 24, "measure": "restricted_mean", "where": {"site": ["1", "2"]}}
            | {"markers": ["age", "a, b"], "missing": {"age": ["28", "85"]}, "propensity": 0.5, "seed": 3},
        ),
        (
            {"method": "tree_boosting", "options.tree_boosting.rounds": "7", "options.tree_boosting.literal": "true"}
            | {"options.adaboost.rounds": "9", "interactions": "age:nodes", "threshold": "0.02", "time": "months"}
            | {"adjust_for": "site", "categorical": ["site", "months"], "assignment": "estimate"},
            {"method": "tree_boosting", "options": {"rounds": 7, "literal": True}, "interactions": "age:nodes"}
            | {"threshold": 0.02, "adjust_for": ["site"], "categorical": ["site"], "propensity": "estimate"},
        ),
        (
            {"outcome_type": "amount", "outcome": "months", "outcome_is": "good"},
            {"outcome": "months", "outcome_is": "good", "event": None},
        ),
        (
            {"outcome_type": "amount", "outcome": "site", "amounts.site": "true"},
            {"outcome_type": "continuous", "outcome": "site", "event": None},
        ),
        (
            {"strata": "site", "weights": "months", "independent": "true", "follow": "rule", "competing": "bad"}
            | {"subgroups": ["age", "nodes"], "cuts.age": "50, 65", "where": "age", "range.age": "> 30, <= 1,000"}
            | {"columns": "age", "lowest.age": "0", "highest.age": "120", "type.age": "number"},
            {"strata": ["site"], "weights": "months", "independent": True, "follow": "rule", "competing": "bad"}
            | {"subgroups": {"age": [50, 65], "nodes": None}, "where": {"age": {">": 30, "<=": 1000}}}
            | {"columns": {"age": {"limits": [0, 120], "type": "number"}}},
        ),
        (
            TIMED
            | {"uncensored": "true", "event.recurrence": ["no", "yes"], "cluster": "clinic", "assignment": "given"}
            | {"propensity": "chemotherapy = 0.5", "where": "ward", "where.ward": "A", "blank.where.ward": "true"},
            {"time": "months", "horizon": 24, "censored": [], "event": ["no", "yes"], "cluster": "clinic"}
            | {"propensity": {"chemotherapy": 0.5}, "where": {"ward": ["A", None]}},
        ),
        (
            {"budget": "0.3", "threshold": "0.0", "thresholds": "chemotherapy = 0.02", "markers": "age"}
            | {"harm": "nodes", "harm_event.nodes": "positive", "harm_weight": "0.5"},
            {"budget": 0.3, "threshold": {"chemotherapy": 0.02}, "markers": ["age"]}
            | {"harm": {"outcome": "nodes", "event": ["positive"], "weight": 0.5}},
        ),
        (
            {"purpose": "score", "options.pauc_boost.window": "0, 0.2"},
            {"method": "pauc_boost", "options": {"window": [0, 0.2]}}
            | dict.fromkeys(("treatment", "control", "outcome_is")),
        ),
    ],
)
def test_the_form_makes_the_spec_that_the_api_would_and_can_be_filled_from_it_again(client, path, answers, fields):
    body = DEMO_SPEC | {"dataset": path.rpartition("/")[2], "event": "yes"} | fields
    expected = client.post("/fit", json={name: value for name, value in body.items() if value is not None}).json()
    model = spec_from(client, path, ANSWERS | answers)
    assert model["spec"] == expected["spec"]
    again = Page(client.get(path, params={"like": model["id"]})).values
    assert "outcome_is" not in again
    assert spec_from(client, path, again | {"outcome_is": body["outcome_is"] or ""})["spec"] == expected["spec"]


@pytest.mark.parametrize(
    ("answers", "field"),
    [
        ({"treatment": "nodes", "markers": "age"}, "control"),
        ({"outcome": "nodes", "markers": "age"}, "event"),
        ({"markers": ["age", "recurrence"]}, "markers"),
        ({"named": "nothing*"}, "markers"),
        ({"where": "site"}, "where"),
        ({"method": "logistic_boosting", "options.logistic_boosting.rounds": "0"}, "options.logistic_boosting.rounds"),
        ({"seed": "one"}, "seed"),
        ({"budget": "30"}, "budget"),
        ({"thresholds": "0.02"}, "thresholds"),
        ({"thresholds": "surgery = 0.02"}, "thresholds"),
        ({"thresholds": "chemotherapy = much"}, "thresholds"),
        ({"thresholds": "chemotherapy = 0.02", "threshold": "0.01"}, "thresholds"),
        ({"harm_weight": "1"}, "harm"),
        ({"harm": "site", "harm_weight": "1"}, "harm_event"),
        ({"harm": "site", "harm_event.site": "1"}, "harm_weight"),
        ({"harm": "site", "harm_event.site": "1", "harm_weight": "-1"}, "harm"),
        ({"harm": "nodes", "harm_event.nodes": "positive", "harm_weight": "1"}, "harm"),
        ({"outcome_type": "amount"}, "outcome_type"),
        ({"outcome_type": "amount", "outcome": "site"}, "amounts"),
        ({"where": "age", "range.age": "over 65"}, "where"),
        ({"subgroups": "age", "cuts.age": "50,65"}, "cuts.age"),
        ({"cluster": "clinic", "independent": "true"}, "independent"),
        ({"strata": "arm"}, "strata"),
        ({"assignment": "given", "propensity": "2"}, "propensity"),
        (TIMED | {"horizon": "-1"}, "horizon"),
        ({"all_shown": "true", "time": "months", "horizon": "24"}, "outcome_type"),
        ({"all_shown": "true", "propensity": "0.3"}, "assignment"),
    ],
)
def test_a_mistake_is_shown_beside_its_field_with_the_rest_kept(client, path, answers, field):
    before = client.get("/models").json()["total"]
    page = Page(client.post(path, data=ANSWERS | answers))
    assert (page.status, list(page.errors)) == (422, [field])
    for name, value in (answers | {"outcome_is": "bad"}).items():
        assert page.values[name] == (value if isinstance(value, list) else [value])
    assert client.get("/models").json()["total"] == before


def test_a_file_that_cannot_be_read_is_refused_beside_the_file_box(client):
    assert list(Page(client.post("/ui/trials", files={"file": ("empty.csv", b"")})).errors) == ["file"]


@pytest.mark.slow
def test_thousands_of_columns_are_searched_and_chosen_by_pattern(client):
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3000)).round(2)).add_prefix("gene[").add_suffix("]")
    path = upload(client, pd.concat([genes, demo_trial(120)], axis=1))
    assert len(Page(client.get(path)).all("input", name="markers")) == 150
    found = Page(client.post(path, data={"refresh": "true", "find": "GENE[299", "markers": "age"}))
    assert len(found.all("input", name="markers")) == 12
    assert found.values["markers"] == ["age"]
    score = ANSWERS | {"purpose": "score", "markers": "age"}
    assert len(spec_from(client, path, score | {"named": "gene[1*"})["spec"]["markers"]) == 1 + 1111
    every = spec_from(client, path, ANSWERS | {"named": "*", "assignment": "given", "propensity": "0.5"})
    assert set(every["spec"]["markers"]) == {*genes, *DEMO_SPEC["markers"]}


def test_a_fit_shows_its_progress_and_can_be_cancelled(client, path):
    waiting = client.post(path, data=ANSWERS)
    assert Page(waiting).all("progress")
    assert "was cancelled" in Page(client.post(f"{waiting.url.path}/cancel")).text


def test_without_script_a_direction_does_not_pass_to_another_outcome(client, path):
    changed = ANSWERS | {"direction_of": "nodes"}
    assert "outcome_is" not in Page(client.post(path, data=changed | {"refresh": "true"})).values
    assert list(Page(client.post(path, data=changed)).errors) == ["outcome_is"]
