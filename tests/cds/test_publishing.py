from dataclasses import replace
from datetime import date, timedelta

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from rxrule.service.store import cds, tables
from rxrule.trial.spec import ColumnSpec
from tests.cds.conftest import store
from tests.cds.support import binding, card_from, demo_call, publish

SEX = {"source": "sex", "values": {"female": 0, "male": 1}}
DAYS = {"source": "age", "unit": "days"}
CONDITION = binding()["patients"]["having"][0] | {"source": "condition", "present": 1, "absent": 0}
MARKERS = binding()["markers"]


def test_the_migration_makes_the_tables(engine):
    assert cds.bindings.name in tables.metadata.tables
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": tables.is_ours})
        assert compare_metadata(context, tables.metadata) == []


def test_a_binding_is_published_replaced_listed_and_withdrawn(client):
    assert client.get("/cds-services").json() == {"services": []}
    assert client.put("/cds-bindings/one", json=binding()).status_code == 201
    stored = client.get("/cds-bindings/one").json()["binding"]
    assert client.put("/cds-bindings/one", json=stored | {"title": "Renamed"}).status_code == 200
    assert [item["binding"] for item in client.get("/cds-bindings").json()["bindings"]] == [
        stored | {"title": "Renamed"}
    ]
    assert client.delete("/cds-bindings/one").status_code == 204
    assert client.delete("/cds-bindings/one").status_code == 404
    assert client.post("/cds-services/one", json=demo_call()).status_code == 404


def changed(marker, **changes):
    return binding(markers=MARKERS | {marker: MARKERS[marker] | changes})


def having(**changes):
    return binding(patients={"having": [binding()["patients"]["having"][0] | changes]})


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        (binding(markers={"age": MARKERS["age"]}), 'needs "tumour_mm", "gene_score", "nodes"'),
        (binding(markers=MARKERS | {"weight": MARKERS["age"]}), '"weight" is not a marker'),
        (binding(markers=MARKERS | {"nodes": MARKERS["tumour_mm"]}), "gives a number"),
        (binding(markers=MARKERS | {"age": MARKERS["nodes"]}), "is a number from"),
        (changed("nodes", values={"true": "yes", "false": "negative"}), 'no level "yes"'),
        (changed("nodes", values={"true": "positive"}), 'nothing mapped to "negative"'),
        (changed("tumour_mm", codes=["21889-1"]), "codes.0"),
        (changed("tumour_mm", units={}), "units"),
        (changed("tumour_mm", units={"cm": {"factor": 0}}), "factor"),
        (changed("tumour_mm", max_age=5), "max_age"),
        (changed("nodes", key="patient"), "two different searches"),
        (changed("nodes", template="Condition?patient={{context.patientId}}"), "must start with Observation?"),
        (changed("nodes", template="Observation?code=nodes"), "context.patientId"),
        (having(max_age_days=None), "Say how old"),
        (having(template="Condition?patient={{context.patientId}}&code=1"), "leaves out"),
        (binding(orders=["urn:x|1"]), "needs order-select"),
        (binding(hooks=["encounter-start"]), "hooks.0"),
        (binding(patients={"min_age": 60, "max_age": 50}), "below"),
        ({name: value for name, value in binding().items() if name != "patients"}, "patients"),
        (binding(model="coded", markers={"sex": SEX, "days": {"source": "age"}}), "not an age in years"),
        (binding(model="coded", markers={"sex": SEX | {"values": {"female": 0}}, "days": DAYS}), "lacks a value"),
        (binding(model="coded", markers={"sex": SEX | {"values": {"female": 1, "male": 2}}, "days": DAYS}), "0 or 1"),
        (binding(model="coded", markers={"sex": CONDITION | {"present": 0.5}, "days": DAYS}), "0 or 1"),
        (binding(model="coded", markers={"sex": SEX | {"values": {"female": 1, "male": 1}}, "days": DAYS}), "the same"),
    ],
)
def test_a_binding_that_does_not_fit_the_model_is_refused_and_not_stored(client, fields, said):
    response = client.put("/cds-bindings/bad", json=fields)
    assert (response.status_code, response.headers["content-type"]) == (422, "application/problem+json")
    assert said in response.json()["detail"]
    assert client.get("/cds-bindings").json()["total"] == 0


