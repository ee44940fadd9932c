"""What `ipwe`, `aipwe` and `owl` must all do."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.methods.registry import METHODS
from rxrule.rules.scores import KernelScore, LinearScore, RandomFeatures
from tests.support import make_trial

each_method = pytest.mark.parametrize("method", ["ipwe", "aipwe", "owl"])


def fit(method, trial, **options):
    return METHODS[method].fit(trial, METHODS[method].options(**options), 0)


def treated(method, trial, **options):
    return fit(method, trial, **options).rule.predict(trial.markers)[:, 1] > 0


def draw(size, columns=2, seed=0):
    """Treatment adds the first marker to the outcome."""
    rng = np.random.default_rng(seed)
    markers, arm = rng.normal(size=(size, columns)), rng.integers(2, size=size)
    return markers, arm, markers[:, 1] + arm * markers[:, 0] + 0.5 * rng.normal(size=size)


@each_method
@pytest.mark.parametrize("threshold", [0.0, 0.6])
def test_patients_are_treated_where_the_benefit_exceeds_the_threshold(method, threshold):
    markers, arm, outcome = draw(4000)
    trial = make_trial(markers, arm, outcome, threshold=threshold)
    assert np.mean(treated(method, trial) == (markers[:, 0] > threshold)) > 0.9


@each_method
def test_case_weights_decide_between_two_groups_that_disagree(method):
    markers, arm, outcome = draw(4000)
    contrary = np.arange(4000) >= 1500
    outcome[contrary] *= -1
    trial = make_trial(markers, arm, outcome, weight=np.where(contrary, 0.05, 2.5))
    assert np.mean(treated(method, trial) == (markers[:, 0] > 0)) > 0.9


@each_method
def test_an_outcome_with_no_weight_cannot_change_the_rule(method):
    trial = make_trial(*draw(400), weight=np.arange(400) % 3 > 0)
    altered = replace(trial, outcome=np.where(trial.weight > 0, trial.outcome, 7.0))
    assert (treated(method, trial) == treated(method, altered)).all()


@each_method
@pytest.mark.parametrize("rounded", [False, True])
def test_the_outcomes_origin_and_units_do_not_change_the_rule(method, rounded):
    markers, arm, outcome = draw(300)
    outcome = outcome.round() if rounded else outcome
    first = fit(method, make_trial(markers, arm, outcome, threshold=0.2))
    second = fit(method, make_trial(markers, arm, 37 * outcome - 1000, threshold=7.4))
    assert first.rule.coefficients == pytest.approx(second.rule.coefficients, abs=1e-6)


@each_method
def test_the_same_seed_gives_the_same_rule(method):
    trial = make_trial(*draw(300, 6))
    assert fit(method, trial).details == fit(method, trial).details


@each_method
def test_the_reported_coefficients_give_the_score_from_the_datas_own_units(method):
    markers, arm, outcome = draw(300)
    markers = markers * [12, 0.01] + [60, -3]
    trial = make_trial(markers, arm, outcome)
    fitted = fit(method, trial)
    by_hand = fitted.details["intercept"] + markers @ list(fitted.details["coefficients"].values())
    assert by_hand == pytest.approx(fitted.rule.predict(trial.markers)[:, 1], abs=1e-9)


@each_method
def test_one_useful_marker_among_2000_is_used(method):
    markers, arm, outcome = draw(400, 2000)
    coefficients = fit(method, make_trial(markers, arm, outcome + 2 * arm * markers[:, 0])).rule.coefficients
    assert np.argmax(coefficients[1:]) == 0


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("ipwe", {}),
        ("ipwe", {"centre": False, "most_columns": 20}),
        ("aipwe", {}),
        ("owl", {}),
        ("owl", {"weights": "outcome"}),
        ("owl", {"kernel": "gaussian", "waves": 10}),
        ("owl", {"solver": "pegasos", "n_iter": 50}),
    ],
)
@pytest.mark.filterwarnings("error")
def test_a_degenerate_resample_still_gives_a_sound_rule(method, options):
    for seed in range(80):
        rng = np.random.default_rng(seed)
        columns = rng.integers(1, 9)
        markers = rng.integers(0, rng.integers(1, 4), (24, columns))
        outcome = rng.random(24) < rng.choice([0, 0.1, 0.5, 1]) if seed % 2 else rng.normal(size=24)
        trial = make_trial(np.c_[markers, markers[:, 0]], np.arange(24) % 2, outcome, weight=np.arange(24) % 4 < 3)
        resample = trial.take(np.r_[0, rng.integers(24, size=rng.integers(0, 24))])
        fitted = fit(method, resample, **options)
        fitted.rule.check(columns + 1, 2)
        json.dumps(fitted.details, allow_nan=False)


@pytest.mark.parametrize(
    "rule",
    [
        LinearScore(np.zeros(2)),
        LinearScore(np.array([0, 1, np.nan])),
        KernelScore(RandomFeatures(np.zeros((3, 4))), LinearScore(np.zeros(9))),
        KernelScore(RandomFeatures(np.zeros((2, 4))), LinearScore(np.zeros(5))),
    ],
)
def test_a_damaged_score_is_refused(rule):
    with pytest.raises(ValueError, match=r"slope|frequencies"):
        rule.check(2, 2)


@each_method
@pytest.mark.parametrize("many", [False, True])
def test_most_patients_are_recommended_indomethacin(method, many, data_folder):
    frame = pd.read_csv(data_folder / "indo_rct.csv")
    baseline = [name for name in frame if name not in ("id", "rx", "outcome", "bleed")]
    model = rxrule.fit(
        frame,
        treatment="rx",
        control="0_placebo",
        outcome="outcome",
        event="1_yes",
        outcome_is="bad",
        markers=baseline if many else ["age", "risk", "gender", "sod"],
        method=method,
        evaluation="none",
    )
    assert (model.recommend(frame).recommendation == "1_indomethacin").mean() > 2 / 3
