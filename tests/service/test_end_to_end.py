import pandas as pd
import pytest

from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial
from tests.service.processes import Server, is_gone, until
from tests.service.support import ended, submit

MARKERS = ["age", "risk", "gender", "sod"]
FORM = {
    "treatment": "rx",
    "control": "0_placebo",
    "outcome": "outcome",
    "event": "1_yes",
    "outcome_is": "bad",
    "markers": ",".join(MARKERS),
}


@pytest.mark.slow
def test_a_real_trial_is_fitted_by_three_methods_and_answers_the_same_after_a_restart(
    tmp_path, database_url, data_folder
):
    """Elmunzer et al. (2012). R: glm(outcome ~ rx * (age + risk + gender + sod), binomial)."""
    file = data_folder / "indo_rct.csv"
    patients = pd.read_csv(file)[MARKERS].to_dict("records")
    patient = {"age": 45, "risk": 3, "gender": "1_female", "sod": "1_yes"}

    def answers(client, model):
        batch = client.post("/recommend", json={"model": model, "patients": patients, "intervals": True})
        return {
            "model": client.get(f"/models/{model}").json(),
            "one": client.get("/recommend", params={"model": model, **patient}).json(),
            "all": batch.json()["recommendations"],
        }

    before = {}
    with Server(tmp_path, database_url, "--workers", "1") as server:
        for method in ("logistic_mle", "logistic_boosting", "tree_boosting"):
            upload = {"file": (file.name, file.read_bytes())}
            model = server.client.post("/fit?wait=240", data=FORM | {"method": method}, files=upload).json()
            assert model["status"] == "ready", model
            before[method] = answers(server.client, model["id"])
            treated = [answer["recommendation"] == "1_indomethacin" for answer in before[method]["all"]]
            assert len(treated) == 602
            assert sum(treated) > 301, method
        family = server.process.children(recursive=True)
    assert server.process.returncode == 0
    until(lambda: all(map(is_gone, family)), seconds=10)
    expected = before["logistic_mle"]["one"]["expected"]
    assert expected == pytest.approx({"0_placebo": 0.1917209, "1_indomethacin": 0.0999347}, abs=1e-7)

    with Server(tmp_path, database_url, "--workers", "0") as server:
        for earlier in before.values():
            assert answers(server.client, earlier["model"]["id"]) == earlier


@pytest.mark.slow
def test_a_killed_server_leaves_no_process_behind_and_loses_no_accepted_fit(tmp_path, database_url):
    with Server(tmp_path, database_url, "--workers", "1", takeover_seconds=2) as server:
        family = server.process.children(recursive=True)
        accepted = [submit(server.client, DEMO_SPEC | {"data": demo_trial(200).to_dict("records")}) for _ in range(3)]
        server.process.kill()
        until(lambda: all(map(is_gone, family)), seconds=10)
    with Server(tmp_path, database_url, "--workers", "1", takeover_seconds=2) as server:
        assert [ended(server.client, model)["status"] for model in accepted] == ["ready"] * 3
        assert server.client.get("/recommend", params={"model": accepted[0], **DEMO_PATIENT}).status_code == 200
