import base64
import hashlib
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import pytest

import rxrule
from rxrule.errors import InputError
from rxrule.methods.registry import METHODS
from rxrule.report import CONTENT_SECURITY_POLICY, figure_names, figure_svg, methods_text, render, wording
from rxrule.report import text_tables as tables
from rxrule.report.charts import charts_by_section
from rxrule.report.panel import Panel, shortened

FIRST = ["question", "finding", "verdict", "for-whom"]
RESULTS = [*FIRST, "effect", "by-risk", "gain"]
DETAIL = ["decision-curve", "patients", "baseline", "prediction", "benefit-1", "importance"]
RULE = [*RESULTS, *DETAIL]
SCORE = ["question", "verdict", "for-whom", "accuracy", "patients", "baseline", "scores"]
SECTIONS = {
    "one_arm": [*RULE, "rule"],
    "inconclusive": [*RULE, "rule"],
    "risk": [*RULE, "survival"],
    "restricted_mean": [*RULE, "survival"],
    "three_arms": [*RULE[:5], "subgroups", *RULE[5:-1], "benefit-2", "importance", "survival"],
    "bootstrap": [*RULE, "bootstrap"],
    "weighed": [*RESULTS, "harm", "budget", *DETAIL[:-1], "benefit-2", "importance"],
    "flowchart": [*RESULTS, "flowchart", *DETAIL],
    "unevaluated": ["question", "verdict", "for-whom", "patients", "baseline"],
    "pauc": SCORE,
    "unevaluated_score": SCORE,
}
ALWAYS_CITED = {"Janes", "Kang", "Kent", "van"}


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.pieces = [], []
        self.feed(html)
        self.text = " ".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.lasttag != "style":
            self.pieces.append(data)

    def values(self, attribute, tag=None):
        return [found[attribute] for name, found in self.elements if attribute in found and tag in (None, name)]

    def downloads(self, suffix):
        links = zip(self.values("download", "a"), self.values("href", "a"), strict=True)
        return {
            name.removesuffix(suffix): base64.b64decode(link.partition(",")[2]).decode("utf-8-sig")
            for name, link in links
            if name.endswith(suffix)
        }


def texts_in(svg):
    return [element.text for element in ElementTree.fromstring(svg).iter("{http://www.w3.org/2000/svg}text")]


def assert_inert(html):
    page = Page(html)
    assert not {tag for tag, _ in page.elements} & {"script", "img", "image", "link", "iframe", "object", "form"}
    assert not [name for _, found in page.elements for name in found if name.startswith(("on", "src", "style"))]
    ids = page.values("id")
    assert len(ids) == len(set(ids))
    assert {target[1:] for target in page.values("href", "use")} <= set(ids)
    assert all(
        target.startswith(("#", "data:image/svg+xml;base64,", "data:text/csv;base64,"))
        for target in page.values("href")
    )
    [styles] = re.findall("<style>(.*?)</style>", html, re.S)
    allowed = (
        f"default-src 'none'; style-src 'sha256-{base64.b64encode(hashlib.sha256(styles.encode()).digest()).decode()}';"
    )
    assert page.values("content", "meta")[0].startswith(allowed)
    assert CONTENT_SECURITY_POLICY.startswith(allowed)
    assert "url(" not in styles


def test_every_kind_of_model_gets_its_sections_and_figures_in_a_file_that_obeys_its_own_policy(fitted, kind):
    card = fitted(kind).card
    html = render(card, "model-7")
    page = Page(html)
    assert_inert(html)
    assert [name for name in page.values("id", "section") if name != "cautions"] == [
        *SECTIONS.get(kind, RULE),
        "methods",
    ]
    assert list(page.downloads(".svg")) == figure_names(card)
    assert list(page.downloads(".csv")) == list(rxrule.report.tables(fitted(kind)))
    for svg in page.downloads(".svg").values():
        assert svg in html
        assert not any(text.startswith("slot") for text in texts_in(svg))
    assert not re.search(r"\b(None|nan|inf)\b|`", page.text)
    assert all(fact in page.text for fact in (wording.NOTICE, card.provenance.data_hash, "model-7", "numpy"))


