import json
import logging
import re
import socket
from copy import deepcopy
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rxrule.http.cds import examples
from rxrule.report import wording
from rxrule.service.cds.cards import escaped
from rxrule.service.store import cds
from rxrule.simulation.demo import DEMO_PATIENT
from rxrule.trial.simulated import SIMULATED
from tests.cds.conftest import HOSTILE_ARM
from tests.cds.support import binding, bundle, card_from, demo_call, key_of, members, outcome, publish, resource_of


@pytest.fixture
def specification(data_folder):
    """The examples of HL7's CDS Hooks specification (CC BY 4.0)."""
    return lambda name: json.loads((data_folder.parent / "cds-hooks" / f"{name}.json").read_text())


@pytest.mark.parametrize("gene_score", [5, 38])
def test_a_card_gives_what_the_model_gives(client, fitted, gene_score):
    call = demo_call()
    resource_of(call, "gene_score")["valueInteger"] = gene_score
    resource_of(call, "tumour_mm")["valueQuantity"] = {"value": 2.4, "code": "cm"}
    card = card_from(client, publish(client), call)
    answer = fitted["demo"].answer(DEMO_PATIENT | {"gene_score": gene_score})
    arm = "chemotherapy" if gene_score == 38 else "hormone_therapy"
    assert card["summary"] == answer["reason"]
    assert card["summary"].startswith(f"Give {arm}:")
    for label, risk in answer["expected"].items():
        assert f"- {escaped(label)}: {100 * risk:.1f}%" in card["detail"]
    low, high = sorted(100 * abs(end) for end in answer["interval"])
    assert escaped(f"expects {arm} to do better") in card["detail"]
    assert (
        f"by {100 * abs(answer['benefit']):.1f} percentage points (95% interval {low:.1f} to {high:.1f})"
        in card["detail"]
    )
    assert "either could" not in card["detail"]
    assert wording.HEADINGS["rule_helps"] in card["detail"]
    assert "Tumour size: 2.4 cm, taken as 24 (" in card["detail"]
    assert "Model demo" in card["detail"]
    assert [link["url"] for link in card["links"]] == ["http://127.0.0.1:8000/ui/models/demo/calculator"]


@pytest.mark.parametrize("model", ["one-arm", "inconclusive", "untested", "three-arms", "rule-only"])
def test_without_a_marker_a_card_names_an_arm_only_if_that_is_the_advice_for_everyone(client, fitted, model):
    call, stored = demo_call(), fitted[model].card
    markers = {marker.name: binding()["markers"][marker.name] for marker in stored.markers}
    path = publish(client, model=model, markers=markers, patients={})
    detail = card_from(client, path, call)["detail"]
    assert detail.count("The model expects") == {"three-arms": 2, "rule-only": 0}.get(model, 1)
    assert escaped(wording.heading(stored)) in detail
    del call["prefetch"]["patient"]["birthDate"]
    summary = card_from(client, path, call)["summary"]
    assert (f"Best arm overall: {stored.evaluation.best_overall}" in summary) == (model == "one-arm")
    assert "not shown to" in summary


def test_a_card_says_when_either_arm_could_be_the_better(client):
    call = demo_call()
    resource_of(call, "gene_score")["valueInteger"] = 19
    card = card_from(client, publish(client), call)
    assert card["summary"].endswith("Another arm could be the better choice.")
    assert "The interval includes zero: either could be the better choice" in card["detail"]


@pytest.mark.parametrize("complete", [True, False])
def test_a_card_carries_the_models_warnings_and_says_that_the_data_were_observational(client, fitted, complete):
    call = demo_call()
    if not complete:
        call["prefetch"][key_of("tumour_mm")] = None
    detail = card_from(client, publish(client, model="observed"), call)["detail"]
    assert all(escaped(warning) in detail for warning in fitted["observed"].card.warnings)
    assert all(phrase in detail for phrase in ("competing event", "observational", SIMULATED))
    assert "observational" not in card_from(client, publish(client), call)["detail"]


def test_a_diagnostic_score_gets_a_card_too(client, fitted):
    answer = fitted["score"].answer(DEMO_PATIENT)
    result = f"The score is {'positive' if answer['positive'] else 'negative'}"
    shown = card_from(client, publish(client, model="good-score"), demo_call())
    assert shown["summary"].startswith(result)
    assert SIMULATED in shown["detail"]
    assert f"It is {wording.number(answer['score'])}," in shown["detail"]
    untested = card_from(client, publish(client, model="score"), demo_call())
    assert untested["summary"] == "This score has not been evaluated."


