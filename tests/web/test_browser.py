import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial
from tests.service.processes import Server

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
# Chromium would otherwise call its maker's servers.
QUIET = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
QUIET += ["--disable-component-update", "--disable-sync"]
PATIENCE_MS = 240_000

DROP = """(zone, text) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], "trial.csv"));
  zone.dispatchEvent(new DragEvent("drop", { dataTransfer, cancelable: true }));
}"""

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH, such as Debian's package chromium")


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    with Server(folder, f"sqlite:///{folder}/rxrule.db", "--workers", "1") as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)


@pytest.mark.slow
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
        page.get_by_label(label).select_option(name)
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

    if script:
        page.get_by_label("gene_score").fill("5")
        expect(page.locator("#recommendation")).to_have_text("hormone_therapy")
        assert complaints == []
        page.route("**/calculator", lambda route: route.abort())
        page.get_by_label("gene_score").fill("38")
        expect(page.locator("#result")).to_contain_text("the service did not answer")
        expect(page.locator("#recommendation")).to_have_count(0)
        page.unroute("**/calculator")
        page.get_by_label("gene_score").fill("39")
        expect(page.locator("#recommendation")).to_have_text("chemotherapy")
        complaints[:] = [complaint for complaint in complaints if "ERR_FAILED" not in complaint]
        page.get_by_label("gene_score").fill("five")
        expect(page.locator("form .error")).to_contain_text("must be a finite number")
        expect(page.locator("#recommendation")).to_have_count(0)

    page.goto(model_page)
    page.get_by_role("link", name="Read the report").click()
    expect(page.locator("figure svg").first).to_be_visible()
    assert complaints == []
    assert all(address.startswith(server.address) and "?" not in address.replace("?wait=", "") for address in addresses)
