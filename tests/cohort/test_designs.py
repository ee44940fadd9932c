"""Clusters, strata, weights and missing outcomes, against references and on trials where no arm has any effect."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.special import expit
from statsmodels.duration.survfunc import SurvfuncRight

import rxrule
from rxrule.methods.registry import METHODS
from rxrule.report import render
from rxrule.simulation.designs import DESIGNS, SPEC, study

QUICK = {"method": "logistic_mle", "repeats": 2}


def draw(name, seed=0):
    return DESIGNS[name](np.random.default_rng(seed))


def fit(trial, **spec):
    return rxrule.fit(trial, **SPEC | QUICK | spec)


def refusal(trial, **spec):
    with pytest.raises(rxrule.InputError) as caught:
        fit(trial, **spec)
    return caught.value


def difference(model):
    control, treated = model.evaluation.value_by_arm.values()
    return treated.estimate - control.estimate


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in DESIGNS if "100 markers" not in name])
def test_a_slice_of_the_study_of_designs(name):
    found = study(name, 20, **QUICK)
    assert len(found) == 20
    assert found["false"].sum() <= 4
    assert found["covered"].mean() >= 0.8


@pytest.mark.parametrize("method", METHODS)
def test_every_method_takes_every_design_at_once(method, tmp_path):
    trial, spec = draw("39 clinics, continuous")
    rng = np.random.default_rng(1)
    trial = trial.assign(region=trial["clinic"] % 2, weight=rng.uniform(1, 3, len(trial)), y=1 * (trial["y"] > 0))
    trial["y"] = trial["y"].mask(rng.random(len(trial)) < 0.05 + 0.3 * trial["arm"])
    few = {"rounds": 5} if "rounds" in METHODS[method].options.model_fields else {}
    model = fit(trial, **spec, strata="region", weights="weight", method=method, options=few)
    assert model.evaluation.verdict == "inconclusive"
    assert [row.stratum for row in model.evaluation.strata] == ["0", "1"]
    model.save(tmp_path / "model")
    assert rxrule.load(tmp_path / "model").card == model.card


@pytest.mark.parametrize("name", ["clinic", "unit7"])
@pytest.mark.parametrize("vouched", [{}, {"propensity": 0.5}])
def test_groups_that_each_had_one_arm_are_asked_about(name, vouched):
    trial = draw("16 clinics, continuous")[0].rename(columns={"clinic": name})
    error = refusal(trial, **vouched)
    assert (error.field, error.column) == ("cluster", name)
    assert fit(trial, independent=True, propensity=trial["arm"].mean()).card.data.arms["0"].clusters is None
    assert fit(trial, cluster=name, **vouched).card.data.arms["0"].clusters == 8


def test_a_dose_a_factorial_cell_and_a_block_are_not_clusters():
    trial, rng = draw("allocation by period")[0].drop(columns="period"), np.random.default_rng(0)
    trial["arm"] = rng.permuted(np.tile([0, 0, 1, 1], (150, 1)), axis=1).ravel()
    trial["mg"] = trial["arm"] * rng.choice([5, 10, 20, 40, 80, 160], 600)
    trial["cell"] = 4 * trial["arm"] + rng.integers(0, 4, 600)
    trial["block"], trial["place"] = np.divmod(np.arange(600), 4)
    assert fit(trial).card.data.used == 600


@pytest.mark.parametrize("name", ["imputation", "k"])
@pytest.mark.parametrize("order", ["stacked", "by patient"])
def test_stacked_copies_are_asked_about(name, order):
    trial = draw("five stacked imputations")[0].rename(columns={"imputation": name})
    trial = (trial if order == "stacked" else trial.sort_values("patient", kind="stable")).drop(columns="patient")
    error = refusal(trial)
    assert (error.field, error.column) == ("where", name)
    assert fit(trial, where={name: 0}).card.data.used == 200


def test_visits_of_uneven_number_are_asked_about_under_any_name():
    rng, trial = np.random.default_rng(0), draw("allocation by period")[0].drop(columns="period")
    visits = rng.integers(2, 5, 200)
    trial = trial.head(visits.sum()).assign(arm=np.repeat(rng.integers(0, 2, 200), visits)[:600])
    trial["week"] = 4 * np.concatenate([np.arange(count) for count in visits])[:600]
    assert refusal(trial).column == "week"


def test_too_few_clusters_allow_no_claim_however_large_the_effect():
    trial, spec = draw("16 clinics, continuous")
    trial["y"] += 20 * trial["arm"]
    few = trial[trial["clinic"].isin(trial.groupby("arm")["clinic"].unique().map(lambda ids: ids[:4]).explode())]
    assert fit(trial, **spec).evaluation.verdict == "one_arm_for_all"
    assert "too few clusters" in fit(few, **spec).evaluation.statement


def test_schools_randomised_whole_get_the_interval_by_school(data_folder):
    """statsmodels' adjusted effect is 0.049: (-0.033, 0.131) by school, and (0.024, 0.074) by pupil."""
    spec = {"treatment": "treated", "outcome": "Bagrut_status"}
    spec["markers"] = "sex,siblings,immigrant,father_ed,mother_ed,lagscore"
    assert refusal(data_folder / "school_awards.csv", **spec).column == "school_id"
    model = fit(data_folder / "school_awards.csv", cluster="school_id", **spec)
    everyone = model.evaluation.ranking["1"].curves.gain[-1].gain
    assert [everyone.estimate, everyone.lower, everyone.upper] == pytest.approx([0.049, -0.033, 0.131], abs=0.02)
    assert model.evaluation.verdict == "inconclusive"


