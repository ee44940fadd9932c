import json
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule import report
from rxrule.http.cds.examples import BINDING
from rxrule.http.pages import labels
from rxrule.report import rule_text, wording
from rxrule.report.contents import tables_by_name
from rxrule.service.jobs import tasks
from rxrule.service.store import datasets, keys, models
from rxrule.simulation.demo import DEMO_SPEC, demo_trial
from tests.report.conftest import with_unsupported_patients
from tests.service.processes import until
from tests.web.support import PATIENT, Page, store, upload

PAGES = ["/", "/ui/models", "/ui/nothing", "/ui/models/marked/validate", "/ui/models/marked/delete"]
PAGES += ["/ui/publishing?model=marked", "/ui/models/-/calculator"]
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
    assert client.post(f"{path}/delete").url.path == "/ui/models"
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
    assert "Bearer" not in response.text
    assert response.headers["www-authenticate"].startswith("Basic")
    assert client.get("/models", headers=unknown).json()["status"] == 401
    assert Page(client.post("/ui/models/binary/delete", headers={"Sec-Fetch-Site": "cross-site"})).status == 403


def test_a_key_that_may_only_recommend_gets_the_calculator_and_no_link_that_it_cannot_follow(client, service):
    with service.engine.begin() as connection:
        _, key = keys.create(connection, "clinic", "recommend")
    headers = {"Authorization": f"Bearer {key}"}
    until(lambda: client.get("/ui/models", headers=headers).status_code == 403)
    assert Page(client.get("/", headers=headers)).all("a", href="/ui/models/binary/calculator")
    assert Page(client.get("/", headers={"Host": "elsewhere.example"})).status == 403
    page = Page(client.post("/ui/models/binary/calculator", data=PATIENT, headers=headers))
    assert "Recommended for this patient" in page.text
    for _, found in page.elements:
        link = found.get("href", found.get("src", ""))
        assert not link.startswith("/") or client.get(link, headers=headers).status_code == 200


def test_a_models_page_says_what_the_rule_is_and_has_the_reports_findings(client, service, fitted):
    model = rxrule.fit(demo_trial(600), **DEMO_SPEC, method="logistic_mle", repeats=2, subgroups=["nodes"])
    store(service, "subgrouped", model)
    page, tables = Page(client.get("/ui/models/subgrouped")), tables_by_name(model.card)
    for name in ("effect", "subgroups-1", "by-risk-1", "gain", "prediction"):
        assert all(cell.text in page.text for row in tables[name].table.rows for cell in row.cells), name
    assert f"chemotherapy for {wording.percent(model.evaluation.share['chemotherapy'])}" in page.text
    assert rule_text.conditions(model.card, model.evaluation.in_words.branches[0].conditions) in page.text
    assert "subgroups: nodes" in Page(client.get("/ui/models")).text
    cut_off = wording.number(fitted["score"].card.cut_off.score)
    assert f"above the cut-off of {cut_off}" in Page(client.get("/ui/models/score")).text


@pytest.mark.parametrize("codes", [("0", "1"), ("chemotherapy", "hormone_therapy"), ("chemotherapy", "new")])
def test_arms_under_other_labels_validate_as_under_the_models_own(client, fitted, codes):
    second = demo_trial(800, seed=6)
    gain = fitted["binary"].validate(second).evaluation.gain["chemotherapy"]
    relabelled = second.assign(arm=np.where(second["arm"] == "hormone_therapy", *codes))
    # A third arm, which in one case has a label of the model's.
    third = demo_trial(400, seed=7).assign(arm="hormone_therapy" if "new" in codes else "other")
    path = upload(client, pd.concat([relabelled, third]).drop(columns="id")).replace(
        "/trials/", "/models/binary/validate/"
    )
    answers = Page(client.get(path)).values | {"event.recurrence": "yes", "outcome_is": "bad"}
    answers |= {"arm0.arm": codes[0], "arm1.arm": codes[1]}
    assert "Leave out any other arm" in str(Page(client.post(path, data=answers)).errors)
    answers |= {"where": "arm", "where.arm": list(codes)}
    assert (
        f"{100 * gain.estimate:.1f} ({100 * gain.lower:.1f} to".replace("-", "−")
        in Page(client.post(path, data=answers)).text
    )
    assert list(Page(client.post(path, data=answers | {"arm1.arm": codes[0]})).errors) == ["control"]


def test_deleting_says_when_the_trial_goes_too(client):
    files = {"file": ("sent.csv", demo_trial(200).to_csv(index=False))}
    model = client.post("/fit", data=DEMO_SPEC, files=files).json()["id"]
    assert "Its trial, sent.csv, is deleted too" in Page(client.get(f"/ui/models/{model}/delete")).text


