"""`adjust_for` sharpens the rule, and a new patient is still not asked for it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rxrule

SPEC = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "good", "evaluation": "none"}


def trial(size, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(size, 3)), columns=["a", "b", "own"]).assign(arm=rng.permutation(size) % 2)
    return frame.assign(before=frame.own + 0.5 * frame.b), rng


@pytest.mark.parametrize("method", ["auto", "logistic_mle", "logistic_boosting", "tree_boosting"])
@pytest.mark.slow
def test_a_strong_baseline_measurement_helps_as_much_as_it_would_as_a_marker(method):
    errors = {"adjusted": [], "marker": []}
    for seed in range(3):
        frame, rng = trial(400, seed)
        frame["y"] = rng.normal(3 * frame.before + frame.arm * frame.a)
        for name, columns in (("adjusted", {"adjust_for": ["before"]}), ("marker", {"markers": ["a", "b", "before"]})):
            model = rxrule.fit(frame, method=method, **SPEC | {"markers": ["a", "b"]} | columns)
            errors[name].append(np.mean((model.recommend(frame[model.card.spec.markers]).benefit - frame.a) ** 2))
    assert np.sqrt(np.mean(errors["adjusted"]) / np.mean(errors["marker"])) < 1.2


@pytest.mark.parametrize("method", ["auto", "logistic_mle"])
def test_risks_stay_those_of_all_patients_with_the_same_markers(method, tmp_path):
    frame, rng = trial(5000, 0)
    frame["y"] = 1 * (rng.random(5000) < expit(2 * frame.before + frame.arm * frame.a))
    rxrule.fit(frame, method=method, markers=["a", "b"], adjust_for=["before"], **SPEC).save(tmp_path / "model")
    new = frame[["a", "b"]][:200]
    advice = rxrule.load(tmp_path / "model").recommend(new)
    truth = expit(2 * rng.normal(size=(4000, 1)) + (new.b + new.a).to_numpy()).mean(axis=0)
    assert np.abs(advice.expected_1 - truth).mean() < 0.025


def test_a_column_that_explains_nothing_leaves_the_rule_alone():
    frame, rng = trial(400, 0)
    frame["y"] = rng.normal(frame.b + frame.arm * frame.a)
    plain, adjusted = (
        rxrule.fit(frame, method="logistic_mle", markers=["a", "b"], adjust_for=columns, **SPEC).recommend(frame)
        for columns in ([], ["own"])
    )
    pd.testing.assert_frame_equal(plain, adjusted)
