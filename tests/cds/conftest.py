from dataclasses import replace

import numpy as np
import pytest
from fastapi.testclient import TestClient

import rxrule
from rxrule.http.app import create_app
from rxrule.model.file import to_bytes
from rxrule.service.jobs import queue
from rxrule.service.settings import Settings
from rxrule.service.state import Service
from rxrule.service.store import cds, models
from rxrule.service.store.database import connect
from rxrule.simulation.demo import DEMO_SPEC, demo_trial
from tests.service.conftest import DATABASES, new_database

HOSTILE_ARM = "[click](https://example.org) <b>**now**</b> " + "and again " * 12 + "end"


@pytest.fixture(scope="session")
def fitted():
    trial = demo_trial()
    quick = DEMO_SPEC | {"method": "logistic_mle", "evaluation": "none"}
    demo = rxrule.fit(trial, **quick | {"evaluation": "cross_fit"})
    assert demo.evaluation.verdict == "rule_helps"
    third = np.where(np.arange(len(trial)) % 3, trial["arm"], "radiotherapy")
    coded = trial.assign(sex=np.arange(len(trial)) % 2, days=365 * trial["age"])
    timed = trial.assign(
        days=1 + np.arange(len(trial)) % 97, recurrence=trial["recurrence"].mask(trial.index % 9 == 0, "died")
    )
    competing = {"time": "days", "horizon": 50, "event": "yes", "censored": "no", "competing": "neutral"}
    found = {
        "observed": rxrule.fit(timed, **quick | competing, propensity="estimate"),
        "demo": demo,
        "untested": rxrule.fit(trial, **quick),
        "three-arms": rxrule.fit(trial.assign(arm=third), **quick),
        "rule-only": rxrule.fit(trial, **quick | {"method": "ipwe", "markers": ["age"]}),
        "coded": rxrule.fit(coded, **quick | {"markers": ["sex", "days"]}),
        "hostile": rxrule.fit(trial.replace({"chemotherapy": HOSTILE_ARM}), **quick),
        "score": rxrule.fit(
            trial.head(300), method="auc_boost", evaluation="none", outcome="recurrence", markers=DEMO_SPEC["markers"]
        ),
    }
    for name, model, verdict in [
        ("one-arm", demo, "one_arm_for_all"),
        ("inconclusive", demo, "inconclusive"),
        ("good-score", found["score"], "better_than_chance"),
    ]:
        evaluation = model.evaluation.model_copy(update={"verdict": verdict})
        found[name] = replace(model, card=model.card.model_copy(update={"evaluation": evaluation}))
    return found


def store(engine, name, model):
    with engine.begin() as connection:
        card = model.card
        models.add_ready(
            connection, name, method=card.spec.method, card=card.model_dump_json(), content=to_bytes(model)
        )


@pytest.fixture(scope="session", params=DATABASES)
def engine(request, tmp_path_factory, fitted):
    with new_database(request.param, tmp_path_factory.mktemp("cds")) as url:
        engine = connect(url)
        queue.migrate(engine)
        for name, model in fitted.items():
            store(engine, name, model)
        yield engine
        engine.dispose()


def api_on(engine, **settings):
    """Stands for one API process."""
    url = engine.url.render_as_string(hide_password=False)
    app = create_app(Service(Settings(database_url=url, **settings), engine))
    return TestClient(app, base_url="http://127.0.0.1:8000", client=("127.0.0.1", 50000))


@pytest.fixture(scope="session")
def shared_client(engine):
    with api_on(engine) as client:
        yield client


@pytest.fixture
def client(shared_client, engine):
    """With nothing published."""
    with engine.begin() as connection:
        connection.execute(cds.bindings.delete())
    return shared_client