def test_a_patient_may_have_an_eye_in_each_arm(data_folder):
    spec = {"treatment": "trt", "outcome": "status", "event": 1, "outcome_is": "bad", "time": "futime", "horizon": 48}
    model = fit(data_folder / "retinopathy.csv", markers="age,type,risk", cluster="id", **spec)
    assert (model.evaluation.verdict, model.evaluation.best_overall) == ("one_arm_for_all", "1")
    assert [arm.clusters for arm in model.card.data.arms.values()] == [197, 197]


def test_strata_give_the_effect_within_them_whether_declared_or_noticed():
    trial, spec = draw("allocation by period")
    within = smf.ols("y ~ arm + period + x0", trial).fit().params["arm"]
    assert smf.ols("y ~ arm + x0", trial).fit().params["arm"] - within > 0.06
    assert difference(fit(trial, **spec)) == pytest.approx(within, abs=0.015)
    noticed = fit(trial)
    assert difference(noticed) == pytest.approx(within, abs=0.015)
    assert 'differs by "period"' in noticed.card.warnings[0]


def test_tiny_centres_are_all_kept_unless_each_has_its_own_allocation():
    drawn = map(draw, ["200 tiny centres", "200 tiny centres, own allocations"])
    alike, own = (fit(trial, **spec).card.data for trial, spec in drawn)
    assert (alike.used, alike.assignment.source) == (600, "within_strata")
    assert own.left_out == own.left_out_because["no_comparison"] > 100


def test_a_large_stratum_without_an_arm_is_refused():
    trial, spec = draw("allocation by period")
    error = refusal(trial[(trial["period"] == 0) | (trial["arm"] == 1)], **spec)
    assert (error.field, 'stratum "1"' in str(error)) == ("where", True)


def test_a_rule_that_holds_in_one_trial_alone_does_not_carry_over_to_the_others():
    rng, (trial, _) = np.random.default_rng(0), draw("confounded by steps")
    trial = trial.assign(arm=rng.integers(0, 2, 1000), trial=rng.choice(["large", "large", "large", "small"], 1000))
    trial["y"] = rng.normal(trial["arm"] * trial["x0"] * np.where(trial["trial"] == "large", 2, -2))
    model = fit(trial, strata="trial")
    _, small = model.evaluation.strata
    assert small.gain_within["0"].upper < 0 < model.evaluation.gain["0"].lower
    assert small.gain_elsewhere["0"].estimate > model.evaluation.gain["0"].estimate
    assert "Each stratum left out" in render(model.card)


def test_pooled_trials_with_their_own_allocations_are_fitted_as_they_come(data_folder):
    trials = pd.read_csv(data_folder / "gastadv.csv").drop(columns="id")
    trials["x"] = np.random.default_rng(0).normal(size=len(trials))
    spec = {"treatment": "trt", "control": -0.5, "outcome": "statusT", "event": 1, "outcome_is": "bad", "time": "timeT"}
    assert fit(trials, markers="x", horizon=1095, evaluation="none", **spec).card.data.used == 4069
    found = fit(trials, markers="x", horizon=365, strata="trialref", **spec).evaluation
    assert (found.verdict, found.best_overall, len(found.strata) > 15) == ("one_arm_for_all", "0.5", True)


@pytest.mark.parametrize("method", ["logistic_mle", "logistic_boosting", "auto"])
def test_a_case_control_sample_with_its_weights_recovers_the_cohorts_risks(method):
    trial, spec = draw("case-control sample")
    model, new = fit(trial, method=method, **spec), pd.DataFrame({"x0": [-1, 0, 1], "x1": 0, "x2": 0})
    cohort_risk = trial["y"].sum() / 5000
    assert model.evaluation.value.estimate == pytest.approx(cohort_risk, abs=0.012)
    assert model.recommend(new)["expected_0"].tolist() == pytest.approx(expit(new["x0"] - 3.3).tolist(), abs=0.035)


