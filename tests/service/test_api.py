import json

import pytest

import rxrule
from rxrule.methods.registry import METHODS
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial
from tests.service.support import ENDLESS, QUICK, ended, fit, refusal, submit

TRIAL = demo_trial(200)
ROWS = TRIAL.to_dict("records")
CSV = TRIAL.to_csv(index=False).encode()
SPEC = {name: value for name, value in QUICK.items() if name != "dataset"}


def ask(client, model, **changes):
    return client.get("/recommend", params={"model": model, **DEMO_PATIENT, **changes})


def answer_of(client, model):
    answer = ask(client, model).raise_for_status().json()
    assert answer.pop("model") == model
    return answer


def test_a_fit_is_accepted_with_its_location_and_becomes_ready(client):
    response = client.post("/fit", json=QUICK)
    accepted = response.json()
    assert response.status_code == 202
    assert response.headers["location"] == f"/models/{accepted['id']}"
    assert accepted["spec"]["markers"] == DEMO_SPEC["markers"]
    model = ended(client, accepted["id"])
    assert (model["status"], model["progress"], model["error"]) == ("ready", 1, None)
    assert set(client.get(f"/models/{model['id']}/schema").json()["properties"]) == set(DEMO_PATIENT)


@pytest.mark.parametrize("method", METHODS)
def test_the_service_gives_the_same_answer_as_python(client, method):
    spec = SPEC | {"method": method}
    served = answer_of(client, fit(client, {"data": ROWS, **spec})["id"])
    direct = json.loads(json.dumps(rxrule.fit(TRIAL, **spec).answer(DEMO_PATIENT)))
    assert served["recommendation"] == direct["recommendation"]
    assert served["score"] == pytest.approx(direct["score"], rel=1e-9)


def test_rows_a_file_a_form_and_a_stored_dataset_give_the_same_model(client):
    spec = SPEC | {"method": "logistic_boosting", "options": {"rounds": 7}}
    form = spec | {"options": '{"rounds": 7}', "horizon": ""}
    stored = client.post("/datasets", files={"file": ("trial.csv", CSV)}).json()["id"]
    requests = [
        {"json": spec | {"data": ROWS}},
        {"json": spec | {"dataset": stored}},
        {"data": form, "files": {"file": ("trial.csv", CSV)}},
        {"data": form | {"markers": ",".join(spec["markers"]), "data": json.dumps(ROWS)}},
    ]
    responses = [client.post("/fit?wait=120", **request) for request in requests]
    assert [response.status_code for response in responses] == [200] * 4
    answers = [answer_of(client, response.json()["id"]) for response in responses]
    assert answers == [answers[0]] * 4


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"outcome_is": None}, "outcome_is"),
        ({"markers": ["age", "height"]}, "height"),
        ({"control": "placebo"}, "hormone_therapy"),
        ({"method": "magic"}, "logistic_boosting"),
        ({"method": "logistic_boosting", "options": {"rounds": -1}}, "rounds"),
        ({"colour": "red"}, "colour"),
        ({"dataset": "demo"}, "exactly one"),
        ({"data": None}, "exactly one"),
        ({"data": [1, 2]}, "list of objects"),
        ({"sheet": "A"}, "sheet"),
        ({"data": [*ROWS, ROWS[0] | {"id": "new", "age": "<40"}]}, "<40"),
    ],
)
def test_a_bad_fit_is_refused_at_once_by_name_and_stores_nothing(client, changes, named):
    before = [client.get(path).json()["total"] for path in ("/models", "/datasets")]
    assert named in refusal(client.post("/fit", json={"data": ROWS, **SPEC, **changes}))["detail"]
    assert [client.get(path).json()["total"] for path in ("/models", "/datasets")] == before


@pytest.mark.parametrize(
    ("changes", "field"),
    [
        ({"age": "nan"}, "age"),
        ({"age": "inf"}, "age"),
        ({"age": ""}, "age"),
        ({"age": 630}, "age"),
        ({"age": [50, 60]}, "age"),
        ({"nodes": "several"}, "nodes"),
        ({"agee": 50}, "agee"),
        ({"extrapolate": "perhaps"}, "extrapolate"),
    ],
)
def test_a_bad_patient_is_refused_by_field(client, changes, field):
    assert refusal(ask(client, "demo", **changes))["field"] == field


def test_unusual_patients_are_answered_with_a_warning(client):
    usual = len(ask(client, "demo").json()["warnings"])
    for changes in ({"age": 95}, {"age": 630, "extrapolate": True}, {"age": "", "allow_missing": True}):
        assert len(ask(client, "demo", **changes).json()["warnings"]) > usual


def test_a_batch_keeps_its_order_and_puts_each_error_in_its_place(client):
    patients = [DEMO_PATIENT, {"age": 50}, "text", DEMO_PATIENT | {"gene_score": 5, "age": 75}]
    body = {"model": "demo", "patients": patients, "intervals": True}
    first, incomplete, text, last = client.post("/recommend", json=body).json()["recommendations"]
    assert first["benefit"] == pytest.approx(answer_of(client, "demo")["benefit"])
    assert (first["recommendation"], last["recommendation"]) == ("chemotherapy", "hormone_therapy")
    assert incomplete["error"]["status"] == text["error"]["status"] == 422
    assert client.post("/recommend", json=body | {"patients": []}).json() == {"recommendations": []}


