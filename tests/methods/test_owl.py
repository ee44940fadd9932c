from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

import rxrule
from rxrule.methods.owl import METHOD, OwlOptions
from rxrule.rules.scores import RandomFeatures
from tests.support import make_trial

# The example on the reference page of the R function Owltrn.
OUTCOME = np.array([2.9, 5.1, 6.8, 9.4, 11.2, 13.1, 15.0, 17.6])
ARM = np.array([0, 1, 0, 1, 1, 0, 1, 0])
MARKER = np.array([1.2, 2.4, 3.1, 4.8, 5.3, 6.7, 7.1, 8.9])


def fit(trial, **options):
    return METHOD.fit(trial, OwlOptions(**options), 0)


def test_pegasos_reproduces_the_reference_page_to_every_printed_digit():
    """Owltrn(y = y, D = g, W = x)."""
    trial = make_trial(MARKER, ARM, OUTCOME)
    fitted = fit(trial, solver="pegasos", lam=0.01, n_iter=2000)
    printed = {"estimate": 11.66, "value": 11.66, "value_all_treated": 10.175, "value_all_control": 10.1}
    printed |= {"n_treated_by_rule": 7, "hinge": 0.8183704, "shift": 0, "n": 8, "p": 2}
    assert {name: fitted.details[name] for name in printed} == pytest.approx(printed, abs=5e-8)
    assert fitted.details["beta"] == pytest.approx([3.0794800, -0.4277682], abs=5e-8)
    assert (fitted.rule.predict(trial.markers)[:, 1] > 0).tolist() == [1, 1, 1, 1, 1, 1, 1, 0]
    assert fit(trial, solver="pegasos").details == fitted.details


def test_pegasos_shifts_negative_outcomes_and_reports_values_on_the_shifted_scale():
    shifted = fit(make_trial(MARKER, ARM, OUTCOME - 10), solver="pegasos").details
    from_zero = fit(make_trial(MARKER, ARM, OUTCOME - 2.9), solver="pegasos").details
    assert (shifted["shift"], from_zero["shift"]) == (pytest.approx(7.1), 0)
    assert shifted["beta"] == pytest.approx(from_zero["beta"])
    assert shifted["value_all_control"] == pytest.approx(10.1 - 2.9)


def test_pegasos_leaves_out_a_redundant_column():
    trial = make_trial(np.c_[ARM[::-1], MARKER], ARM, OUTCOME)
    trial = replace(trial, columns=replace(trial.columns, redundant=np.array([True, False])))
    assert fit(trial, solver="pegasos").details["beta"] == pytest.approx([3.0794800, -0.4277682])


def test_outcome_weights_give_the_exact_solution_of_the_reference_example():
    """Standardising the marker divides the equivalent penalty by its variance."""
    details = fit(make_trial(MARKER, ARM, OUTCOME), weights="outcome", lam=0.01 / MARKER.var()).details
    assert (details["intercept"], details["coefficients"]["Y1"]) == pytest.approx((137 / 41, -20 / 41))
    assert (details["hinge"], details["shift"]) == pytest.approx((0.7884611576, 0))


def test_cross_validation_ignores_noise_markers_when_one_arm_is_better_for_all():
    rng = np.random.default_rng(0)
    markers, arm = rng.normal(size=(600, 40)), rng.integers(2, size=600)
    trial = make_trial(markers, arm, 0.3 * arm + rng.normal(size=600))
    tuned, loose = (np.mean(fit(trial, lam=lam).rule.predict(trial.markers)[:, 1] > 0) for lam in (None, 1e-3))
    assert tuned > 0.95
    assert loose < 0.85


@pytest.mark.parametrize("benefit", [-0.3, -0.1, 0.1, 0.3])
def test_a_level_that_the_optimum_leaves_on_the_cut_gets_its_better_arm(benefit):
    level, arm = np.arange(300) % 3, np.arange(300) // 150
    outcome = arm * np.array([-1, benefit, 1])[level] + np.where(np.arange(300) % 2, 1.0, -1.0)
    trial = make_trial(level, arm, outcome)
    score = fit(trial, lam=0.001).rule.predict(trial.markers)[:3, 1]
    assert score == pytest.approx([-1, 0, 1], abs=1e-5)
    assert score[1] * np.sign(benefit) > 1e-6


