import numpy as np
import pytest
from fastapi.testclient import TestClient

import rxrule
from rxrule.http.app import create_app
from rxrule.service.jobs import queue
from rxrule.service.settings import Settings
from rxrule.service.state import Service
from rxrule.service.store.database import connect
from rxrule.simulation.demo import DEMO_SPEC, demo_trial
from tests.web.support import MARKUP, store


@pytest.fixture(scope="session")
def fitted():
    trial, rng = demo_trial(), np.random.default_rng(0)
    evaluated = DEMO_SPEC | {"method": "logistic_mle"}
    quick = evaluated | {"evaluation": "none"}
    third = np.where(np.arange(len(trial)) % 3, trial["arm"], "radiotherapy")
    amount = 50 + (trial["arm"] == "chemotherapy") * (trial["gene_score"] - 24) + rng.normal(0, 5, len(trial))
    genes = {f"gene {number}": rng.normal(size=len(trial)) for number in range(70)}
    marked = trial.replace({"chemotherapy": MARKUP, "positive": MARKUP}).rename(columns={"age": f"age\n{MARKUP}"})
    return {
        "binary": rxrule.fit(trial, **evaluated),
        "untested": rxrule.fit(trial, **quick),
        "three-arms": rxrule.fit(trial.assign(arm=third), **quick),
        "amount": rxrule.fit(trial.assign(recurrence=amount), **quick | {"outcome_is": "good"}),
        "coded": rxrule.fit(trial.assign(sex=1 + (rng.random(len(trial)) < 0.7)), **quick | {"markers": ["sex"]}),
        "rule-only": rxrule.fit(trial, **quick | {"method": "owl"}),
        "wide": rxrule.fit(trial.assign(**genes), **quick | {"markers": [*genes, "gene_score", "nodes"]}),
        "marked": rxrule.fit(marked, **evaluated | {"markers": [f"age\n{MARKUP}", "nodes"], "repeats": 2}),
        "score": rxrule.fit(
            trial.head(300), method="pauc_boost", evaluation="none", outcome="recurrence", markers=DEMO_SPEC["markers"]
        ),
    }


@pytest.fixture(scope="session")
def service(tmp_path_factory, fitted):
    """It has no worker, so a fit stays queued."""
    url = f"sqlite:///{tmp_path_factory.mktemp('pages')}/rxrule.db"
    engine = connect(url)
    queue.migrate(engine)
    service = Service(Settings(database_url=url), engine)
    for name, model in fitted.items():
        store(service, name, model)
    yield service
    engine.dispose()


@pytest.fixture(scope="session")
def client(service):
    with TestClient(create_app(service), base_url="http://127.0.0.1:8000", client=("127.0.0.1", 50000)) as client:
        yield client
