"""Long tails, shared noise and sampling weights must not pass for effects."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import rxrule
from rxrule.methods.auto.clusters import Clusters
from rxrule.methods.auto.skew import on_log_scale, shared_excess
from rxrule.methods.registry import METHODS
from tests.support import make_trial

SPEC = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "bad", "markers": ["a", "b"]}
SPEC |= {"evaluation": "none"}


def fit(trial, method="auto"):
    return METHODS[method].fit(trial, METHODS[method].options(), 0).rule


def benefit_and_half_width(trial):
    expected, (half_width, _) = fit(trial).predict_with_uncertainty(trial.markers)
    return (expected[:, 1] - expected[:, 0]) * trial.unit, half_width[:, 0] * trial.unit


def with_sampling(trial, **parts):
    return replace(trial, sampling=replace(trial.sampling, **parts))


def costs(size=400, seed=0):
    rng = np.random.default_rng(seed)
    trial = pd.DataFrame({"a": rng.normal(size=size), "b": rng.normal(size=size), "arm": np.arange(size) % 2})
    mean = 1000 * np.exp(trial["a"] - 0.4 * trial["arm"])
    return trial.assign(y=mean * rng.gamma(2, 0.5, size) * (rng.random(size) < 0.8))


@pytest.mark.parametrize("method", ["auto", "logistic_mle", "logistic_boosting", "tree", "tree_boosting"])
def test_costs_are_never_expected_below_zero_and_the_benefit_is_still_their_difference(method):
    trial = costs()
    advice = rxrule.fit(trial, **SPEC, method=method).recommend(trial)
    assert (advice.filter(like="expected") >= 0).all(axis=None)
    assert advice["benefit"].to_numpy() == pytest.approx((advice["expected_0"] - advice["expected_1"]).to_numpy())
    assert advice["expected_0"].mean() == pytest.approx(trial["y"][::2].mean(), rel=0.3)


@pytest.mark.parametrize("shift", [0, -500])
def test_one_huge_cost_does_not_turn_its_whole_arm_bad(shift):
    """With the shift some amounts are negative, so they are modelled on their own scale."""
    trial, spec = costs(), SPEC | {"columns": {"y": {"type": "number"}}}
    trial["y"] += shift
    before = rxrule.fit(trial, **spec).recommend(trial)["benefit"].mean()
    trial.loc[1, "y"] = 200_000
    assert trial.groupby("arm")["y"].mean().idxmin() == 0
    model = rxrule.fit(trial, **spec)
    assert ("link" in model.card.details) == (shift == 0)
    assert model.recommend(trial)["benefit"].mean() > 0.5 * before > 0


def test_an_arm_that_causes_many_huge_costs_is_charged_with_them():
    trial = costs(2000)
    trial.loc[1:60:2, "y"] = 60_000
    model = rxrule.fit(trial, **SPEC, columns={"y": {"type": "number"}})
    assert model.recommend(trial)["benefit"].mean() < 0


@pytest.mark.parametrize("outliers", [1, 2, 10])
def test_an_arm_keeps_all_but_one_outliers_worth_of_its_excess(outliers):
    arm, excess = 1 * (np.arange(100) < 30), 1.0 * (np.arange(100) < outliers)
    shared = shared_excess(excess, np.ones(100), arm)
    assert shared.sum() == pytest.approx(outliers)
    assert shared[0] - shared[-1] == pytest.approx((outliers - 1) / 30)


def test_only_an_amount_whose_noise_is_skewed_goes_on_the_log_scale():
    rng = np.random.default_rng(0)
    marker, arm, noise = rng.lognormal(size=500), np.arange(500) % 2, rng.normal(size=500)
    assert on_log_scale(make_trial(marker, arm, np.exp(noise))) is not None
    for outcome in (10 + noise, np.exp(noise) - 1, 4 + 5 * marker + noise, np.append(10 + noise[1:], 1e4)):
        assert on_log_scale(make_trial(marker, arm, outcome)) is None


def test_the_likelihood_of_nested_clusters_is_that_of_their_whole_covariance_matrix():
    rng = np.random.default_rng(0)
    cluster, arm, curvature = rng.integers(0, 6, 80), rng.integers(0, 2, 80), rng.uniform(0.5, 2, 80)
    working, design = rng.normal(rng.normal(size=(6, 2))[cluster, arm]), rng.normal(size=(3, 80))
    clusters = Clusters(cluster, arm)
    found = clusters.likelihood(curvature, curvature * working, np.zeros(80), np.ones(80), rng)
    together = cluster[:, None] == cluster
    correlation = np.eye(80) + clusters._ratios[0] * (together & (arm[:, None] == arm)) + clusters._ratios[1] * together
    residual, root = working * np.sqrt(curvature), np.sqrt(curvature)
    scale = residual @ np.linalg.solve(correlation, residual) / (residual @ residual)
    precision = np.outer(root, root) * np.linalg.inv(scale * correlation)
    assert found.information(design) == pytest.approx(design @ precision @ design.T)
    assert found.response == pytest.approx(precision @ working)


@pytest.mark.slow
@pytest.mark.parametrize("binary", [False, True])
def test_the_shared_noise_of_twenty_clinics_is_not_taken_for_an_effect(binary):
    clinic, found = np.arange(2000) % 20, {False: [], True: []}
    for seed in range(6):
        rng = np.random.default_rng(seed)
        markers = np.column_stack([rng.normal(size=(20, 2))[clinic], rng.normal(size=2000)])
        level = 0.5 * markers[:, 2] + rng.normal(0, 0.7, 20)[clinic]
        trial = make_trial(markers, clinic % 2, rng.random(2000) < expit(level) if binary else rng.normal(level))
        for declared, given in ((False, trial), (True, with_sampling(trial, cluster=clinic))):
            benefit, half_width = benefit_and_half_width(given)
            found[declared].append([np.mean(np.abs(benefit) < half_width), np.abs(benefit).mean()])
    (_, naive_error), (covered, error) = (np.mean(found[declared], axis=0) for declared in (False, True))
    assert covered > 0.95 and error < 0.8 * naive_error


def test_a_patient_with_a_row_in_each_arm_tells_more_than_two_patients():
    rng, patient = np.random.default_rng(0), np.arange(400) // 2
    markers, arm = rng.normal(size=(200, 2))[patient], np.arange(400) % 2
    trial = make_trial(markers, arm, rng.normal(rng.normal(0, 3, 200)[patient] + 0.5 * arm))
    benefit, half_width = benefit_and_half_width(with_sampling(trial, cluster=patient))
    assert half_width.mean() < 0.6 * benefit_and_half_width(trial)[1].mean()
    assert benefit.mean() == pytest.approx(0.5, abs=0.2)


def test_the_table_has_statsmodels_cluster_robust_errors(data_folder):
    trial = pd.read_csv(data_folder / "school_awards.csv")
    spec = {"treatment": "treated", "outcome": "Bagrut_status", "markers": ["siblings"], "method": "logistic_mle"}

    def table(**fields):
        model = rxrule.fit(trial, **SPEC | spec | fields, cluster="school_id", propensity=0.5)
        return pd.DataFrame(model.card.details["coefficients"])

    formula, clusters = "Bagrut_status ~ siblings * treated", {"groups": trial["school_id"]}
    linear = smf.ols(formula, trial).fit(cov_type="cluster-crv3", cov_kwds=clusters, use_t=True)
    found = table(outcome_type="continuous")
    assert found[["lower", "upper"]].to_numpy() == pytest.approx(linear.conf_int().to_numpy())
    logistic, found = smf.logit(formula, trial).fit(cov_type="cluster", cov_kwds=clusters, disp=False), table()
    assert found["estimate"].to_numpy() == pytest.approx(logistic.params.to_numpy(), abs=1e-6)
    # CR3 is the larger, by design.
    assert (found["standard_error"] / logistic.bse.to_numpy()).between(1, 1.6).all()


@pytest.mark.parametrize("method", ["auto", "logistic_mle", "tree", "tree_boosting", "aipwe", "owl"])
def test_a_case_control_sample_with_its_weights_finds_the_cohorts_rule_and_risk(method):
    rng = np.random.default_rng(0)
    markers, arm = rng.normal(size=(20_000, 3)), np.arange(20_000) % 2
    event = rng.random(20_000) < expit(-3.5 + 0.5 * markers[:, 1] + arm * markers[:, 0])
    chance = np.where(event, 1, 0.04)
    kept = rng.random(20_000) < chance
    weight = 1 / chance[kept] / np.mean(1 / chance[kept])
    trial = with_sampling(make_trial(markers[kept], arm[kept], ~event[kept]), weight=weight)
    rule = fit(trial, method)
    predicted = rule.predict(trial.markers)
    right = (predicted[:, 1] > predicted[:, 0]) == (markers[kept, 0] < 0)
    assert np.average(right, weights=weight * np.abs(markers[kept, 0])) > 0.85
    if rule.gives_outcomes:
        assert 1 - np.average(predicted, axis=0, weights=weight).mean() == pytest.approx(event.mean(), rel=0.2)


def test_five_stacked_copies_of_each_patient_give_auto_the_answers_of_one():
    rng = np.random.default_rng(0)
    trial = pd.DataFrame(rng.normal(size=(200, 2)), columns=["a", "b"]).assign(arm=[0, 1] * 100, patient=range(200))
    trial["y"] = 1 * (rng.random(200) < expit(trial["a"]))
    stacked = pd.concat([trial.assign(b=trial["b"] + 0.1 * rng.normal(size=200)) for _ in range(5)], ignore_index=True)
    spec = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "good", "markers": ["a", "b"]}
    once, copied = (
        rxrule.fit(frame, evaluation="none", **spec, **fields).recommend(trial)
        for frame, fields in ((trial, {}), (stacked, {"cluster": "patient"}))
    )
    assert (once["expected_1"] - copied["expected_1"]).abs().mean() < 0.015
    assert (copied["upper"] - copied["lower"]).mean() == pytest.approx((once["upper"] - once["lower"]).mean(), rel=0.15)
