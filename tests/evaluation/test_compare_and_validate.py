import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.fitting.loading import from_bytes
from rxrule.model.file import pack, to_bytes, unpack_held_out
from rxrule.simulation.scenarios import SCENARIOS
from tests.support import scenario_trial

FRAME, SPEC = scenario_trial(size=600)
SECOND = scenario_trial(size=4000, seed=1)[0]


def fit(frame=FRAME, **changes):
    return rxrule.fit(frame, **SPEC | {"method": "logistic_mle", "repeats": 2} | changes)


@pytest.fixture(scope="module")
def model():
    return fit(evaluation="bootstrap", resamples=30)


def test_paired_differences_and_the_cross_table(model):
    weak = fit(markers=["Y3"], evaluation="bootstrap", resamples=30)
    [pair] = rxrule.compare({"all": model, "Y3": weak}).pairs
    counts = pd.crosstab(*(each.recommend(FRAME)["rule_choice"] for each in (model, weak)))
    assert pair.recommended == counts.to_dict("index")
    assert pair.gain.lower > 0
    assert pair.theta.estimate == pytest.approx(model.evaluation.apparent.theta - weak.evaluation.apparent.theta)
    assert pair.theta_corrected.lower > 0


def test_pairing_makes_the_difference_between_like_rules_precise(model):
    boosted = fit(method="logistic_boosting", options={"rounds": 10})
    [pair] = rxrule.compare([model, boosted]).pairs
    own = model.evaluation.gain["1"]
    assert pair.gain.estimate == pytest.approx(own.estimate - boosted.evaluation.gain["1"].estimate)
    assert pair.gain.upper - pair.gain.lower < (own.upper - own.lower) / 2
    assert pair.theta is None


def test_models_of_different_patients_or_without_them_are_not_compared(model):
    for other in (fit(FRAME.iloc[1:]), fit(threshold=0.1), from_bytes(to_bytes(model))):
        with pytest.raises(rxrule.InputError, match="pair"):
            rxrule.compare([model, other])


def test_held_out_scores_survive_storage():
    for held_out in (fit().held_out, fit(evaluation="none").held_out):
        assert pack(unpack_held_out(pack(held_out))) == pack(held_out)


def test_a_second_trial_finds_the_rules_true_gain(model, tmp_path):
    test = SCENARIOS[1].test_set()
    model.save(tmp_path / "model")
    found = rxrule.load(tmp_path / "model").validate(SECOND).evaluation
    assert found.verdict == "rule_helps"
    assert found.gain["1"].lower < test.theta(model.predictor.choose(test.markers.to_numpy())) < found.gain["1"].upper


def test_a_second_trial_in_which_the_rule_harms_says_so(model):
    found = model.validate(SECOND.assign(T=1 - SECOND["T"])).evaluation
    assert found.verdict != "rule_helps"
    assert found.gain["1"].upper < 0
    assert found.statement.endswith("The rule did worse than giving everyone arm 0 or arm 1: do not use it.")


def test_a_second_trial_may_be_coded_in_its_own_way(model):
    recoded = SECOND.assign(alive=np.where(SECOND["D"], "dead", "alive")).drop(columns="D").rename(columns={"T": "arm"})
    found = model.validate(recoded, treatment="arm", outcome="alive", event="alive", outcome_is="good").evaluation
    plain = model.validate(SECOND).evaluation
    assert dict(found.gain["1"]) == pytest.approx(dict(plain.gain["1"]))
    assert found.ranking["1"].calibration[0].predicted == pytest.approx(plain.ranking["1"].calibration[0].predicted)


@pytest.mark.parametrize(
    ("frame", "changes", "words"),
    [
        (FRAME.iloc[::-1], {}, "fitted to"),
        (SECOND.assign(T=SECOND["T"] * 2), {}, "arms"),
        (SECOND, {"control": 1}, "control first"),
        (SECOND.assign(Y1=SECOND["Y1"] * 100), {}, "units"),
        (SECOND, {"markers": ["Y1"]}, "belongs to the model"),
    ],
)
def test_an_unfit_second_trial_is_refused(model, frame, changes, words):
    with pytest.raises(rxrule.InputError, match=words):
        model.validate(frame, **changes)


def test_a_column_of_arms_or_scores_is_judged_like_the_model_that_made_it(model):
    advice = model.recommend(SECOND)
    frame, expected = SECOND.assign(rule=advice["rule_choice"], score=advice["score"] + 5), model.validate(SECOND)
    for column in ({"rule": "rule"}, {"score": "score", "cutoff": 5}):
        found = rxrule.evaluate_rule(frame, repeats=2, **column, **SPEC).evaluation
        # The column joins the adjustment, which moves the estimate a little.
        assert dict(found.gain["1"]) == pytest.approx(dict(expected.evaluation.gain["1"]), abs=0.001)
        assert found.apparent.theta == expected.evaluation.apparent.theta
    without_markers = {name: value for name, value in SPEC.items() if name != "markers"}
    assert rxrule.evaluate_rule(frame, rule="rule", **without_markers).evaluation.verdict == "rule_helps"
    with pytest.raises(rxrule.InputError, match=r"Row 1 .* one of the arms"):
        rxrule.evaluate_rule(frame, rule="score", **SPEC)
