import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import rxrule
from rxrule.errors import InputError
from rxrule.methods.registry import METHODS
from rxrule.report import render

SPEC = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "bad", "markers": ["a", "b"]}
RATE = SPEC | {"outcome_type": "count", "exposure": "days", "evaluation": "none"}
SUITED = [name for name in METHODS if name != "adaboost"]


def true_rate(trial, arm):
    return 0.004 * np.exp(0.5 * trial["a"] + arm * (-0.2 + 0.7 * trial["b"]))


def draw(size=600, seed=0):
    rng = np.random.default_rng(seed)
    trial = pd.DataFrame({"a": rng.normal(size=size), "b": rng.normal(size=size), "arm": np.arange(size) % 2})
    trial["days"] = np.ceil(rng.uniform(0, np.where(trial["a"] > 0, 400, 900)))
    return trial.assign(y=rng.poisson(true_rate(trial, trial["arm"]) * trial["days"] * rng.gamma(2, 0.5, size)))


@pytest.mark.parametrize("outcome_is", ["bad", "good"])
def test_the_regression_is_statsmodels_negative_binomial_with_an_offset(outcome_is):
    trial = draw()
    model = rxrule.fit(trial, **RATE | {"method": "logistic_mle", "outcome_is": outcome_is})
    main = np.column_stack([np.ones(len(trial)), trial[["a", "b"]]])
    design = np.hstack([main, main * trial[["arm"]].to_numpy()])
    theirs = sm.NegativeBinomial(trial["y"].to_numpy(), design, exposure=trial["days"].to_numpy())
    theirs = theirs.fit(disp=False, maxiter=500, gtol=1e-8)
    table = pd.DataFrame(model.card.details["coefficients"])
    assert table["estimate"].to_numpy() == pytest.approx(theirs.params[:-1], abs=1e-3)
    assert table["standard_error"].to_numpy() == pytest.approx(theirs.bse[:-1], rel=0.2)
    assert model.card.details["overdispersion"] == pytest.approx(theirs.params[-1], rel=1e-2)
    assert model.recommend(trial)["expected_0"].to_numpy() == pytest.approx(np.exp(main @ theirs.params[:3]), rel=1e-3)


@pytest.mark.parametrize(
    ("method", "options"), [*((name, {}) for name in SUITED), ("logistic_boosting", {"penalty": "lasso"})]
)
def test_every_method_finds_who_benefits_in_any_unit_of_exposure(method, options, tmp_path):
    trial, spec = draw(1500), RATE | {"method": method, "options": options}
    rxrule.fit(trial, **spec).save(tmp_path / "model")
    daily = rxrule.load(tmp_path / "model").recommend(trial)
    benefit = true_rate(trial, 0) - true_rate(trial, 1)
    right = benefit.abs() @ ((daily["rule_choice"] == "1") == (benefit > 0)) / benefit.abs().sum()
    # Here benefit does not follow baseline risk, which is all that `risk_model` sees.
    assert right > (0.5 if method == "risk_model" else 0.8)
    assert not (daily.filter(like="expected") < 0).any(axis=None)
    weekly = rxrule.fit(trial.assign(days=trial["days"] / 8), **spec).recommend(trial)
    assert weekly["benefit"].to_numpy() == pytest.approx(8 * daily["benefit"].to_numpy(), rel=1e-3, nan_ok=True)


@pytest.mark.slow
def test_the_scores_are_unbiased_for_the_mean_rate_when_the_sickest_are_followed_least():
    trial = draw(40_000)
    model = rxrule.fit(trial, **RATE | {"method": "tree", "evaluation": "cross_fit", "repeats": 2})
    for arm in (0, 1):
        truth = true_rate(trial, arm).mean()
        assert model.evaluation.value_by_arm[str(arm)].estimate == pytest.approx(truth, rel=0.03)
        assert model.card.data.arms[str(arm)].mean < 0.9 * truth


def test_one_event_in_one_day_of_follow_up_moves_little():
    trial, spec = draw(), RATE | {"method": "logistic_mle", "evaluation": "cross_fit", "repeats": 2}
    before = rxrule.fit(trial, **spec).evaluation.value_by_arm["1"].estimate
    trial.loc[1, ["days", "y"]] = 1
    assert rxrule.fit(trial, **spec).evaluation.value_by_arm["1"].estimate == pytest.approx(before, rel=0.03)


def test_rows_with_no_count_or_no_exposure_are_left_out_and_the_rest_validate():
    trial = draw().astype({"y": float})
    trial.loc[:9, "y"], trial.loc[10:19, "days"], trial.loc[20:29, ["days", "y"]] = np.nan, np.nan, 0
    model = rxrule.fit(trial, **RATE)
    assert model.card.data.used == 570
    assert model.validate(draw(1500, seed=1)).evaluation.verdict == "rule_helps"
    with pytest.raises(InputError, match="count and a rate"):
        model.validate(draw(seed=1), exposure=None)


