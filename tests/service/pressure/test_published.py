"""Keys that are limited to aliases or services, and the models that services depend on."""

from datetime import date

import pytest

import rxrule
from rxrule.cli.main import main
from rxrule.http.cds import examples
from rxrule.model.file import to_bytes
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial
from tests.service.support import refusal


@pytest.fixture
def site(api, database_url):
    """A client and two models: one is the service `named` under the alias `chemo`, the other the service `direct`."""
    client = api(database_url)
    file = to_bytes(rxrule.fit(demo_trial(200), **DEMO_SPEC, method="logistic_mle", evaluation="none"))
    one, other = (client.post("/models/import", content=file).json()["id"] for _ in range(2))
    client.put("/aliases/chemo", json={"model": one}).raise_for_status()
    for service, model in (("named", "chemo"), ("direct", other)):
        client.put(f"/cds-bindings/{service}", json=examples.BINDING | {"model": model}).raise_for_status()
    return client, one, other


@pytest.fixture
def new_key(database_url, monkeypatch, capsys):
    monkeypatch.setenv("RXRULE_DATABASE_URL", database_url)
    monkeypatch.setattr("rxrule.cli.startup.configure_logs", lambda *_: None)

    def create(*limits, role="recommend"):
        main(["keys", "create", "ward", "--role", role, *limits])
        return {"authorization": f"Bearer {capsys.readouterr().out.strip()}"}

    return create


def statuses(client, model, key):
    """Of every way in which a `recommend` key can ask a model."""
    answers = [
        client.get("/recommend", params={"model": model, **DEMO_PATIENT}, headers=key),
        client.post("/recommend", json={"model": model, "patients": [DEMO_PATIENT]}, headers=key),
        client.get(f"/models/{model}/schema", headers=key),
        client.get(f"/ui/models/{model}/calculator", headers=key),
    ]
    return {answer.status_code for answer in answers}


def test_a_key_for_an_alias_opens_only_the_model_that_it_points_to_now(site, new_key):
    (client, one, other), key = site, new_key("--alias", "chemo")
    assert [statuses(client, name, key) for name in ("chemo", one, other, "absent")] == [{200}, {200}, {403}, {403}]
    refusal(client.get("/score", params={"model": other}, headers=key), 403)
    refusal(client.post("/cds-services/named", json=examples.call(date.today()), headers=key), 403)
    client.put("/aliases/chemo", json={"model": other})
    assert [statuses(client, name, key) for name in ("chemo", one, other)] == [{200}, {403}, {200}]
    assert statuses(client, one, new_key()) == {200}


def test_a_key_for_a_service_sees_and_calls_only_that_service_and_its_model(site, new_key, capsys):
    (client, one, other), key = site, new_key("--service", "direct")
    assert [service["id"] for service in client.get("/cds-services", headers=key).json()["services"]] == ["direct"]
    assert client.post("/cds-services/direct", json=examples.call(date.today()), headers=key).json()["cards"]
    refusal(client.post("/cds-services/named", json=examples.call(date.today()), headers=key), 403)
    refusal(client.post("/cds-services/named/feedback", json=examples.FEEDBACK, headers=key), 403)
    assert [statuses(client, name, key) for name in (one, other)] == [{403}, {200}]
    main(["keys", "list"])
    assert "only /cds-services/direct" in capsys.readouterr().out
    with pytest.raises(SystemExit, match="no alias"):
        new_key("--alias", "chmeo")
    with pytest.raises(SystemExit, match="--role recommend"):
        new_key("--alias", "chemo", role="admin")


def test_a_published_model_or_alias_is_kept_until_its_service_is_withdrawn(site):
    client, _, other = site
    for path, service in ((f"/models/{other}", "direct"), ("/aliases/chemo", "named")):
        assert service in refusal(client.delete(path), 409)["detail"]
        assert client.post(f"/cds-services/{service}", json=examples.call(date.today())).json()["cards"]
        client.delete(f"/cds-bindings/{service}").raise_for_status()
        assert client.delete(path).status_code == 204