def test_the_gaussian_kernel_finds_a_round_boundary():
    rng = np.random.default_rng(0)
    markers, arm = rng.normal(size=(800, 2)), rng.integers(2, size=800)
    benefit = 1.4 - (markers**2).sum(axis=1)
    trial = make_trial(markers, arm, arm * benefit + 0.5 * rng.normal(size=800))
    rule = fit(trial, kernel="gaussian", waves=30).rule
    assert np.mean((rule.predict(trial.markers)[:, 1] > 0) == (benefit > 0)) > 0.88


def test_random_features_approach_the_gaussian_kernel():
    from sklearn.metrics.pairwise import rbf_kernel

    rng = np.random.default_rng(0)
    markers = rng.normal(size=(20, 3))
    features = RandomFeatures.draw(3, 20_000, 0.3, rng).of(markers)
    assert features @ features.T == pytest.approx(rbf_kernel(markers, gamma=0.3), abs=0.025)


@pytest.mark.parametrize(
    "options",
    [{"solver": "pegasos", "kernel": "gaussian"}, {"solver": "pegasos", "weights": "residual"}, {"n_iter": 100}],
)
def test_an_option_that_the_solver_would_ignore_is_refused(options):
    with pytest.raises(ValidationError, match="pegasos"):
        OwlOptions(**options)


def laboratory_trial(seed, size=800):
    """Treatment helps where a log-normal marker is above its median, 20. Also returns the markers as measured."""
    rng = np.random.default_rng(seed)
    level, arm = rng.normal(size=size), rng.integers(2, size=size)
    markers = np.c_[20 * np.exp(1.5 * level), rng.normal(size=size), rng.random(size) < 0.05]
    return make_trial(markers, arm, 0.5 * (arm - 0.5) * level + rng.normal(size=size)), markers


def test_a_long_tailed_marker_does_not_flatten_the_rule():
    def agreement(seed):
        trial, markers = laboratory_trial(seed)
        return np.mean((fit(trial).rule.predict(trial.markers)[:, 1] > 0) == (markers[:, 0] > 20))

    assert np.mean([agreement(seed) for seed in range(10)]) > 0.85


def test_the_coefficients_name_a_logarithm_and_give_the_score_by_hand():
    trial, markers = laboratory_trial(0)
    fitted = fit(trial)
    shift = float(f"{np.median(markers[:, 0]) / 4:.2g}")
    assert list(fitted.details["coefficients"]) == [f"log(Y1 + {shift:g})", "Y2", "Y3"]
    markers[:, 0] = np.log(markers[:, 0] + shift)
    by_hand = fitted.details["intercept"] + markers @ list(fitted.details["coefficients"].values())
    assert fitted.rule.predict(trial.markers)[:, 1] == pytest.approx(by_hand)
    assert list(fit(trial, logarithms=False).details["coefficients"]) == ["Y1", "Y2", "Y3"]


@pytest.mark.parametrize("kernel", ["linear", "gaussian"])
def test_a_rule_on_a_logarithm_is_the_same_from_its_file_and_answers_below_zero(tmp_path, kernel):
    trial, markers = laboratory_trial(0)
    frame = pd.DataFrame({"crp": markers[:, 0], "arm": trial.arm, "y": trial.outcome})
    spec = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "good", "markers": "crp"}
    model = rxrule.fit(frame, **spec, method="owl", options={"kernel": kernel}, evaluation="none")
    model.save(tmp_path / "owl.rxrule")
    patients = [{"crp": value} for value in (-50, 0, 3, 100)]
    scores = rxrule.load(tmp_path / "owl.rxrule").recommend(patients, extrapolate=True)["score"].tolist()
    assert scores == model.recommend(patients, extrapolate=True)["score"].tolist()
    assert scores[0] == pytest.approx(scores[1])
    assert scores[2] < 0 < scores[3]


def test_a_square_keeps_coefficients_that_give_the_score_by_hand():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"age": rng.normal(60, 10, 600), "arm": rng.integers(2, size=600)})
    frame["y"] = (frame["arm"] - 0.5) * (1 - (frame["age"] / 10 - 6) ** 2) + rng.normal(size=600)
    spec = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "good", "markers": "age"}
    model = rxrule.fit(frame, **spec, interactions=[("age", "age")], method="owl", evaluation="none")
    slopes = model.card.details["coefficients"]
    by_hand = model.card.details["intercept"] + slopes["age"] * frame["age"] + slopes["age:age"] * frame["age"] ** 2
    assert model.recommend(frame)["score"].to_numpy() == pytest.approx(by_hand.to_numpy())
