from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rxrule
from rxrule.methods.auto import posterior
from rxrule.methods.auto.method import METHOD, AutoOptions
from rxrule.simulation.scenarios import SCENARIOS, spec_for
from tests.support import make_trial


def fit(trial, seed=0):
    return METHOD.fit(trial, AutoOptions(), seed)


def benefit_of(trial, rule=None):
    expected = (rule or fit(trial).rule).predict(trial.markers)
    return (expected[:, 1] - expected[:, 0]) * trial.unit


def simulate(size, columns, effect, seed=0, binary=True):
    """Markers, arm, outcome and the true benefit. The last marker is prognostic."""
    rng = np.random.default_rng(seed)
    markers, arm = rng.normal(size=(size, columns)), rng.integers(0, 2, size)
    control = 0.6 * markers[:, -1]
    treated = control + effect(markers.T)
    if not binary:
        return markers, arm, rng.normal(np.where(arm, treated, control)), treated - control
    return markers, arm, rng.random(size) < expit(np.where(arm, treated, control)), expit(treated) - expit(control)


def regret(truth, estimate):
    return np.mean(np.abs(truth) * ((truth > 0) != (estimate > 0)))


@pytest.mark.parametrize(
    ("member", "effect"),
    [
        ("steps", lambda y: 2.0 * (y[0] > 0.5) - 0.8),
        ("products", lambda y: 1.2 * y[0] * y[1]),
        ("curves", lambda y: 0.8 - 0.9 * y[0] ** 2),
    ],
)
def test_the_shape_of_the_effect_and_its_marker_are_found(member, effect):
    *data, truth = simulate(2000, 6, effect, binary=False)
    trial = make_trial(*data)
    fitted = METHOD.fit_final(trial, AutoOptions(), 0, np.empty((0, trial.size), int), lambda done: None)
    assert regret(truth, benefit_of(trial, fitted.rule)) < 0.01 * np.abs(truth).mean()
    assert min(fitted.details["effect_modifiers"]["Y1"], fitted.details["prognostic_markers"]["Y6"]) > 0.9
    members = list(fitted.details["members"])
    assert sum(fitted.details["members"][richer] for richer in members[members.index(member) :]) > 0.95
    assert sum(fitted.details["members"].values()) == pytest.approx(1, abs=0.005)


def test_a_constant_effect_is_given_to_everyone():
    *data, _ = simulate(3000, 10, lambda y: 0.5)
    trial = make_trial(*data)
    fitted = fit(trial)
    assert (benefit_of(trial, fitted.rule) > 0).mean() > 0.99
    assert max(fitted.details["members"], key=fitted.details["members"].get) == "same_for_everyone"


@pytest.mark.slow
def test_benefit_that_follows_baseline_risk_is_recognised():
    rng = np.random.default_rng(0)
    markers, arm = rng.normal(size=(3000, 8)), rng.integers(0, 2, 3000)
    baseline = 0.4 * markers.sum(axis=1)
    trial = make_trial(markers, arm, rng.normal(baseline * (1 - 0.4 * arm)))
    assert np.corrcoef(benefit_of(trial), -baseline)[0, 1] > 0.97


def test_with_plenty_of_data_the_risks_are_those_of_the_true_logistic_model_in_statsmodels():
    from statsmodels.discrete.discrete_model import Logit

    markers, arm, outcome, _ = simulate(6000, 2, lambda y: 0.3 + y[0])
    design = np.column_stack([np.ones(6000), arm, markers[:, 1], arm * markers[:, 0]])
    trial = make_trial(markers, arm, outcome)
    expected = fit(trial).rule.predict(trial.markers)[np.arange(6000), arm]
    assert np.abs(expected - Logit(outcome, design).fit(disp=False).predict()).mean() < 0.012


@pytest.mark.parametrize("binary", [True, False])
def test_patient_intervals_cover_and_narrow_with_more_patients(binary):
    covered, widths = [], {300: [], 2400: []}
    for seed, size in enumerate([300] * 6 + [2400] * 2):
        *data, truth = simulate(size, 5, lambda y: 0.2 + 0.5 * y[0] - 0.6 * (y[1] > 0), seed, binary)
        trial = make_trial(*data)
        rule = fit(trial).rule
        reach = rule.predict_with_uncertainty(trial.markers)[1].half_width[:, 0] * trial.unit
        covered.append(np.mean(np.abs(benefit_of(trial, rule) - truth) < reach))
        widths[size].append(reach.mean())
    assert np.mean(covered) > 0.9
    assert np.mean(widths[2400]) < 0.65 * np.mean(widths[300])


