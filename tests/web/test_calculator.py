import pandas as pd
import pytest

import rxrule
from rxrule.model.reasons import unlike_anyone
from rxrule.report import wording
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial
from tests.web.support import MARKUP, PATIENT, Page, store


def calculate(client, model, **changes):
    fields = PATIENT | {f"marker.{name}": value for name, value in changes.items()}
    return Page(client.post(f"/ui/models/{model}/calculator", data=fields))


def figures(page, *kinds):
    """Those in the arrays, which the key's are not."""
    return sum(found["class"] in kinds and "x" in found for found in page.all("use"))


@pytest.mark.parametrize("changes", [{}, {"age": 80, "gene_score": 5}])
def test_the_page_gives_the_apis_answer_in_words_and_figures(client, changes):
    answer = client.get("/recommend", params={"model": "binary", **DEMO_PATIENT, **changes}).json()
    page = calculate(client, "binary", **changes)
    assert answer["recommendation"] == ("hormone_therapy" if changes else "chemotherapy")
    assert f"Recommended for this patient {answer['recommendation']}" in page.text
    assert "in patients like this one; lower is better" in page.text
    assert f"expects {answer['recommendation']} to do better" in page.text
    low, high = sorted(100 * abs(end) for end in answer["interval"])
    assert (
        f"by {100 * abs(answer['benefit']):.1f} percentage points (95% interval {low:.1f} to {high:.1f})" in page.text
    )
    events = [round(100 * risk) for risk in answer["expected"].values()]
    assert figures(page, "event", "added") == sum(events)
    assert figures(page, "clear", "averted") == 200 - sum(events)
    assert figures(page, "added" if changes else "averted") == abs(events[1] - events[0])
    for ends in answer["expected_interval"].values():
        assert "95% interval {:.1%} to {:.1%}".format(*ends) in page.text
    assert f"; gene_score {changes.get('gene_score', 38)}; nodes positive." in page.text
    for count, array in zip(events, page.all("svg", role="img"), strict=True):
        assert f"About {count} in 100" in array["aria-label"]


def test_a_rule_that_was_not_evaluated_is_called_unproven_and_claims_no_difference(client):
    page = calculate(client, "untested", age=80, gene_score=5)
    assert "The rule's choice, unproven hormone_therapy" in page.text
    assert "Recommended" not in page.text
    assert not figures(page, "added", "averted")
    assert ", against" not in page.text


def test_a_difference_in_100_whose_interval_includes_none_is_not_drawn(client):
    page = calculate(client, "binary", age=58, gene_score=22)
    assert "The difference from hormone_therapy may be chance" in page.text
    assert not figures(page, "added", "averted")
    assert "one better outcome" not in page.text


def test_an_interval_that_spans_no_difference_is_called_so(client):
    assert "either could be the better choice" in calculate(client, "binary", age=58, gene_score=22).text
    assert "either could" not in calculate(client, "binary").text


@pytest.mark.parametrize(("model", "arrays"), [("three-arms", 3), ("amount", 0), ("rule-only", 0), ("score", 0)])
def test_people_are_drawn_only_where_there_is_a_risk_to_draw(client, model, arrays):
    page = calculate(client, model)
    assert page.status == 200
    assert len(page.all("svg", role="img")) == arrays
    assert ("Benefit over" in page.text) == (model in ("three-arms", "amount"))
    assert "tumour_mm: 24" in page.text


def test_a_diagnostic_score_says_which_side_of_its_cut_off_the_patient_is(client):
    answer = client.get("/score", params={"model": "score", **DEMO_PATIENT}).json()
    side = "above" if answer["positive"] else "not above"
    assert f"which is {side} the cut-off" in calculate(client, "score").text


def test_every_mistake_is_shown_beside_its_field_and_nothing_typed_is_lost(client):
    page = calculate(client, "binary", age="fifty", tumour_mm="", gene_score="9000")
    assert page.status == 422
    assert set(page.errors) == {"marker.age", "marker.tumour_mm", "marker.gene_score"}
    assert page.values == {"marker.age": ["fifty"], "marker.gene_score": ["9000"], "marker.nodes": ["positive"]}
    assert "Recommended" not in page.text
    assert page.all("input", name="extrapolate")


def test_a_marker_of_two_codes_is_a_choice_and_its_typical_value_is_the_commoner(client):
    page = calculate(client, "coded", sex="1")
    assert [box["value"] for box in page.all("input", name="marker.sex")] == ["1", "2"]
    assert "sex: 1 typical: 2" in page.text


