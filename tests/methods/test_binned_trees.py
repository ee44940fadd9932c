"""`tree_boosting` in trials large enough to be binned."""

import numpy as np
import pytest
from scipy.special import expit

from rxrule.kernels.trees.bins import make_bins
from rxrule.kernels.trees.growing import LEAF
from rxrule.methods import tree_boosting
from rxrule.methods.shared.boosting import unboosted
from rxrule.methods.shared.trees import TreeOptions, tree_booster, tree_controls
from tests.kernels.tree_problems import crossing, crossing_trial, fit, weighted_problem
from tests.support import make_trial


def binned(values, bins):
    return make_bins(values[None], np.arange(len(values)), np.ones(len(values)), bins, 1)


@pytest.mark.parametrize("seed", range(60))
def test_with_a_bin_for_each_value_the_tree_is_the_exact_one(seed):
    markers, arm, outcome, weight, options = weighted_problem(seed)
    trial = make_trial(np.round(markers, 1), arm, outcome, weight=weight)
    controls = tree_controls(trial, TreeOptions(**options), penalty=3.0, smoothing=10.0)
    exact, found = (
        unboosted(tree_booster(trial, controls._replace(bins=bins), own_units=False, resample=False, seed=0))
        for bins in (0, 256)
    )
    # Two markers may part a small node alike, so the trees are compared on the patients that they were grown on.
    seen = np.flatnonzero(weight > 0)
    assert len(found.split) == len(exact.split)
    assert found.predict(trial.markers)[seen, arm[seen]] == pytest.approx(exact.predict(trial.markers)[seen, arm[seen]])


@pytest.mark.parametrize("bins", [3, 17, 256])
@pytest.mark.parametrize("kind", ["standard_normal", "standard_cauchy", "ties", "constant"])
def test_bins_are_in_order_and_hold_their_patients(kind, bins):
    rng = np.random.default_rng(bins)
    special = {"ties": rng.geometric(0.02, 3000) * (rng.random(3000) < 0.3), "constant": np.ones(3000)}
    values = 1.0 * special[kind] if kind in special else getattr(rng, kind)(3000)
    found = binned(values, bins)
    codes, count, lowest, highest = found.codes[0], found.number[0], found.lowest[0], found.highest[0]
    assert len(np.unique(codes)) == count <= bins
    assert ((lowest[codes] <= values) & (values <= highest[codes])).all()
    assert (highest[: count - 1] < lowest[1:count]).all()


def test_a_few_outliers_share_no_bin_with_the_bulk():
    values = np.random.default_rng(0).normal(size=5000) + 12 * (np.arange(5000) < 20)
    codes = binned(values, 37).codes[0]
    assert codes[:20].min() > codes[20:].max()


def test_only_large_trials_are_binned_and_never_exact_or_literal_ones():
    def cuts(size, **options):
        rule = fit(tree_boosting, crossing_trial(0, size), rounds=20, cp=0, **options)
        return rule.number[rule.split != LEAF].tolist()

    assert cuts(1000) == cuts(1000, exact=True)
    assert cuts(1001) != cuts(1001, exact=True)
    assert cuts(1001, literal=True) == cuts(1001, literal=True, exact=True)


def test_two_binary_markers_that_matter_only_together_are_found():
    rng = np.random.default_rng(0)
    markers, arm = rng.integers(0, 2, (5000, 10)), rng.integers(0, 2, 5000)
    helped = markers[:, 3] == markers[:, 7]
    trial = make_trial(markers, arm, rng.random(5000) < expit(arm * (2 * helped - 1)))
    assert (fit(tree_boosting, trial, rounds=100).predict(trial.markers).argmax(axis=1) == helped).mean() > 0.97


def test_the_shortlist_keeps_the_markers_that_matter_in_small_nodes():
    rng = np.random.default_rng(0)
    markers, arm = rng.normal(size=(4000, 150)), rng.integers(0, 2, 4000)
    truth = 2 * markers[:, 70] + markers[:, 149]
    trial = make_trial(markers, arm, truth + 0.1 * rng.normal(size=4000))
    rule = fit(tree_boosting, trial, rounds=3, cp=1e-4)
    on_markers = rule.split[(rule.split != LEAF) & (rule.split % 151 < 150)] % 151
    assert len(on_markers) > 200
    assert np.isin(on_markers, (70, 149)).mean() > 0.95


def test_one_strong_marker_leaves_a_weak_one_on_most_shortlists():
    """Masked by the strong one, it looks like noise, so it is among the 8 of 40 dropped about one time in five."""
    rng = np.random.default_rng(0)
    markers, arm = rng.normal(size=(4000, 40)), rng.integers(0, 2, 4000)
    markers[:, 0], markers[:, 1] = rng.integers(0, 16, 4000), rng.integers(0, 2, 4000)
    trial = make_trial(markers, arm, markers[:, 0] + 0.15 * markers[:, 1])
    rule = fit(tree_boosting, trial, rounds=1, power=0, resample=False, cp=0, smoothing=0)
    assert np.mean(np.abs(rule.predict(trial.markers)[np.arange(4000), arm] - trial.outcome) < 1e-9) > 0.7


@pytest.mark.parametrize("options", [{}, {"power": 4, "cap": 1e9}, {"min_leaf": 1, "min_split": 2, "cp": 0}])
@pytest.mark.parametrize("continuous", [False, True])
def test_awkward_weights_and_markers_give_a_sound_rule(continuous, options):
    rng = np.random.default_rng(0)
    markers, arm, outcome = crossing(0, 1500, 3, continuous)
    markers = np.column_stack([np.ones(1500), markers, markers[:, 0], arm == 1, rng.standard_cauchy((1500, 40))])
    trial = make_trial(markers, arm, outcome, weight=rng.lognormal(0, 4, 1500) * (rng.random(1500) > 0.3))
    fitted = tree_boosting.fit(trial, tree_boosting.TreeBoostingOptions(rounds=10, **options), 0)
    fitted.rule.check(46, 3)
    np.testing.assert_allclose(fitted.predicted, fitted.rule.predict(trial.markers), atol=1e-9)
    assert trial.outcome.min() - 1e-9 <= fitted.predicted.min() <= fitted.predicted.max() <= trial.outcome.max() + 1e-9