def test_units_of_markers_and_outcome_change_nothing():
    markers, arm, outcome, _ = simulate(300, 4, lambda y: y[0], binary=False)
    markers[:, 1] = markers[:, 1].round()
    rescaled = make_trial(markers * [1e6, 1e-4, 3, 1] + [5, 0, -70, 0], arm, 1000 * outcome + 12)
    np.testing.assert_allclose(benefit_of(rescaled) / 1000, benefit_of(make_trial(markers, arm, outcome)), atol=1e-6)


def test_larger_weights_and_copies_of_patients_are_not_more_information():
    trial = make_trial(*simulate(300, 3, lambda y: y[0])[:3])
    plain = fit(trial).rule
    for same in (replace(trial, adjustment=trial.weight * 50), trial.take(np.repeat(np.arange(300), 2))):
        np.testing.assert_allclose(
            fit(same).rule.predict_with_uncertainty(trial.markers)[1].half_width,
            plain.predict_with_uncertainty(trial.markers)[1].half_width,
            atol=1e-8,
        )


def test_patients_of_no_weight_change_nothing():
    trial = make_trial(*simulate(400, 3, lambda y: y[0])[:3], weight=np.arange(400) < 250)
    np.testing.assert_allclose(benefit_of(trial), benefit_of(trial, fit(trial.take(np.arange(250))).rule), atol=1e-8)


def test_weights_undo_a_sample_that_keeps_bad_outcomes_on_treatment():
    markers, arm, outcome, truth = simulate(6000, 3, lambda y: 0.5)
    chance = np.where(outcome & (arm == 1), 0.4, 1.0)
    kept = np.random.default_rng(1).random(6000) < chance
    assert benefit_of(make_trial(markers, arm, outcome, weight=kept / chance)).mean() == pytest.approx(
        truth.mean(), abs=0.04
    )


def test_each_of_four_arms_is_recommended_where_it_is_best():
    rng = np.random.default_rng(0)
    markers, arm = rng.normal(size=(3000, 5)), rng.integers(0, 4, 3000)
    truth = np.column_stack([np.zeros(3000), markers[:, 0], -markers[:, 0] - 0.5, 2.0 * (markers[:, 1] > 1) - 1])
    trial = make_trial(markers, arm, rng.normal(truth[np.arange(3000), arm] + markers[:, 2]))
    rule = fit(trial).rule
    assert np.mean(rule.predict(trial.markers).argmax(axis=1) == truth.argmax(axis=1)) > 0.88
    assert rule.predict_with_uncertainty(trial.markers)[1].half_width.shape == (3000, 3)


def test_one_modifier_is_found_among_2000_markers():
    *data, truth = simulate(400, 2000, lambda y: 1.2 * y[7], binary=False)
    trial = make_trial(*data)
    fitted = fit(trial)
    assert next(iter(fitted.details["effect_modifiers"])) == "Y8"
    assert regret(truth, benefit_of(trial, fitted.rule)) < 0.05 * np.abs(truth).mean()


def test_a_trial_too_large_to_search_whole_still_uses_every_patient(monkeypatch):
    monkeypatch.setattr(posterior, "SEARCHED_PATIENTS", 500)
    *data, truth = simulate(10_000, 3, lambda y: 0.2 + 0.8 * y[0], binary=False)
    assert np.abs(benefit_of(make_trial(*data)) - truth).mean() < 0.05


