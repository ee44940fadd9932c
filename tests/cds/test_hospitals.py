"""Calls in the shapes that vendors' documents give, and bindings that an earlier release stored."""

from datetime import date, timedelta

import pytest

from rxrule.http.cds import examples
from rxrule.service.store import cds
from tests.cds.support import (
    SYSTEM,
    about,
    binding,
    bundle,
    card_from,
    concept,
    condition_key,
    demo_call,
    key_of,
    publish,
    resource_of,
    withheld,
)

CANCER = binding()["patients"]["having"][0]
NO_LIMIT = {"name": CANCER["name"], "codes": CANCER["codes"], "ever": False}


def diagnosis_of(call):
    return call["prefetch"][condition_key()]["entry"][0]["resource"]


def stored(engine, fields):
    with engine.begin() as connection:
        cds.publish(connection, "old", fields)
    return "/cds-services/old"


def test_a_card_shows_the_date_of_the_diagnosis_and_an_old_one_gets_no_card(client):
    path, call = publish(client), demo_call()
    onset = date.today() - timedelta(days=30)
    assert f"Breast cancer: on record (onset {onset})" in card_from(client, path, call)["detail"]
    diagnosis_of(call)["onsetDateTime"] = "1978-04-02"
    assert client.post(path, json=call).json() == {"cards": []}


def test_a_stored_binding_with_no_age_limit_opens_and_names_no_arm_until_it_is_given_one(client, engine):
    path = stored(engine, binding(patients={"having": [NO_LIMIT]}))
    assert list(client.get("/cds-services").json()["services"][0]["prefetch"])[:3] == [
        "patient",
        "condition-254837009-c5fbce39",
        "observation-21889-1-e8c7dd46",
    ]
    card = card_from(client, path, demo_call())
    assert card["summary"].startswith("Cannot tell")
    assert "does not say how old" in card["detail"]
    assert "therapy" not in card["summary"] + card["detail"]
    fields = client.get("/cds-bindings/old").json()["binding"]
    assert client.put("/cds-bindings/old", json=fields).json()["field"] == "patients.having.0.max_age_days"
    fields["patients"]["having"][0]["max_age_days"] = 365
    assert client.put("/cds-bindings/old", json=fields).status_code == 200
    assert card_from(client, path, demo_call())["summary"].startswith("Give chemotherapy")


def test_ever_needs_no_age_limit(client):
    call = demo_call()
    diagnosis_of(call)["onsetDateTime"] = "1978"
    card = card_from(client, publish(client, patients={"having": [NO_LIMIT | {"ever": True}]}), call)
    assert "on record (onset 1978)" in card["detail"]


def test_the_search_for_a_pressure_takes_in_its_panels_and_keeps_its_key(client):
    markers = binding()["markers"]
    markers["tumour_mm"]["codes"] = ["http://loinc.org|8480-6"]
    publish(client, markers=markers)
    prefetch = client.get("/cds-services").json()["services"][0]["prefetch"]
    assert "|8480-6,http://loinc.org|85354-9,http://loinc.org|55284-4&" in prefetch["observation-8480-6-55d14174"]


def test_epics_warnings_leave_the_answer_as_it_was_under_keys_that_were_typed_by_hand(client):
    plain = card_from(client, publish(client), demo_call())
    markers = {
        name: source | {"key": name} if "codes" in source else source for name, source in binding()["markers"].items()
    }
    named = {"markers": markers, "patient_key": "pt", "patients": {"having": [CANCER | {"key": "dx"}]}}
    call = demo_call()
    names = {"patient": "pt", condition_key(): "dx"} | {key_of(name): name for name in markers if name != "age"}
    call["prefetch"] = {names[key]: content for key, content in call["prefetch"].items()}
    for key in call["prefetch"].keys() - {"pt"}:
        call["prefetch"][key]["entry"].append({"resource": withheld("Outside Record"), "search": {"mode": "outcome"}})
    card = card_from(client, publish(client, **named), call)
    assert client.get("/cds-services").json()["services"][0]["prefetch"].keys() == call["prefetch"].keys()
    assert card["summary"] == plain["summary"]
    assert "a later one may exist" in card["detail"]
    path = publish(client, **named, harmless_warnings=["Outside Record"])
    assert card_from(client, path, call)["detail"] == plain["detail"]


def test_a_topic_is_static_for_a_service_and_a_kind_of_card(client):
    def topic(name="a-b", size=24, **changes):
        call = demo_call()
        resource_of(call, "tumour_mm")["valueQuantity"]["value"] = size
        return card_from(client, publish(client, name, **changes), call)["source"]["topic"]["code"]

    assert topic() == topic(size=30, title="Renamed", model="one-arm")
    codes = {topic(), topic("ab"), topic(size=None), topic(size=95), topic(size=2400)}
    assert len(codes) == 5
    assert all(code.isalnum() for code in codes)