@pytest.mark.parametrize("method", ["auto", "logistic_mle"])
def test_an_arm_with_no_events_is_best_and_has_finite_rates(method):
    trial = draw(200)
    advice = rxrule.fit(trial.assign(y=trial["y"] * (1 - trial["arm"])), **RATE, method=method).recommend(trial)
    assert (advice["rule_choice"] == "1").all()
    assert advice["expected_1"].between(0, 0.2 * advice["expected_0"].max()).all()


@pytest.mark.parametrize(
    ("cells", "changes", "field", "words"),
    [
        ({"y": -1}, {}, "missing", "negative count in row 4"),
        ({"y": 1.5}, {}, "outcome_type", "not a whole number"),
        ({"y": 9999}, {}, "missing", "far from"),
        ({"days": -3}, {}, "exposure", "negative exposure"),
        ({"days": 0, "y": 2}, {}, "exposure", "events with no exposure"),
        ({}, {"outcome_type": None}, "outcome_type", "`exposure` needs"),
        ({}, {"exposure": None, "time": "days"}, "exposure", "no `time`"),
        ({}, {"markers": ["a", "days"]}, "markers", "Name it once"),
        ({}, {"method": "adaboost"}, "method", "choose from: auto, .*logistic_mle"),
    ],
)
def test_refusals_name_the_field(cells, changes, field, words):
    trial = draw(100).astype({"y": float})
    for name, value in cells.items():
        trial.loc[3, name] = value
    with pytest.raises(InputError, match=words) as caught:
        rxrule.fit(trial, **RATE | changes)
    assert caught.value.field == field


@pytest.mark.parametrize("method", ["auto", "logistic_mle", "logistic_boosting"])
@pytest.mark.parametrize("outcome_type", ["count", None])
def test_progabide_is_not_charged_with_one_patients_302_seizures(data_folder, method, outcome_type):
    """The negative binomial rate ratio is 0.766 (0.569, 1.031), by statsmodels."""
    trial = pd.read_csv(data_folder / "epilepsy.csv")
    spec = {"treatment": "trt", "control": "placebo", "markers": ["base", "age"], "outcome_type": outcome_type}
    advice = rxrule.fit(trial, **SPEC | spec, method=method, evaluation="none").recommend(trial)
    assert (advice.filter(like="expected") >= 0).all(axis=None)
    if outcome_type or method == "auto":
        assert 0.569 < (advice["expected_progabide"] / advice["expected_placebo"]).median() < 1
        assert (advice["rule_choice"] == "progabide").mean() > 0.75


@pytest.mark.parametrize("method", ["auto", "logistic_mle", "tree"])
def test_interferon_prevents_infections(data_folder, method):
    """56 in 18,524 days against 20 in 18,953. The negative binomial rate ratio is 0.357 (0.193, 0.657)."""
    trial = pd.read_csv(data_folder / "cgd.csv")
    spec = {"treatment": "treat", "outcome": "infections", "exposure": "futime", "markers": ["age", "inherit"]}
    spec |= {"columns": {"futime": {"unit": "days"}}, "evaluation": "cross_fit", "repeats": 2, "method": method}
    model = rxrule.fit(trial, **RATE | spec)
    assert [arm.mean for arm in model.card.data.arms.values()] == pytest.approx([56 / 18524, 20 / 18953])
    assert (model.evaluation.verdict, model.evaluation.best_overall) == ("one_arm_for_all", "1")
    advice, value = model.recommend(trial), model.evaluation.value_by_arm
    assert 0.193 < advice["expected_1"].mean() / advice["expected_0"].mean() < 0.657
    assert value["1"].estimate / value["0"].estimate == pytest.approx(0.357, abs=0.04)
    report = render(model.card)
    assert "rate of infections per day" in report and "0.00302" in report


def test_the_card_and_report_give_each_arms_total_count_and_exposure(data_folder):
    """Fleming and Harrington (1991): 56 infections in 18,524 days on placebo, and 20 in 18,953 on interferon."""
    spec = RATE | {"treatment": "treat", "outcome": "infections", "exposure": "futime", "markers": "age"}
    card = rxrule.fit(data_folder / "cgd.csv", **spec, method="logistic_mle").card
    assert [(arm.total_count, arm.total_exposure) for arm in card.data.arms.values()] == [(56, 18524), (20, 18953)]
    assert all(text in render(card) for text in ("Events in all", "Total futime", "18,524"))


def test_a_benefits_interval_is_no_wider_than_the_arms_own_allow(data_folder):
    """Few of the patients were infant girls, so some draws of their rate are wild."""
    spec = RATE | {"treatment": "treat", "outcome": "infections", "exposure": "futime", "markers": "age,sex"}
    model = rxrule.fit(data_folder / "cgd.csv", **spec, repeats=2)
    answers = model.recommend([{"age": 1, "sex": 2}, {"age": None, "sex": 2}], allow_missing=True)
    assert (answers["upper"] < answers["outcome_upper_0"] + answers["outcome_upper_1"]).all()
