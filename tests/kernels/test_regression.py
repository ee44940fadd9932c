import itertools

import numpy as np
import pytest
import statsmodels.api as sm
from numba import njit
from scipy.special import expit

from rxrule.cohort.outcome_model import (
    OutcomeModel,
    likeliest_prior_variance,
    prior_variance_without_axes,
    regress_by_gradients,
    regression_data,
)
from rxrule.kernels.boosting import boundary_weights
from rxrule.kernels.glm.regression import principal_axes, regress
from rxrule.kernels.vector_math import exp, inverse_cube_root, log
from rxrule.kernels.vector_math import expit as vector_expit
from rxrule.methods.shared.regression import fit_glm, regression_booster
from tests.support import make_trial


def random_trial(seed, size=300, columns=3, arms=2, binary=True, threshold=0.0):
    rng = np.random.default_rng(seed)
    markers, arm = rng.standard_normal((size, columns)), rng.integers(0, arms, size)
    predictor = (markers * rng.normal(0, 0.6, (arms, columns))[arm]).sum(axis=1)
    outcome = rng.random(size) < expit(predictor) if binary else predictor + rng.standard_normal(size)
    weight = rng.gamma(3, size=size) * (rng.random(size) > 0.1)
    return make_trial(markers, arm, outcome, weight=weight, threshold=threshold)


def statsmodels_fit(trial, weight):
    design, family = (
        sm.add_constant(trial.markers),
        sm.families.Binomial() if trial.link.logistic else sm.families.Gaussian(),
    )
    arms = ((trial.arm == arm) & (weight > 0) for arm in range(trial.arms))
    fits = [sm.GLM(trial.outcome[own], design[own], family, var_weights=weight[own]).fit(tol=1e-13) for own in arms]
    return np.column_stack([fit.predict(design) for fit in fits])


def test_the_branch_free_functions_match_numpy():
    each = njit(lambda x, y: (exp(x), vector_expit(x / 20), log(y), inverse_cube_root(y)))
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-690, 690, 2000), np.exp(rng.uniform(-690, 690, 2000))
    found = np.array([each(*pair) for pair in zip(x, y, strict=True)])
    np.testing.assert_allclose(
        found, np.column_stack([np.exp(x), expit(x / 20), np.log(y), 1 / np.cbrt(y)]), rtol=2e-13
    )


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize(("size", "columns", "arms"), [(90, 1, 2), (700, 6, 3), (3000, 12, 2), (3000, 41, 2)])
def test_weighted_fit_matches_statsmodels(size, columns, arms, binary):
    trial = random_trial(size, size, columns, arms, binary)
    np.testing.assert_allclose(fit_glm(trial).predict(trial.markers), statsmodels_fit(trial, trial.weight), atol=1e-9)


@pytest.mark.parametrize(
    ("arms", "binary", "threshold", "power", "cap"),
    [(2, True, 0, 1 / 3, 500), (2, True, 0.1, 1, 20), (3, True, 0.05, 1 / 3, 500), (2, False, 0.3, 0.5, 500)],
)
def test_each_round_equals_the_plain_loop_from_the_same_weights(arms, binary, threshold, power, cap):
    trial = random_trial(1, 400, 3, arms, binary, threshold)
    path = regression_booster(trial)[0](12, power, cap)
    models = [path.average(np.array([slot]), np.ones(1)).predict(trial.markers) for slot in range(13)]
    for earlier, later in itertools.pairwise(models):
        utility = np.sort(earlier - trial.cost, axis=1)
        weight = trial.weight * np.minimum((utility[:, -1] - utility[:, -2]) ** -power, cap)
        np.testing.assert_allclose(later, statsmodels_fit(trial, weight), atol=2e-7)
    np.testing.assert_allclose(path.rule().predict(trial.markers), np.mean(models[1:], axis=0), atol=1e-12)
    np.testing.assert_allclose(path.predicted, np.mean(models[1:], axis=0), atol=1e-12)


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("precision", [4.0, 1e3, 1e6])
@pytest.mark.parametrize(("size", "columns", "arms"), [(600, 210, 2), (250, 400, 3), (430, 215, 2)])
def test_a_wide_ridge_fit_by_gradients_is_newtons(size, columns, arms, precision, binary):
    trial = random_trial(size, size, columns, arms, binary)
    scale = np.where(np.arange(columns) < 3, 50.0, 1.0)
    axes = principal_axes(trial.markers * scale)
    newtons = OutcomeModel(regress(regression_data(trial), axes, precision, scale).coefficients, trial.link).predict(
        trial.markers
    )
    found = regress_by_gradients(trial, axes, precision, scale).predict(trial.markers)
    np.testing.assert_allclose(found, newtons, atol=2e-3)


