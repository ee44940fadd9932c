import re
import shutil
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

import rxrule
from rxrule.model.file import to_bytes
from rxrule.report.cells import difference
from rxrule.service.store import keys
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial
from tests.service.conftest import DATABASES, new_database
from tests.service.processes import Server, until
from tests.service.support import connected
from tests.web.firefox import ENTER, firefox
from tests.web.proxy import nginx

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FIREFOX, NGINX = shutil.which("firefox-esr"), shutil.which("nginx")
# Chromium would otherwise call its maker's servers.
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
PATIENCE_MS = 120_000

DROP = """(zone, text) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], "trial.csv"));
  zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH, such as Debian's package chromium"),
]


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """On PostgreSQL, where there is one, since the other tests of the pages use SQLite."""
    folder = tmp_path_factory.mktemp("browser")
    with new_database(DATABASES[-1], folder) as url, Server(folder, url, "--workers", "1") as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@contextmanager
def tab(browser, **options):
    page, errors = browser.new_page(**options), []
    page.set_default_timeout(PATIENCE_MS)
    page.on("pageerror", lambda error: errors.append(str(error)))
    yield page
    page.close()
    assert errors == []


@pytest.fixture
def page(browser):
    with tab(browser) as opened:
        yield opened


@pytest.fixture(scope="module")
def model(server, fitted):
    """The path of a proven rule's page."""
    return server.client.post("/ui/models", files={"file": ("a", to_bytes(fitted["binary"]))}).headers["location"]


@pytest.fixture(scope="module")
def trial(server):
    """The path of a trial's fit form."""
    file = ("second.csv", demo_trial(800, seed=3).to_csv(index=False))
    return server.client.post("/ui/trials", files={"file": file}).headers["location"]


@contextmanager
def suspended(server):
    server.process.suspend()
    try:
        yield
    finally:
        server.process.resume()


def calculate(page):
    for marker in ("age", "tumour_mm", "gene_score"):
        page.get_by_label(marker, exact=True).fill(str(DEMO_PATIENT[marker]))
    page.get_by_role("radio", name="positive").check()
    page.get_by_role("button", name="Calculate").click()
    expect(page.locator("#recommendation")).to_have_text("chemotherapy")


def expect_reload_and_back_to_keep_the_last_patient(page, elsewhere):
    page.get_by_label("gene_score").fill("5")
    expect(page.locator("#recommendation")).to_have_text("hormone_therapy")
    for leave_and_return in (page.reload, lambda: (page.goto(elsewhere), page.go_back())):
        leave_and_return()
        expect(page.locator("#recommendation")).to_have_text("hormone_therapy")
        expect(page.get_by_label("gene_score")).to_have_value("5")
        expect(page.locator("#answered-for")).to_contain_text("gene_score 5;")


def describe_trial(page):
    page.get_by_label("Arm column", exact=True).select_option("arm")
    page.get_by_role("radio", name="hormone_therapy").check()
    page.get_by_label("Outcome column").select_option("recurrence")
    page.get_by_role("group", name="Event", exact=True).get_by_label("yes").check()
    page.get_by_role("radio", name="Bad").check()
    page.get_by_label("gene_score: marker").check()
    page.get_by_label("Method for a treatment rule").select_option("logistic_mle")


