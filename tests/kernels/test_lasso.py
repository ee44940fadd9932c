from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from statsmodels.regression.linear_model import WLS

from rxrule.methods.shared.lasso import Lasso, fit_lasso
from rxrule.methods.shared.regression import RegressionOptions, set_up_regression
from tests.support import make_trial


def sparse_trial(size, columns, *, arms=2, binary=True, weighted=False):
    """The first marker is prognostic, and the second says who benefits from arm 1."""
    rng = np.random.default_rng(0)
    markers, arm = rng.normal(size=(size, columns)), np.arange(size) % arms
    predictor = markers[:, 0] + np.where(arm == 1, 1.2, -1.2) * markers[:, 1]
    outcome = rng.random(size) < expit(predictor) if binary else predictor + rng.normal(size=size)
    weight = rng.exponential(size=size) * (rng.random(size) > 0.1) if weighted else None
    return make_trial(markers, arm, outcome, weight=weight)


def by_library(trial, markers, weight, penalty):
    """Patients by arms, from scikit-learn or statsmodels on the model written out in full."""

    def design(arm):
        member = np.eye(trial.arms)[arm]
        contrasts = ((member - trial.share) / np.sqrt(trial.share * (1 - trial.share))).T[int(trial.arms == 2) :]
        return np.hstack([member, markers, *(markers * contrast[:, None] for contrast in contrasts)])

    own, weight = design(trial.arm), weight / weight.mean()
    free = np.arange(own.shape[1]) < trial.arms
    if trial.link.logistic:
        # Stretching a column all but lifts its penalty.
        stretch, settings = np.where(free, 1e4, 1.0), {"solver": "newton-cd-gram", "tol": 1e-9, "fit_intercept": False}
        model = LogisticRegression(l1_ratio=1, alpha=penalty * trial.size, max_iter=2000, random_state=0, **settings)
        beta = model.fit(own * stretch, trial.outcome, weight).coef_[0] * stretch
    else:
        model = WLS(trial.outcome, own, weight)
        beta = model.fit_regularized(alpha=penalty * ~free, L1_wt=1, cnvrg_tol=1e-9, zero_tol=0, maxiter=300).params
    predictors = np.column_stack([design(np.full(trial.size, arm)) @ beta for arm in range(trial.arms)])
    return expit(predictors) if trial.link.logistic else predictors


@pytest.mark.parametrize(
    ("arms", "binary", "weighted"), [(2, True, False), (3, True, True), (2, False, True), (3, False, False)]
)
def test_the_fit_matches_scikit_learn_and_statsmodels(arms, binary, weighted):
    trial = sparse_trial(150, 12, arms=arms, binary=binary, weighted=weighted)
    lasso = Lasso.empty(trial, trial.weight).at(0.04)
    assert 2 <= np.count_nonzero(lasso.slopes) < lasso.slopes.size
    expected = by_library(trial, trial.markers, trial.weight, 0.04)
    assert lasso.boost(0, 0, 1).rule().predict(trial.markers) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("arms", [2, 3])
def test_boosting_averages_lassos_weighted_by_the_gap_between_the_best_two_arms(arms):
    trial = sparse_trial(150, 12, arms=arms, weighted=True)
    lasso = Lasso.empty(trial, trial.weight).at(0.05)
    rounds = [by_library(trial, trial.markers, trial.weight, 0.05)]
    for _ in range(2):
        gap = np.diff(np.sort(rounds[-1]))[:, -1]
        rounds.append(
            by_library(trial, trial.markers[:, lasso.selected], trial.weight * np.minimum(gap ** (-1 / 3), 3), 0.05)
        )
    assert lasso.boost(2, 1 / 3, 3).rule().predict(trial.markers) == pytest.approx(
        np.mean(rounds[1:], axis=0), abs=2e-3
    )


@pytest.mark.parametrize("binary", [True, False])
def test_the_two_markers_that_matter_are_found_among_2000(binary):
    model = set_up_regression(sparse_trial(400, 2000, binary=binary), RegressionOptions(), 0)
    assert set(model.details["selected"][:2]) == {"Y1", "Y2"}
    assert model.details["selected_interactions"][0] == "Y2"
    assert "lasso" in model.warnings[0]
    assert not model.intervals


def test_an_ordinary_trial_keeps_maximum_likelihood():
    assert set_up_regression(sparse_trial(400, 15), RegressionOptions(), 0).details["estimator"] == "maximum_likelihood"


def test_folds_of_a_trial_just_large_enough_for_the_plain_fit_get_it_too():
    trial = sparse_trial(260, 30, binary=False)
    parts = [trial, *(trial.take(training) for training, _ in trial.folds(5, np.random.default_rng(0)))]
    assert {set_up_regression(part, RegressionOptions(), 0).details["estimator"] for part in parts} == {
        "maximum_likelihood"
    }


def test_no_arm_is_the_reference():
    trial = sparse_trial(150, 12, arms=3)
    turned = replace(trial, arm=(trial.arm + 1) % 3)
    first, second = (Lasso.empty(one, one.weight).at(0.04).boost(0, 0, 1).rule() for one in (trial, turned))
    assert first.predict(trial.markers) == pytest.approx(second.predict(trial.markers)[:, [1, 2, 0]], abs=1e-3)


def test_awkward_resamples_give_finite_risks():
    trial = sparse_trial(40, 50)
    for awkward in (
        trial.take(np.arange(3)),
        trial.take(np.array([0, 0, 0, 0])),
        replace(trial, outcome=trial.outcome * trial.arm),
        replace(trial, outcome=1.0 * (trial.markers[:, 0] > 0)),
        replace(trial, adjustment=1.0 * trial.arm),
        replace(trial, markers=0 * trial.markers),
        replace(trial, markers=np.ascontiguousarray(trial.markers[:, np.arange(50) % 2])),
    ):
        risks = fit_lasso(awkward, 0).boost(20, 1 / 3, 500).rule().predict(trial.markers)
        assert ((risks >= 0) & (risks <= 1)).all()


def test_a_stored_rule_cannot_name_a_column_that_does_not_exist():
    rule = fit_lasso(sparse_trial(150, 12), 0).boost(0, 0, 1).rule()
    rule.check(12, 2)
    with pytest.raises(ValueError, match="does not exist"):
        replace(rule, columns=rule.columns + 12).check(12, 2)
