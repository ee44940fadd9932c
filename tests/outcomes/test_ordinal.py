from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.miscmodels.ordinal_model import OrderedModel

import rxrule
from rxrule.errors import InputError
from rxrule.methods.registry import METHODS
from rxrule.report import render

ORDER = ["none", "mild", "moderate", "severe", "dead"]
SPEC = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "bad", "markers": ["a", "b"]}
SPEC |= {"outcome_type": "ordinal", "order": ORDER, "evaluation": "none"}
UTILITIES = [1, 0.9, 0.55, 0, 0]


def draw(size=600, seed=0):
    rng = np.random.default_rng(seed)
    trial = pd.DataFrame({"a": rng.normal(size=size), "b": rng.normal(size=size), "arm": np.arange(size) % 2})
    latent = trial["a"] + trial["arm"] * (-0.3 + trial["b"]) + rng.logistic(size=size)
    return trial.assign(y=np.array(ORDER)[np.searchsorted([-1.5, -0.2, 0.6, 2.2], latent)])


def chances(advice, arm, order=ORDER):
    return advice[[f"chance_{arm}_{level}" for level in order]].to_numpy()


@pytest.mark.parametrize("method", ["auto", "logistic_mle"])
@pytest.mark.parametrize("utilities", [None, UTILITIES])
def test_the_chances_are_close_to_those_of_statsmodels_ordered_model(method, utilities):
    trial = draw(3000)
    advice = rxrule.fit(trial, **SPEC, method=method, utilities=utilities).recommend(trial)
    for arm, own in trial.groupby("arm"):
        theirs = OrderedModel(own["y"].map(ORDER.index), own[["a", "b"]], distr="logit").fit(method="bfgs", disp=False)
        assert np.abs(chances(advice, arm) - theirs.predict(trial[["a", "b"]]).to_numpy()).mean() < 0.015


@pytest.mark.parametrize("method", [name for name in METHODS if name != "adaboost"])
@pytest.mark.parametrize("utilities", [None, UTILITIES, [1, 0.9, 0.5, -0.2, 0]])
def test_chances_sum_to_one_and_average_to_the_expected_outcome(method, utilities, tmp_path):
    trial = draw()
    rxrule.fit(trial, **SPEC, method=method, utilities=utilities).save(tmp_path / "model")
    model, patients = rxrule.load(tmp_path / "model"), pd.concat([trial, 30 * trial[["a", "b"]]], ignore_index=True)
    advice, answer = model.recommend(patients, extrapolate=True), model.answer(patients.loc[0, ["a", "b"]].to_dict())
    # Here benefit does not follow baseline risk, which is all that `risk_model` sees.
    assert np.mean((advice["rule_choice"] == "1") == (patients["b"] < 0.3)) > (0.5 if method == "risk_model" else 0.7)
    if not model.rule.gives_outcomes:
        assert "chances" not in answer and advice.filter(like="chance").empty
        return
    for arm in "01":
        found = chances(advice, arm)
        assert found.min() >= 0 and found.sum(axis=1) == pytest.approx(1)
        assert found @ (utilities or [1, 2, 3, 4, 5]) == pytest.approx(advice[f"expected_{arm}"].to_numpy(), abs=1e-6)
        assert answer["chances"][arm] == pytest.approx(dict(zip(ORDER, found[0], strict=True)))


def test_reversing_the_order_and_the_direction_changes_nothing():
    trial, spec = draw(), SPEC | {"method": "logistic_mle"}
    one = rxrule.fit(trial, **spec).recommend(trial)
    other = rxrule.fit(trial, **spec | {"order": ORDER[::-1], "outcome_is": "good"}).recommend(trial)
    assert other["benefit"].to_numpy() == pytest.approx(one["benefit"].to_numpy())
    assert chances(other, 1) == pytest.approx(chances(one, 1))


