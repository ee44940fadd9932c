"""What `tree`, `tree_boosting` and `adaboost` must all do."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from rxrule.methods import adaboost, tree, tree_boosting
from tests.kernels.tree_problems import crossing, crossing_trial, fit
from tests.support import make_trial

every_method = pytest.mark.parametrize("method", [tree, tree_boosting, adaboost])
interaction_trees = pytest.mark.parametrize("method", [tree, tree_boosting])


def predictions(method, trial, seed=0, **options):
    return fit(method, trial, seed, **options).predict(trial.markers)


def indomethacin_trial(data_folder, markers=None):
    frame = pd.read_csv(data_folder / "indo_rct.csv")
    baseline = frame[markers] if markers else frame.drop(columns=["id", "rx", "outcome", "bleed"])
    return make_trial(pd.get_dummies(baseline), frame.rx == "1_indomethacin", frame.outcome == "0_no")


@every_method
@pytest.mark.parametrize("markers", [["age", "risk", "gender", "sod"], None])
def test_the_default_recommends_indomethacin_to_most(data_folder, method, markers):
    assert predictions(method, indomethacin_trial(data_folder, markers)).argmax(axis=1).mean() > 0.75


def test_the_literal_tree_prunes_the_effect_of_indomethacin_away(data_folder):
    trial = indomethacin_trial(data_folder, ["age", "risk", "gender", "sod"])
    assert predictions(tree, trial, literal=True) == pytest.approx(1 - 79 / 602)


@every_method
@pytest.mark.parametrize("columns", [3, 200])
@pytest.mark.slow
def test_a_constant_benefit_is_recommended_to_most_when_events_are_rare(method, columns):
    rng = np.random.default_rng(0)
    markers, arm = rng.normal(size=(1000, columns)), np.arange(1000) % 2
    trial = make_trial(markers, arm, rng.random(1000) > expit(-2 - 0.9 * arm))
    assert fit(method, trial).predict(rng.normal(size=(500, columns))).argmax(axis=1).mean() > 0.75


@pytest.mark.parametrize("continuous", [False, True])
def test_a_tree_with_no_split_on_a_marker_gives_the_arm_means(continuous):
    trial = crossing_trial(0, 400, 3, continuous, weight=np.random.default_rng(0).exponential(size=400))
    assert predictions(tree, trial, cp=1) == pytest.approx(np.tile(trial.arm_means(), (400, 1)))


@pytest.mark.parametrize(
    ("method", "continuous"),
    [(tree, False), (tree, True), (tree_boosting, False), (tree_boosting, True), (adaboost, False)],
)
@pytest.mark.parametrize("arms", [2, 3])
def test_the_best_arm_is_found_where_it_is_clear(method, continuous, arms):
    trial = crossing_trial(0, 3000, arms, continuous)
    chosen, marker = predictions(method, trial).argmax(axis=1), trial.markers[:, 0]
    assert (chosen == np.where(marker > 0, arms - 1, 0))[np.abs(marker) > 1].mean() > 0.9


@every_method
@pytest.mark.parametrize("literal", [False, True])
def test_the_units_of_a_marker_do_not_change_the_rule(method, literal):
    markers, arm, outcome = crossing(0)
    markers = np.round(3 * markers)
    # Only a literal tree's products know where a marker's zero is.
    converted = markers * [1.8, 1e-6, 88.42] + (0 if literal else [32, 0, -1e4])
    first, second = (predictions(method, make_trial(y, arm, outcome), literal=literal) for y in (markers, converted))
    np.testing.assert_allclose(first, second, atol=1e-9)


@interaction_trees
def test_the_units_of_the_outcome_do_not_change_the_rule(method):
    markers, arm, outcome = crossing(0, continuous=True)
    first, second = (predictions(method, make_trial(markers, arm, y)) for y in (outcome, 1e4 + 2.2 * outcome))
    np.testing.assert_allclose(first, second, atol=1e-6)


@every_method
def test_a_seed_gives_the_same_rule_in_any_thread(method):
    trial = crossing_trial(0)
    with ThreadPoolExecutor(2) as pool:
        first, *others = pool.map(lambda _: predictions(method, trial, 7), range(4))
    assert all((first == other).all() for other in others)


@every_method
@pytest.mark.parametrize("literal", [False, True])
def test_awkward_resamples_give_a_sound_rule(method, literal):
    """Tiny samples, repeated patients, constant and collinear markers, zero weights, and arms empty or all alike."""
    for seed in range(150):
        rng = np.random.default_rng(seed)
        markers, arm, outcome = crossing(seed, 60, 3)
        outcome[arm == 1] = rng.random(20) < rng.choice([0, 0.05, 0.5, 1])
        trial = make_trial(np.c_[markers, markers[:, 0], np.ones(60), arm], arm, outcome)
        trial = trial.take(rng.integers(60, size=rng.choice([1, 2, 5, 30, 200])))
        weight = rng.lognormal(0, rng.choice([0, 8]), trial.size) * (rng.random(trial.size) < rng.choice([0.3, 1]))
        weight[0] = 1
        options = {"min_split": 2, "min_leaf": 1, "cp": 0} if seed % 2 else {}
        if method is not tree:
            options["rounds"] = 20
        rule = fit(method, replace(trial, adjustment=weight), literal=literal, **options)
        rule.check(6, 3)
        predicted = rule.predict(trial.markers)
        assert ((predicted >= 0) & (predicted <= 1)).all()
