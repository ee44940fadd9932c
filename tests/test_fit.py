"""What holds for every treatment method, through the Python interface."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit

import rxrule
from rxrule.methods.registry import METHODS
from rxrule.model.file import to_bytes
from rxrule.simulation.scenarios import SCENARIOS, spec_for
from tests.kernels.tree_problems import crossing_trial
from tests.support import scenario_trial

INDO = {"treatment": "rx", "control": "0_placebo", "outcome": "outcome", "event": "1_yes", "outcome_is": "bad"}
every_method = pytest.mark.parametrize("method", METHODS)


def quick(frame, spec, **changes):
    few_rounds = {"rounds": 10} if "rounds" in METHODS[changes["method"]].options.model_fields else {}
    return rxrule.fit(frame, **{**spec, "evaluation": "none", "options": few_rounds, **changes})


def test_logistic_mle_gives_the_values_of_r(data_folder):
    """glm(outcome ~ rx * (age + risk + gender + sod), binomial), R 4.5.3."""
    model = rxrule.fit(data_folder / "indo_rct.csv", markers="age,risk,gender,sod", method="logistic_mle", **INDO)
    answer = model.answer({"age": 45, "risk": 3, "gender": "1_female", "sod": "1_yes"})
    assert answer["expected"] == pytest.approx({"0_placebo": 0.1917209, "1_indomethacin": 0.0999347}, abs=1e-7)
    assert answer["benefit"] == pytest.approx(0.1917209 - 0.0999347, abs=2e-7)
    assert answer["nnt"] == pytest.approx(1 / answer["benefit"])
    assert (answer["verdict"], answer["best_overall"]) == ("one_arm_for_all", "1_indomethacin")
    assert model.card.details["log_likelihood"] == pytest.approx(-222.3548, abs=1e-4)
    assert [(arm.events, arm.patients) for arm in model.card.data.arms.values()] == [(52, 307), (27, 295)]


@every_method
@pytest.mark.parametrize("markers", ["age,risk,gender,sod", "age,risk,gender,sod,pep,recpanc,site"])
def test_the_defaults_recommend_indomethacin_to_most_patients(data_folder, method, markers):
    model = rxrule.fit(data_folder / "indo_rct.csv", markers=markers, method=method, evaluation="none", **INDO)
    assert model.evaluation.share["1_indomethacin"] > 0.5


@every_method
def test_swapping_the_outcome_and_its_direction_gives_the_same_recommendations(method):
    frame, spec = scenario_trial()
    bad = quick(frame, spec, method=method).recommend(frame)
    good = quick(frame.assign(D=1 - frame["D"]), spec, method=method, outcome_is="good").recommend(frame)
    pd.testing.assert_frame_equal(
        bad[["recommendation", "benefit", "score"]], good[["recommendation", "benefit", "score"]]
    )
    np.testing.assert_allclose(bad["expected_1"], 1 - good["expected_1"])


@every_method
def test_a_markers_units_do_not_change_the_rule(method):
    frame, spec = scenario_trial()
    rescaled = frame.assign(Y1=frame["Y1"] * 1e-9, Y2=frame["Y2"] * 1e4 + 1e7, Y3=frame["Y3"] * 1e40)
    plain, other = (quick(data, spec, method=method).recommend(data)["recommendation"] for data in (frame, rescaled))
    assert (plain == other).mean() >= 0.99


@every_method
@pytest.mark.usefixtures("threads_at_any_size")
def test_a_saved_model_gives_the_same_answers_and_the_same_bytes(method, tmp_path):
    frame, spec = scenario_trial(size=200)
    model = quick(frame, spec, method=method, evaluation="cross_fit", repeats=2)
    model.save(tmp_path / "model")
    loaded = rxrule.load(tmp_path / "model")
    pd.testing.assert_frame_equal(model.recommend(frame), loaded.recommend(frame), check_exact=True)
    assert loaded.card == model.card
    assert to_bytes(loaded) == to_bytes(quick(frame, spec, method=method, evaluation="cross_fit", repeats=2, threads=1))


@every_method
def test_a_high_threshold_withholds_treatment(method):
    frame, spec = scenario_trial(size=1500)
    shares = [quick(frame, spec, method=method, threshold=cost).evaluation.share["1"] for cost in (-0.3, 0, 0.3)]
    assert shares[0] > shares[1] > shares[2]


@every_method
def test_eight_patients_are_fitted_and_evaluated_without_a_claim(method):
    frame = pd.DataFrame({"T": [0, 1] * 4, "D": [0, 1, 1, 0, 0, 0, 1, 1], "Y1": np.arange(8) ** 1.5, "Y2": 3.0})
    spec = {"treatment": "T", "control": 0, "outcome": "D", "outcome_is": "bad", "markers": ["Y1", "Y2"]}
    assert quick(frame, spec, method=method, evaluation="bootstrap", resamples=20).evaluation.verdict == "inconclusive"


def test_treatment_goes_to_exactly_those_whose_benefit_exceeds_the_threshold():
    frame, spec = scenario_trial()
    advice = quick(frame, spec, method="logistic_boosting", threshold=0.1).recommend(frame)
    assert ((advice["benefit"] > 0.1) == (advice["recommendation"] == "1")).all()
    np.testing.assert_allclose(advice["score"], advice["benefit"] - 0.1, atol=1e-12)


def test_an_interaction_equals_a_column_that_holds_the_product():
    frame, spec = scenario_trial(6)
    with_column = frame.assign(product=frame["Y1"] * frame["Y2"])
    named = quick(frame, spec, method="logistic_mle", interactions=[("Y1", "Y2")])
    computed = quick(with_column, spec, method="logistic_mle", markers=[*spec["markers"], "product"])
    np.testing.assert_allclose(named.recommend(frame)["benefit"], computed.recommend(with_column)["benefit"], atol=1e-9)


def test_renaming_categories_does_not_change_the_fit():
    frame, spec = scenario_trial()
    groups = pd.qcut(frame["Y1"], 4, labels=False)
    frames = [frame.assign(Y1=np.array(names)[groups]) for names in (list("abcd"), list("zyxa"))]
    first, second = (quick(data, spec, method="logistic_boosting").recommend(data)["benefit"] for data in frames)
    np.testing.assert_allclose(first, second, atol=1e-6)


def test_tuning_lowers_the_regret_on_new_patients_where_outliers_mislead_the_plain_fit():
    new = SCENARIOS[7].test_set(1024)

    def regret(seed, tune):
        options = {"rounds": 20, "power": 0, "tune": tune}
        model = quick(*scenario_trial(7, 1500, seed), method="logistic_boosting", options=options)
        return new.best_theta - new.theta(model.predictor.choose(new.markers.to_numpy()))

    given, tuned = (np.mean([regret(seed, tune) for seed in range(6)]) for tune in (False, True))
    assert tuned < 0.75 * given


@pytest.mark.parametrize(
    ("name", "unboosted", "same"),
    [("logistic_boosting", "logistic_mle", {}), ("tree_boosting", "tree", {"cp": 0.01, "smoothing": 10})],
)
def test_tuning_picks_the_pair_that_does_best_when_each_is_fitted_and_held_out_apart(name, unboosted, same):
    trial, method, plain = crossing_trial(0), METHODS[name], METHODS[unboosted]

    def held_out_value(power, rounds):
        total = 0.0
        for training, test in (map(trial.take, fold) for fold in trial.folds(5, np.random.default_rng(0))):
            scores = test.scores(plain.fit(training, plain.options(**same), 0).rule.predict(test.markers))
            rule = method.fit(training, method.options(power=power, rounds=rounds, **same), 0).rule
            total += scores[np.arange(test.size), rule.predict(test.markers).argmax(axis=1)].sum()
        return total

    chosen = method.fit(trial, method.options(tune=True, rounds=5, **same), 0).details
    values = {pair: held_out_value(*pair) for pair in product((0.1, 0.2, 1 / 3, 0.5, 1.0), (1, 2, 5))}
    assert values[chosen["power"], chosen["rounds"]] == pytest.approx(max(values.values()))
    assert min(values.values()) < max(values.values()) - 1


def test_tuning_prefers_strong_weights_where_outliers_mislead_the_plain_fit():
    fits = (
        quick(
            *scenario_trial(7, 3000, seed), method="logistic_boosting", options={"tune": True, "rounds": 20, "power": 0}
        )
        for seed in range(4)
    )
    assert np.median([model.card.details["power"] for model in fits]) >= 1 / 3


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"outcome_is": None}, "outcome_is", "'bad' or 'good'"),
        ({"control": "placebo"}, "control", '"0", "1"'),
        ({"markers": ["Y1", "Y2_"]}, "markers", 'Did you mean "Y2"'),
        ({"markers": ["Y1", "D"]}, "markers", "under `outcome`"),
        ({"markers": ["Y1", "Y1"]}, "markers", "twice"),
        ({"interactions": [["Y1", "Y9"]]}, "interactions", "not a marker"),
        ({"method": "forest"}, "method", "tree_boosting"),
        ({"method": "tree_boosting", "options": {"round": 3}}, "options.round", "rounds"),
        ({"method": "tree_boosting", "options": {"rounds": 10**9}}, "options.rounds", "less than"),
        ({"treshold": 0.1}, "treshold", "threshold"),
        ({"threshold": 5}, "threshold", "0.05"),
        ({"horizon": 5}, "time", "need `time`"),
    ],
)
def test_a_bad_spec_is_refused_with_the_field_and_a_remedy(changes, field, words):
    frame, spec = scenario_trial(size=60)
    with pytest.raises(rxrule.InputError, match=words) as caught:
        rxrule.fit(frame, **spec | changes)
    assert caught.value.field == field


def test_fitting_leaves_the_callers_frame_alone():
    frame, spec = scenario_trial()
    before = frame.copy()
    quick(frame, spec, method="logistic_mle", missing={"Y1": [frame["Y1"][0]]}).recommend(frame)
    pd.testing.assert_frame_equal(frame, before)


def wrong_arm_rate(model, frame, benefit):
    return np.mean((model.recommend(frame)["recommendation"] == "1") != (benefit > 0))


@pytest.mark.parametrize("seed", range(10))
def test_a_category_that_one_arm_lacks_borrows_the_others_effect(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"x": rng.standard_normal(400), "g": rng.choice(["A", "B"], 400), "T": np.arange(400) % 2})
    frame = frame.assign(y=frame["x"] * frame["T"] + rng.standard_normal(400), g=["C", *frame["g"][1:]])
    spec = {"treatment": "T", "control": 0, "outcome": "y", "outcome_is": "bad", "markers": ["x", "g"]}
    model = quick(frame, spec, method="logistic_mle")
    assert model.card.details["estimator"] == "weak_prior"
    assert abs(model.answer({"x": 1.5, "g": "C"})["benefit"] + 1.5) < 3


def test_a_rare_site_does_not_flatten_a_skewed_marker():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"b": np.exp(2.5 * rng.standard_normal(2000)), "T": rng.integers(0, 2, 2000)})
    frame["D"] = 1 * (rng.random(2000) < expit(-1 + frame["T"] * (0.8 - 0.8 * frame["b"])))
    frame["site"] = ["tiny"] * 2 + list(rng.choice(list("abc"), 1998))
    spec = {"treatment": "T", "control": 0, "outcome": "D", "outcome_is": "bad", "markers": ["b", "site"]}
    assert wrong_arm_rate(quick(frame, spec, method="logistic_mle"), frame, frame["b"] - 1) < 0.08


@every_method
def test_a_markers_zero_does_not_change_a_rule_with_interactions(method):
    frame, spec = scenario_trial(6)
    moved = frame.assign(Y1=60 + 8 * frame["Y1"], Y2=140 + 12 * frame["Y2"])
    fits = (quick(data, spec, method=method, interactions="Y1:Y2").recommend(data) for data in (frame, moved))
    # Which numbers are round does depend on a marker's zero.
    assert np.equal(*(advice["recommendation"] for advice in fits)).mean() >= (
        0.95 if method == "policy_tree" else 0.99
    )


def test_coefficients_are_those_of_the_plain_product():
    frame, spec = scenario_trial(6)
    frame = frame.assign(Y1=60 + 8 * frame["Y1"], Y2=140 + 12 * frame["Y2"], D=frame["D"] + frame["Y3"] ** 2)
    table = quick(frame, spec, method="logistic_mle", interactions="Y1:Y2").card.details["coefficients"]
    expected = smf.ols("D ~ (Y1 * Y2 + Y3) * T", frame).fit()
    for row in table:
        term = (row["term"] + ":T" * bool(row["arm"])).replace("intercept:", "").replace("intercept", "Intercept")
        assert (row["estimate"], row["p_value"]) == pytest.approx((expected.params[term], expected.pvalues[term]))


@pytest.mark.parametrize(("treated_events", "threshold"), [(40, 0), (20, 0.2)])
def test_a_tie_goes_to_control(treated_events, threshold):
    events = [1 * (np.arange(100) < count) for count in (40, treated_events, 70, 10)]
    frame = pd.DataFrame({"Y1": np.repeat([0, 1], 200), "T": np.repeat([0, 1] * 2, 100), "D": np.concatenate(events)})
    model = quick(frame, spec_for(frame), method="logistic_mle", threshold=threshold)
    assert (model.answer({"Y1": 0})["recommendation"], model.answer({"Y1": 0})["score"]) == ("0", 0)


def test_a_code_for_unknown_in_a_marker_is_refused_until_it_is_declared():
    frame, spec = scenario_trial()
    frame["Y1"] = (60 + 10 * frame["Y1"]).round().mask(frame.index == 6, 999)
    with pytest.raises(rxrule.InputError, match="999 in row 7"):
        quick(frame, spec, method="logistic_mle")
    assert quick(frame, spec, method="logistic_mle", missing={"Y1": 999}).card.markers[0].missing == 1


def test_a_marker_with_two_codes_accepts_no_third():
    frame, spec = scenario_trial()
    model = quick(frame.assign(Y1=1 * (frame["Y1"] > 0)), spec, method="logistic_mle", markers="Y1")
    for value in (2, 0.5):
        with pytest.raises(rxrule.InputError, match="only 0 or 1"):
            model.answer({"Y1": value})
    assert model.answer({"Y1": 2}, extrapolate=True)["warnings"]


def test_labels_keep_their_commas_and_genotypes_their_case():
    frame, spec = scenario_trial()
    frame = frame.assign(D=np.where(frame["D"], "Dead, cancer", "Alive"), Y1=np.resize(["AaBb", "AABB", "aabb"], 400))
    model = quick(frame, spec, method="logistic_mle", event="Dead, cancer")
    assert model.card.spec.event == ["Dead, cancer"]
    assert model.card.markers[0].levels == ["AABB", "AaBb", "aabb"]