def test_a_far_value_needs_consent_which_does_not_pass_to_the_next_patient(client):
    refused = calculate(client, "binary", age=630)
    assert refused.status == 422
    assert refused.all("input", name="extrapolate")
    path, consent = "/ui/models/binary/calculator", {"extrapolate": "true"}
    assert "outside the trial's range" in Page(client.post(path, data=PATIENT | consent | {"marker.age": 630})).text
    assert not Page(client.post(path, data=PATIENT | consent)).all("input", name="extrapolate")


def test_values_are_posted_and_those_in_a_url_are_not_read(client):
    page = Page(client.get("/ui/models/binary/calculator", params=PATIENT))
    assert [form["method"] for form in page.all("form")] == ["post"]
    assert not page.values


def test_a_model_of_many_markers_takes_them_pasted(client, fitted):
    path = "/ui/models/wide/calculator"
    [blank] = Page(client.get(path)).values["pasted"]
    filled = blank.replace("= \n", "= 4\r\n").replace("nodes = 4", "nodes\tpositive")
    patient = {marker.name: 4 for marker in fitted["wide"].card.markers} | {"nodes": "positive"}
    expected = fitted["wide"].answer(patient)["recommendation"]
    assert f"The rule chooses {expected}" in Page(client.post(path, data={"pasted": filled})).text
    assert "each marker once" in Page(client.post(path, data={"pasted": f"{filled}gene 1 = 2"})).errors["pasted"]


@pytest.mark.parametrize("model", ["binary", "score"])
def test_a_model_of_simulated_data_is_labelled_under_any_id(client, model):
    assert "Simulated data" in calculate(client, model).text


def test_names_and_labels_stay_text(client):
    fields = {f"marker.age\r\n{MARKUP}": "50", "marker.nodes": MARKUP}
    page = Page(client.post("/ui/models/marked/calculator", data=fields))
    assert page.status == 200
    assert f"nodes: {MARKUP}" in page.text
    assert not any("onx" in found for _, found in page.elements)


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("24,5", "as 24.5"),
        ("24 mm", "alone, as 24,"),
        ("1,826", "as 1.826"),
        ("big", "in digits"),
        ("900", "tick “Acc"),
    ],
)
def test_a_number_that_is_written_otherwise_gets_a_hint_and_no_guess(client, typed, hint):
    page = calculate(client, "binary", tumour_mm=typed)
    assert hint in page.errors["marker.tumour_mm"]
    assert not page.all("h2", id="recommendation")


def test_unknown_must_be_chosen_and_thousands_are_read_as_the_page_prints_them(client, service):
    trial = demo_trial(400)
    trial = trial.assign(nodes=trial["nodes"].where(trial.index % 5 > 0), age=trial["age"] * 50)
    store(service, "gaps", rxrule.fit(trial, **DEMO_SPEC, method="logistic_mle", evaluation="none"))
    assert not Page(client.get("/ui/models/gaps/calculator")).values
    assert calculate(client, "gaps", nodes="", age="2,600").errors == {"marker.nodes": "Choose one."}
    page = calculate(client, "gaps", nodes="(unknown)", age="2,600")
    assert "For: age 2,600; tumour_mm 24; gene_score 38; nodes unknown." in page.text


def test_a_patient_of_a_kind_that_never_had_an_arm_gets_their_own_reason_and_no_contrary_advice(client, service):
    trial = demo_trial()
    untreated = trial.query("nodes == 'negative' and arm == 'hormone_therapy'")
    trial = pd.concat([trial.query("nodes == 'positive'"), untreated.head(90)])
    model = rxrule.fit(trial, **DEMO_SPEC, method="logistic_mle", propensity="estimate", repeats=2)
    store(service, "observed", model)
    answer = model.answer(DEMO_PATIENT | {"nodes": "negative", "gene_score": 45})
    assert (answer["recommendation"], answer["rule_choice"]) == ("hormone_therapy", "chemotherapy")
    text = calculate(client, "observed", nodes="negative", gene_score=45).text
    assert answer["reason"] in text
    assert wording.advice(model.card) not in text
    [exception] = model.card.data.assignment.unsupported
    assert unlike_anyone(model.card, exception) in Page(client.get("/ui/models/observed")).text
