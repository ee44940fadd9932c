from itertools import product

import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.decision.budget import cut_offs, less_cut_off
from rxrule.decision.decision import choose
from rxrule.evaluation.estimates import Estimate
from rxrule.methods.policy_tree.rationing import best_within_budget
from rxrule.report.first_page import action
from rxrule.rules.policy_tree import Question
from tests.decision.trials import SPEC, net_benefit, three_arms, treated, trial

QUICK = SPEC | {"method": "logistic_mle", "repeats": 2}
NEW = trial(10_000, seed=1)


def gaining_alike(size, seed=0):
    frame = trial(size, seed)
    return frame.assign(y=(frame.arm == "drug") + frame.x + np.random.default_rng(seed + 9).normal(size=size))


@pytest.fixture(scope="module")
def model():
    return rxrule.fit(trial(), **QUICK, budget=0.25)


@pytest.mark.parametrize("seed", range(20))
def test_the_cut_off_treats_the_most_that_brute_force_can_without_parting_a_tie(seed):
    rng = np.random.default_rng(seed)
    net, weight, budget = rng.integers(-3, 4, (30, 3)) / 10, rng.random(30), rng.random()
    lead = (net[:, 1:].max(axis=1) - net[:, 0]).round(6)
    affordable = next(lead > cut for cut in np.arange(8) / 10 if weight[lead > cut].sum() <= budget * weight.sum())
    given = choose(less_cut_off(net, cut_offs(net, weight, np.array([budget]))[0]))
    np.testing.assert_array_equal(given > 0, affordable)


def test_those_who_gain_most_are_treated_and_the_share_holds_on_new_patients(model):
    benefit, given = net_benefit(NEW), treated(model, NEW)
    assert treated(model, trial()).mean() == model.evaluation.share["drug"] == 0.25
    assert given.mean() == pytest.approx(0.25, abs=0.025)
    assert benefit[given].mean() > 0.97 * np.sort(benefit)[-given.sum() :].mean()


def test_the_gains_over_control_and_over_random_are_near_the_truth(model):
    benefit, given, found = net_benefit(NEW), treated(model, NEW), model.evaluation.budget
    assert found.gain.lower < np.mean(benefit * given) < found.gain.upper
    assert found.gain_over_random.lower > 0
    assert found.gain_over_random.estimate == pytest.approx(np.mean(benefit * (given - given.mean())), abs=0.025)
    assert model.evaluation.gain == {"none": found.gain}
    assert [point.share_treated for point in found.curve[:4]] == pytest.approx([0.1, 0.2, 0.25, 0.3], abs=0.01)
    assert "at random" in model.evaluation.statement


def test_an_answer_says_that_the_budget_withheld_treatment(model):
    most, some, none = (model.answer({"x": x, "z": 0, "group": "a"}) for x in (2, 0, -2.5))
    assert [each["over_budget"] for each in (most, some, none)] == [False, True, False]
    assert some["recommendation"] == "none" and "budget of 25%" in some["reason"] and "budget" not in none["reason"]
    assert some["score"] == pytest.approx(some["benefit"] - model.evaluation.cut_off)
    assert model.recommend({"x": 0, "z": 0, "group": "a"})["reason"][0] == some["reason"]


def test_the_cut_off_is_stored_and_validated_as_it_is(model, tmp_path):
    model.save(tmp_path / "model.rxrule")
    loaded = rxrule.load(tmp_path / "model.rxrule")
    pd.testing.assert_frame_equal(loaded.recommend(NEW[:200]), model.recommend(NEW[:200]))
    sicker = NEW[NEW.x > -0.5][:1500]
    found = loaded.validate(sicker, extrapolate=True)
    assert found.evaluation.budget.share_treated == pytest.approx(treated(model, sicker).mean())
    assert "against its budget of 25%" in found.warnings[-1]
    with pytest.raises(rxrule.InputError, match="belongs to the model"):
        loaded.validate(sicker, budget=0.5)


@pytest.mark.parametrize(
    "method",
    [pytest.param("auto", marks=pytest.mark.slow), "logistic_mle", "tree", "policy_tree", "risk_model", "aipwe"],
)
def test_no_recommendation_breaks_the_budget_where_everyone_gains_alike(method):
    rng = np.random.default_rng(0)
    frame = trial(400).assign(x=rng.integers(0, 2, 400), z=rng.integers(0, 2, 400))
    frame = frame.assign(y=2 * (frame.arm == "drug") + rng.normal(size=400), group=frame.group.mask(frame.index < 9))
    spec = SPEC | {"outcome": "y", "outcome_is": "good", "method": method, "repeats": 2}
    for evaluation in ("cross_fit", "none"):
        model = rxrule.fit(frame, **spec, budget=0.3, evaluation=evaluation)
        assert model.evaluation.best_overall == "none"
        assert treated(model, frame).mean() <= model.evaluation.share["drug"] <= 0.3


