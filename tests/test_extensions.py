"""Each kind of real trial through `rxrule.fit`. benchmarks/extensions.py runs the full simulations."""

import numpy as np
import pytest

import rxrule
from rxrule.errors import InputError
from rxrule.methods.registry import METHODS
from rxrule.outcomes.link import IDENTITY
from rxrule.simulation.cases import CASES, Case, study

ORDINARY = [name for name in CASES if "many" not in name]
SHORT = {"logistic_boosting": {"rounds": 20}, "tree_boosting": {"rounds": 20}, "adaboost": {"rounds": 40}}
QUICK = {"method": "logistic_mle", "evaluation": "none"}


def draw(name, size):
    return CASES[name].draw(size, np.random.default_rng(0))


def quickly(method):
    return {"method": method, "options": SHORT.get(method, {}), "evaluation": "none"}


@pytest.mark.parametrize("name", CASES)
def test_regret_shrinks_with_the_size_of_the_trial(name):
    trials = 4 if name in ORDINARY else 1
    small, large = (study(CASES[name], size, trials, **QUICK)[0] for size in (200, 2000))
    assert large < 0.7 * small


@pytest.mark.slow
def test_intervals_cover_the_true_value_and_gain_of_the_fitted_rule():
    covered = np.array([study(CASES[name], 500, 8, method="logistic_mle", repeats=2)[1:4] for name in ORDINARY])
    assert covered.mean(axis=0).min() >= 0.88
    assert covered.mean(axis=1).min() >= 0.75


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("name", ["continuous", "risk", "restricted mean", "three arms", "gaps", "propensity column"])
def test_every_method_beats_the_best_single_arm_or_names_the_methods_that_apply(name, method):
    case, trial, able = CASES[name], draw(name, 3000), METHODS[method]
    if (name in ("continuous", "restricted mean") and IDENTITY not in able.links) or (
        case.arms > 2 and not able.many_arms
    ):
        with pytest.raises(InputError, match=r"choose from: .*logistic_mle"):
            case.fit(trial, **quickly(method))
        return
    utility = case.new_patients[1] * (-1 if name == "risk" else 1)
    regret_of_one_arm = utility.max(axis=1).mean() - utility.mean(axis=0).max()
    # With three arms, little of the benefit follows baseline risk.
    most = 1.0 if (name, method) == ("three arms", "risk_model") else 0.75
    assert case.judge(case.fit(trial, **quickly(method)))[0] < most * regret_of_one_arm


@pytest.mark.parametrize("method", [name for name, method in METHODS.items() if IDENTITY in method.links])
def test_the_units_of_the_outcome_and_of_time_do_not_change_the_rule(method):
    for name, column, changes in (("continuous", "y", {}), ("restricted mean", "time", {"horizon": 20 / 365.25})):
        case, trial = CASES[name], draw(name, 300)
        shift = 40 if name == "continuous" else 0
        converted = trial.assign(**{column: trial[column] / 365.25 + shift})
        first = case.fit(trial, threshold=0.5, **quickly(method)).recommend(trial)
        second = case.fit(converted, threshold=0.5 / 365.25, **quickly(method) | changes).recommend(trial)
        assert first["recommendation"].tolist() == second["recommendation"].tolist()
        assert first["benefit"].to_numpy() == pytest.approx(365.25 * second["benefit"], abs=1e-4, nan_ok=True)


def test_three_arms_get_the_best_one_recommended():
    trial = draw("three arms", 3000)
    advice = CASES["three arms"].fit(trial, **QUICK).recommend(trial)
    best = advice[["expected_0", "expected_1", "expected_2"]].to_numpy().argmax(axis=1)
    assert advice["recommendation"].astype(int).tolist() == best.tolist()
    assert set(best) == {0, 1, 2}


def test_a_null_is_flagged_where_the_trial_had_gaps_and_refused_elsewhere():
    model = CASES["gaps"].fit(draw("gaps", 300), **QUICK)
    assert "x0" in model.answer({"x0": None, "x1": 0, "x2": "low"})["warnings"][0]
    with pytest.raises(InputError, match="allow_missing"):
        model.answer({"x0": 0, "x1": None, "x2": "low"})
    assert "x1" in model.answer({"x0": 0, "x1": None, "x2": "low"}, allow_missing=True)["warnings"][0]


def test_the_fact_of_a_gap_can_decide_the_treatment():
    trial = draw("continuous", 600)
    gap = trial.index % 3 == 0
    trial = trial.assign(x2=trial["x2"].mask(gap), y=trial["y"] + trial["arm"] * np.where(gap, 50, -50))
    advice = CASES["continuous"].fit(trial, **QUICK).recommend(trial)
    assert ((advice["recommendation"] == "1") == gap).all()


@pytest.mark.parametrize("name", ["risk", "estimated propensity"])
def test_a_category_or_a_marker_that_one_patient_has_survives_resampling(name):
    trial = draw(name, 150)
    first = trial.index == 0
    trial = trial.assign(x_site=np.where(first, "rare", "usual"), x_assay=np.where(first, 7e6, np.nan))
    model = CASES[name].fit(trial, method="logistic_mle", evaluation="bootstrap", resamples=20, repeats=2)
    assert model.recommend(trial)["benefit"].between(-1, 1).all()
    assert model.evaluation.bootstrap.theta is not None


def test_a_boosted_model_of_2000_markers_finds_who_benefits_and_stores_only_those_it_selected(tmp_path):
    rng = np.random.default_rng(0)
    case = Case(markers=2000)
    trial = case.draw(400, rng)
    trial["y"] = 1 * (rng.logistic(size=400) < 2 * trial["x7"] * (2 * trial["arm"] - 1))
    model = rxrule.fit(trial, **case.spec_for(trial), method="logistic_boosting", options={"rounds": 50}, repeats=2)
    assert model.card.details["selected_interactions"][0] == "x7"
    assert model.evaluation.verdict == "rule_helps"
    model.save(tmp_path / "model")
    assert (tmp_path / "model").stat().st_size < 300_000
    assert rxrule.load(tmp_path / "model").recommend(trial).equals(model.recommend(trial))