@pytest.mark.parametrize("script", [True, False], ids=["with script", "without script on a phone"])
def test_a_trial_is_uploaded_and_fitted_and_gives_a_recommendation(server, browser, tmp_path, script):
    width, complaints, addresses = 1200 if script else 360, [], []
    page = browser.new_page(java_script_enabled=script, viewport={"width": width, "height": 800})
    page.set_default_timeout(PATIENCE_MS)
    # Chromium reports a violation of the content security policy as a console error.
    page.on("console", lambda message: message.type in ("error", "warning") and complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    page.on("request", lambda request: addresses.append(request.url))

    def fits_the_screen():
        return page.evaluate("document.documentElement.scrollWidth") <= width

    def choose_column(label, name, field):
        page.get_by_label(label, exact=True).select_option(name)
        if not script:
            page.locator(f"#field-{field}").get_by_role("button").click()

    page.goto(server.address)
    csv = demo_trial().to_csv(index=False)
    if script:
        page.locator("[data-drop]").evaluate(DROP, csv)
    else:
        (tmp_path / "trial.csv").write_text(csv)
        page.get_by_label("Drop a file here").set_input_files(tmp_path / "trial.csv")
        page.get_by_role("button", name="See its columns").click()

    page.wait_for_url("**/ui/trials/*")
    expect(page.get_by_label("Horizon", exact=True)).to_be_visible(visible=not script)
    choose_column("Arm column", "arm", "treatment")
    page.get_by_role("radio", name="hormone_therapy").check()
    choose_column("Outcome column", "recurrence", "outcome")
    page.get_by_role("group", name="Event", exact=True).get_by_label("yes").check()
    page.get_by_role("radio", name="Bad").check()
    for marker in DEMO_SPEC["markers"]:
        page.get_by_label(f"{marker}: marker").check()
    page.get_by_label("Method for a treatment rule").select_option("logistic_mle")
    assert fits_the_screen()
    page.get_by_role("button", name="Fit the model").click()

    expect(page.locator("#verdict")).to_contain_text("beats giving everyone the same arm")
    page.wait_for_load_state()
    assert page.evaluate("document.images.length && [...document.images].every((image) => image.naturalWidth)")
    assert fits_the_screen()
    model_page = page.url
    page.get_by_role("link", name="Open the calculator").click()

    page.get_by_label("age", exact=True).focus()
    for marker in ("age", "tumour_mm", "gene_score"):
        page.keyboard.type(str(DEMO_PATIENT[marker]))
        page.keyboard.press("Tab")
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    expect(page.locator("#recommendation")).to_have_text("chemotherapy")
    page.wait_for_load_state()
    query = {"model": model_page.rpartition("/")[2], **DEMO_PATIENT}
    for arm, risk in server.client.get("/recommend", params=query).json()["expected"].items():
        expect(page.get_by_role("img", name=f"With {arm}: About {round(100 * risk)} in 100")).to_be_visible()
    assert fits_the_screen()

    expect(page.locator("#answered-for")).to_have_text("For: age 52; tumour_mm 24; gene_score 38; nodes positive.")
    page.emulate_media(media="print")
    expect(page.locator("#answered-for")).to_be_visible()
    expect(page.locator("#verdict")).to_be_visible()
    expect(page.get_by_role("button", name="Calculate")).to_be_hidden()
    page.emulate_media(media="screen")

    page.goto(model_page)
    page.get_by_role("link", name="Read the report").click()
    expect(page.locator("figure svg").first).to_be_visible()
    assert complaints == []
    assert all(address.startswith(server.address) and "?" not in address.replace("?wait=", "") for address in addresses)
    page.close()


def test_advice_goes_with_the_values_that_it_was_for(server, page, model):
    page.goto(f"{server.address}{model}/calculator")
    calculate(page)
    with suspended(server):
        page.get_by_label("gene_score").fill("6")
        assert "chemotherapy" not in page.locator("#result").text_content()
        expect(page.locator("#result")).to_contain_text("The service did not answer")
    page.get_by_label("gene_score").fill("24,5")
    expect(page.locator("form .error")).to_contain_text("as 24.5")
    expect(page.locator("#recommendation")).to_have_count(0)
    expect_reload_and_back_to_keep_the_last_patient(page, f"{server.address}/ui/models")
    with page.expect_navigation():
        page.get_by_role("link", name="Clear").click()
    page.reload()
    assert page.evaluate("history.state") is None
    expect(page.get_by_label("gene_score")).to_have_value("")


def test_the_fit_form_drops_another_columns_answers_and_survives_a_refusal_and_back(server, page, trial):
    page.goto(server.address + trial)
    describe_trial(page)
    page.route(f"**{trial}", lambda route: route.abort())
    page.get_by_label("Outcome column").select_option("nodes")
    expect(page.locator("#field-event")).to_contain_text("could not be brought up to date")
    assert page.locator("#field-event input, [name=outcome_is]:checked").count() == 0
    page.unroute(f"**{trial}")
    page.locator("#field-event").get_by_role("button", name="Try again").click()
    expect(page.locator("#field-event").get_by_label("positive")).to_be_visible()

    page.get_by_label("Outcome column").select_option("recurrence")
    page.locator("#field-event").get_by_label("yes").check()
    page.get_by_text("The treatment's effect in subgroups").click()
    page.get_by_label("Subgroups: column 1").select_option("age")
    page.get_by_label("Cut age at").fill("55")
    page.get_by_role("button", name="Fit the model").click()
    expect(page.locator(".problems")).to_contain_text("bad or good")
    page.get_by_role("radio", name="Bad").check()
    page.get_by_role("button", name="Fit the model").click()
    expect(page.locator("#subgroups-1")).to_contain_text("55")
    page.go_back()
    expect(page.get_by_label("Cut age at")).to_have_value("55")
    expect(page.locator("#field-event").get_by_label("yes")).to_be_checked()


def test_a_workbooks_sheet_is_chosen_and_a_code_among_its_measurements_is_refused(server, page, tmp_path):
    trial = demo_trial(200).assign(pressure=np.random.default_rng(0).normal(140, 15, 200).round(1))
    trial.loc[:14, "pressure"] = -999
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        trial.head(9).to_excel(book, sheet_name="Notes", index=False)
        trial.to_excel(book, sheet_name="Patients", index=False)
    page.goto(server.address)
    page.get_by_label("Drop a file here").set_input_files(tmp_path / "book.xlsx")
    page.get_by_role("button", name="See its columns").click()
    page.get_by_role("radio", name="Patients").check()
    page.get_by_role("button", name="See its columns").click()
    expect(page.locator(".lead")).to_contain_text("200 rows")
    page.wait_for_load_state()
    describe_trial(page)
    page.get_by_role("radio", name="A measurement").check()
    page.get_by_label("Outcome column").select_option("pressure")
    page.get_by_role("radio", name="Bad").check()
    page.get_by_role("button", name="Fit the model").click()
    expect(page.locator(".problems")).to_contain_text(re.compile("999.*“Codes for unknown”"))


def test_unknown_is_never_chosen_for_the_clinician(server, page):
    trial = demo_trial(400).assign(nodes=lambda trial: trial["nodes"].where(trial.index % 5 > 0))
    model = rxrule.fit(trial, **DEMO_SPEC | {"markers": ["nodes"], "method": "logistic_mle", "evaluation": "none"})
    path = server.client.post("/ui/models", files={"file": ("a", to_bytes(model))}).headers["location"]
    page.goto(f"{server.address}{path}/calculator")
    page.get_by_role("button", name="Calculate").click()
    expect(page.locator("form .error")).to_have_text("Choose one.")
    page.get_by_role("radio", name="Unknown").check()
    expect(page.locator("#answered-for")).to_have_text("For: nodes unknown.")


def test_a_validation_maps_other_labels_to_the_arms_and_survives_back_and_forward(server, page, model, fitted):
    second = demo_trial(800, seed=3)
    gain = fitted["binary"].validate(second).evaluation.gain["chemotherapy"]
    second["group"] = second.pop("arm").map({"hormone_therapy": "B", "chemotherapy": "A"})
    sent = server.client.post(f"{model}/validate", files={"file": ("coded.csv", second.to_csv(index=False))})
    page.goto(server.address + sent.headers["location"])
    page.get_by_label("Arm column", exact=True).select_option("group")
    page.get_by_role("group", name="hormone_therapy (control)").get_by_role("radio", name="B").check()
    page.get_by_role("group", name="chemotherapy").get_by_role("radio", name="A").check()
    page.locator("#field-event").get_by_label("yes").check()
    page.get_by_role("radio", name="Bad").check()
    page.get_by_role("button", name="Validate the rule").click()
    expect(page.locator("#gain")).to_contain_text(difference(fitted["binary"].card, gain).aside)
    page.go_back()
    expect(page.get_by_role("radio", name="Bad")).to_be_checked()
    page.go_forward()
    expect(page.locator("#verdict")).to_be_visible()


def test_a_model_is_exported_imported_and_deleted_by_keyboard_or_a_double_click(server, page, model):
    page.goto(server.address + model)
    with page.expect_download() as download:
        page.get_by_role("link", name="Export").press("Enter")
    page.goto(f"{server.address}/ui/models")
    page.get_by_label("Drop a model file").set_input_files(download.value.path())
    page.get_by_role("button", name="Import").press("Enter")
    expect(page.locator("#verdict")).to_contain_text("beats giving everyone the same arm")
    copy = page.url
    page.get_by_role("link", name="Delete").press("Enter")
    page.get_by_role("button", name="Delete the model").dblclick()
    page.wait_for_url("**/ui/models")
    assert [server.client.get(path).status_code for path in (model, copy)] == [200, 404]


def test_the_fit_form_is_filled_in_by_keyboard_alone(server, page, trial):
    def tab_to(selector, keys="Space"):
        expect(page.locator(selector).first).to_be_attached()
        for _ in range(80):
            page.keyboard.press("Tab")
            if page.evaluate("(selector) => document.activeElement.matches(selector)", selector):
                return page.keyboard.press(keys) if keys[0].isupper() else page.keyboard.type(keys)
        raise AssertionError(f"Tab never reaches {selector}")

    page.goto(server.address + trial)
    tab_to("[name=treatment]", "arm")
    tab_to("[name='control.arm']", "ArrowRight")
    tab_to("[name=outcome]", "rec")
    tab_to("[name='event.recurrence'][value=yes]")
    tab_to("[name=outcome_is]")
    tab_to("[name=markers][value=age]")
    tab_to("[name=method]", "logistic_m")
    tab_to("button.primary", "Enter")
    page.wait_for_url("**/ui/models/*")
    spec = server.client.get(page.url.replace("/ui", "")).json()["spec"]
    assert (spec["control"], spec["event"], spec["markers"]) == ("hormone_therapy", ["yes"], ["age"])


@pytest.mark.skipif(not NGINX, reason="needs nginx on PATH, such as Debian's package nginx-light")
def test_a_clinician_behind_a_proxy_finds_a_calculator_and_keeps_it_when_the_proxy_fails(
    server, browser, model, tmp_path
):
    with connected(server.settings.database_url) as engine, engine.begin() as connection:
        _, key = keys.create(connection, "clinic", "recommend")
    until(lambda: server.client.get("/models", headers={"Authorization": f"Bearer {key}"}).status_code == 403)
    credentials = {"username": "", "password": key}
    with nginx(NGINX, tmp_path, server.address) as address, tab(browser, http_credentials=credentials) as page:
        assert server.client.get(address).status_code == 401
        page.goto(address)
        page.locator(f"a[href='{model}/calculator']").click()
        calculate(page)
        with suspended(server):
            page.get_by_label("age", exact=True).fill("61.25")
            page.get_by_role("button", name="Calculate").click()
            expect(page.locator("#result")).to_contain_text("error 504")
        page.get_by_role("button", name="Calculate").click()
        expect(page.locator("#answered-for")).to_contain_text("age 61.25;")
    assert "61.25" not in (tmp_path / "access.log").read_text() + (tmp_path / "error.log").read_text() + server.log


@pytest.mark.skipif(not NGINX, reason="needs nginx on PATH, such as Debian's package nginx-light")
def test_a_bare_proxy_that_rewrites_host_is_not_taken_for_a_local_user(server, tmp_path):
    with nginx(NGINX, tmp_path, server.address, passing="proxy_http_version 1.0;") as address:
        assert server.client.get(f"{address}/models").status_code == 401
    assert server.client.get("/models").status_code == 200


@pytest.mark.skipif(not FIREFOX, reason="needs Debian's package firefox-esr")
def test_firefox_fits_and_calculates_and_keeps_the_patient(server, model, trial, tmp_path):
    def advice_is(arm):
        window.wait_for(f"document.querySelector('#recommendation').textContent === '{arm}'")

    with firefox(FIREFOX, tmp_path) as window:
        window.open(server.address + trial)
        for selector, text in (
            ("[name=treatment]", "a"),
            ("[name='control.arm'][value=hormone_therapy]", " "),
            ("[name=outcome]", "r"),
            ("[name='event.recurrence'][value=yes]", " "),
            ("[name=outcome_is]", " "),
            ("[name=markers][value=gene_score]", " "),
            ("[name=method]", "logistic_m"),
            ("button.primary", ENTER),
        ):
            window.type(selector, text)
        window.wait_for("document.querySelector('#verdict')")
        window.open(f"{server.address}{model}/calculator")
        for marker in ("age", "tumour_mm", "gene_score"):
            window.type(f"[name='marker.{marker}']", str(DEMO_PATIENT[marker]))
        window.type("[value=positive]", f" {ENTER}")
        advice_is("chemotherapy")
        window.type("[name='marker.gene_score']", "5")
        advice_is("hormone_therapy")
        window.open(f"{server.address}/ui/models")
        window.command("browsingContext.traverseHistory", delta=-1)
        advice_is("hormone_therapy")
        window.wait_for("document.querySelector('[name$=gene_score]').value === '5'")
