import pytest

from rxrule.simulation.demo import DEMO_PATIENT, demo_trial
from rxrule.trial.spec import TreatmentSpec
from tests.service.support import QUICK, refusal

POSTS = ["/fit", "/datasets", "/recommend", "/score", "/evaluate", "/models/import", "/models/demo/validate"]
JSON, FORM = "application/json", "multipart/form-data; boundary=b"
BODIES = [
    (JSON, b""),
    (JSON, b"{"),
    (JSON, b"[]"),
    (JSON, b"{}"),
    (JSON, b"\xff\xfe"),
    (JSON, b"[" * 5000),
    (JSON, b'{"\\ud800": 1}'),
    (JSON, b'{"data": [], "model": NaN}'),
    (JSON, b'{"dataset": "\\u0000", "model": "\\u0000", "patients": []}'),
    (JSON, b'{"file": "trial.csv"}'),
    (FORM, b"no parts"),
    ("multipart/form-data", b"no boundary"),
    ("application/x-www-form-urlencoded", b'{"dataset": "demo"}'),
    ("text/csv", b"a,b\n1,2"),
]
ODD_VALUES = [None, True, -1, 10**400, 1e308, "", "\0", "[", "{", [], [[]], [None], {}, {"a": {}}]


@pytest.mark.parametrize("path", POSTS)
def test_a_malformed_body_gets_a_problem_document(client, path):
    for kind, body in BODIES:
        response = client.post(path, content=body, headers={"content-type": kind})
        assert response.is_client_error, (kind, body[:40], response.text)
        refusal(response, response.status_code)


@pytest.mark.parametrize("content", [b"", b"\x00\xff\x80" * 50, b"PK\x03\x04broken", b'a,b\n"1'])
def test_a_file_that_holds_no_trial_is_refused(client, content):
    spec = {name: value for name, value in QUICK.items() if name != "dataset"}
    refusal(client.post("/fit", data=spec, files={"file": ("trial.csv", content)}))


@pytest.mark.parametrize(
    ("request_line", "status"),
    [
        ("GET /nowhere", 404),
        ("PUT /fit", 405),
        ("GET /models/%00", 404),
        ("GET /models/unknown/export", 404),
        ("POST /models/unknown/cancel", 404),
        ("DELETE /datasets/unknown", 404),
        ("GET /models/demo?wait=nan", 422),
        ("GET /models?limit=0", 422),
        (f"GET /models?offset={10**30}", 422),
        ("GET /recommend", 422),
        ("GET /recommend?model=%ff%00", 404),
        ("GET /compare?models=demo", 422),
        ("GET /compare?models=demo,demo-score", 422),
        ("GET /compare?models=demo,unknown", 404),
    ],
)
def test_a_bad_path_or_query_gets_a_problem_document(client, request_line, status):
    refusal(client.request(*request_line.split()), status)


@pytest.mark.parametrize("path", ["/fit", "/evaluate", "/models/demo/validate"])
@pytest.mark.slow
def test_no_odd_value_in_any_field_is_a_server_error(client, path):
    rule = {name: QUICK[name] for name in ("treatment", "control", "outcome", "outcome_is")} | {"score": "gene_score"}
    start = {"/fit": QUICK, "/evaluate": rule}.get(path, {}) | {
        "dataset": None,
        "repeats": 2,
        "data": demo_trial(60).to_dict("records"),
    }
    for field in [
        *TreatmentSpec.model_fields,
        "data",
        "sheet",
        "rule",
        "score",
        "cutoff",
        "extrapolate",
        "table",
        "self",
    ]:
        for value in ODD_VALUES:
            response = client.post(path, json=start | {field: value})
            assert response.status_code < 500, (field, value)
            if response.status_code == 202:
                client.post(f"{response.headers['location']}/cancel")


@pytest.mark.slow
def test_no_odd_cell_or_marker_value_is_a_server_error(client):
    rows = demo_trial(60).to_dict("records")
    for value in ODD_VALUES:
        for column in ("id", "arm", "age", "nodes", "recurrence"):
            response = client.post(
                "/fit?wait=60", json=QUICK | {"dataset": None, "data": [rows[0] | {column: value}, *rows[1:]]}
            )
            assert response.status_code == 422 or response.json()["status"] == "ready", (column, value, response.text)
        for path, model in {"/recommend": "demo", "/score": "demo-score"}.items():
            patients = [value, DEMO_PATIENT | {"age": value}, DEMO_PATIENT | {"nodes": value}]
            response = client.post(path, json={"model": model, "patients": patients, "extrapolate": True})
            assert response.status_code == 200, (value, response.text)