@pytest.mark.parametrize(
    ("name", "verdict"),
    [("one_arm", "one_arm_for_all"), ("inconclusive", "inconclusive"), ("unevaluated", "not_evaluated")],
)
def test_a_rule_that_is_not_shown_to_help_leads_with_that_and_the_best_arm(fitted, name, verdict):
    model = fitted(name)
    assert model.evaluation.verdict == verdict
    best = model.evaluation.best_overall
    lead = {
        "one_arm": f"Give {best} Best arm overall: {best}.",
        "inconclusive": f"The better bet, though unproven, is {best} Best arm overall: {best} (its lead may be chance)",
        "unevaluated": "Do not rely on this rule yet",
    }
    assert f"The advice {lead[name]}" in Page(render(model.card)).text


def test_a_rule_that_helps_leads_with_its_gain_over_the_best_arm(fitted):
    found = fitted("binary").evaluation
    gain = found.gain[found.best_overall]
    amount = (
        f"{100 * gain.estimate:.1f} percentage points (95% interval {100 * gain.lower:.1f} to {100 * gain.upper:.1f})"
    )
    text = Page(render(fitted("binary").card)).text
    assert f"{found.best_overall}, by {amount}" in text
    assert "Best arm overall" not in text
    assert "smoker = 1" in text


def test_each_arm_has_its_own_outcome_and_gain_in_the_table(fitted):
    model = fitted("three_arms")
    for row, arm in zip(tables.policies(model.card).rows[1:], model.arms, strict=True):
        assert row.label == f"Everyone gets {arm}"
        assert float(row.cells[0].text[:-1]) == pytest.approx(
            100 * model.evaluation.value_by_arm[arm].estimate, abs=0.05
        )
        assert float(row.cells[1].text) == pytest.approx(100 * model.evaluation.gain[arm].estimate, abs=0.05)


def drawn(card, name):
    [chart] = [chart for charts in charts_by_section(card).values() for chart in charts if chart.name == name]
    panel = Panel("")
    chart.draw(panel)
    return panel


def test_each_arms_curve_is_drawn_in_the_colour_that_the_key_gives_it(fitted):
    model = fitted("three_arms")
    curves = model.evaluation.ranking["surgery"].curves
    expected = {
        "risk-curves-2": {
            "placebo": [point.observed.estimate for point in curves.control],
            "surgery": [point.observed.estimate for point in curves.treated],
        },
        "survival-0": {
            part.arm: part.event_free for part in model.evaluation.survival if part.recommended == "placebo"
        },
    }
    for name, heights in expected.items():
        panel = drawn(model.card, name)
        labels = [text for text, _ in panel.texts.values() if text in model.arms]
        key = {line.get_color(): label for line, label in zip(panel.figure.artists, labels, strict=False)}
        assert {key[line.get_color()]: list(line.get_ydata()) for line in panel.figure.axes[0].lines} == heights


def test_a_method_that_gives_only_a_score_is_never_shown_predicting_a_benefit(fitted):
    assert "predicted" not in Page(render(fitted("owl").card)).text.lower()


@pytest.mark.parametrize(
    ("name", "phrase", "better"),
    [
        ("binary", "risk of the event (relapse)", "lower"),
        ("inconclusive", "chance of the event (coin)", "higher"),
        ("one_arm", "mean pain", "lower"),
        ("risk", "risk of the event (died = 1) within 1 year", "lower"),
        ("restricted_mean", "mean time without the event (died = 1) up to 1 year", "higher"),
    ],
)
def test_an_outcome_is_worded_with_its_direction(fitted, name, phrase, better):
    card = fitted(name).card
    assert (wording.outcome(card), wording.direction(card)) == (phrase, f"{better} is better")