@pytest.mark.parametrize("method", ["risk_model", "owl", "tree"])
def test_those_who_gain_alike_are_treated_from_the_worst_outlook_up(method, tmp_path):
    frame, new = gaining_alike(800), gaining_alike(4000, seed=1)
    spec = QUICK | {"outcome": "y", "outcome_is": "good", "method": method}
    rxrule.fit(frame, **spec, budget=0.3).save(tmp_path / "model.rxrule")
    model = rxrule.load(tmp_path / "model.rxrule")
    found, given = model.evaluation, treated(model, new)
    assert found.ties.by_outlook and not found.lot and found.verdict == "rule_helps"
    assert found.share["drug"] == pytest.approx(0.3, abs=0.003)
    assert [found.budget.share_treated, given.mean()] == pytest.approx([0.3, 0.3], abs=0.04)
    assert new.x[given].mean() < -0.2 and "worse outlook" in model.recommend(new[~given][:1])["reason"].item()
    assert model.validate(new, extrapolate=True).evaluation.budget.share_treated == pytest.approx(given.mean())


def test_parting_ties_changes_no_benefit_that_a_reader_would_see():
    frame, spec = gaining_alike(800), QUICK | {"outcome": "y", "outcome_is": "good", "method": "risk_model"}
    free, rationed = (rxrule.fit(frame, **spec, budget=budget) for budget in (None, 0.3))
    np.testing.assert_allclose(rationed.recommend(frame)["benefit"], free.recommend(frame)["benefit"], rtol=1e-4)
    assert rationed.evaluation.prediction == free.evaluation.prediction


def test_patients_whom_nothing_tells_apart_draw_lots():
    frame = trial().assign(x=lambda frame: 1 * (frame.x > 0))
    model = rxrule.fit(frame, **QUICK | {"markers": ["x"]}, budget=0.3)
    answer, chance = model.answer({"x": 1}), f"{0.3 / frame.x.mean():.0%}"
    assert f"by lot, each with a chance of {chance}" in model.card.warnings[-1]
    assert answer["recommendation"] == "none"
    assert answer["reason"].startswith(f"Draw lots, with a chance of treatment of {chance}")
    assert "lots" not in model.answer({"x": 0})["reason"]
    assert action(model.card) == "Give the budget's places by lot"
    set_aside = {"share": {"none": 0.8, "drug": 0.2}, "worth_spending_on": None, "large_enough": False}
    assert model.evaluation.model_copy(update=set_aside).lot is None


def test_a_proven_drug_is_not_withheld_because_the_rule_was_unlucky(model):
    unlucky = {"none": Estimate(estimate=-0.01, lower=-0.05, upper=0.03)}
    found = model.evaluation.model_copy(update={"verdict": "inconclusive", "gain": unlucky})
    assert found.worth_spending_on == "drug" and found.basis == "rule"
    assert found.model_copy(update={"worth_spending_on": None}).basis == "best_overall"


@pytest.mark.parametrize("depth", [1, 2, 3])
def test_a_policy_tree_spends_the_budget_where_everyone_gains_alike(depth):
    frame, spec = gaining_alike(800), QUICK | {"outcome": "y", "outcome_is": "good", "method": "policy_tree"}
    model = rxrule.fit(frame, **spec, options={"depth": depth}, budget=0.3, evaluation="none")
    assert 0.25 < model.evaluation.share["drug"] <= 0.3
    patients = frame[SPEC["markers"]][:100].to_dict("records")
    by_hand = [model.path(patient).leaf.recommendation == "drug" for patient in patients]
    assert model.evaluation.in_words.exact and by_hand == treated(model, frame[:100]).tolist()


def test_a_policy_tree_cuts_where_the_budget_runs_out():
    model = rxrule.fit(trial(), **QUICK | {"method": "policy_tree"}, budget=0.25)
    benefit, given = net_benefit(NEW), treated(model, NEW)
    assert 0.22 < model.evaluation.share["drug"] <= 0.25
    assert benefit[given].mean() > 0.9 * np.sort(benefit)[-given.sum() :].mean()


