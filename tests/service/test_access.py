"""Access, privacy, aliases, batches and admission, in one process and with no worker."""

import io
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from starlette.middleware import Middleware

import rxrule
from rxrule.cli.main import main
from rxrule.model.file import to_bytes
from rxrule.service.store import keys
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial
from tests.service.support import refusal

SPEC = DEMO_SPEC | {"method": "logistic_mle", "evaluation": "none"}
TRIAL = demo_trial(200)


def imported(client):
    return client.post("/models/import", content=to_bytes(rxrule.fit(TRIAL, **SPEC))).json()["id"]


@pytest.fixture
def url(tmp_path):
    return f"sqlite:///{tmp_path}/rxrule.db"


def test_loopback_needs_no_key_but_refuses_foreign_hosts_other_sites_and_proxied_callers(api, url):
    client = api(url)
    link = {"sec-fetch-site": "cross-site", "sec-fetch-dest": "document"}
    for headers, status in [
        ({}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"origin": "http://127.0.0.1:8000"}, 200),
        (link, 200),
        ({"host": "127.0.0.1.example.org"}, 403),
        ({"origin": "http://127.0.0.1:9000"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"x-forwarded-for": "192.0.2.1"}, 401),
        ({"via": "1.1 gateway"}, 401),
        ({"x-forwarded-proto": "https"}, 401),
    ]:
        assert client.get("/models", headers=headers).status_code == status, headers
    refusal(client.post("/fit", headers=link), 403)


def test_on_any_other_address_only_health_answers_without_a_key(api, url):
    client = api(url, host="0.0.0.0", require_key=False)
    calls = {(verb, path) for path, verbs in client.app.openapi()["paths"].items() for verb in verbs}
    calls |= {("get", path) for path in ("/", "/docs", "/openapi.json", "/nowhere")}
    answered = {path for verb, path in calls if client.request(verb, path).status_code != 401}
    assert answered == {"/health", "/health/live"}


def test_a_key_is_stored_hashed_holds_its_role_and_can_be_revoked(api, url, tmp_path, monkeypatch, capsys):
    model, client = imported(api(url)), api(url, allowed_hosts="rx.example.org")
    monkeypatch.setenv("RXRULE_DATABASE_URL", url)
    monkeypatch.setattr("rxrule.cli.startup.configure_logs", lambda *_: None)
    main(["keys", "create", "ward", "--role", "recommend"])
    main(["keys", "list"])
    key, identifier = capsys.readouterr().out.split()[:2]
    assert key.startswith(keys.PREFIX)
    assert not any(key.encode() in file.read_bytes() for file in tmp_path.iterdir())
    bearer, patient = {"authorization": f"Bearer {key}"}, {"model": model, **DEMO_PATIENT}
    refusal(client.get("/recommend", params=patient), 401)
    assert client.get("/recommend", params=patient, headers=bearer | {"host": "rx.example.org"}).status_code == 200
    assert client.get("/recommend", params=patient, auth=("", key)).status_code == 200
    refusal(client.get("/recommend", params=patient, headers=bearer | {"host": "example.org"}), 403)
    refusal(client.delete(f"/models/{model}", headers=bearer), 403)
    main(["keys", "revoke", identifier])
    refusal(client.get("/recommend", params=patient, headers=bearer), 401)


def test_a_deleted_datasets_bytes_leave_the_sqlite_file_and_its_log(api, url, tmp_path):
    def stored():
        return any(b"simulated-17" in file.read_bytes() for file in tmp_path.iterdir())

    client = api(url)
    dataset = client.post("/datasets", files={"file": ("a.csv", TRIAL.to_csv(index=False))}).json()
    assert dataset["columns"][1]["levels"] == ["chemotherapy", "hormone_therapy"]
    assert stored()
    client.delete(f"/datasets/{dataset['id']}")
    assert not stored()


def test_an_alias_moves_in_every_api_only_when_told_and_answers_name_the_model(api, database_url):
    one, other = api(database_url), api(database_url)
    for model in (imported(one), imported(one)):
        assert one.put("/aliases/chemo", json={"model": model}).status_code == 200
        assert other.get("/recommend", params={"model": "chemo", **DEMO_PATIENT}).json()["model"] == model
        refusal(one.delete(f"/models/{model}"), 409)
    assert one.delete("/aliases/chemo").status_code == one.delete(f"/models/{model}").status_code == 204
    refusal(other.get("/recommend", params={"model": model, **DEMO_PATIENT}), 404)
    assert "chemo" not in other.get("/metrics").text


def test_a_file_of_patients_is_answered_in_csv_with_each_error_in_its_place(api, url):
    client = api(url, max_batch_rows=3)
    model = imported(client)
    content = "id,age,tumour_mm,gene_score,nodes,note\n=1+1,52,24,38,positive,x\n,,,,,\nb,<40,24,38,positive,y\n"
    response = client.post("/recommend", data={"model": model, "format": "csv"}, files={"file": ("a.csv", content)})
    good, bad = pd.read_csv(io.BytesIO(response.content)).to_dict("records")
    assert (good["row"], good["id"], good["model"], bad["row"], bad["id"]) == (1, "'=1+1", model, 3, "b")
    alone = client.get("/recommend", params={"model": model, **DEMO_PATIENT}).json()
    assert good["benefit"] == pytest.approx(alone["benefit"])
    assert "age" in bad["error"]
    assert "BATCH_ROWS" in refusal(client.post("/recommend", json={"model": model, "patients": [{}] * 4}))["detail"]


def test_racing_retries_make_one_model_and_a_full_queue_refuses_only_new_fits(api, database_url):
    client = api(database_url, max_queued_fits=1)

    def send(key, **changes):
        fields = SPEC | {"data": TRIAL.to_dict("records")} | changes
        return client.post("/fit", json=fields, headers={"Idempotency-Key": key})

    client.get("/health")
    with ThreadPoolExecutor(6) as pool:
        assert len({response.json()["id"] for response in pool.map(send, ["first"] * 6)}) == 1
    assert client.get("/datasets").json()["total"] == 1
    assert refusal(send("first", seed=1))["field"] == "Idempotency-Key"
    refusal(send("second"), 429)


def test_one_patients_request_passes_through_the_middleware_inside_the_guard(api, url):
    model, client, seen = imported(api(url)), api(url), []

    def noting(app):
        async def note(scope, receive, send):
            seen.append(scope["path"])
            await app(scope, receive, send)

        return note

    client.app.user_middleware.append(Middleware(noting))
    assert client.get("/recommend", params={"model": model, **DEMO_PATIENT}).json()["model"] == model
    assert refusal(client.get("/score", params={"model": model, **DEMO_PATIENT}))["field"] == "model"
    assert seen == ["/recommend", "/score"]
