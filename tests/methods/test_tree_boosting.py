from dataclasses import replace

import numpy as np
import pytest

from rxrule.kernels.counter_random import make_key
from rxrule.kernels.trees import growing as growth
from rxrule.kernels.trees.boosting import resample_weights
from rxrule.methods import adaboost, tree_boosting
from rxrule.methods.registry import METHODS
from rxrule.methods.shared.trees import TreeOptions, tree_booster, tree_controls
from tests.kernels.tree_problems import crossing_trial, fit
from tests.support import make_trial


def test_literal_boosting_matches_a_loop_around_rpart():
    """30 rounds of rpart(D ~ products, weights = w, method = "class") with w = pmin(abs(Δ)^(-1/3), 500) of mean 1."""
    trial = crossing_trial(0)
    benefit = np.diff(fit(tree_boosting, trial, literal=True, rounds=30).predict(trial.markers[:6]))[:, 0]
    assert benefit == pytest.approx(
        [-0.061475018, -0.04815554, 0.328480286, -0.223750386, -0.394345922, -0.293126194], abs=1e-8
    )


@pytest.mark.parametrize("options", [{}, {"literal": True}, {"literal": True, "cp": 0}])
@pytest.mark.parametrize(("arms", "continuous", "threshold"), [(2, False, 0), (3, False, 0.05), (2, True, 0.1)])
@pytest.mark.parametrize("resample", [False, True])
def test_each_round_equals_the_plain_loop_from_the_same_weights(options, arms, continuous, threshold, resample):
    rng = np.random.default_rng(1)
    base = rng.uniform(0.5, 2, 300) * (rng.random(300) > 0.1)
    trial = crossing_trial(3, 300, arms, continuous, weight=base, threshold=threshold)
    # The random weights are dealt in this order.
    trial = trial.take(np.lexsort((trial.markers[:, 0], trial.arm)))
    base = trial.weight
    controls = tree_controls(trial, TreeOptions(**options), penalty=3.0, smoothing=10.0)

    def booster(weight, resample):
        return tree_booster(replace(trial, adjustment=weight), controls, own_units=False, resample=resample, seed=5)

    path = booster(base, resample)(40, 1 / 3, 500.0)
    expected = path.rule(0).predict(trial.markers)
    assert len(path.rounds) == 40
    for round_number, slot in enumerate(path.rounds, 1):
        ranked = np.sort(expected - trial.cost, axis=1)
        with np.errstate(divide="ignore"):
            weight = base * np.minimum((ranked[:, -1] - ranked[:, -2]) ** (-1 / 3), 500)
        if resample:
            resample_weights(weight.copy(), make_key(np.random.default_rng(5)), round_number, weight)
        expected = path.average(np.array([slot]), np.ones(1)).predict(trial.markers)
        plain = booster(weight, False)(0, 0.0, 1.0).rule()
        np.testing.assert_allclose(expected, plain.predict(trial.markers), atol=1e-9)


def test_weights_that_cycle_store_each_tree_once():
    rules = [fit(tree_boosting, crossing_trial(seed), literal=True) for seed in range(10)]
    # Of 500 rounds. When the weights first repeat exactly depends on the processor's rounding.
    assert np.median([len(rule.share) for rule in rules]) < 250
    assert [rule.share.sum() for rule in rules] == pytest.approx([1] * 10)


def test_the_random_weights_are_independent_exponential_draws():
    from scipy.stats import kstest

    draws, key = np.empty((2, 20_000)), make_key(np.random.default_rng(0))
    for slot in range(2):
        resample_weights(np.ones(20_000), key, slot, draws[slot])
    assert kstest(draws.ravel(), "expon").pvalue > 0.001
    assert abs(np.corrcoef(draws)[0, 1]) < 0.03
    assert abs(np.corrcoef(draws[0, 1:], draws[0, :-1])[0, 1]) < 0.03


def test_boosting_stops_and_says_so_when_the_trees_fill_their_room(monkeypatch):
    monkeypatch.setattr(growth, "MAX_NODES", 500)
    fitted = tree_boosting.fit(crossing_trial(0), tree_boosting.TreeBoostingOptions(), 0)
    fitted.rule.check(3, 2)
    assert len(fitted.rule.split) <= 500
    assert 1 < fitted.details["rounds"] == len(fitted.rule.share) < 500
    assert f"stopped after {fitted.details['rounds']} of 500 rounds" in fitted.warnings[0]
    assert "stopped after" in adaboost.fit(crossing_trial(0), adaboost.AdaBoostOptions(), 0).warnings[-1]


@pytest.mark.parametrize("options", [{}, {"resample": False}, {"tune": True, "rounds": 5}])
def test_a_whole_run_gives_no_warning(options):
    assert not tree_boosting.fit(crossing_trial(0), tree_boosting.TreeBoostingOptions(**options), 0).warnings


def test_tuning_chooses_among_the_rounds_allowed():
    fitted = tree_boosting.fit(crossing_trial(0), tree_boosting.TreeBoostingOptions(tune=True, rounds=20), 0)
    assert fitted.details["rounds"] == len(fitted.rule.share) <= 20


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(("method", "options"), [("tree_boosting", {}), ("logistic_boosting", {"penalty": "lasso"})])
def test_the_predictions_kept_while_boosting_are_the_rules_own(method, options, binary):
    rng = np.random.default_rng(0)
    markers, arm = rng.normal(size=(400, 4)), rng.integers(0, 3, 400)
    outcome = markers[:, 0] * (arm - 1) + rng.normal(size=400)
    trial = make_trial(markers, arm, outcome > 0 if binary else outcome)
    fitted = METHODS[method].fit(trial, METHODS[method].options(rounds=30, **options), 0)
    np.testing.assert_allclose(fitted.predicted, fitted.rule.predict(trial.markers), atol=1e-12)