def test_a_marker_with_the_name_of_a_parameter_is_sent_with_a_prefix(client):
    names = {"age": "model", "tumour_mm": "extrapolate", "gene_score": "marker.model"}
    rows = TRIAL.rename(columns=names).to_dict("records")
    renamed = fit(client, SPEC | {"data": rows, "markers": [*names.values(), "nodes"]})["id"]
    plain = fit(client, SPEC | {"data": ROWS})["id"]
    query = {"model": renamed} | {f"marker.{names.get(name, name)}": value for name, value in DEMO_PATIENT.items()}
    assert client.get("/recommend", params=query).json()["benefit"] == answer_of(client, plain)["benefit"]

    del query["marker.extrapolate"]
    mistaken = client.get("/recommend", params=query | {"extrapolate": 1, "allow_missing": True})
    assert "marker.extrapolate" in refusal(mistaken)["detail"]
    assert "marker.model" in refusal(client.get(f"/recommend?model={renamed}&model=52"))["detail"]


def test_each_kind_of_model_points_to_the_call_that_serves_it(client):
    assert "/score" in refusal(ask(client, "demo-score"))["detail"]
    assert "/recommend" in refusal(client.post("/score", json={"model": "demo", "patients": []}))["detail"]


def test_an_exported_model_imports_with_the_same_answers_and_a_damaged_one_is_refused(client):
    content = client.get("/models/demo/export").content
    for request in ({"content": content}, {"files": {"file": ("demo.rxrule", content)}}):
        imported = client.post("/models/import", **request).json()
        assert imported["evaluation"] == client.get("/models/demo").json()["evaluation"]
        assert answer_of(client, imported["id"]) == answer_of(client, "demo")
    refusal(client.post("/models/import", content=content[:-40]))


def test_a_deleted_model_stops_being_served_and_takes_the_data_that_came_with_it(client):
    model = fit(client, SPEC | {"data": ROWS})
    answer_of(client, model["id"])
    assert client.delete(f"/models/{model['id']}").status_code == 204
    refusal(ask(client, model["id"]), 404)
    refusal(client.delete(f"/models/{model['id']}"), 404)
    refusal(client.get(f"/datasets/{model['dataset']}"), 404)


def test_deleting_a_dataset_keeps_its_ready_models_and_cancels_the_rest(client):
    dataset = client.post("/datasets", json={"data": ROWS}).json()
    assert (dataset["rows"], [column["name"] for column in dataset["columns"]]) == (200, list(TRIAL))
    first, second = (fit(client, QUICK | {"dataset": dataset["id"], "evaluation": "cross_fit"})["id"] for _ in "ab")
    unfinished = submit(client, ENDLESS | {"dataset": dataset["id"]})
    before = answer_of(client, first)
    assert client.get(f"/compare?models={first},{second}").status_code == 200

    assert client.delete(f"/datasets/{dataset['id']}").status_code == 204
    assert answer_of(client, first) == before
    assert "deleted" in refusal(client.get(f"/compare?models={first},{second}"), 409)["detail"]
    stopped = ended(client, unfinished)
    assert stopped["status"] == "cancelled"
    assert "dataset" in stopped["error"]


def test_pages_hold_every_model_once_newest_first(client):
    dataset = client.post("/datasets", json={"data": ROWS}).json()["id"]
    made = [fit(client, QUICK | {"dataset": dataset})["id"] for _ in range(5)]
    listed, path = [], f"/models?dataset={dataset}&limit=2"
    while path:
        page = client.get(path).json()
        listed += [model["id"] for model in page["models"]]
        path = page["next"]
    assert (listed, page["total"]) == (made[::-1], 5)
    assert client.get("/datasets?limit=1").json()["datasets"][0]["id"] == dataset


def test_a_body_over_the_limit_is_refused_whether_or_not_its_length_is_announced(client):
    padding = b" " * 2_000_001
    form = {"content-type": "multipart/form-data; boundary=b"}
    part = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.csv"\r\n\r\n'
    for request in (
        {"content": padding},
        {"content": iter([padding])},
        {"content": iter([part, padding]), "headers": form},
    ):
        assert "RXRULE_MAX_BODY_BYTES" in refusal(client.post("/fit", **request), 413)["detail"]


def test_no_patient_value_reaches_the_log(server, client):
    ask(client, "demo", age="61.2345")
    ask(client, "demo", nodes="secret-category")
    client.get("/recommend/age=61.2345")
    client.post("/fit", json=SPEC | {"data": [*ROWS, ROWS[0] | {"id": "new", "age": "secret-age"}]})
    client.get("/health")
    assert "GET /recommend 422" in server.log
    assert "61.2345" not in server.log
    assert "secret" not in server.log


@pytest.mark.parametrize(("low", "high"), [("-", "+"), ("2", "2+"), ("a b", "a+b")])
def test_a_level_with_a_plus_is_never_taken_for_another_or_for_a_gap(client, low, high):
    trial = TRIAL.assign(nodes=TRIAL["nodes"].map({"negative": low, "positive": high}))
    trial.loc[:4, "nodes"] = None
    model = fit(client, SPEC | {"data": json.loads(trial.to_json(orient="records")), "categorical": ["nodes"]})["id"]
    typed = client.get(f"/recommend?model={model}&age=52&tumour_mm=24&gene_score=38&nodes={high}")
    assert ask(client, model, nodes=high).json() != ask(client, model, nodes=low).json()
    if " " in low:
        # This is how a browser sends the level with the space.
        assert typed.json() == ask(client, model, nodes=low).json()
    else:
        assert "%2B" in refusal(typed)["detail"]