def test_aliases_and_services_are_managed_from_the_pages(client):
    def act(model, action, **fields):
        return Page(client.post("/ui/publishing", params={"model": model}, data={"action": action, **fields}))

    assert "alias ward-7" in act("untested", "add_alias", alias="ward-7").text
    assert "cannot be deleted while" in Page(client.get("/ui/models/untested/delete")).text
    assert "is in use" in act("binary", "add_alias", alias="ward-7").errors["alias"]
    assert "small letters" in act("binary", "add_alias", alias="a/b").errors["alias"]
    act("binary", "move_alias", name="ward-7")
    assert client.get("/aliases/ward-7").json()["model"] == "binary"

    outline = Page(client.get("/ui/publishing?model=binary")).values["binding"]
    assert list(act("binary", "add_service", service="ward", binding=outline).errors) == ["binding"]
    page = act("binary", "add_service", service="ward", binding=json.dumps(BINDING | {"model": "ward-7"}))
    assert "service ward" in page.text
    published = client.get("/cds-bindings/ward").json()
    assert not act("binary", "change_service", name="ward", **{"binding.ward": page.values["binding.ward"]}).errors
    assert client.get("/cds-bindings/ward").json() == published
    act("binary", "withdraw_service", name="ward")
    act("binary", "delete_alias", name="ward-7")
    assert client.get("/cds-bindings/ward").status_code == client.get("/aliases/ward-7").status_code == 404


def test_a_limited_key_is_shown_only_the_calculators_that_it_opens(client, service):
    client.put("/aliases/clinic-a", json={"model": "three-arms"})
    with service.engine.begin() as connection:
        _, key = keys.create(connection, "clinic a", "recommend", aliases=["clinic-a"])
    headers = {"Authorization": f"Bearer {key}"}
    until(lambda: client.get("/ui/models", headers=headers).status_code == 403)
    links = [link["href"] for link in Page(client.get("/", headers=headers)).all("a", **{"class": "name"})]
    assert links == ["/ui/models/clinic-a/calculator"]
    assert "rxrule keys" not in Page(client.get("/ui/models/binary/calculator", headers=headers)).text


def test_a_heading_keeps_a_columns_name_as_written(client, service):
    trial = demo_trial(400).rename(columns={"arm": "rx"})
    trial["rx"] = (trial["rx"] == "chemotherapy").astype(int)
    spec = DEMO_SPEC | {"treatment": "rx", "control": 0, "method": "logistic_mle", "repeats": 2}
    store(service, "bare-codes", rxrule.fit(trial, **spec))
    text = client.get("/ui/models/bare-codes").text
    assert "<h2>rx = 1 against rx = 0, by baseline risk</h2>" in text
    assert "% on rx = 0" in text and not re.search(r"\barm [01]\b", text)


def test_a_waiting_fits_page_gives_its_place_in_the_queue(client):
    dataset = upload(client, demo_trial(210)).rpartition("/")[2]
    waiting = [client.post("/fit", json=DEMO_SPEC | {"dataset": dataset, "seed": seed}).json()["id"] for seed in (1, 2)]
    place = client.get(f"/models/{waiting[0]}").json()["queue_place"]
    assert f"Number {place + 1} in the queue. You can leave" in Page(client.get(f"/ui/models/{waiting[1]}")).text
    client.post(f"/ui/models/{waiting[0]}/cancel")
    assert f"Number {place} in the queue" in Page(client.get(f"/ui/models/{waiting[1]}")).text
    row = {"status": "queued", "queue_place": 2, "expected_seconds": 170}
    assert labels.progress(row) == "Number 2 in the queue, with about 3 min to go"


def test_a_models_schemas_keep_the_names_that_generated_clients_use(client):
    answer = client.get("/openapi.json").json()["paths"]["/models/{id}"]["get"]["responses"]["200"]
    kinds = answer["content"]["application/json"]["schema"]["anyOf"]
    assert [kind["$ref"].rpartition("/")[2] for kind in kinds] == ["StoredModel", "StoredDiagnosticModel"]


@pytest.mark.parametrize("end", ["", "/calculator"])
def test_advice_for_everyone_says_when_it_has_exceptions(client, service, end):
    name = f"unsupported{len(end)}"
    store(service, name, with_unsupported_patients())
    assert "who is an exception" in Page(client.get(f"/ui/models/{name}{end}")).text
    assert "who is an exception" not in Page(client.get(f"/ui/models/binary{end}")).text
