import io
import re
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.evaluation.estimates import Estimate
from rxrule.report import effect_tables, effect_text, figure_svg, render, summary_html, tables, wording
from rxrule.report.cells import difference, level, rounding_note
from rxrule.report.contents import tables_by_name
from rxrule.report.first_page import action, first_page
from rxrule.trial.spec import ColumnSpec
from tests.outcomes import test_count
from tests.report.conftest import SPECS
from tests.report.test_report import Page, drawn, texts_in


def with_evaluation(card, **changes):
    return card.model_copy(update={"evaluation": card.evaluation.model_copy(update=changes)})


def with_difference(card, estimate, lower, upper, **changes):
    difference = Estimate(estimate=estimate, lower=lower, upper=upper)
    effect = card.evaluation.effect["drug"].model_copy(update={"difference": difference})
    return with_evaluation(card, effect={"drug": effect}, **changes)


def test_the_report_opens_with_its_date_the_question_the_effect_the_advice_and_for_whom(fitted):
    text = Page(render(fitted("one_arm").card, written=date(2027, 3, 4))).text
    parts = [
        "4 March 2027",
        "Does placebo or drug give the lower mean pain?",
        "This favours drug",
        "Give drug",
        "For whom",
    ]
    places = [text.index(part) for part in (*parts, "The effect of treatment")]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("name", "difference", "said"),
    [
        ("binary", (-0.284, -0.35, -0.2), "28.4 percentage points lower .*20.0 to 35.0 lower.*284 fewer.*favours drug"),
        ("binary", (0.05, 0.01, 0.09), "5.0 percentage points higher .*50 more.*favours placebo"),
        ("inconclusive", (0.05, 0.01, 0.09), "higher .*favours drug"),
        ("binary", (-0.02, -0.06, 0.03), r"\(95% interval 6.0 lower to 3.0 higher\)\. Risk.*may be chance"),
        ("restricted_mean", (-1, -1.5, -0.5), "1.00 months lower .*favours placebo"),
        ("observational", (-0.1, -0.15, -0.05), "favours drug, if nothing unmeasured"),
    ],
)
def test_an_effect_is_said_in_the_direction_of_its_outcome(fitted, name, difference, said):
    [sentence] = effect_text.effects(with_difference(fitted(name).card, *difference))
    assert re.search(said, sentence)


@pytest.mark.parametrize(
    ("column", "days", "said"),
    [("days", 1, "1,000 days observed"), ("futime", 1, "1,000 units of futime"), ("years", 365, None)],
)
def test_a_tiny_rate_is_said_again_for_enough_exposure_to_hold_an_event(column, days, said):
    data = test_count.draw()
    data[column] = data.pop("days") / days
    spec = test_count.RATE | {"exposure": column, "method": "logistic_mle", "evaluation": "cross_fit", "repeats": 2}
    card = rxrule.fit(data, **spec).card
    [sentence] = effect_text.effects(card)
    usual, treated = (1000 * rate.estimate for rate in card.evaluation.value_by_arm.values())
    expected = [f"{treated:.2f} events against {usual:.2f} in every {said}"] if said else []
    assert re.findall(r"That is (.*?)\. ", sentence) == expected


def test_a_trial_too_small_for_a_claim_favours_no_arm(fitted):
    [sentence] = effect_text.effects(with_difference(fitted("binary").card, -0.3, -0.5, -0.1, large_enough=False))
    assert "too small" in sentence and "favours" not in sentence and "fewer" not in sentence


def test_a_rule_that_gives_everyone_one_arm_is_advised_by_that_arms_name(fitted):
    card = with_evaluation(fitted("binary").card, verdict="inconclusive")
    assert action(card) == "The better bet, though unproven, is to follow the rule"
    assert action(with_evaluation(card, share={"placebo": 0, "drug": 1})) == "The better bet, though unproven, is drug"


def test_a_rule_that_gives_everyone_the_advised_arm_is_never_set_against_that_advice(fitted):
    card = with_evaluation(fitted("one_arm").card, share={"placebo": 0, "drug": 1})
    text = Page(render(card)).text
    assert "drug for 100% of the patients analysed. That arm is also the advice." in text
    assert "short summary" not in text
    loss = Estimate(estimate=-2, lower=-3, upper=-1)
    worse = with_evaluation(card, gain=card.evaluation.gain | {"drug": loss})
    assert "the final rule gives everyone that arm" in wording.evidence(worse)
    mixed = with_evaluation(card, share={"placebo": 0.2, "drug": 0.8})
    assert "has not been shown to beat giving everyone drug" in Page(render(mixed)).text


def test_an_unproven_rule_says_what_trial_would_settle_it(fitted):
    card = with_evaluation(fitted("binary").card, verdict="inconclusive", patients_needed=4321)
    assert "A new trial of about 4,300 patients" in Page(render(card)).text


@pytest.mark.parametrize("name", ["binary", "inconclusive"])
def test_what_would_overturn_the_verdict_is_said_once(fitted, name):
    card, caveat = fitted(name).card, "A confounder could undo this."
    card = with_evaluation(card, caveat=caveat, statement=f"{card.evaluation.statement} {caveat}")
    assert " ".join(first_page(card).reasons).count(caveat) == 1