def test_weights_give_the_weighted_kaplan_meier_estimate_and_act_as_copies_in_a_fit():
    rng, (trial, _) = np.random.default_rng(0), draw("allocation by period")
    event, end = rng.exponential(np.exp(trial["x0"])), rng.uniform(0, 3, 600)
    trial = trial.drop(columns="period").assign(
        t=np.minimum(event, end), y=1 * (event < end), w=1 + 2 * (trial["x0"] > 0)
    )
    own = trial[trial["arm"] == 1]
    curve = SurvfuncRight(own["t"], own["y"], freq_weights=own["w"].to_numpy(float))
    timed = fit(trial, weights="w", time="t", event=1, horizon=1)
    assert timed.card.data.arms["1"].mean == pytest.approx(1 - curve.surv_prob[curve.surv_times <= 1][-1])
    weighted, copied = fit(trial, weights="w"), fit(trial.loc[trial.index.repeat(trial["w"])], independent=True)
    assert weighted.recommend(trial)["benefit"].tolist() == pytest.approx(copied.recommend(trial)["benefit"].tolist())
    assert weighted.evaluation.share == pytest.approx(copied.evaluation.share)
    assert dict(weighted.evaluation.apparent) == pytest.approx(dict(copied.evaluation.apparent))


@pytest.mark.parametrize(
    ("field", "cell"), [("weights", 0), ("weights", np.nan), ("cluster", np.nan), ("strata", np.nan)]
)
def test_a_gap_in_a_column_of_the_design_is_refused_by_row(field, cell):
    trial = draw("allocation by period")[0].drop(columns="period").assign(extra=1.0 + np.arange(600) % 20)
    trial.loc[6, "extra"] = cell
    error = refusal(trial, **{field: "extra"})
    assert (error.field, error.row) == (field, 7)


def test_outcomes_that_are_missing_by_a_marker_are_weighted_for():
    rng = np.random.default_rng(0)
    trial = pd.DataFrame({"x0": rng.normal(size=6000), "x1": rng.normal(size=6000), "arm": rng.integers(0, 2, 6000)})
    trial["y"] = rng.normal(2 * trial["x0"])
    trial["y"] = trial["y"].mask(rng.random(6000) < expit(np.where(trial["arm"], 1, -1) * trial["x0"] - 1))
    model = fit(trial, markers="x1", adjust_for="x0")
    control, treated = model.card.data.arms.values()
    assert treated.mean - control.mean < -0.8
    assert abs(difference(model)) < 0.08
    assert abs(model.recommend(trial.head(500))["benefit"].mean()) < 0.2


def test_the_bounds_for_uneven_dropout_are_lees():
    """The drug's worst fifth are missing, so its mean is too high by what trimming control's worst fifth adds."""
    rng = np.random.default_rng(0)
    trial = pd.DataFrame({"x0": rng.normal(size=8000), "arm": np.arange(8000) % 2, "y": rng.normal(size=8000)})
    lost = (trial["arm"] == 1) & (trial["y"] < trial["y"].quantile(0.2))
    control = trial.loc[trial["arm"] == 0, "y"]
    excess = control[control > control.quantile(0.2)].mean() - control.mean()
    for effect, verdict, words in (
        (0, "inconclusive", "does not survive"),
        (0.3, "one_arm_for_all", "finding survives"),
    ):
        found = fit(trial.assign(y=trial["y"].mask(lost) + effect * trial["arm"]), markers="x0").evaluation
        drug = found.value_by_arm["1"]
        assert drug.estimate - drug.lower == pytest.approx(excess + 0.03, abs=0.025)
        assert (found.verdict, words in found.statement, "20% on arm 1" in found.statement) == (verdict, True, True)


def test_a_second_trial_and_a_comparison_keep_the_design():
    (trial, spec), (second, _) = draw("39 clinics, continuous"), draw("39 clinics, continuous", 1)
    models = [fit(trial, method=method, **spec) for method in ("logistic_mle", "tree")]
    assert models[0].validate(second, extrapolate=True).data.arms["0"].clusters == 20
    assert dict(rxrule.compare(models).models["tree"].gain["0"]) == pytest.approx(dict(models[1].evaluation.gain["0"]))
    with pytest.raises(rxrule.InputError, match="cannot be paired"):
        rxrule.compare([models[0], fit(trial, independent=True, propensity=trial["arm"].mean())])