def test_a_numeric_marker_may_be_a_code_for_sex(client):
    call = demo_call()
    call["prefetch"]["patient"]["gender"] = "male"
    card = card_from(client, publish(client, model="coded", markers={"sex": SEX, "days": DAYS}), call)
    assert "Sex: male, taken as 1" in card["detail"]


def test_a_condition_may_give_a_marker_of_two_codes(client):
    path = publish(client, model="coded", markers={"sex": CONDITION, "days": DAYS}, patients={})
    call = demo_call()
    assert (
        f"on record (onset {date.today() - timedelta(days=30)}), taken as 1" in card_from(client, path, call)["detail"]
    )
    call["prefetch"] |= {key: None for key in call["prefetch"] if key.startswith("condition")}
    assert (
        "not on record as a current condition with an onset within 365 days, taken as 0"
        in card_from(client, path, call)["detail"]
    )


def test_an_unknown_model_cannot_be_published(client):
    assert client.put("/cds-bindings/bad", json=binding(model="absent")).status_code == 404


def test_a_service_follows_its_alias_while_the_binding_fits(client):
    assert client.put("/aliases/current", json={"model": "demo"}).is_success
    path = publish(client, model="current")
    assert client.put("/aliases/current", json={"model": "one-arm"}).is_success
    card = card_from(client, path, demo_call())
    assert "Model current (one-arm)" in card["detail"]
    assert card["links"][0]["url"].endswith("/ui/models/one-arm/calculator")
    assert client.get(card["links"][0]["url"]).status_code == 200
    assert client.put("/aliases/current", json={"model": "coded"}).is_success
    assert client.post(path, json=demo_call()).status_code == 409


def test_a_model_is_never_asked_in_units_that_it_says_are_not_its_own(client, engine, fitted):
    model = fitted["demo"]
    for name, marker, unit in [("in-mm", "tumour_mm", "mm"), ("in-cm", "tumour_mm", "cm"), ("in-days", "age", "days")]:
        spec = model.card.spec.model_copy(update={"columns": {marker: ColumnSpec(unit=unit)}})
        store(engine, name, replace(model, card=model.card.model_copy(update={"spec": spec})))
    for name, field in [("in-cm", "markers.tumour_mm"), ("in-days", "markers.age")]:
        assert client.put("/cds-bindings/demo", json=binding(model=name)).json()["field"] == field
    assert client.put("/aliases/sized", json={"model": "in-mm"}).is_success
    path = publish(client, **changed("tumour_mm", units={"mm": {}}) | {"model": "sized"})
    assert client.put("/aliases/sized", json={"model": "in-cm"}).status_code == 409
    assert client.get("/aliases/sized").json()["model"] == "in-mm"
    assert client.post(path, json=demo_call()).status_code == 200


def test_a_published_model_cannot_be_deleted(client, engine, fitted):
    store(engine, "doomed", fitted["demo"])
    path = publish(client, model="doomed")
    assert client.delete("/models/doomed").status_code == 409
    assert client.post(path, json=demo_call()).status_code == 200


def test_a_prefetch_key_changes_with_its_query_and_codes_cannot_alter_the_query(client):
    publish(client, "a")
    publish(client, "b", **changed("tumour_mm", codes=["http://loinc.org|21889-1", "urn:x|a&b={{context.userId}}"]))
    first, second = (service["prefetch"] for service in client.get("/cds-services").json()["services"])
    [key] = second.keys() - first.keys()
    assert second[key] == (
        "Observation?patient={{context.patientId}}&code=http://loinc.org|21889-1,urn:x|a%26b%3D%7B%7Bcontext.userId%7D%7D"
        "&status=final,amended,corrected&_sort=-date&_count=20"
    )