@pytest.mark.slow
def test_feedback_may_come_in_a_large_batch(client):
    [item] = examples.FEEDBACK["feedback"]
    batch = [item | {"card": f"card-{number % 2400}"} for number in range(2500)]
    assert client.post(f"{publish(client)}/feedback", json={"feedback": batch}).status_code == 200
    assert client.get("/cds-bindings/demo/feedback").json() == {"accepted": 0, "overridden": 2400}


def test_a_server_that_neither_filters_nor_sorts_gives_the_same_answer(client):
    call = demo_call()
    plain = card_from(client, publish(client), call)
    conditions = {"template": "Condition?patient={{context.patientId}}"}
    results = {"template": "Observation?patient={{context.patientId}}&category=laboratory"}
    path = publish(
        client,
        markers={
            name: source | results if "codes" in source else source for name, source in binding()["markers"].items()
        },
        patients={
            "having": [CANCER | conditions],
            "not_having": [CANCER | conditions | {"name": "Heart failure", "codes": [f"{SYSTEM}|hf"]}],
        },
        newest_page_first=True,
    )
    _, problems, laboratory = client.get("/cds-services").json()["services"][0]["prefetch"]
    latest = [resource_of(call, name) for name in ("tumour_mm", "gene_score", "nodes")]
    earlier = latest[1] | {"valueInteger": 2, "effectiveDateTime": str(date.today() - timedelta(days=20))}
    knee = about("Condition", "", clinicalStatus=concept("active")) | {"code": {"text": "knee pain"}}
    call["prefetch"][problems] = bundle(knee, diagnosis_of(call))
    call["prefetch"][laboratory] = bundle(earlier, *latest, link=[{"relation": "next"}])
    card = card_from(client, path, call)
    assert card["summary"] == plain["summary"]
    assert 'were not read: "knee pain"' in card["detail"]


DRUG = {"resourceType": "Medication", "id": "drug", "code": concept("chemotherapy")}


@pytest.mark.parametrize(
    ("order", "wanted"),
    [
        ({"medicationCodeableConcept": concept("chemotherapy")}, True),
        ({"resourceType": "ServiceRequest", "code": concept("chemotherapy")}, True),
        ({"medicationReference": {"reference": "#drug"}, "contained": [DRUG]}, True),
        ({"medicationReference": {"reference": "Medication/drug"}}, True),
        ({"medicationReference": {"reference": "Medication/not-sent"}}, True),
        ({"medicationReference": {"reference": "#drug"}, "contained": [DRUG | {"code": concept("aspirin")}]}, False),
        ({"medicationCodeableConcept": concept("aspirin")}, False),
    ],
)
def test_an_order_hook_answers_for_the_orders_that_the_binding_names(client, order, wanted):
    path = publish(client, hooks=["order-select", "order-sign"], orders=[f"{SYSTEM}|chemotherapy"])
    order = {"resourceType": "MedicationRequest", "id": "new"} | order

    def has_card(hook, **context):
        call = demo_call() | {"hook": hook}
        call["context"] |= {"draftOrders": bundle(order, DRUG), **context}
        return bool(client.post(path, json=call).json()["cards"])

    assert has_card("order-sign") == has_card("order-select", selections=[f"{order['resourceType']}/new"]) == wanted
    assert not has_card("order-select", selections=["MedicationRequest/another"])


def test_a_service_is_listed_for_each_of_its_hooks_and_takes_no_other(client):
    path = publish(client, hooks=["patient-view", "order-sign"])
    listed = [(entry["id"], entry["hook"]) for entry in client.get("/cds-services").json()["services"]]
    assert listed == [("demo", "patient-view"), ("demo", "order-sign")]
    assert card_from(client, path, demo_call() | {"hook": "order-sign"})["summary"].startswith("Give")
    assert client.post(path, json=demo_call() | {"hook": "order-select"}).json()["field"] == "hook"
    publish(client, hooks=["order-sign"], orders=[f"{SYSTEM}|chemotherapy"])
    assert client.post(path, json=demo_call() | {"hook": "order-sign"}).json()["field"] == "context.draftOrders"


def test_a_key_that_was_typed_by_hand_cannot_be_kept_for_another_search(client):
    named = CANCER | {"key": "dx"}
    publish(client, patients={"not_having": [named]})
    publish(client, patients={"not_having": [named | {"max_age_days": 30}]})
    wider = named | {"codes": [*CANCER["codes"], f"{SYSTEM}|other"]}
    refused = client.put("/cds-bindings/demo", json=binding(patients={"not_having": [wider]}))
    assert (refused.status_code, refused.json()["field"]) == (422, "patients.not_having.0.key")
    publish(client, patients={"not_having": [wider | {"key": "dx2"}]})


def test_a_past_diagnosis_cannot_be_looked_for_among_active_ones(client):
    active = CANCER | {"template": "Condition?patient={{context.patientId}}&clinical-status=active"}
    publish(client, patients={"not_having": [active]})
    refused = client.put("/cds-bindings/demo", json=binding(patients={"not_having": [active | {"ever": True}]}))
    assert "clinical-status" in refused.json()["detail"]