def test_the_utilities_decide_between_a_safe_arm_and_a_gamble():
    trial = draw(400)
    trial["y"] = np.where(trial["arm"] == 0, "moderate", np.where(trial.index % 4 == 1, "none", "dead"))
    for middle, best in ((0.8, "0"), (0.2, "1")):
        model = rxrule.fit(trial, **SPEC, utilities=[1, 0.9, middle, 0.1, 0])
        assert set(model.recommend(trial)["rule_choice"]) == {best}
        assert 'No patient has "mild"' in model.card.warnings[0]


def test_a_second_trial_may_call_the_levels_otherwise():
    trial = draw()
    model, second = rxrule.fit(trial.assign(y=trial["y"].where(trial.index > 20)), **SPEC), draw(1000, seed=1)
    renamed = model.validate(second.assign(y=second["y"].map(ORDER.index)), order=[0, 1, 2, 3, 4]).evaluation
    assert renamed.verdict == "rule_helps"
    assert renamed.gain == model.validate(second).evaluation.gain


def test_damaged_cuts_are_refused():
    model = rxrule.fit(draw(), **SPEC, method="tree")
    for cuts in (model.level_chances.cuts[:1], model.level_chances.cuts[:, ::-1]):
        with pytest.raises(ValueError, match="cuts"):
            replace(model, level_chances=replace(model.level_chances, cuts=cuts)).check()


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"outcome_type": None, "order": None}, "event", "set `outcome_type` to `ordinal`"),
        ({"outcome_type": None}, "outcome_type", "`order` needs"),
        ({"order": None}, "order", "least to most"),
        ({"order": ORDER[:-1]}, "order", '"dead" .first in row'),
        ({"order": [*ORDER, "Dead"]}, "order", "each of them once"),
        ({"event": "dead"}, "event", "An ordinal outcome has no"),
        ({"utilities": [1, 0]}, "utilities", "2 numbers"),
        ({"utilities": UTILITIES, "outcome_is": "good"}, "utilities", '"dead" is better than "none"'),
        ({"utilities": UTILITIES[::-1]}, "utilities", '"none" is better than "dead"'),
        ({"method": "adaboost"}, "method", "choose from: auto, .*logistic_mle"),
    ],
)
def test_refusals_name_the_field(changes, field, words):
    with pytest.raises(InputError, match=words) as caught:
        rxrule.fit(draw(100), **SPEC | changes)
    assert caught.value.field == field


@pytest.mark.parametrize("method", ["auto", "logistic_mle"])
def test_streptomycin_is_best_and_only_those_in_poor_condition_are_likely_to_die(data_folder, method):
    """14 of 52 controls died, and 4 of 55 on streptomycin, all of them in poor condition at the start."""
    trial = pd.read_csv(data_folder / "strep_tb.csv")
    order = sorted(set(trial["radiologic_6m"]))
    spec = {"control": "Control", "outcome": "radiologic_6m", "outcome_is": "good", "order": order, "method": method}
    spec |= {"markers": ["gender", "baseline_condition"], "evaluation": "cross_fit", "repeats": 2}
    model = rxrule.fit(trial, **SPEC | spec)
    assert (model.evaluation.verdict, model.evaluation.best_overall) == ("one_arm_for_all", "Streptomycin")
    advice = model.recommend(trial)
    for arm, own in trial.groupby("arm"):
        assert model.card.data.arms[arm].mean == pytest.approx(own["rad_num"].mean())
        observed = own["radiologic_6m"].value_counts(normalize=True).reindex(order, fill_value=0).to_numpy()
        # An observed share has a standard error of up to 0.07, and `auto` shrinks the arms towards each other.
        assert chances(advice.loc[own.index], arm, order).mean(axis=0) == pytest.approx(observed, abs=0.07)
    death = advice.groupby(trial["baseline_condition"])["chance_Control_1_Death"].mean()
    assert death["1_Good"] < 0.03 and death["3_Poor"] > 0.35
    assert "mean rank of radiologic_6m" in render(model.card)