@pytest.mark.parametrize("nothing", [None, bundle(), bundle(total=0)])
def test_no_data_gives_a_card_that_names_the_measurement(client, nothing):
    call = demo_call()
    call["prefetch"][key_of("tumour_mm")] = nothing
    card = card_from(client, publish(client), call)
    assert card["summary"] == "No recommendation. Missing or unusable: Tumour size."
    assert "chemotherapy" not in card["detail"]


def test_a_value_that_the_model_refuses_gives_no_recommendation_and_an_unusual_one_a_warning(client):
    path, call = publish(client), demo_call()
    resource_of(call, "tumour_mm")["valueQuantity"]["value"] = 2400
    card = card_from(client, path, call)
    assert (card["summary"], card["indicator"]) == ("No recommendation. Refused by the model: Tumour size.", "warning")
    assert "chemotherapy" not in card["detail"]
    resource_of(call, "tumour_mm")["valueQuantity"]["value"] = 95
    card = card_from(client, path, call)
    assert (card["summary"].endswith("See the caution below."), card["indicator"]) == (True, "warning")
    assert "outside the trial's range" in card["detail"]


def test_other_patients_get_no_card_and_one_in_doubt_gets_no_arm(client):
    path, call = publish(client, model="one-arm"), demo_call()
    [key] = [key for key in call["prefetch"] if key.startswith("condition")]
    dead = call["prefetch"]["patient"] | {"deceasedBoolean": True}
    for change in ({key: bundle()}, {"patient": dead}):
        assert client.post(path, json=call | {"prefetch": call["prefetch"] | change}).json() == {"cards": []}
    card = card_from(client, path, call | {"prefetch": call["prefetch"] | {key: bundle(total=3)}})
    assert card["summary"].startswith("Cannot tell")
    assert SIMULATED in card["detail"]
    assert "therapy" not in card["summary"] + card["detail"]


def test_an_absent_or_failed_key_is_a_412_and_the_fhir_server_is_not_called(client):
    path = publish(client)
    with socket.create_server(("127.0.0.1", 0)) as server:
        call = demo_call() | {"fhirServer": f"http://127.0.0.1:{server.getsockname()[1]}"}
        del call["prefetch"][key_of("nodes")]
        call["prefetch"][key_of("tumour_mm")] = outcome("error")
        call["prefetch"]["patient"]["id"] = "another"
        response = client.post(path, json=call)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (response.status_code, response.json()["resourceType"]) == (412, "OperationOutcome")
    named = [issue["diagnostics"].split('"')[1] for issue in response.json()["issue"]]
    assert named == ["patient", key_of("tumour_mm"), key_of("nodes")]


def test_users_text_stays_text_and_an_arms_label_is_never_cut(client):
    card = card_from(client, publish(client, model="hostile", title="A\ntitle\u202e"), demo_call())
    assert "click" not in card["summary"]
    assert escaped(HOSTILE_ARM) in card["detail"]
    assert not re.search(r"(?<!\\)[\[\]<>*_]|://", card["detail"])
    assert card["source"]["label"].startswith("A title\ufffd")


@pytest.mark.parametrize(
    ("text", "markdown"),
    [
        ("# a\n\n> b", r"\# a \> b"),
        ("1. a", r"1\. a"),
        ("- a-b", r"\- a-b"),
        (r"\`a` &lt; ~b~ |", r"\\\`a\` \&lt; \~b\~ \|"),
        ("www.example.org a@example.org", "www\u2060.example.org a@\u2060example.org"),
    ],
)
def test_markdown_is_escaped(text, markdown):
    assert escaped(text) == markdown


def test_discovery_has_only_the_specifications_members(client, specification):
    publish(client)
    [service] = client.get("/cds-services").json()["services"]
    theirs = specification("discovery.response")["services"]
    assert service.keys() == {name for example in theirs for name in example}
    assert service["prefetch"]["patient"] == theirs[1]["prefetch"]["patient"]
    assert service["prefetch"].keys() == demo_call()["prefetch"].keys()
    assert all(members(service))


