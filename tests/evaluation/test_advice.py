"""The recommendation follows the evidence, and the evidence's figures agree with each other."""

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

import rxrule
from rxrule.decision.evidence import basis_of_advice
from rxrule.evaluation.policy import Policy
from rxrule.report import render
from rxrule.simulation.honesty import RARE_IN_A_SUBGROUP, summarise
from tests.support import scenario_trial

SPEC = {"treatment": "arm", "control": "a", "outcome": "y", "outcome_is": "bad", "method": "logistic_mle", "repeats": 2}


@pytest.fixture(scope="module")
def strep(data_folder):
    trial = pd.read_csv(data_folder / "strep_tb.csv")
    markers = ["gender", *trial.filter(like="baseline_")]
    spec = {"treatment": "arm", "control": "Control", "outcome": "radiologic_6m", "event": "1_Death"}
    return trial, rxrule.fit(trial, markers=markers, outcome_is="bad", **spec)


@pytest.mark.parametrize(
    ("verdict", "gains", "large_enough", "basis"),
    [
        ("rule_helps", [0.1, 0.2], True, "rule"),
        ("one_arm_for_all", [0.3, 0.01], True, "best_overall"),
        ("inconclusive", [0.03, 0.01], True, "rule"),
        ("inconclusive", [0.03, 0.0], True, "best_overall"),
        ("inconclusive", [0.03, 0.01, -0.01], True, "best_overall"),
        ("inconclusive", [0.03, 0.01], False, "best_overall"),
        ("not_evaluated", [], False, "rule"),
    ],
)
def test_what_each_verdict_says_to_follow(verdict, gains, large_enough, basis):
    assert basis_of_advice(verdict, gains, large_enough=large_enough) == basis


def test_streptomycin_is_recommended_to_everyone_unless_the_rule_is_asked_for(strep):
    trial, model = strep
    advice, literal = model.recommend(trial), model.recommend(trial, follow="rule")
    assert model.evaluation.verdict == "one_arm_for_all"
    assert set(zip(advice["recommendation"], advice["basis"], strict=True)) == {("Streptomycin", "best_overall")}
    assert advice["reason"].str.startswith("Give Streptomycin").all()
    assert literal["recommendation"].equals(advice["rule_choice"])
    against = literal[literal["recommendation"] == "Control"]
    assert len(against) and against["reason"].str.contains("evidence favours giving everyone Streptomycin").all()
    assert literal["benefit"].equals(advice["benefit"])


def test_follow_in_the_spec_is_a_default_that_a_call_overrides():
    frame, spec = scenario_trial()
    frame["D"] = 1 * (np.random.default_rng(0).random(len(frame)) < 0.5 - 0.3 * frame["T"])
    model = rxrule.fit(frame, follow="rule", method="logistic_mle", repeats=2, **spec)
    assert [model.recommend(frame, follow=follow)["basis"][0] for follow in (None, "evidence")] == [
        "rule",
        "best_overall",
    ]
    with pytest.raises(rxrule.InputError, match="evidence or rule") as caught:
        model.recommend(frame, follow="hunch")
    assert caught.value.field == "follow"


def test_a_number_needed_to_treat_needs_a_benefit_that_is_clear_of_zero():
    frame, spec = scenario_trial()
    model = rxrule.fit(frame, method="logistic_mle", repeats=2, **spec)
    advice = model.recommend(frame)
    assert ((advice["benefit"] > 0) & (advice["lower"] <= 0)).any()
    assert advice["nnt"].equals((1 / advice["benefit"]).where(advice["lower"] > 0))
    assert model.recommend(frame, intervals=False)["nnt"].equals(advice["nnt"])


def random_trial(seed):
    """Small and often lopsided, so that rules give everyone one arm and risks reach their limits."""
    rng = np.random.default_rng(seed)
    size, arms = rng.choice([60, 150, 400]), list("abc")[: rng.choice([2, 3])]
    trial = pd.DataFrame(
        {"arm": rng.permutation(np.resize(arms, size)), "x": rng.integers(0, 2, size), "z": rng.normal(size=size)}
    )
    risk = np.where(trial["arm"] == "b", rng.choice([0, 0.05, 0.4]), 0.3) * (1 + trial["x"] * rng.random())
    spec = SPEC | {"outcome_is": rng.choice(["good", "bad"]), "threshold": rng.choice([0, 0.05])}
    match seed % 4:
        case 0:
            return trial.assign(y=rng.normal(risk)), spec
        case 1:
            return trial.assign(y=1 * (rng.random(size) < risk)), spec
    event, end = rng.exponential(1 / (risk + 0.01)), rng.uniform(0.5, 3, size)
    timed = {"time": "t", "event": 1, "horizon": 1, "measure": ["risk", "restricted_mean"][seed % 2]}
    return trial.assign(t=np.minimum(event, end), y=1 * (event < end)), spec | timed


