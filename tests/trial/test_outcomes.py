import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.errors import InputError

SPEC = {"treatment": "arm", "control": "a", "outcome": "y", "outcome_is": "bad", "markers": "age"}
SPEC |= {"method": "logistic_mle", "evaluation": "none"}


def fit(outcomes, arms="ab", **changes):
    rng = np.random.default_rng(0)
    trial = pd.DataFrame({"age": rng.normal(size=240), "time": rng.integers(1, 10, 240)})
    trial = trial.assign(
        arm=np.resize(list(arms), 240), y=pd.Series(outcomes).sample(240, replace=True, random_state=0).array
    )
    return rxrule.fit(trial, **SPEC | changes).card


@pytest.mark.parametrize("outcomes", [[0, 1], [True, False], ["Yes", "No"]])
def test_an_obvious_coding_needs_no_event(outcomes):
    assert fit(outcomes).data.outcome.type == "binary"


@pytest.mark.parametrize("outcomes", [[1, 2], ["alive", "dead"], [0, 1, 9], [1, 2, 3, 4]])
def test_any_other_coding_is_not_guessed(outcomes):
    with pytest.raises(InputError, match="`event`"):
        fit(outcomes)


@pytest.mark.parametrize(
    ("outcomes", "code"), [(range(7), 9), (range(30), 99), (np.linspace(0, 200, 30), 999), (range(12), -9)]
)
def test_a_code_for_unknown_is_not_taken_for_an_amount(outcomes, code):
    with pytest.raises(InputError, match=f"has {code} in row"):
        fit([*outcomes, code])
    assert fit([*outcomes, code], missing={"y": code}).data.left_out_because["no_outcome"] > 0
    assert fit([*outcomes, code], columns={"y": {"limits": [-9, 999]}}).data.left_out == 0


@pytest.mark.parametrize("outcomes", [range(10), range(80, 100), range(-9, 9)])
def test_a_nine_among_its_neighbours_is_an_amount(outcomes):
    assert fit(list(outcomes)).data.outcome.type == "continuous"


def test_a_third_status_is_never_censored_unawares():
    timed = {"time": "time", "horizon": 5, "event": "relapse"}
    with pytest.raises(InputError, match="`censored`"):
        fit(["relapse", "death", "alive"], **timed)
    timed["competing"] = "neutral"
    competing, censored = (fit(["relapse", "death", "alive"], censored=c, **timed) for c in ("alive", "alive,death"))
    assert "competing" in competing.warnings[0]
    assert competing.data.arms["a"].mean < censored.data.arms["a"].mean


def test_rows_without_an_arm_or_an_outcome_are_counted():
    data = fit([0, 1, np.nan], arms=["a", "b", None]).data
    assert data.left_out_because["no_arm"] == 80
    assert [arm.patients + arm.left_out for arm in data.arms.values()] == [80, 80]


def test_a_stray_label_is_refused_but_a_small_third_arm_of_a_large_study_is_not():
    with pytest.raises(InputError, match="too few for an arm"):
        fit([0, 1], arms="ab" * 59 + "c")
    rng = np.random.default_rng(0)
    trial = pd.DataFrame({"arm": np.repeat(list("abc"), [3000, 3000, 60]), "age": rng.normal(size=6060)})
    assert rxrule.fit(trial.assign(y=rng.normal(size=6060)), **SPEC).arms == ["a", "b", "c"]