def test_the_specifications_call_and_prefetch_are_understood(client, specification):
    call = specification("patient-view.request")
    del call["fhirServer"]
    path = publish(client, model="rule-only", patients={}, markers={"age": {"source": "age"}})
    assert client.post(path, json=call).status_code == 412
    call["prefetch"]["patient"] = call["prefetch"]["patientToGreet"]
    card, example = card_from(client, path, call), specification("cards.response")["cards"][0]
    assert card.keys() == example.keys()
    assert card["links"][0].keys() == example["links"][0].keys()

    hba1c = binding()["markers"]["tumour_mm"] | {"name": "HbA1c", "codes": ["http://loinc.org|4548-4"]}
    publish(client, model="rule-only", patients={}, markers={"age": hba1c})
    [_, key] = client.get("/cds-services").json()["services"][0]["prefetch"]
    snipped = specification("prefetch-hba1c.fragment")["prefetch"]
    card = card_from(client, path, call | {"prefetch": snipped | {key: snipped["hemoglobin-a1c"]}})
    assert "Missing or unusable: HbA1c" in card["summary"]


def test_feedback_counts_each_card_once_and_keeps_nothing_that_was_sent(client, engine, specification):
    path = publish(client)
    sent = [specification(f"feedback-{name}.request") for name in ("accepted", "overridden", "override-reason")]
    assert [client.post(f"{path}/feedback", json=body).status_code for body in sent * 2] == [200] * 6
    assert client.get("/cds-bindings/demo/feedback").json() == {"accepted": 1, "overridden": 2}
    with engine.connect() as connection:
        kept = {cell for row in connection.execute(cds.feedback.select()) for cell in row}
    assert kept & {member for member in members(sent) if isinstance(member, str)} == {"accepted", "overridden"}
    client.delete("/cds-bindings/demo")
    publish(client)
    assert client.get("/cds-bindings/demo/feedback").json() == {"accepted": 0, "overridden": 0}


@pytest.mark.parametrize("change", [{"outcome": "ignored"}, {"outcome": "accepted"}, {"outcomeTimestamp": "today"}])
def test_bad_feedback_is_refused_whole(client, change):
    [good] = examples.FEEDBACK["feedback"]
    assert client.post(f"{publish(client)}/feedback", json={"feedback": [good, good | change]}).status_code == 422
    assert client.get("/cds-bindings/demo/feedback").json() == {"accepted": 0, "overridden": 0}


def test_no_patient_value_reaches_a_log_or_an_error(client, caplog):
    path, call = publish(client), demo_call()
    caplog.set_level(logging.DEBUG, "rxrule")
    resource_of(call, "tumour_mm")["valueQuantity"]["value"] = 987654
    assert "987654" in card_from(client, path, call)["detail"]
    resource_of(call, "tumour_mm")["valueQuantity"]["value"] = "987654"
    errors = [
        client.post(path, json=call),
        client.post(path, json=call | {"hook": "987654", "context": {"patientId": 987654}}),
        client.post(path, content=json.dumps(call)[:-1]),
    ]
    assert [error.status_code for error in errors] == [412, 422, 422]
    assert caplog.text
    assert not re.search("987654|simulated-1", caplog.text + "".join(error.text for error in errors))


JUNK = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from([10**400, 1e308, "\0", "\ud800", "0000", "9999-12-31T23:59:59-14:00", "Bundle", "x" * 2000]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["resourceType", "code", "\0"]), inner),
    max_leaves=3,
)


@pytest.mark.parametrize(
    ("verb", "path", "body"),
    [
        ("POST", "/cds-services/demo", demo_call()),
        ("POST", "/cds-services/demo/feedback", examples.FEEDBACK),
        ("PUT", "/cds-bindings/demo", examples.BINDING),
    ],
)
@settings(max_examples=120, derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_no_malformed_body_is_a_server_error(client, verb, path, body, data):
    holder = [deepcopy(body)]
    places = [
        (part, place)
        for part in members(holder)
        if isinstance(part, dict | list)
        for place in (part if isinstance(part, dict) else range(len(part)))
    ]
    part, place = places[data.draw(st.integers(0, len(places) - 1))]
    part[place] = data.draw(JUNK)
    publish(client)
    response = client.request(verb, path, content=json.dumps(holder[0]))
    assert response.status_code in (200, 404, 412, 422)
    if verb == "PUT" and response.is_success:
        assert client.get("/cds-services").status_code == 200
        assert client.post("/cds-services/demo", json=demo_call()).status_code in (200, 412)


def test_the_manuals_binding_is_the_demos_and_its_templates_are_what_discovery_lists(client):
    manual = (Path(__file__).parents[2] / "docs/cds-hooks.md").read_text()
    fields, prefetch = map(json.loads, re.findall(r"```json\n(.*?)```", manual, re.DOTALL)[:2])
    assert fields == examples.BINDING
    publish(client)
    assert prefetch.items() <= client.get("/cds-services").json()["services"][0]["prefetch"].items()