def test_rounding_never_hides_the_side_of_zero_or_makes_a_chance_certain(fitted):
    card = fitted("binary").card
    assert wording.amount(card, 0.081, (-0.0002, 0.14)) == "8.1 percentage points (95% interval −0.02 to 14.0)"
    assert wording.difference(card, -0.0) == "0.0"
    assert [wording.percent(share) for share in (0, 0.001, 0.5, 0.999, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]


@pytest.mark.parametrize("method", [*METHODS, "a_new_one"])
def test_every_method_is_described_or_named_and_only_what_is_cited_is_referenced(fitted, method):
    card = fitted("one_arm").card
    text = methods_text.paragraphs(card.model_copy(update={"spec": card.spec.model_copy(update={"method": method})}))
    assert (f"“{method}”" in text[0]) == (method not in METHODS)
    assert "logistic regression" not in text[0]
    cited = set(re.findall(r"(Athey|Kang|Kent|Zhang|Zhao)[^.]*?(?:al\.)? \(20", text[0]))
    assert {reference.split()[0] for reference in methods_text.references(text)} == cited | ALWAYS_CITED


@pytest.mark.filterwarnings("error")
def test_awkward_labels_stay_text_in_the_page_and_in_its_figures(trial):
    arms = {"placebo": "_usual $care^$", "drug": "<b>A</b> & 'B'", "surgery": "手術 جراحة"}
    columns = {"level": "<img src=x>", "smoker": "{{ 7 * 7 }}\x07", "site": "a very long name " * 30 + "end"}
    frame = trial.replace({"arm": arms, "site": {"west": "</svg><script>"}}).rename(columns=columns)
    timed = {"outcome": "died", "event": 1, "outcome_is": "bad", "time": "months", "horizon": 12, "repeats": 2}
    markers = list(columns.values())
    rule = rxrule.fit(frame, treatment="arm", control=arms["placebo"], markers=markers, method="logistic_mle", **timed)
    score = rxrule.fit(frame, method="auc_boost", outcome="ill", markers=markers, evaluation="none")
    for model in (rule, score):
        html = render(model.card, "<script>")
        assert_inert(html)
        assert all(label in Page(html).text for label in ("<img src=x>", "{{ 7 * 7 }}", columns["site"], "<script>"))
    for name in ("gain", "survival-0"):
        assert set(arms.values()) <= set(texts_in(figure_svg(rule.card, name)))
    assert any(text.endswith("end") and "…" in text for text in texts_in(figure_svg(rule.card, "importance")))


def test_long_labels_that_differ_only_at_the_end_are_still_told_apart():
    assert shortened("Xanomeline transdermal patch 54 mg", 120) != shortened("Xanomeline transdermal patch 81 mg", 120)


def test_threads_and_a_callers_own_style_change_nothing(fitted):
    card = fitted("binary").card
    expected = {name: figure_svg(card, name) for name in figure_names(card)}
    with matplotlib.rc_context({"text.usetex": True, "lines.linewidth": 9}), ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda name: figure_svg(card, name), expected)) == list(expected.values())
        assert (matplotlib.rcParams["lines.linewidth"], matplotlib.rcParams["svg.fonttype"]) == (9, "path")


@pytest.mark.parametrize("name", ["binary", "pauc"])
def test_a_saved_model_writes_the_same_report(fitted, name, tmp_path):
    fitted(name).save(tmp_path / "model")
    rxrule.load(tmp_path / "model").report(tmp_path / "report.html")
    assert (tmp_path / "report.html").read_text(encoding="utf-8") == render(fitted(name).card)


def test_an_unknown_figure_and_an_unfitted_model_are_refused_with_the_remedy(fitted):
    card = fitted("binary").card
    with pytest.raises(InputError, match="Choose from: by-risk-1, gain, decision-curve"):
        figure_svg(card, "roc")
    with pytest.raises(InputError, match="Wait until it is ready"):
        render(card.model_copy(update={"evaluation": None}))


def test_importing_the_report_does_not_import_matplotlib():
    subprocess.run(
        [sys.executable, "-c", "import sys, rxrule.report; assert 'matplotlib' not in sys.modules"], check=True
    )