RNG = np.random.default_rng(3)
MARKERS, ARM = RNG.normal(size=(60, 3)), np.arange(60) % 2
AWKWARD = {
    "eight patients": make_trial(MARKERS[:8], ARM[:8], [0, 1, 1, 0, 1, 1, 0, 0]),
    "two patients": make_trial(MARKERS[:2], ARM[:2], [0.3, 1.5]),
    "constant markers": make_trial(np.ones((60, 2)), ARM, MARKERS[:, 0] > 0),
    "collinear markers": make_trial(MARKERS[:, [0, 0, 0]], ARM, MARKERS[:, 1] > 0),
    "no events": make_trial(MARKERS, ARM, np.zeros(60)),
    "separation": make_trial(MARKERS, ARM, (MARKERS[:, 0] > 0) == ARM),
    "no noise": make_trial(MARKERS, ARM, 2.0 * (MARKERS[:, 0] > 0) + ARM),
    "an arm of no weight": make_trial(MARKERS, ARM, MARKERS[:, 0] > 0, weight=ARM),
    "one patient of weight": make_trial(MARKERS, ARM, MARKERS[:, 0], weight=np.arange(60) == 0),
    "a wild marker": make_trial(np.vstack([MARKERS[1:], [1e14, 0, 0]]), ARM, MARKERS[:, 1] > 0),
    "one carrier": make_trial(np.arange(60) == 5, ARM, MARKERS[:, 1] > 0),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_trials_give_finite_answers_and_risks_within_bounds(name):
    trial = AWKWARD[name]
    rule = fit(trial).rule
    rule.check(trial.markers.shape[1], 2)
    markers = np.vstack([trial.markers, 1e6 * trial.markers])
    expected = rule.predict(markers)
    assert np.isfinite(expected).all() and np.isfinite(rule.predict_with_uncertainty(markers)[1].half_width).all()
    assert not trial.link.logistic or ((expected >= 0) & (expected <= 1)).all()


@pytest.mark.parametrize(
    ("field", "damage"),
    [
        ("column", lambda array: array + 3),
        ("terms", lambda array: array - 1),
        ("terms", lambda array: array[:2]),
        ("ramps", lambda array: array * 0),
        ("coefficients", lambda array: array[:, 1:]),
        ("coefficients", lambda array: array * 1e200),
        ("deviations", lambda number: -number),
        ("draw_terms", lambda array: array + 10**6),
        ("draw_starts", lambda array: array[::-1]),
        ("draw_starts", lambda array: array[:0]),
        ("draw_coefficients", lambda array: array[:1]),
    ],
)
def test_a_damaged_rule_is_refused(field, damage):
    rule = fit(AWKWARD["eight patients"]).rule
    with pytest.raises(ValueError):
        replace(rule, **{field: damage(getattr(rule, field))}).check(3, 2)


def test_a_saved_model_gives_the_same_recommendations_and_intervals(tmp_path):
    frame = SCENARIOS[6].draw(500, np.random.default_rng(0))
    model = rxrule.fit(frame, method="auto", evaluation="none", **spec_for(frame))
    model.save(tmp_path / "model")
    advice = rxrule.load(tmp_path / "model").recommend(frame)
    pd.testing.assert_frame_equal(advice, model.recommend(frame))
    assert ((advice.lower < advice.benefit) & (advice.benefit < advice.upper)).all()


def test_indomethacin_is_recommended_to_most(data_folder):
    frame = pd.read_csv(data_folder / "indo_rct.csv")
    spec = {"treatment": "rx", "control": "0_placebo", "outcome": "outcome", "event": "1_yes", "outcome_is": "bad"}
    markers = ["age", "risk", "gender", "sod", "pep", "recpanc", "site"]
    model = rxrule.fit(frame, markers=markers, method="auto", evaluation="none", **spec)
    assert (model.recommend(frame).recommendation == "1_indomethacin").mean() > 0.9


def errors_of_a_constant_benefit(draw_outcome, size, treated_share, benefit):
    errors = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(rng.standard_normal((size, 3)), columns=list("abc"))
        arm = 1 * (rng.random(size) < treated_share)
        spec = {"treatment": "T", "control": 0, "outcome": "y", "outcome_is": "bad", "markers": list("abc")}
        model = rxrule.fit(frame.assign(T=arm, y=draw_outcome(arm, rng)), method="auto", evaluation="none", **spec)
        errors.append(model.recommend(frame)["benefit"] - benefit)
    return np.abs(errors)


def test_a_noisier_arm_does_not_pass_for_a_benefit_that_varies():
    errors = errors_of_a_constant_benefit(lambda arm, rng: rng.normal(-0.3 * arm, 1 + 2 * arm), 500, 0.2, 0.3)
    assert errors.mean() < 0.45


@pytest.mark.slow
def test_no_term_chases_one_extreme_outcome():
    errors = errors_of_a_constant_benefit(
        lambda arm, rng: (5 - arm) * rng.lognormal(-0.72, 1.2, len(arm)), 1000, 0.5, 1
    )
    assert errors.max() < 12
