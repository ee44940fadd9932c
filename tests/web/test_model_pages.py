import re
from xml.etree import ElementTree

import pytest

from rxrule import report
from rxrule.report import wording
from rxrule.service.jobs import tasks
from rxrule.service.store import datasets, keys, models
from rxrule.simulation.demo import DEMO_SPEC, demo_trial
from tests.service.processes import until
from tests.web.support import PATIENT, Page, upload

PAGES = ["/", "/ui/models", "/ui/nothing", "/ui/models/marked/validate", "/ui/models/marked/delete"]
PAGES += [f"/ui/models/{name}{end}" for name in ("marked", "three-arms", "score") for end in ("", "/calculator")]


@pytest.mark.parametrize("path", PAGES)
def test_a_page_carries_the_notice_and_a_strict_policy_and_labels_its_fields(client, path):
    response = client.get(path)
    page, policy = Page(response), response.headers["content-security-policy"]
    assert "not a medical device" in page.text
    assert "default-src 'none'" in policy
    assert "unsafe" not in policy
    labelled = {found.get("for") for found in page.all("label")}
    for tag, found in page.elements:
        assert tag != "style"
        assert not [name for name in found if name == "style" or name.startswith("on")]
        assert "//" not in found.get("src", found.get("href", ""))
        assert tag != "script" or "src" in found
        if tag in ("select", "textarea") or found.get("type") in ("text", "file"):
            assert found["id"] in labelled


@pytest.mark.parametrize("name", ["binary", "score"])
def test_every_link_and_figure_on_a_models_page_works(client, name):
    page = Page(client.get(f"/ui/models/{name}"))
    assert page.all("img")
    links = {found.get("href", found.get("src", "")) for _, found in page.elements}
    for link in links:
        assert not link.startswith("/") or client.get(link).status_code == 200, link


def test_the_report_and_its_figures_are_those_that_python_makes(client, fitted):
    card = fitted["binary"].card
    response = client.get("/models/binary/report?download=true")
    assert response.text == report.render(card, "binary")
    assert response.headers["content-security-policy"] == report.CONTENT_SECURITY_POLICY
    assert response.headers["content-disposition"] == 'attachment; filename="binary-report.html"'
    figure = client.get("/models/binary/figures/gain.svg")
    assert figure.text == report.figure_svg(card, "gain")
    assert ElementTree.fromstring(figure.text).tag.endswith("svg")
    unknown = client.get("/models/binary/figures/other.svg")
    assert unknown.status_code == 404
    assert "gain" in unknown.json()["detail"]


def fit_in_place_of_a_worker(client, service, dataset, method):
    spec = DEMO_SPEC | {"method": method, "repeats": 2}
    model = client.post("/fit", json=spec | {"dataset": dataset}).json()["id"]
    with service.engine.begin() as connection:
        trial = datasets.upload_of(connection, dataset)
        result = tasks.finish(upload=trial, spec=spec, chunks=[], threads=1, progress=lambda _: None)
        models.complete(connection, model, models.FitResult(*result))
    return model


def test_a_comparison_shows_the_apis_figures(client, service):
    dataset = upload(client, demo_trial(600)).rpartition("/")[2]
    chosen = {"models": [fit_in_place_of_a_worker(client, service, dataset, name) for name in ("logistic_mle", "tree")]}
    [pair] = client.get("/compare", params=chosen).json()["pairs"]
    response = client.get("/ui/compare", params=chosen)
    assert f"is {100 * pair['gain']['estimate']:.1f}".replace("-", "−") in Page(response).text
    counts = re.findall(r"<td><span>(\d+)</span>", response.text)
    assert counts == [str(count) for row in pair["recommended"].values() for count in row.values()]
    refused = Page(client.get("/ui/compare", params={"models": [chosen["models"][0], "binary"]}))
    assert "was imported" in refused.errors["models"]
    assert refused.values["models"] == chosen["models"][:1]
    assert "at least two" in Page(client.get("/ui/compare")).errors["models"]


def test_a_rule_is_validated_on_a_trial_that_is_coded_the_other_way(client, fitted):
    second = demo_trial(seed=5)
    gain = fitted["binary"].validate(second).evaluation.gain["chemotherapy"]
    second["well"] = (second.pop("recurrence") == "no").astype(int)
    form = client.post("/ui/models/binary/validate", files={"file": ("second.csv", second.to_csv(index=False))})
    answers = Page(form).values
    assert set(Page(client.post(form.url.path, data=answers)).errors) == {"outcome", "outcome_is"}
    page = Page(client.post(form.url.path, data=answers | {"outcome": "well", "event.well": 1, "outcome_is": "good"}))
    assert f"{100 * gain.estimate:.1f} ({100 * gain.lower:.1f} to {100 * gain.upper:.1f})" in page.text


def test_validating_on_the_models_own_trial_is_refused(client):
    path = upload(client, demo_trial()).replace("/trials/", "/models/binary/validate/")
    answers = Page(client.get(path)).values | {"event.recurrence": "yes", "outcome_is": "bad"}
    assert "any rule looks good" in Page(client.post(path, data=answers)).text


def test_an_exported_model_is_imported_and_is_deleted_only_once_that_is_confirmed(client):
    imported = client.post("/ui/models", files={"file": ("a.rxrule", client.get("/models/binary/export").content)})
    path = imported.url.path
    assert wording.HEADINGS["rule_helps"] in Page(imported).text
    assert "cannot be undone" in Page(client.get(f"{path}/delete")).text
    assert client.get(path).status_code == 200
    client.post(f"{path}/delete")
    gone = Page(client.get(path))
    assert gone.status == 404
    assert "no such model" in gone.text
    assert list(Page(client.post("/ui/models", files={"file": ("a.rxrule", b"no model")})).errors) == ["file"]


def test_a_trial_is_deleted_only_once_that_is_confirmed(client):
    path = upload(client, demo_trial(50))
    assert "cannot be undone" in Page(client.get(f"{path}/delete")).text
    assert client.get(path).status_code == 200
    client.post(f"{path}/delete")
    assert "no such trial" in Page(client.get(path)).text


def test_the_guards_refusals_are_pages_under_ui_and_problems_elsewhere(client):
    unknown = {"Authorization": f"Bearer {keys.PREFIX}unknown"}
    response = client.get("/ui/models", headers=unknown)
    assert Page(response).status == 401
    assert response.headers["www-authenticate"].startswith("Basic")
    assert client.get("/models", headers=unknown).json()["status"] == 401
    assert Page(client.post("/ui/models/binary/delete", headers={"Sec-Fetch-Site": "cross-site"})).status == 403


def test_a_key_that_may_only_recommend_gets_the_calculator_and_no_link_that_it_cannot_follow(client, service):
    with service.engine.begin() as connection:
        _, key = keys.create(connection, "clinic", "recommend")
    headers = {"Authorization": f"Bearer {key}"}
    until(lambda: client.get("/ui/models", headers=headers).status_code == 403)
    page = Page(client.post("/ui/models/binary/calculator", data=PATIENT, headers=headers))
    assert "Recommended for this patient" in page.text
    for _, found in page.elements:
        link = found.get("href", found.get("src", ""))
        assert not link.startswith("/") or client.get(link, headers=headers).status_code == 200