@pytest.mark.parametrize("seed", range(24))
def test_every_gain_is_the_difference_of_the_values_shown_and_comparisons_subtract(seed):
    trial, spec = random_trial(seed)
    models = {
        "x": rxrule.fit(trial, markers="x", **spec),
        "both": rxrule.fit(trial, markers="x,z", **spec | {"method": "tree", "repeats": 3, "seed": 1}),
    }
    better = np.sign(models["x"].card.data.outcome.slope)
    for found in (model.evaluation for model in models.values()):
        value = (found.net_value or found.value).estimate
        for arm, other in (found.net_value_by_arm or found.value_by_arm).items():
            assert found.gain[arm].estimate == pytest.approx(better * (value - other.estimate), abs=1e-9)
            assert found.gain[arm].lower <= found.gain[arm].estimate <= found.gain[arm].upper
    comparison = rxrule.compare(models)
    (first, second), [pair] = comparison.models.values(), comparison.pairs
    values = [(row.net_value or row.value).estimate for row in (first, second)]
    assert pair.gain.estimate == pytest.approx(better * (values[0] - values[1]), abs=1e-9)
    for arm in first.gain:
        assert pair.gain.estimate == pytest.approx(first.gain[arm].estimate - second.gain[arm].estimate, abs=1e-9)


def test_models_with_the_same_scores_are_compared_by_their_own_figures():
    trial, spec = random_trial(1)
    models = {name: rxrule.fit(trial, markers="x,z", **spec | {"method": name}) for name in ("tree", "logistic_mle")}
    for name, row in rxrule.compare(models).models.items():
        assert dict(row.gain["a"]) == pytest.approx(dict(models[name].evaluation.gain["a"]))


def test_no_deaths_in_either_arm_of_a_subgroup_leave_the_gain_as_uncertain_as_newcombes_interval():
    """The rule withholds treatment from the 53 patients with 0 of 28 against 0 of 25 deaths."""
    cells = {("a", 0): (28, 0), ("b", 0): (25, 0), ("a", 1): (24, 14), ("b", 1): (30, 4)}
    rows = [(arm, ill, 1 * (row < deaths)) for (arm, ill), (size, deaths) in cells.items() for row in range(size)]
    trial = pd.DataFrame(rows, columns=["arm", "ill", "y"])
    spec = {name: SPEC[name] for name in ("treatment", "control", "outcome", "outcome_is")}
    gain = rxrule.evaluate_rule(trial, score="ill", **spec).evaluation.gain["b"]
    newcombe = np.array(confint_proportions_2indep(0, 25, 0, 28, method="newcomb")) * 53 / 107
    assert [gain.lower, gain.upper] == pytest.approx(newcombe, abs=0.01)


def test_an_arm_without_events_has_about_wilsons_upper_limit():
    trial = pd.DataFrame({"arm": ["a", "b"] * 50, "x": np.random.default_rng(0).normal(size=100), "y": 0})
    trial.loc[:38:2, "y"] = 1
    value = rxrule.fit(trial, markers="x", **SPEC).evaluation.value_by_arm["b"]
    assert value.upper > 0.95 * proportion_confint(0, 50, method="wilson")[1]


@pytest.mark.slow
def test_the_gain_is_covered_where_a_rule_withholds_treatment_from_patients_with_few_events():
    found = summarise("logistic_mle", RARE_IN_A_SUBGROUP, 60, threads=1)
    assert found["withheld"].sum() >= 10
    assert np.mean([covered[0] for covered in found["covered"][found["withheld"]]]) >= 0.9


def test_a_rule_that_did_worse_says_so_and_is_not_followed_even_from_format_1():
    frame, spec = scenario_trial()
    model = rxrule.fit(frame, method="logistic_mle", repeats=2, **spec)
    fields = model.evaluation.model_dump(exclude={"large_enough"})
    fields |= {"verdict": "inconclusive", "statement": "These data show little."}
    fields["gain"]["0"] = {"estimate": -0.05, "lower": -0.09, "upper": -0.01}
    old = Policy.model_validate(fields)
    assert (old.basis, old.worse_than, old.large_enough) == ("best_overall", ["0"], True)
    assert old.statement == "These data show little. The rule did worse than giving everyone arm 0: do not use it."
    assert Policy.model_validate(old.model_dump()) == old
    card = model.card.model_copy(update={"evaluation": type(model.evaluation).model_validate(fields)})
    assert "did worse than giving everyone the same arm: do not use it" in render(card)
