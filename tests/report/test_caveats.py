import re

import numpy as np
import pytest

import rxrule
from rxrule.fitting.loading import from_bytes
from rxrule.model.file import to_bytes
from rxrule.report import figure_names, figure_svg, methods_text, render, wording
from rxrule.report import text_tables as tables
from rxrule.simulation.demo import DEMO_SPEC, demo_trial
from rxrule.trial.simulated import SIMULATED
from tests.report.conftest import RULE, SPECS, TIMED
from tests.report.test_report import Page, texts_in


def with_spec(card, **changes):
    return card.model_copy(update={"spec": card.spec.model_copy(update=changes)})


def test_the_best_arm_on_average_is_not_said_to_suit_everyone(fitted):
    card = fitted("one_arm").card
    assert "on average" in wording.heading(card)
    assert "could not show whether some patients do better on another" in Page(render(card)).text
    assert "everyone" not in wording.advice(card)


def test_data_that_may_be_observational_are_called_so(fitted, trial):
    chance = trial.assign(chance=np.where(trial["smoker"], 0.45, 0.55))
    given = rxrule.fit(chance, markers="level", **SPECS["unevaluated"] | {"propensity": "chance"})
    assert "Unless a randomisation set it" in wording.confounding(given.card)
    assert "analysed as observational" in Page(render(fitted("observational").card)).text
    assert wording.confounding(fitted("binary").card) == ""


def test_the_export_and_the_head_of_the_report_say_that_data_are_simulated(fitted):
    model = rxrule.fit(demo_trial(200), method="logistic_mle", evaluation="none", **DEMO_SPEC)
    text = Page(render(from_bytes(to_bytes(model)).card)).text
    assert text.index(SIMULATED) < text.index("The question")
    assert SIMULATED not in fitted("binary").card.warnings


@pytest.mark.parametrize(("name", "net"), [("bootstrap", True), ("binary", False)])
def test_a_gain_that_is_net_of_a_threshold_says_so_in_its_heading_title_and_axis(fitted, name, net):
    card = fitted(name).card
    assert ("net of the threshold" in tables.policies(card).headings[-1].text) == net
    for figure, mentions in {"gain": 2, "gain-by-share-1": 1}.items():
        assert sum("net of the threshold" in text for text in texts_in(figure_svg(card, figure))) == mentions * net


def test_competing_events_are_counted_by_arm(fitted, trial):
    data = trial.assign(died=trial["died"].mask(trial.index % 7 == 0, 2))
    card = rxrule.fit(data, markers="level", censored=0, competing="neutral", evaluation="none", **RULE | TIMED).card
    counts = data.query("died == 2 and months <= 12")["arm"].value_counts()
    [row] = [row for row in tables.arms(card).rows if row.label.startswith("Competing")]
    assert [int(cell.text) for cell in row.cells] == [counts[arm] for arm in card.data.arms]
    assert not any(row.label.startswith("Competing") for row in tables.arms(fitted("risk").card).rows)


@pytest.mark.parametrize(("name", "scale"), [("binary", "the log-odds"), ("one_arm", "the outcome's own scale")])
def test_the_default_method_is_described_as_it_is_and_its_report_cites_its_measures(fitted, name, scale):
    paragraphs = methods_text.paragraphs(with_spec(fitted(name).card, method="auto"))
    assert f"terms on {scale}: lines, curves and steps" in paragraphs[0]
    assert "regression" not in paragraphs[0]
    assert [reference.split()[0] for reference in methods_text.references(paragraphs)] == [
        "Janes",
        "Kang",
        "Kent",
        "van",
    ]


@pytest.mark.parametrize(("name", "link", "scale"), [("risk", "hazard", "hazard"), ("one_arm", "log", "of the mean")])
def test_the_default_method_names_only_the_scale_that_it_used(fitted, name, link, scale):
    card = with_spec(fitted(name).card, method="auto").model_copy(update={"details": {"link": link}})
    text = methods_text.paragraphs(card)[0]
    assert f"terms on the log {scale}" in text
    assert not any(words in text for words in ("log-odds", "own scale", "instead"))


@pytest.mark.parametrize(("patients", "drawn"), [(9, False), (10, True)])
def test_a_group_of_under_ten_gets_no_survival_figure(fitted, patients, drawn):
    card = fitted("risk").card
    first, second, *rest = sorted(card.evaluation.survival, key=lambda curve: curve.recommended != "placebo")
    few = [first.model_copy(update={"patients": 4}), second.model_copy(update={"patients": patients - 4})]
    names = figure_names(
        card.model_copy(update={"evaluation": card.evaluation.model_copy(update={"survival": few + rest})})
    )
    assert ("survival-0" in names, "survival-1" in names) == (drawn, True)


@pytest.mark.parametrize(
    ("name", "column", "unit"),
    [
        ("restricted_mean", {"time": "Days"}, "days"),
        ("restricted_mean", {"time": "os_months"}, "months"),
        ("restricted_mean", {"time": "time"}, "units of time"),
        ("one_arm", {"outcome": "days"}, "days"),
        ("one_arm", {"outcome": "pain_at_six_weeks"}, "units of pain_at_six_weeks"),
    ],
)
def test_a_column_named_for_a_unit_of_time_gives_that_unit(fitted, name, column, unit):
    assert wording.unit(with_spec(fitted(name).card, **column)) == unit


@pytest.mark.parametrize(
    ("columns", "names"),
    [({}, ["rx = 1", "rx = 1.5"]), ({"rx": {"values": {"1": "placebo", "1.5": "drug"}}}, ["placebo", "drug"])],
)
def test_a_coded_arm_has_one_name_throughout_the_report(trial, columns, names):
    data = trial.assign(rx=np.where(trial["arm"] == "placebo", 1, 1.5), coin=trial["coin"].mask(trial.index < 9))
    spec = RULE | {"treatment": "rx", "control": 1, "outcome": "coin", "outcome_is": "good", "budget": 0.3}
    text = Page(render(rxrule.fit(data, markers="level", columns=columns, **spec).card)).text
    control, other = map(re.escape, names)
    assert re.search(rf"assumed \(\d+% on {control}, \d+% on {other}\)", text)
    assert re.search(rf"no outcome: \d on {control}, \d on {other}\.", text)
    assert f"giving everyone {names[0]}: its gain" in text and "arm 1" not in text
