from dataclasses import replace

import numpy as np
import pytest

from rxrule.kernels.trees.adaboost import draw_bag
from rxrule.methods import adaboost
from tests.kernels.tree_problems import crossing_trial, fit
from tests.support import make_trial

# For each seed: ada's risk under treatment for the first four patients.
ADA = [
    [0.920727361, 0.966612804, 0.051989989, 0.803910722],
    [0.305228917, 0.391769614, 0.961215021, 0.977221891],
    [0.577939485, 0.954476738, 0.867853239, 0.093362535],
    [0.260575346, 0.157566375, 0.867061622, 0.164661727],
]


def treated_risk(trial, seed=0, **options):
    return 1 - fit(adaboost, trial, seed, literal=True, **options).predict(trial.markers)[:, 1]


@pytest.mark.parametrize("seed", range(len(ADA)))
def test_without_subsampling_it_equals_ada(seed):
    """predict(ada(Y, D, iter = 50, bag.frac = 1), type = "probs"), on the treated arm."""
    assert treated_risk(crossing_trial(seed, 302), bag=1, rounds=50)[:4] == pytest.approx(ADA[seed], abs=1e-8)


def test_with_subsampling_it_equals_ada_on_average():
    """The mean over 40 seeds of predict(ada(Y, D, iter = 100), type = "probs"), on the treated arm."""
    theirs = [0.778, 0.8506, 0.0893, 0.6753, 0.8344, 0.6348, 0.0442, 0.1867, 0.5878, 0.7645, 0.2867, 0.7239]
    trial = crossing_trial(0, 302)
    ours = np.array([treated_risk(trial, seed, rounds=100)[:12] for seed in range(100)])
    standard_error = ours.std(axis=0) * np.sqrt(1 / 40 + 1 / 100)
    assert (np.abs(ours.mean(axis=0) - theirs) < 3.5 * standard_error).all()


def test_a_bag_holds_both_classes_and_otherwise_treats_patients_alike():
    backwards, drawn = np.arange(20, dtype=np.uint32)[None, ::-1].copy(), np.empty((2000, 20), np.uint8)
    lists = np.empty((1, 11), np.uint32)
    for bag in range(2000):
        draw_bag(backwards, 19, 10, np.uint64(22 * bag), drawn[bag], lists)
        assert lists[0, :10].tolist() == np.flatnonzero(drawn[bag])[::-1].tolist()
    assert drawn[:, 19].all()
    assert drawn[:, :19].mean(axis=0) == pytest.approx(9 / 19, abs=0.04)


def test_a_weight_counts_as_that_many_copies_of_a_patient():
    copies = np.random.default_rng(0).integers(0, 4, 400)
    trial, options = crossing_trial(1), {"bag": 1, "rounds": 30, "min_split": 2, "min_leaf": 1}
    weighted = fit(adaboost, replace(trial, adjustment=copies * 1.0), **options)
    repeated = fit(adaboost, trial.take(np.repeat(np.arange(400), copies)), **options)
    assert weighted.predict(trial.markers) == pytest.approx(repeated.predict(trial.markers))


def test_votes_for_the_wrong_number_of_arms_fail_the_check():
    rule = fit(adaboost, crossing_trial(0), rounds=2)
    with pytest.raises(ValueError, match="one set of trees an arm"):
        rule.check(3, 3)
    with pytest.raises(ValueError, match="not trees"):
        replace(rule, votes=(rule, rule)).check(3, 2)


@pytest.mark.parametrize("weighted", [False, True])
def test_each_arms_mean_risk_is_the_observed_one(weighted):
    trial = crossing_trial(0, weight=np.random.default_rng(0).exponential(size=400) if weighted else None)
    own = fit(adaboost, trial).predict(trial.markers)[np.arange(400), trial.arm]
    assert np.bincount(trial.arm, trial.weight * (own - trial.outcome)) == pytest.approx([0, 0], abs=1e-6)


def test_a_threshold_far_above_the_true_benefit_is_seldom_passed():
    """Everyone's risk falls from 12% to 7%."""

    def share_above_threshold(seed):
        rng = np.random.default_rng(seed)
        arm = np.arange(600) % 2
        trial = make_trial(rng.normal(size=(600, 4)), arm, rng.random(600) > 0.12 - 0.05 * arm)
        return np.mean(np.diff(fit(adaboost, trial).predict(rng.normal(size=(500, 4)))) > 0.15)

    assert np.mean([share_above_threshold(seed) for seed in range(10)]) < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_a_single_event_does_not_mark_out_patients_at_high_risk(seed):
    rng = np.random.default_rng(seed)
    trial = make_trial(rng.normal(size=(400, 4)), np.arange(400) % 2, np.arange(400) >= 2)
    assert 1 - fit(adaboost, trial).predict(rng.normal(size=(2000, 4))) == pytest.approx(1 / 200, abs=0.002)


def test_a_handful_of_events_among_noise_seldom_singles_out_patients():
    def highest_risk(seed):
        rng = np.random.default_rng(seed)
        trial = make_trial(rng.normal(size=(400, 5)), np.arange(400) % 2, np.arange(400) >= 10)
        return 1 - fit(adaboost, trial, seed).predict(rng.normal(size=(500, 5))).min()

    assert np.mean([highest_risk(seed) > 0.1 for seed in range(40)]) <= 0.05