def test_a_patient_on_the_boundary_gets_the_cap_before_weights_are_normalised():
    weight = np.empty(2)
    boundary_weights(np.array([[0.5, 0.5], [0.5, 0.625]]), np.zeros(2), np.ones(2), 1 / 3, 500.0, weight)
    np.testing.assert_allclose(weight, np.array([500, 2]) / 251)


def test_boosting_stops_once_the_coefficients_do():
    assert len(regression_booster(random_trial(2))[0](500, 0.0, 500).rounds) == 1


def test_constant_and_collinear_columns_change_nothing():
    trial = random_trial(3)
    markers = np.column_stack([trial.markers, np.ones(trial.size), trial.markers @ [1, -2, 0.5]])
    padded = make_trial(markers, trial.arm, trial.outcome, weight=trial.weight)
    assert regression_booster(padded)[1]
    np.testing.assert_allclose(
        fit_glm(padded).predict(padded.markers), fit_glm(trial).predict(trial.markers), atol=1e-8
    )


@pytest.mark.parametrize("seed", range(40))
def test_tiny_separated_and_heavy_tailed_trials_give_finite_risks(seed):
    rng = np.random.default_rng(seed)
    size = int(rng.integers(6, 60))
    markers = rng.standard_cauchy((size, int(rng.integers(1, 9))))
    trial = make_trial(markers, np.arange(size) % 2, (markers[:, 0] > 0) ^ (rng.random(size) < 0.1 * (seed % 3)))
    risks = regression_booster(trial)[0](30, float(rng.choice([1 / 3, 2])), 500).rule().predict(trial.markers)
    assert ((risks >= 0) & (risks <= 1)).all()


def test_separation_is_found_and_still_gives_the_right_rule():
    marker = np.linspace(-1, 1, 200)
    arm = np.arange(200) % 2
    trial = make_trial(marker, arm, (marker > 0) == arm)
    boost, has_maximum = regression_booster(trial)
    chosen = boost(50, 1 / 3, 500).rule().predict(trial.markers).argmax(axis=1)
    assert not has_maximum
    assert (chosen == (marker > 0)).mean() > 0.98


@pytest.mark.parametrize("signal", [0.0, 0.02, 0.2])
@pytest.mark.parametrize(("size", "columns"), [(400, 250), (200, 400)])
def test_the_prior_variance_found_without_axes_is_within_a_step_of_the_exact_one(size, columns, signal):
    rng = np.random.default_rng(0)
    markers = rng.normal(size=(size, columns)) + rng.normal(size=(size, 4)) @ rng.normal(size=(4, columns)) / 2
    markers[:, -1], scale = 0.0, np.where(np.arange(columns) < 3, 50.0, 1.0)
    outcomes = signal * rng.normal(size=(2, columns)) @ (markers * scale).T + rng.normal(size=(2, size))
    scores, information = outcomes @ (markers * scale) / np.sqrt(size), np.full((2, 1), float(size))
    axes = principal_axes(markers * scale)
    exact = likeliest_prior_variance(scores @ axes.loadings, information * axes.variance)
    assert 1 / 1.5 < prior_variance_without_axes(markers, scale, scores, information) / exact < 1.5
