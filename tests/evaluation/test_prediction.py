"""The accuracy of held-out predictions, against scikit-learn, statsmodels, brute force and known truths."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import rxrule
from rxrule.cohort.sampling import Sampling
from rxrule.evaluation.prediction.calibration import calibration_slope
from rxrule.evaluation.prediction.discrimination import c_for_benefit, c_statistic
from rxrule.evaluation.prediction.observed import Observed
from rxrule.outcomes.link import IDENTITY, LOG, LOGIT

SPEC = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "bad", "markers": ["a", "b"]}
QUICK = SPEC | {"method": "logistic_mle", "repeats": 2}


def observed(outcome, arm=None, weight=None):
    size = len(outcome)
    arm, weight = np.arange(size) % 2 if arm is None else arm, np.ones(size) if weight is None else weight
    return Observed(arm, outcome.astype(float), weight, np.ones(size), Sampling.independent(size))


def one_fold(size):
    return [[np.arange(size)]]


def brute_force(prediction, outcome):
    higher = outcome[:, None] > outcome
    return (np.sign(prediction[:, None] - prediction)[higher].mean() + 1) / 2


def trial(size, seed, strength=1.0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(size=size), "b": rng.normal(size=size), "arm": np.arange(size) % 2})
    frame["predictor"] = strength * (frame.a + frame.arm * frame.b) - 0.5
    return frame.assign(y=rng.binomial(1, expit(frame.predictor))), rng


def test_the_c_statistic_of_an_event_is_scikit_learns_weighted_area():
    rng = np.random.default_rng(0)
    risk, weight = rng.random(300).round(1), rng.exponential(size=300)
    event = rng.binomial(1, risk)
    found = c_statistic(risk[None], one_fold(300), observed(event, weight=weight), 1.0)
    assert found.estimate == pytest.approx(roc_auc_score(event, risk, sample_weight=weight))


def test_the_c_statistic_of_an_amount_counts_every_pair():
    rng = np.random.default_rng(1)
    predicted = rng.normal(size=200).round(1)
    amount = (predicted + rng.normal(size=200)).round(1)
    found = c_statistic(predicted[None], one_fold(200), observed(amount), 1.0)
    assert found.estimate == pytest.approx(brute_force(predicted, amount))


def test_with_equal_arms_the_c_for_benefit_is_the_papers():
    rng = np.random.default_rng(2)
    benefit, arm = rng.normal(size=200), np.arange(200) % 2
    good = rng.binomial(1, expit(arm * benefit))
    control, treated = (np.flatnonzero(arm == side)[np.argsort(benefit[arm == side])] for side in (0, 1))
    found = c_for_benefit(benefit[None, :, None], one_fold(200), observed(good), 1.0)
    assert found.estimate == pytest.approx(
        brute_force(benefit[control] + benefit[treated], good[treated] - good[control])
    )


@pytest.mark.parametrize("treated", [0.5, 0.2])
def test_the_intervals_are_as_wide_as_the_figures_vary(treated):
    rng, found = np.random.default_rng(3), []
    for _ in range(200):
        benefit, arm = rng.normal(size=400), rng.binomial(1, treated, 400)
        chance = expit(arm * benefit)
        seen = observed(rng.binomial(1, chance), arm)
        figures = (
            c_for_benefit(benefit[None, :, None], one_fold(400), seen, 1.0),
            c_statistic(chance[None], one_fold(400), seen, 1.0),
        )
        found.append([(figure.estimate, (figure.upper - figure.lower) / 3.92) for figure in figures])
    estimates, errors = np.transpose(found)
    assert errors.mean(axis=1) == pytest.approx(estimates.std(axis=1), rel=0.15)


@pytest.mark.parametrize("link", [LOGIT, IDENTITY, LOG], ids=lambda link: link.name)
def test_the_slope_and_its_error_are_statsmodels(link):
    rng = np.random.default_rng(4)
    predictor = rng.normal(size=1000)
    mean = link.mean(0.6 * predictor)
    outcome = rng.binomial(1, mean) if link.logistic else rng.poisson(mean) if link.log_sign else rng.normal(mean)
    theirs = sm.GLM(outcome, sm.add_constant(predictor), link.statsmodels_family()).fit(cov_type="HC0")
    ours = calibration_slope(link.mean(predictor)[None], one_fold(1000), observed(outcome), link, 1.0)
    assert ours.estimate == pytest.approx(theirs.params[1], rel=1e-6)
    assert [ours.lower, ours.upper] == pytest.approx(theirs.conf_int()[1], abs=3e-3)


def test_the_slopes_error_allows_for_an_extreme_prediction_as_hc3_does():
    rng = np.random.default_rng(4)
    predicted = np.append(rng.normal(size=199), 12)
    outcome = rng.normal(predicted, 1 + np.abs(predicted))
    theirs = sm.OLS(outcome, sm.add_constant(predicted)).fit(cov_type="HC3", use_t=True)
    ours = calibration_slope(predicted[None], one_fold(200), observed(outcome), IDENTITY, 1.0)
    assert [ours.lower, ours.upper] == pytest.approx(theirs.conf_int()[1], rel=0.02)


def test_a_refits_own_level_does_not_count_against_it():
    rng = np.random.default_rng(5)
    event, folds = rng.binomial(1, 0.3, 100), np.split(np.arange(100), 5)
    others_mean = np.concatenate([np.full(20, np.delete(event, rows).mean()) for rows in folds])
    assert roc_auc_score(event, others_mean) < 0.48
    assert c_statistic(others_mean[None], [folds], observed(event), 1.0).estimate == 0.5
    assert calibration_slope(others_mean[None], [folds], observed(event), LOGIT, 1.0) is None


def test_predictions_that_separate_the_outcomes_have_no_slope_and_an_honest_c():
    risk = np.linspace(0.1, 0.9, 20)
    assert calibration_slope(risk[None], one_fold(20), observed(risk > 0.5), LOGIT, 1.0) is None
    found = c_statistic(risk[None], one_fold(20), observed(risk > 0.5), 1.0)
    assert found.lower < 0.9 and found.estimate == found.upper == pytest.approx(1)


@pytest.mark.parametrize("design", ["plain", "censored", "missing", "case_control"])
def test_a_right_model_has_the_true_c_and_a_slope_of_one(design):
    frame, rng = trial(6000, 6)
    truth, fields = roc_auc_score(frame.y, frame.predictor), {}
    if design == "censored":
        due, lost = np.where(frame.y, rng.random(6000), 2.0), rng.exponential(2.0, 6000)
        frame = frame.assign(t=np.minimum(due, lost), y=frame.y * (due < lost))
        fields = {"time": "t", "event": 1, "horizon": 1}
    elif design == "missing":
        frame["y"] = frame.y.mask(rng.random(6000) < expit(frame.a - 2.5))
    elif design == "case_control":
        frame, fields = frame.assign(w=3 - 2 * frame.y)[(frame.y == 1) | (rng.random(6000) < 1 / 3)], {"weights": "w"}
    found = rxrule.fit(frame, **QUICK | fields).evaluation.prediction
    assert found.c_statistic.lower < truth < found.c_statistic.upper
    assert found.calibration_slope.lower < 1 < found.calibration_slope.upper
    assert found.c_for_benefit.lower > 0.55 and len(found.calibration) == 10
    for point in found.calibration:
        assert point.observed.estimate == pytest.approx(point.predicted, abs=0.07)


@pytest.mark.parametrize("family", ["continuous", "count", "ordinal", "restricted_mean"])
def test_every_family_is_calibrated_on_its_own_scale(family):
    frame, rng = trial(3000, 7, strength=0.4)
    fields = {"outcome_type": family}
    if family == "continuous":
        frame["y"] = 50 + 10 * rng.normal(frame.predictor)
    elif family == "count":
        frame["days"] = rng.uniform(1, 3, 3000)
        frame["y"], fields["exposure"] = rng.poisson(frame.days * np.exp(frame.predictor)), "days"
    elif family == "ordinal":
        frame["y"], fields["order"] = rng.binomial(3, expit(frame.predictor)), [0, 1, 2, 3]
    else:
        due, lost = rng.exponential(np.exp(-frame.predictor)), rng.exponential(5.0, 3000)
        frame = frame.assign(t=np.minimum(due, lost), y=(due < lost).astype(int))
        fields = {"time": "t", "horizon": 2, "event": 1, "measure": "restricted_mean"}
    found = rxrule.fit(frame, **QUICK | fields).evaluation.prediction
    assert found.c_statistic.lower > 0.58 and found.c_for_benefit.lower > 0.5
    assert found.calibration_slope.estimate == pytest.approx(1, abs=0.1)
    predicted, seen = np.transpose([(point.predicted, point.observed.estimate) for point in found.calibration])
    assert np.abs(predicted - seen).max() < 0.2 * np.ptp(predicted)


def test_copies_within_clusters_do_not_narrow_the_intervals():
    frame = trial(600, 8)[0].assign(clinic=np.arange(600))
    once = rxrule.fit(frame, **QUICK).evaluation.prediction
    copied = rxrule.fit(pd.concat([frame] * 4, ignore_index=True), **QUICK, cluster="clinic").evaluation.prediction
    for name in ("c_statistic", "calibration_slope", "c_for_benefit"):
        one, other = getattr(once, name), getattr(copied, name)
        assert other.upper - other.lower == pytest.approx(one.upper - one.lower, rel=0.35)


def test_a_second_trial_is_judged_on_the_final_rules_risks():
    model, second = rxrule.fit(trial(500, 9)[0], **QUICK, threshold=0.1), trial(800, 10)[0]
    advice = model.recommend(second, extrapolate=True)
    risk = np.where(second.arm, advice.expected_1, advice.expected_0)
    found = model.validate(second, extrapolate=True).evaluation.prediction
    assert found.c_statistic.estimate == pytest.approx(roc_auc_score(second.y, risk))


def test_a_score_has_only_a_c_for_benefit():
    frame = trial(1500, 11)[0]
    found = rxrule.evaluate_rule(frame.assign(score=-frame.b), score="score", **SPEC).evaluation.prediction
    assert found.c_for_benefit.lower > 0.5
    assert (found.c_statistic, found.calibration_slope, found.calibration) == (None, None, [])
