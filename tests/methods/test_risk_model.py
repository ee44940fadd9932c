from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.special import expit, logit

import rxrule
from rxrule.methods.risk_model import RiskOptions, fit
from tests.support import make_trial


def draw(effect, size=4000, seed=0, arms=2, weight=None):
    """`effect` is the last arm's log odds ratio, as a function of the baseline log-odds."""
    rng = np.random.default_rng(seed)
    markers, arm = rng.normal(size=(size, 3)), rng.integers(0, arms, size)
    score = 0.5 + markers @ [1.0, -0.6, 0.0]
    return make_trial(markers, arm, rng.random(size) < expit(score + (arm == arms - 1) * effect(score)), weight=weight)


def test_a_constant_effect_is_statsmodels_weighted_regression_on_arm_with_the_score_as_offset():
    trial = draw(lambda score: 0.5, arms=3, weight=np.random.default_rng(1).uniform(0.5, 2, 4000))
    rule = fit(trial, RiskOptions(relative_effect="constant"), 0).rule
    score, design = rule.baseline.score(trial.markers), np.eye(3)[trial.arm]
    expected = sm.GLM(trial.outcome, design, sm.families.Binomial(), offset=score, var_weights=trial.weight).fit()
    np.testing.assert_allclose(logit(rule.predict(trial.markers)), score[:, None] + expected.params, atol=1e-3)


def test_the_risk_score_is_blind_to_arm():
    trial = draw(lambda score: 0.5)
    plain, shuffled = (fit(each, RiskOptions(), 0) for each in (trial, replace(trial, arm=trial.arm[::-1].copy())))
    assert plain.details["risk_score"] == shuffled.details["risk_score"]


@pytest.mark.parametrize(
    ("effect", "shape"),
    [
        (lambda score: 0.4 + 0 * score, "constant"),
        (lambda score: 0.3 - 0.6 * score, "linear"),
        (lambda score: 0.6 - 0.35 * (score - 0.5) ** 2, "smooth"),
    ],
)
def test_the_shape_of_the_relative_effect_is_found(effect, shape):
    trial = draw(effect, 10_000)
    fitted, score = fit(trial, RiskOptions(), 0), 0.5 + trial.markers @ [1.0, -0.6, 0.0]
    benefit = np.diff(fitted.rule.predict(trial.markers))[:, 0]
    assert fitted.details["relative_effect"] == shape
    assert np.abs(benefit - (expit(score + effect(score)) - expit(score))).mean() < 0.025


def test_a_constant_effect_is_seldom_called_varying():
    fits = (fit(draw(lambda score: 0.3, 600, seed), RiskOptions(), 0) for seed in range(60))
    assert sum(fitted.details["relative_effect"] != "constant" for fitted in fits) <= 9


def test_with_a_threshold_tpa_goes_to_the_patients_at_highest_risk(data_folder):
    """In quarters of a logistic risk, tPA's observed benefit is 0.16, 0.58, 0.93 and 2.69 points (statsmodels)."""
    trial = pd.read_csv(data_folder / "gusto.csv.xz").query("tx != 'SK+tPA'")
    spec = {"treatment": "tx", "control": "SK", "outcome": "day30", "outcome_is": "bad", "evaluation": "none"}
    model = rxrule.fit(trial, markers="age,Killip,sysbp,pulse,miloc,pmi", method="risk_model", threshold=0.01, **spec)
    advice = model.recommend(trial)
    by_quarter = advice.groupby(pd.qcut(advice["expected_SK"], 4))["benefit"].mean()
    np.testing.assert_allclose(100 * by_quarter, [0.16, 0.58, 0.93, 2.69], atol=0.2)
    assert (advice["rule_choice"][advice["expected_SK"].between(0.06, 0.9)] == "tPA").all()
    assert (advice["rule_choice"][advice["expected_SK"] < 0.05] == "SK").all()
