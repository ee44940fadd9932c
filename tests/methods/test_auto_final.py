"""The long chain behind a stored `auto` model, the folds that it leaves out, and its model of the hazard."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import multivariate_normal

import rxrule
from rxrule.evaluation.cross_fit import repeats_needed
from rxrule.methods.auto import average
from rxrule.methods.auto.clusters import Clusters
from rxrule.methods.auto.method import METHOD, AutoOptions
from tests.support import make_trial

SPEC = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "bad", "markers": ["a", "b", "c"]}


def patients(size, rng):
    return pd.DataFrame(rng.normal(size=(size, 3)), columns=list("abc")).assign(arm=rng.permutation(size) % 2)


def weak_trial(size=300, seed=0):
    rng = np.random.default_rng(seed)
    frame = patients(size, rng)
    return frame.assign(y=1 * (rng.random(size) < expit(0.6 * frame.b - 0.5 * frame.arm * frame.a)))


@pytest.mark.parametrize("cluster_size", [1, 4])
def test_leaving_a_fold_out_matches_the_normal_linear_model_fitted_without_it(cluster_size):
    rng, size = np.random.default_rng(0), 48
    design, prior, outcome = rng.normal(size=(3, size)), np.array([0.5, 2.0, 1.0]), rng.normal(size=size)
    cluster, curvature, reference = np.arange(size) // cluster_size, rng.uniform(0.5, 2, size), rng.normal(size=size)
    likelihood = Clusters(cluster, cluster % 2).likelihood(
        curvature, curvature * outcome, reference, np.ones(size), rng
    )
    fold = np.array([cluster % 3, 3 + cluster // (4 // cluster_size) % 3])
    means, log_weights = likelihood.without_folds(np.vstack([design, reference]), prior, fold, 6)

    noise = np.linalg.inv([likelihood.times(column) for column in np.eye(size)])
    marginal = noise + design.T @ np.diag(1 / prior) @ design

    def log_density(rows, mean, covariance):
        return multivariate_normal(mean[rows], covariance[np.ix_(rows, rows)]).logpdf(outcome[rows])

    for number in range(6):
        held_out = (fold == number).any(axis=0)
        weighted = design[:, ~held_out] @ np.linalg.inv(noise[np.ix_(~held_out, ~held_out)])
        solved = np.linalg.solve(weighted @ design[:, ~held_out].T + np.diag(prior), weighted @ outcome[~held_out])
        np.testing.assert_allclose(means[number], solved, atol=1e-9)
        predictive = log_density(held_out | True, 0 * outcome, marginal) - log_density(~held_out, 0 * outcome, marginal)
        assert log_weights[number] == pytest.approx(log_density(held_out, reference, noise) - predictive)


@pytest.mark.slow
def test_the_rule_without_a_fold_forgets_its_patients_as_a_real_refit_does():
    frame, fold = weak_trial(), np.arange(300)[None] % 10
    trial = make_trial(frame[list("abc")].to_numpy(), frame.arm.to_numpy(), frame.y.to_numpy())
    fitted = METHOD.fit_final(trial, AutoOptions(), 0, fold, lambda done: None)
    reweighted, refitted = np.empty((2, 300))
    for number, rule in enumerate(fitted.without_fold):
        rows = np.flatnonzero(fold[0] == number)
        refit = METHOD.fit(trial.take(np.flatnonzero(fold[0] != number)), AutoOptions(), number).rule
        for into, each in ((reweighted, rule), (refitted, replace(refit, averaged=False))):
            into[rows] = each.predict(trial.markers[rows])[np.arange(30), trial.arm[rows]]
    seen = replace(fitted.rule, averaged=False).predict(trial.markers)[np.arange(300), trial.arm]
    error = {name: np.mean((trial.outcome - each) ** 2) for name, each in enumerate((seen, reweighted, refitted))}
    assert abs(error[1] - error[2]) < 0.25 * (error[2] - error[0])


@pytest.mark.slow
def test_folds_that_reweighting_cannot_forget_are_refitted(monkeypatch):
    frame = weak_trial(200)
    quick = rxrule.fit(frame, repeats=2, **SPEC).evaluation
    monkeypatch.setattr(average, "FEWEST_EFFECTIVE_DRAWS", np.inf)
    slow = rxrule.fit(frame, repeats=2, **SPEC).evaluation
    assert (quick.folds, slow.folds) == (10, 10)
    assert quick.value.estimate != slow.value.estimate == pytest.approx(quick.value.estimate, abs=0.03)
    assert rxrule.fit(frame[:60], repeats=6, **SPEC).evaluation.folds == 5


def test_another_seed_moves_benefits_by_a_small_share_of_their_uncertainty():
    frame = weak_trial()
    models = [rxrule.fit(frame, evaluation="none", seed=seed, **SPEC) for seed in range(3)]
    advice = [model.recommend(frame) for model in models]
    posterior_sd = (advice[0].upper - advice[0].benefit) / average.DEVIATIONS
    noise = np.sqrt(np.var([each.benefit for each in advice], axis=0, ddof=1).mean() / np.mean(posterior_sd**2))
    assert noise < 0.07
    stated = [model.card.details["convergence"] for model in models]
    assert np.mean([each["seed_noise"] for each in stated]) == pytest.approx(noise, abs=0.025)
    assert all(1 <= each["r_hat"] < 1.03 for each in stated)


def test_risks_are_averaged_and_not_log_odds():
    frame = weak_trial(80)
    trial = make_trial(frame[list("abc")].to_numpy(), frame.arm.to_numpy(), frame.y.to_numpy())
    rule = METHOD.fit(trial, AutoOptions(), 0).rule
    draws, linear = [], replace(rule, logistic=False, averaged=False)
    for start, end in zip(rule.draw_starts, rule.draw_starts[1:], strict=False):
        terms, coefficients = (
            rule.terms[:, rule.draw_terms[start:end]].copy(),
            rule.draw_coefficients[:, start:end].copy(),
        )
        draws.append(replace(linear, terms=terms, coefficients=coefficients).predict(trial.markers))
    centre = linear.predict(trial.markers)
    np.testing.assert_allclose(rule.predict(trial.markers), expit(draws - np.mean(draws, axis=0) + centre).mean(axis=0))


@pytest.mark.parametrize("outcome_is", ["bad", "good"])
def test_the_risk_by_a_horizon_is_right_where_hazards_cross_and_most_patients_are_censored(outcome_is):
    rng = np.random.default_rng(0)
    frame = patients(4000, rng)
    # Like surgery: more early events, and fewer late ones.
    power, rate = np.where(frame.arm, 0.5, 2.0), np.exp(0.6 * frame.b) * np.where(frame.arm, 0.6, 1.0)
    time, leaving = (rng.exponential(size=4000) / rate) ** (1 / power), rng.uniform(0, 1.4, 4000)
    frame = frame.assign(y=1 * (time < leaving), time=np.minimum(time, leaving))
    model = rxrule.fit(frame, event=1, time="time", horizon=1, evaluation="none", **SPEC | {"outcome_is": outcome_is})
    advice = model.recommend(frame[:500])
    assert model.card.details["link"] == "hazard"
    for arm, scale in ((0, 1.0), (1, 0.6)):
        assert np.abs(advice[f"expected_{arm}"] - 1 + np.exp(-scale * np.exp(0.6 * frame.b[:500]))).mean() < 0.03


@pytest.mark.parametrize("visits", [1, 2, 6])
def test_the_risk_by_a_horizon_is_right_where_events_are_found_only_at_a_few_visits(visits):
    rng = np.random.default_rng(0)
    x, arm = rng.normal(size=1500), rng.integers(0, 2, 1500)
    time = rng.exponential(1 / (0.55 * np.exp(0.4 * x - 0.7 * arm)))
    found_at = np.ceil(time * visits / 2) * 2 / visits
    frame = pd.DataFrame({"x": x, "arm": arm, "visit": found_at.clip(max=4), "ill": 1 * (time < 4)})
    spec = {"treatment": "arm", "control": 0, "outcome": "ill", "event": 1, "outcome_is": "bad", "markers": ["x"]}
    model = rxrule.fit(frame, **spec, time="visit", horizon=2, evaluation="none")
    risks = model.recommend(frame, intervals=False)[["expected_0", "expected_1"]].mean().tolist()
    assert risks == pytest.approx([np.mean(time[arm == each] < 2) for each in (0, 1)], abs=0.025)


def test_large_trials_repeat_the_cross_fit_less():
    assert [repeats_needed(8, units) for units in (100, 5000, 10_000, 10**6)] == [8, 8, 4, 2]
