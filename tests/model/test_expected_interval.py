"""The interval of each arm's expected outcome."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import rxrule

SPEC = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "bad", "markers": ["a", "b"], "repeats": 2}
PATIENTS = pd.DataFrame({"a": [-1.5, 0.0, 1.0], "b": [0.5, 0.0, -1.0]})


def trial(family, size=600, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.normal(size=size), "b": rng.normal(size=size), "arm": np.arange(size) % 2})
    predictor = 0.7 * frame.a + 0.5 * frame.arm * frame.b - 1
    outcomes = {
        "binary": rng.binomial(1, expit(predictor)),
        "count": rng.poisson(np.exp(predictor)),
        "continuous": 10 * rng.normal(predictor),
    }
    return frame.assign(y=outcomes[family])


def ends(advice, arm):
    return advice[[f"outcome_lower_{arm}", f"outcome_upper_{arm}"]].to_numpy()


@pytest.mark.parametrize(
    ("family", "regression"), [("binary", smf.logit), ("count", smf.poisson), ("continuous", smf.ols)]
)
def test_a_regressions_interval_is_close_to_statsmodels(family, regression):
    frame, named = trial(family), None if family == "binary" else family
    model = rxrule.fit(frame, **SPEC | {"repeats": 20}, method="logistic_mle", outcome_type=named)
    advice, theirs = model.recommend(PATIENTS), regression("y ~ arm * (a + b)", frame).fit(disp=0)
    for arm in (0, 1):
        interval = theirs.get_prediction(PATIENTS.assign(arm=arm)).conf_int()
        assert (np.abs(ends(advice, arm) - interval) < 0.15 * np.diff(interval)).all()


@pytest.mark.parametrize("method", ["auto", "logistic_mle", "aipwe"])
def test_one_patient_and_a_table_have_the_same_interval_wherever_the_benefit_has_one(method):
    model = rxrule.fit(trial("binary", 200), **SPEC, method=method)
    advice, answer = model.recommend(PATIENTS), model.answer(PATIENTS.iloc[0].to_dict())
    assert (answer["expected_interval"] is None) == (answer["interval"] is None) == (method == "aipwe")
    for arm, (low, high) in (answer["expected_interval"] or {}).items():
        assert 0 < low < answer["expected"][arm] < high < 1
        assert ends(advice, arm)[0] == pytest.approx([low, high])
    assert np.isnan(ends(model.recommend(PATIENTS, intervals=False), 0)).all()


def test_an_outcome_held_at_its_limit_is_not_called_certain():
    frame = trial("continuous")
    model = rxrule.fit(frame.assign(y=frame.y.clip(0)), **SPEC, method="logistic_mle")
    advice = model.recommend([{"a": -2.5, "b": 0}])
    assert min(advice.expected_0[0], advice.expected_1[0]) == 0
    for arm in (0, 1):
        low, high = ends(advice, arm)[0]
        assert 0 <= low < high - 0.2
