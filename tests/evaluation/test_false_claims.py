"""Data on which a careless evaluation would claim too much."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rxrule
from tests.support import scenario_trial

SPEC = {"treatment": "a", "control": 0, "outcome": "y", "outcome_is": "bad", "markers": ["x"], "repeats": 2}


def fit(frame, **changes):
    return rxrule.fit(frame, **SPEC | {"method": "logistic_mle"} | changes)


def patients(size, seed, **columns):
    """Each column is a function of the columns so far and the generator; `a` and `y` give probabilities."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.standard_normal(size), "z": rng.standard_normal(size)})
    for name, make in columns.items():
        frame[name] = 1 * (rng.random(size) < make(frame))
    return frame


def confounded(seed):
    return patients(3000, seed, a=lambda d: expit(d.z), y=lambda d: expit(1.5 * d.z))


def test_a_subgroup_that_never_got_an_arm_is_refused():
    frame = patients(2000, 0, g=lambda d: 0.15, a=lambda d: 0.5 * (1 - d.g), y=lambda d: 0.2 + 0.4 * d.g + 0.08 * d.a)
    with pytest.raises(rxrule.InputError, match="barely overlap"):
        fit(frame, markers=["x", "g"], propensity="estimate")


def test_no_claim_rests_on_a_few_patients_without_overlap():
    frame = patients(4000, 0, g=lambda d: 0.04, a=lambda d: 0.5 * (1 - d.g), y=lambda d: 0.1 + 0.8 * d.g + 0.08 * d.a)
    model = fit(frame.assign(p=np.where(frame["g"], 0.001, 0.5)), markers=["x", "g"], propensity="p")
    assert model.evaluation.verdict != "rule_helps"
    assert any("guess" in warning for warning in model.card.warnings)


def test_a_subgroup_never_followed_to_the_horizon_is_refused_with_one_that_works():
    rng = np.random.default_rng(0)
    frame = patients(2000, 0, late=lambda d: 0.3, a=lambda d: 0.5)
    event, end = rng.exponential(10, 2000), np.where(frame["late"], rng.uniform(1, 3, 2000), rng.uniform(4, 10, 2000))
    frame = frame.assign(t=np.minimum(event, end), y=1 * (event < end))
    spec = {"markers": ["x", "late"], "time": "t", "event": 1, "evaluation": "none"}
    with pytest.raises(rxrule.InputError, match='"late"') as caught:
        fit(frame, horizon=5, **spec)
    usable = float(re.search(r"support is ([\d.]+)\.$", str(caught.value))[1])
    assert 2 < usable <= 3
    assert fit(frame, horizon=usable, **spec).card.data.used == 2000


def test_a_small_arm_without_events_is_neither_best_nor_certain():
    frame = patients(400, 0, y=lambda d: 0.06).assign(a=1 * (np.arange(400) >= 40))
    found = fit(frame.assign(y=frame["y"] * frame["a"])).evaluation
    assert found.verdict == "inconclusive"
    assert found.value_by_arm["0"].upper > 0.05


@pytest.mark.slow
def test_picking_one_arm_for_everyone_does_not_flatter_the_value():
    frames = (patients(200, seed, x=lambda d: 0.5, a=lambda d: 0.5, y=lambda d: 0.4) for seed in range(150))
    assert abs(np.mean([fit(frame).evaluation.value.estimate - frame["y"].mean() for frame in frames])) < 0.008


def test_a_score_that_decided_the_arm_is_always_adjusted_for():
    found = rxrule.evaluate_rule(confounded(0), score="z", propensity="estimate", **SPEC).evaluation
    assert abs(found.value_by_arm["0"].estimate - found.value_by_arm["1"].estimate) < 0.05


def test_adjustment_for_confounding_carries_over_and_cannot_be_paired_with_none():
    adjusted = fit(confounded(0), propensity="estimate", adjust_for="z")
    assert adjusted.validate(confounded(1)).data.assignment.source == "estimated"
    with pytest.raises(rxrule.InputError, match="propensity"):
        rxrule.compare([adjusted, fit(confounded(0))])


def test_a_lightly_changed_copy_is_not_a_second_trial():
    frame, spec = scenario_trial()
    model = rxrule.fit(frame, method="logistic_mle", evaluation="none", **spec)
    for copy in (frame.round(2), frame.iloc[3:], frame.assign(D=1 - frame["D"])):
        with pytest.raises(rxrule.InputError, match="fitted to"):
            model.validate(copy)


def test_drop_out_in_one_arm_does_not_contradict_the_allocation():
    frame = patients(4000, 0, a=lambda d: 0.5, y=lambda d: 0.3, lost=lambda d: 0.3 * d.a)
    found = fit(frame.assign(y=frame["y"].mask(frame["lost"] == 1)), propensity=0.5).evaluation
    assert found.value_by_arm["1"].lower < 0.3 < found.value_by_arm["1"].upper


def test_the_statement_names_the_threshold():
    frame = patients(4000, 0, a=lambda d: 0.5, y=lambda d: 0.3 - 0.05 * d.a)
    assert "threshold of 12 percentage points" in fit(frame, threshold=0.12).evaluation.statement


def test_a_long_file_is_refused_even_without_a_patient_column(data_folder):
    frame = pd.read_csv(data_folder / "colon.csv").drop(columns="id")
    spec = {"treatment": "rx", "control": "Obs", "outcome": "status", "markers": "age,sex,nodes", "evaluation": "none"}
    with pytest.raises(rxrule.InputError, match='"etype" seems to number'):
        fit(frame, **spec)
    with pytest.raises(rxrule.InputError, match="sets of 2"):
        fit(frame.drop(columns="etype"), **spec)
    assert fit(frame, where={"etype": 2}, **spec).card.data.used == 929


@pytest.mark.slow
def test_under_a_budget_autos_intervals_reach_as_far_down_as_up():
    """With the narrower lower end, 8% of trials in which everyone gains alike say that the rule beats a lottery."""
    frame = patients(300, 0, a=lambda d: 0.5, y=lambda d: 0.5 - 0.1 * d["a"])
    model = fit(frame, method="auto", budget=0.3)
    for gain in (model.evaluation.budget.gain_over_random, model.evaluation.gain["0"]):
        assert gain.estimate - gain.lower == pytest.approx(gain.upper - gain.estimate)
        assert gain.lower < gain.estimate
