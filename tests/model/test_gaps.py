"""An unknown marker must not give an answer that no known value could."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.cohort import gaps
from tests.support import scenario_trial

MARKERS = ["sex", "age", "obstruct", "nodes", "differ", "extent", "surg"]
SPEC = {"treatment": "rx", "control": "Obs", "outcome": "status", "event": 1, "outcome_is": "bad", "time": "time"}
SPEC |= {"horizon": 1826, "markers": MARKERS, "evaluation": "none"}


@pytest.fixture(scope="module")
def colon(data_folder):
    return pd.read_csv(data_folder / "colon.csv").query("etype == 2")


def assert_an_unknown_grade_lies_among_the_known(model, colon):
    patients = colon[MARKERS].dropna().head(100)
    *known, unknown = (model.recommend(patients.assign(differ=grade)) for grade in (1, 2, 3, np.nan))
    risks, found = (
        np.array([each.filter(like="expected") for each in known]),
        unknown.filter(like="expected").to_numpy(),
    )
    assert ((risks.min(axis=0) - 1e-9 <= found) & (found <= risks.max(axis=0) + 1e-9)).all()
    assert "mean stands in" in unknown["warnings"].iloc[0][0]


@pytest.mark.parametrize("method", ["logistic_mle", "logistic_boosting", "auto", "tree", "tree_boosting", "adaboost"])
def test_a_gap_that_few_patients_had_gives_a_risk_between_those_of_the_known_grades(colon, method):
    assert_an_unknown_grade_lies_among_the_known(rxrule.fit(colon, method=method, categorical="differ", **SPEC), colon)


def test_a_flag_that_format_1_fitted_to_six_patients_is_not_used(colon, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(gaps, "FEWEST_GAPS", 0)
        patch.setattr(gaps, "FEWEST_EVENTS", 0)
        flagged = rxrule.fit(colon.dropna(subset="nodes"), method="logistic_mle", **SPEC)
    assert flagged.layout.names.count("differ is missing") == 1
    markers = [marker.model_copy(update={"gap_flag": None}) for marker in flagged.card.markers]
    old = replace(flagged, card=flagged.card.model_copy(update={"markers": markers}))
    assert old.layout.names == flagged.layout.names
    assert_an_unknown_grade_lies_among_the_known(old, colon)


@pytest.mark.parametrize(("gaps_by_arm", "used"), [((100, 100), True), ((200, 5), False)])
def test_the_fact_of_a_gap_is_used_only_if_every_arm_has_enough_and_the_warning_says_which(gaps_by_arm, used):
    frame, spec = scenario_trial(size=1000)
    for arm, count in enumerate(gaps_by_arm):
        frame.loc[frame.index[frame["T"] == arm][:count], "Y3"] = np.nan
    model = rxrule.fit(frame, method="logistic_mle", evaluation="none", propensity=0.5, **spec)
    unknown, mean = (model.answer({"Y1": 1, "Y2": 1, "Y3": value}) for value in (None, frame["Y3"].mean()))
    assert (unknown["benefit"] != pytest.approx(mean["benefit"])) == used
    assert ("200 patients of the trial who lacked it" if used else "mean stands in") in unknown["warnings"][0]


@pytest.mark.parametrize("method", ["logistic_mle", "auto"])
@pytest.mark.parametrize("kind", ["number", "code", "category"])
def test_an_interval_covers_the_true_benefit_of_patients_whose_deciding_marker_is_unknown(method, kind):
    rng = np.random.default_rng(0)
    level = rng.normal(size=2000) if kind == "number" else rng.integers(0, 2 if kind == "code" else 3, 2000)
    frame = pd.DataFrame({"x": level, "other": rng.normal(size=2000), "arm": rng.integers(0, 2, 2000)})
    frame["y"] = frame["arm"] * level + rng.normal(size=2000)
    spec = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "good", "markers": "x,other"}
    model = rxrule.fit(frame, **spec, method=method, categorical=["x"] * (kind == "category"), repeats=2)
    known = model.recommend(frame)
    unknown = model.recommend(frame.assign(x=np.nan), allow_missing=True)
    assert np.mean((unknown["lower"] <= level) & (level <= unknown["upper"])) > 0.92
    assert np.mean((unknown["outcome_lower_1"] <= level) & (level <= unknown["outcome_upper_1"])) > 0.92
    assert ((unknown["upper"] - unknown["lower"]) / 2).mean() == pytest.approx(1.96 * level.std(), rel=0.2)
    # A marker that changes nothing costs almost nothing, and a neighbour's gap nothing at all.
    mixed = model.recommend(frame.assign(other=frame["other"].mask(frame.index < 1000)), allow_missing=True)
    assert (mixed["upper"] - mixed["lower"]).mean() < 1.2 * (known["upper"] - known["lower"]).mean()
    pd.testing.assert_frame_equal(mixed[1000:], known[1000:])


@pytest.mark.parametrize("method", ["logistic_mle", "auto"])
def test_knowing_less_does_not_narrow_the_usual_interval(method):
    """A model is surest at the markers' means, which is no reason to be surer of a patient who may be anywhere."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(400, 4)), columns=["a", "b", "c", "y"]).assign(arm=np.arange(400) % 2)
    spec = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "good", "markers": "a,b,c"}
    model = rxrule.fit(frame, **spec, method=method, repeats=2)
    known, unknown = model.recommend(frame), model.recommend([dict.fromkeys("abc")], allow_missing=True)
    for low, high in (("lower", "upper"), ("outcome_lower_1", "outcome_upper_1")):
        assert (unknown[high] - unknown[low]).item() > 0.97 * (known[high] - known[low]).mean()