def test_printed_figures_subtract_or_a_note_says_why_not(fitted):
    card = fitted("binary").card

    def sure(value):
        return Estimate(estimate=value, lower=value, upper=value)

    for low, gap in np.random.default_rng(0).uniform(0.01, 0.45, (300, 2)):
        note = rounding_note(card.data.outcome, sure(low), [sure(low + gap)])
        cells = level(card, sure(low)), level(card, sure(low + gap)), difference(card, sure(gap))
        one, other, between = (float(cell.text.rstrip("%")) for cell in cells)
        assert (other - one == pytest.approx(between)) != bool(note)


@pytest.mark.parametrize(("risks", "noted"), [((0.062, 0.074, 0.08), False), ((0.0624, 0.0736, 0.08), True)])
def test_the_table_of_a_harm_speaks_of_rounding_only_where_its_risks_do_not_subtract(fitted, risks, noted):
    card = fitted("weighed").card
    figures = (Estimate(estimate=risk, lower=0, upper=1) for risk in risks)
    harm = card.evaluation.harm.model_copy(update={"value_by_arm": dict(zip(card.data.arms, figures, strict=True))})
    assert ("before rounding" in tables_by_name(with_evaluation(card, harm=harm))["harm"].table.note) == noted


@pytest.mark.parametrize("name", ["binary", "one_arm", "risk", "restricted_mean", "three_arms", "weighed"])
def test_an_arms_outcome_has_the_same_digits_in_the_text_and_in_every_table(fitted, name):
    card = fitted(name).card
    found = {name: each.table for name, each in tables_by_name(card).items()}
    usual = found["effect"].rows[1].cells[0]
    assert f"than the {usual.text} with placebo" in effect_text.effects(card)[0]
    for table in found.keys() & {"gain", "harm"}:
        assert found[table].rows[1].cells[0] == usual


def test_subgroups_have_their_tests_a_word_on_multiplicity_and_a_plot_of_the_tables_numbers(fitted):
    model = fitted("three_arms")
    frame, smoker = tables(model)["subgroups-2"], model.evaluation.subgroups["smoker"]
    assert frame.loc["smoker", "Difference (percentage points): interaction p"] == smoker.interaction_p
    assert "varied with smoker (p < 0.001)" in effect_text.multiplicity(model.card)
    assert "among 2 characteristics, chance alone gives at least one a p under 0.05 in about 10%" in render(model.card)
    plotted = drawn(model.card, "subgroups-2").figure.axes[0].lines[-1].get_xdata()[1:]
    assert 100 * plotted == pytest.approx(frame["Difference (percentage points)"].to_numpy(), nan_ok=True)


def test_a_coded_subgroup_takes_the_dictionarys_words(fitted):
    card = fitted("three_arms").card
    spec = card.spec.model_copy(update={"columns": {"smoker": ColumnSpec(values={"0": "never", "1": "ever"})}})
    card = card.model_copy(update={"spec": spec})
    assert [row.label for row in effect_tables.subgroups(card, "drug").rows[-2:]] == ["never", "ever"]
    assert "never" in texts_in(figure_svg(card, "subgroups-1"))


def test_a_table_downloads_with_its_numbers_and_no_label_can_start_a_formula(trial):
    data = trial.replace({"arm": {"drug": "=1+1"}, "site": {"west": "@west"}}).rename(columns={"site": "+site"})
    model = rxrule.fit(data, markers=["level", "+site"], **SPECS["three_arms"] | {"subgroups": ["+site"]})
    frames = tables(model)
    for name, text in Page(render(model.card)).downloads(".csv").items():
        read = pd.read_csv(io.StringIO(text), index_col=0)
        np.testing.assert_allclose(read.to_numpy(), frames[name].to_numpy())
        assert not any(label.startswith(tuple("=+@")) for label in (*read.index, *read.columns))


def test_a_warning_keeps_what_was_seen_and_loses_the_field_that_answers_it(fitted):
    warnings = [
        'In column "y", "2", "9" all count as no event. If one of them means unknown, list it under `missing`.',
        'Allocation differs by "site", so it was taken as `strata`. The arms still differ in "site[west]".',
    ]
    assert wording.plain_warnings(fitted("binary").card.model_copy(update={"warnings": warnings})) == [
        'In column "y", "2", "9" all count as no event.',
        'Allocation differs by "site", so it was taken as strata. The arms still differ in "site (west)".',
    ]


def test_a_score_speaks_of_the_trials_own_outcome_and_never_of_cases_and_controls(trial):
    model = rxrule.fit(trial[:120], markers="level,smoker", columns={"ill": {"label": "sepsis"}}, **SPECS["pauc"])
    text = Page(render(model.card)).text
    assert "tell patients with sepsis from those without" in text and "Without sepsis" in text
    assert not re.search(r"\b(cases?|controls?)\b", text, re.I)


@pytest.mark.parametrize("name", ["logistic_mle-1", "owl-0", "pauc_boost"])
def test_a_model_of_format_1_still_reports(name):
    model = rxrule.load(Path(__file__).parents[1] / "service" / "format_1_release" / f"{name}.rxrule")
    text = Page(render(model.card)).text
    assert "The advice" in text and "The effect of treatment" not in text and "`" not in text
    assert "baseline" in tables(model) and first_page(model.card).action in Page(summary_html(model)).text


@pytest.mark.parametrize(("verdict", "warned"), [("rule_helps", False), ("inconclusive", True)])
def test_a_benefit_that_varies_is_not_left_to_pass_for_proof_of_the_rule(fitted, verdict, warned):
    text = Page(render(with_evaluation(fitted("binary").card, verdict=verdict))).text
    assert "the benefit seen rose" in text and ("That does not prove the rule" in text) == warned
