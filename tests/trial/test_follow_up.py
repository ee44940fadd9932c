import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.cohort.censoring import augmented_outcome, censoring_weights, fit_censoring, fit_events, outlook
from rxrule.cohort.sampling import Sampling
from rxrule.errors import InputError
from rxrule.evaluation.survival_curves import _curve
from rxrule.outcomes.follow_up import FollowUp

# Ties of every kind, at zero and at the horizon of 5. The status is 0 for censoring and 2 for a competing event.
TIME = np.array([0, 0, 1, 1, 1, 2, 2, 3, 3, 3, 4, 5, 5, 6, 7, 8.0])
STATUS = np.array([1, 0, 1, 0, 2, 1, 1, 0, 1, 2, 0, 1, 0, 1, 2, 0])
SPEC = {"treatment": "arm", "control": 0, "outcome": "status", "event": 1, "outcome_is": "bad", "time": "time"}
SPEC |= {"markers": "age", "method": "logistic_mle", "repeats": 2}


@pytest.mark.parametrize(
    ("status", "restricted_mean", "expected"),
    [
        (STATUS % 2, False, 1 - 0.5064935065),
        (STATUS % 2, True, 3.7865259740),
        (STATUS, False, 0.4508928571),
        (STATUS, True, 5 - 1.164772727),
    ],
)
def test_weighted_and_augmented_means_are_kaplan_meiers_and_aalen_johansens(status, restricted_mean, expected):
    """summary(survfit(Surv(time, status == 1) ~ 1), times = 5, rmean = 5), and with factor(status); survival 3.8."""
    follow_up, none = FollowUp(TIME, status, 5.0, restricted_mean), np.empty((len(TIME), 0))
    censoring = fit_censoring(follow_up, none)
    assert np.mean(follow_up.outcome * censoring_weights(follow_up, none, censoring)) == pytest.approx(expected)
    prospects = outlook(follow_up, none, fit_events(follow_up, none))
    assert augmented_outcome(follow_up, none, censoring, prospects).mean() == pytest.approx(expected)
    # Slices of time blur an event's date by at most half a slice.
    assert prospects[:, 0] == pytest.approx(expected, abs=0.1 if restricted_mean else 0.02)


@pytest.mark.parametrize(
    ("status", "incidence", "errors"),
    [
        (STATUS % 2, [0.0625, 0.1294643, 0.3668831, 0.4935065], [0.0605154, 0.0855661, 0.1324290, 0.1550831]),
        (STATUS, [0.0625, 0.1294643, 0.3486201, 0.4508929], [0.0605154, 0.0855661, 0.1266907, 0.1416146]),
    ],
)
def test_curves_match_survfit(status, incidence, errors):
    """The same calls, with times = c(0, 1, 3, 5)."""
    curve, places = (
        _curve(
            FollowUp(TIME, status, 5.0, False),
            replace(Sampling.independent(len(TIME)), weight=np.full(len(TIME), 2.0)),
            "a",
            "a",
        ),
        [0, 8, 24, 40],
    )
    event_free, lower = np.array(curve.event_free)[places], np.array(curve.lower)[places]
    assert 1 - event_free == pytest.approx(incidence, abs=1e-6)
    assert (event_free - lower) / 1.96 == pytest.approx(errors, abs=1e-6)
    assert np.array(curve.at_risk)[places].tolist() == [16, 14, 9, 5]


def test_augmenting_is_right_when_only_the_model_of_events_is():
    rng = np.random.default_rng(0)
    frailty = rng.normal(size=(40_000, 1))
    rates = np.exp(np.outer([0.8, 0.8, -0.5], frailty))
    times = rng.exponential(size=rates.shape) / rates
    follow_up = FollowUp(times.min(axis=0), times.argmin(axis=0), 1.0, False)
    truth = np.mean((times[1] < times[2]) & (times[1] < 1))
    none = frailty[:, :0]
    blind = fit_censoring(follow_up, none)
    prospects = outlook(follow_up, frailty, fit_events(follow_up, frailty))
    assert abs(np.mean(follow_up.outcome * censoring_weights(follow_up, none, blind)) - truth) > 0.015
    assert augmented_outcome(follow_up, none, blind, prospects).mean() == pytest.approx(truth, abs=0.006)


def small_trial(rng, size=40):
    status = np.append([0, 1], rng.random(size - 2) < rng.choice([0.3, 0.7, 1.0])).astype(int)
    time = np.append([0, 0], rng.exponential(3, size - 2).round(rng.choice([0, 1, 12])))
    return pd.DataFrame({"arm": np.arange(size) % 2, "age": rng.normal(size=size), "time": time, "status": status})


@pytest.mark.parametrize("measure", ["risk", "restricted_mean"])
@pytest.mark.slow
def test_the_longest_horizon_that_a_refusal_names_works(measure):
    for seed in range(25):
        trial = small_trial(np.random.default_rng(seed))
        with pytest.raises(InputError, match="longest") as refusal:
            rxrule.fit(trial, horizon=1000, measure=measure, **SPEC)
        longest = float(re.findall(r"is (\S+)\.$", str(refusal.value))[0])
        evaluation = rxrule.fit(trial, horizon=longest, measure=measure, **SPEC).evaluation
        assert evaluation.value.lower <= evaluation.value.upper
        assert all(np.all(np.diff(curve.event_free) <= 1e-12) for curve in evaluation.survival)


def test_an_arm_that_is_censored_at_once_supports_no_horizon():
    trial = small_trial(np.random.default_rng(0))
    trial.loc[trial["arm"] == 1, ["time", "status"]] = 0
    with pytest.raises(InputError, match="no `horizon` can be judged"):
        rxrule.fit(trial, horizon=2, **SPEC)


def test_an_arm_whose_patients_leave_early_does_not_look_safer():
    rng = np.random.default_rng(0)
    arm = np.arange(4000) % 2
    death, leaving = rng.exponential(np.where(arm, 0.8, 1.0)), rng.exponential(np.where(arm, 0.6, 20))
    trial = pd.DataFrame({"arm": arm, "age": rng.normal(size=4000), "time": np.minimum(death, leaving)})
    for measure in ("risk", "restricted_mean"):
        model = rxrule.fit(trial.assign(status=1 * (death < leaving)), horizon=1, measure=measure, **SPEC)
        assert model.evaluation.best_overall == "0"
        assert model.evaluation.share["0"] > 0.95


def test_a_curve_keeps_its_uncertainty_when_the_last_patient_has_an_event():
    curve = _curve(
        FollowUp(np.arange(1.0, 6), np.array([1, 2, 0, 1, 2]), 5.0, False), Sampling.independent(5), "a", "a"
    )
    assert curve.lower[-1] < curve.event_free[-1] - 0.3