@pytest.mark.parametrize("seed", range(10))
def test_a_rationed_tree_gains_nearly_what_brute_force_can(seed):
    rng = np.random.default_rng(seed)
    markers, gain = rng.normal(size=(200, 2)), rng.normal(0.6, 1, 200)
    questions = [Question((column,), (cut,)) for column in (0, 1) for cut in (-1, -0.5, 0, 0.5, 1)]

    def worth(root, *seconds):
        yes = root.answers(markers)
        no_side, yes_side = (each.answers(markers) if each else False for each in seconds)
        leaf = np.unique(np.where(yes, 2 + yes_side, no_side), return_inverse=True)[1]
        size, total = np.bincount(leaf), np.bincount(leaf, gain)
        order = np.argsort(-total / size)
        return total[order].clip(0) @ (size[order].cumsum() <= 60) * (size.min() >= 10)

    gains = np.column_stack([0 * gain, gain])
    tree = best_within_budget(markers, gains, questions, np.ones(200), 0.3, depth=2, min_leaf=10, penalty=0)
    best = max(worth(*each) for each in product(questions, [None, *questions], [None, *questions]))
    assert worth(tree.question, *(side.question for side in tree.branches)) >= 0.95 * best


def test_a_budget_of_all_changes_nothing():
    free, whole = (rxrule.fit(trial(500), **QUICK, budget=budget).evaluation for budget in (None, 1))
    assert (whole.gain, whole.statement, whole.share) == (free.gain, free.statement, free.share)


def test_the_bootstrap_the_strata_and_a_comparison_keep_to_the_budget():
    frame, spec = trial(600), QUICK | {"strata": ["group"], "markers": ["x"]}
    model = rxrule.fit(frame, **spec, budget=0.2, evaluation="bootstrap", resamples=20)
    assert model.evaluation.bootstrap.apparent["share_negative"].lower >= 0.8 - 1e-9
    assert [list(row.gain_within) for row in model.evaluation.strata] == [["none"]] * 3
    found = rxrule.compare({"free": rxrule.fit(frame, **spec), "budget": model})
    assert found.pairs[0].gain.lower > 0 and list(found.models["budget"].gain) == ["none"]


def test_a_rule_that_is_brought_must_keep_to_the_budget():
    spec = SPEC | {"score": "x", "budget": 0.2}
    assert rxrule.evaluate_rule(trial(), **spec, cutoff=1).evaluation.budget.gain_over_random.lower > 0
    with pytest.raises(rxrule.InputError, match="over `budget`"):
        rxrule.evaluate_rule(trial(), **spec)


def test_each_arm_has_its_own_threshold():
    frame, spec = three_arms()
    model = rxrule.fit(frame, **spec, threshold={"a": 1, "b": 3.5})
    assert model.recommend(pd.DataFrame({"x": [-2, 0]}))["recommendation"].tolist() == ["none", "a"]
    assert model.evaluation.best_overall == "a"
    charged = model.evaluation.value_by_arm["b"].estimate - model.evaluation.net_value_by_arm["b"].estimate
    assert charged == pytest.approx(3.5)
    same, plain = (rxrule.fit(frame, **spec, threshold=each) for each in ({"a": 1, "B": 1}, 1))
    assert same.evaluation == plain.evaluation


@pytest.mark.parametrize(
    "fields",
    [{"threshold": each} for each in ({"durg": 0.1}, {"none": 0.1}, {"drug": 5}, {"drug": 0.1, "DRUG": 0.2})]
    + [{"budget": each} for each in (0, 30, -0.1)],
)
def test_a_threshold_or_a_budget_that_makes_no_sense_is_refused(fields):
    with pytest.raises(rxrule.InputError) as refusal:
        rxrule.fit(trial(200), **QUICK, **fields)
    assert [refusal.value.field] == list(fields)


@pytest.mark.parametrize("budget", [None, 0.5])
def test_the_decision_curve_is_what_a_fit_with_that_threshold_finds(budget):
    curve = rxrule.fit(trial(800), **QUICK, budget=budget).evaluation.decision_curve
    assert curve[0].threshold == 0 and curve[-1].share_treated < 0.05
    for point in curve[:4]:
        refitted = rxrule.fit(trial(800), **QUICK, budget=budget, threshold=point.threshold).evaluation.gain
        assert {arm: dict(gain) for arm, gain in point.gain.items()} == {
            arm: pytest.approx(dict(gain)) for arm, gain in refitted.items()
        }
