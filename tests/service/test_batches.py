"""Batches, and inputs that are large enough to be read in a child process."""

import gzip
import io
import json
import os
import re

import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.http.problems import problem_for
from rxrule.service.jobs.child import ChildDiedError
from rxrule.service.offload import LARGE_BYTES, offload
from rxrule.service.store import datasets
from rxrule.simulation.demo import DEMO_SPEC, demo_trial
from tests.service.support import QUICK, connected, fit, refusal
from tests.trial.test_files_options import OPTIONS as FILE_OPTIONS
from tests.trial.test_files_options import SPEC as FILE_SPEC
from tests.trial.test_files_options import awkward, trial

LARGE = demo_trial(4000, seed=3)
CSV = LARGE.to_csv(index=False)
PATIENTS = LARGE[DEMO_SPEC["markers"]].to_dict("records")


def test_a_large_batch_gives_each_patient_their_own_answer_in_every_form(client):
    assert len(CSV) > LARGE_BYTES
    asked = {"model": "demo", "intervals": True}
    patients = [*PATIENTS[:7], "nobody", PATIENTS[8] | {"age": "old"}, *PATIENTS[9:]]
    listed = client.post("/recommend", json=asked | {"patients": patients}).json()["recommendations"]
    filed = client.post("/recommend", data=asked, files={"file": ("a.csv", CSV)}).json()["recommendations"]
    written = client.post("/recommend", json=asked | {"patients": patients, "format": "csv"})
    table = pd.read_csv(io.BytesIO(written.content))
    assert len(listed) == len(filed) == len(table) == len(LARGE)
    assert [answer["error"]["row"] for answer in listed if "error" in answer] == [8, 9]
    assert table["row"][table["error"].notna()].tolist() == table["row"][table["verdict"].isna()].tolist() == [8, 9]
    for index in (0, 6, 9, 3999):
        alone = client.get("/recommend", params={"model": "demo", **PATIENTS[index]}).json()
        assert listed[index] == alone
        assert filed[index] == alone | {"row": index + 1, "id": LARGE["id"][index]}
        assert table.loc[index, ["benefit", "lower", "upper"]].tolist() == pytest.approx(
            [alone["benefit"], *alone["interval"]]
        )


@pytest.mark.parametrize("patients", [[], [{}]])
def test_the_columns_are_the_same_when_nobody_is_answered(client, patients):
    def header(patients):
        response = client.post("/recommend", json={"model": "demo", "patients": patients, "format": "csv"})
        return response.raise_for_status().text.splitlines()[0]

    assert header(patients) == header(PATIENTS[:1])


def test_each_of_three_arms_has_its_columns(client):
    trial = demo_trial(600).assign(arm=np.resize(["hormone_therapy", "low", "high"], 600))
    model = fit(client, QUICK | {"dataset": None, "data": trial.to_dict("records"), "evaluation": "cross_fit"})["id"]
    asked = {"model": model, "patients": PATIENTS[:1], "intervals": True}
    [answer] = client.post("/recommend", json=asked).json()["recommendations"]
    [line] = pd.read_csv(io.BytesIO(client.post("/recommend", json=asked | {"format": "csv"}).content)).to_dict(
        "records"
    )
    for arm, gain in answer["benefit_by_arm"].items():
        figures = [line[f"{name}_{arm}"] for name in ("benefit", "lower", "upper", "expected")]
        assert figures == pytest.approx([gain["benefit"], *gain["interval"], answer["expected"][arm]])


def test_a_large_trial_is_fitted_validated_and_refused_as_in_python(client):
    spec = DEMO_SPEC | {"method": "logistic_mle", "evaluation": "none"}
    rows, here = LARGE.to_dict("records"), rxrule.fit(LARGE, **spec)
    model = fit(client, spec | {"data": rows})
    assert model["provenance"]["data_hash"] == here.card.provenance.data_hash
    assert client.get(f"/datasets/{model['dataset']}").json()["rows"] == len(LARGE)
    second = demo_trial(4000, seed=4)
    validation = client.post(f"/models/{model['id']}/validate", data={"data": second.to_json(orient="records")}).json()
    assert validation["evaluation"]["gain"] == here.validate(second).evaluation.model_dump()["gain"]
    rows[2999]["age"] = "<40"
    problem = refusal(client.post("/fit", json=spec | {"data": rows}))
    assert (problem["column"], problem["row"]) == ("age", 3000)
    cut_short = client.post(
        "/fit", content=json.dumps({"data": rows})[:-9], headers={"Content-Type": "application/json"}
    )
    assert "not valid JSON" in refusal(cut_short)["detail"]


def test_a_score_stays_true_or_false_beside_a_refused_patient(client):
    needed = client.get("/models/demo-score/schema").json()["required"]
    asked = {"model": "demo-score", "patients": [{name: PATIENTS[0][name] for name in needed}, {}], "format": "csv"}
    assert re.search(r",(true|false),", client.post("/score", json=asked).text)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("content", "here"),
    [(b"a,b", True), (gzip.compress(b"a,b"), False), (CSV.encode(), False)],
    ids=["small", "gzip", "large"],
)
def test_only_a_small_plain_input_is_worked_on_in_the_api_itself(content, here):
    environment = dict(os.environ)
    assert (offload(content, os.getpid) == os.getpid()) == here
    assert os.environ == environment


@pytest.mark.slow
def test_a_child_that_dies_is_answered_with_a_remedy():
    with pytest.raises(ChildDiedError) as caught:
        offload(CSV.encode(), os._exit, 1)
    problem, _ = problem_for(caught.value, "POST")
    assert problem.status == 503
    assert "fewer rows" in problem.detail


def test_the_options_of_a_file_are_taken_wherever_it_is_and_stored_for_the_workers(api, database_url, tmp_path):
    client, files, options = api(database_url), {"file": ("trial.txt", awkward(trial()))}, FILE_OPTIONS
    stored = client.post("/datasets", files=files, data=options).json()
    assert {name: stored[name] for name in options} == options
    assert "Łódź" in stored["warnings"][0]
    assert "Łódź" in client.post("/ui/trials", files=files, data=options).text
    assert refusal(client.post("/datasets", files=files, data={"decimal": "x"}))["field"] == "decimal"
    assert refusal(client.post("/fit", json={"dataset": stored["id"], "decimal": ","}))["field"] == "decimal"

    model = rxrule.fit(trial(), **FILE_SPEC, method="logistic_mle", evaluation="none")
    queued = client.post("/fit", files=files, data=FILE_SPEC | options).json()
    assert queued["provenance"]["data_hash"] == model.card.provenance.data_hash
    with connected(database_url) as engine, engine.connect() as connection:
        table = datasets.upload_of(connection, queued["dataset"]).table()
    assert table.to_dict("list") == trial().to_dict("list")

    model.save(tmp_path / "model")
    imported = client.post("/models/import", files={"file": (tmp_path / "model").read_bytes()}).json()
    answers = client.post("/recommend", files=files, data={"model": imported["id"], **options}).json()
    benefits = [answer["benefit"] for answer in answers["recommendations"]]
    assert benefits == pytest.approx(model.recommend(trial())["benefit"].tolist())
