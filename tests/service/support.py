from contextlib import contextmanager

from rxrule.service.store.database import connect
from rxrule.simulation.demo import DEMO_SPEC

QUICK = {"dataset": "demo", **DEMO_SPEC, "method": "logistic_mle", "evaluation": "none"}
# Hours of work, in chunks: for tests that stop it.
ENDLESS = QUICK | {
    "method": "tree_boosting",
    "evaluation": "double_bootstrap",
    "resamples": 200,
    "inner_resamples": 500,
}


@contextmanager
def connected(url):
    engine = connect(url)
    try:
        yield engine
    finally:
        engine.dispose()


def jobs_table(connection):
    return "workflow_status" if connection.dialect.name == "sqlite" else "dbos.workflow_status"


def submit(client, fields):
    response = client.post("/fit", json=fields)
    assert response.status_code == 202, response.text
    return response.json()["id"]


def ended(client, model):
    return client.get(f"/models/{model}", params={"wait": 240}).json()


def fit(client, fields):
    model = ended(client, submit(client, fields))
    assert model["status"] == "ready", model["error"]
    return model


def refusal(response, status=422):
    """The problem document, after checking that it is one."""
    assert response.status_code == status, response.text
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == status
    assert problem["title"]
    assert problem["detail"]
    return problem
