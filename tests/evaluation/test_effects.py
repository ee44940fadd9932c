"""Average effects, subgroups, benefit by risk and the size of the next trial."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import mannwhitneyu

import rxrule
from rxrule.evaluation.effects.ranks import log_hazard_ratio, win_probability
from rxrule.simulation.designs import SPEC
from rxrule.simulation.effects import power_at_the_size_needed, trial_with_one_benefit

QUICK = {"method": "logistic_mle", "repeats": 2}


def fit(trial, **spec):
    return rxrule.fit(trial, **SPEC | QUICK | spec).evaluation


def figures(estimate):
    return [estimate.estimate, estimate.lower, estimate.upper]


@pytest.mark.parametrize("seed", range(3))
def test_the_hazard_ratio_and_its_robust_error_are_statsmodels_with_ties_and_strata(seed):
    rng = np.random.default_rng(seed)
    trial = pd.DataFrame(
        {"arm": rng.integers(0, 2, 300), "stratum": rng.integers(0, 4, 300), "event": rng.random(300) < 0.7}
    )
    trial["time"] = np.ceil(10 * rng.exponential(np.exp(0.5 * trial["arm"] + 0.3 * trial["stratum"])))
    theirs = smf.phreg("time ~ arm", trial, status=trial["event"], strata=trial["stratum"].to_numpy()).fit()
    columns = [trial[name].to_numpy() for name in ("time", "event", "arm", "stratum")]
    columns[2] = columns[2] == 1
    beta, influence = log_hazard_ratio(*columns, np.ones(300))
    assert beta == pytest.approx(theirs.params[0], abs=1e-6)
    # An influence is the estimate's derivative in that patient's weight.
    for row in range(5):
        nudged, _ = log_hazard_ratio(*columns, 1 + 1e-4 * (np.arange(300) == row))
        assert (nudged - beta) / 1e-4 == pytest.approx(influence[row], abs=2e-4)
    assert np.linalg.norm(influence) == pytest.approx(theirs.bse[0], rel=0.1)


def test_the_win_probability_is_mann_and_whitneys(data_folder):
    trial = pd.read_csv(data_folder / "strep_tb.csv")
    rank, treated = trial["rad_num"].to_numpy(float), (trial["arm"] == "Streptomycin").to_numpy()
    chance, _ = win_probability(rank, treated, np.ones(107))
    assert chance == pytest.approx(mannwhitneyu(rank[treated], rank[~treated]).statistic / 55 / 52)
    assert chance == pytest.approx(0.74895, abs=1e-5)
    spec = {
        "control": "Control",
        "outcome": "radiologic_6m",
        "outcome_type": "ordinal",
        "markers": "gender,baseline_condition",
    }
    found = fit(trial, order=sorted(set(trial["radiologic_6m"])), **spec).effect["Streptomycin"]
    assert found.win_probability.estimate == pytest.approx(0.749, abs=0.04)
    assert (found.win_probability.lower > 0.6, found.ratio, found.hazard_ratio) == (True, None, None)


def test_gusto_has_the_published_effect_and_a_benefit_that_rises_with_risk(data_folder):
    spec = {"treatment": "tx", "control": "SK", "where": {"tx": ["SK", "tPA"]}, "outcome": "day30", "outcome_is": "bad"}
    found = fit(
        data_folder / "gusto.csv.xz", markers="age,Killip,sysbp,pulse,miloc,pmi", subgroups={"age": [75]}, **spec
    )
    effect = found.effect["tPA"]
    assert figures(effect.difference) == pytest.approx([-0.01005, -0.01596, -0.00415], abs=0.0015)
    assert figures(effect.odds_ratio) == pytest.approx([0.8533, 0.7757, 0.9387], abs=0.025)
    quarters = found.by_risk.groups
    benefit = [-100 * group.effect["tPA"].difference.estimate for group in quarters]
    assert benefit == pytest.approx([0.16, 0.58, 0.93, 2.69], abs=0.45)
    assert [group.risk for group in quarters] == sorted(group.risk for group in quarters)
    assert found.by_risk.trend_p < 0.02
    assert [group.label for group in found.subgroups["age"].groups] == ["<75", "≥75"]


def test_hazard_and_rate_ratios_of_real_trials(data_folder):
    """statsmodels: 0.460 for retinopathy; 0.866 (0.810, 0.926) by trial for gastadv; 0.357 (0.193, 0.657) for cgd."""
    timed = {"event": 1, "outcome_is": "bad", "treatment": "trt"}
    eyes = fit(
        data_folder / "retinopathy.csv",
        **timed,
        outcome="status",
        time="futime",
        horizon=48,
        markers="age,risk",
        cluster="id",
    )
    assert eyes.effect["1"].hazard_ratio.estimate == pytest.approx(0.460, abs=0.02)
    trials = (
        pd.read_csv(data_folder / "gastadv.csv")
        .drop(columns="id")
        .assign(x0=np.random.default_rng(0).normal(size=4069))
    )
    pooled = fit(
        trials, **timed, control=-0.5, outcome="statusT", time="timeT", horizon=365, markers="x0", strata="trialref"
    )
    assert figures(pooled.effect["0.5"].hazard_ratio) == pytest.approx([0.866, 0.810, 0.926], abs=0.01)
    counted = {"outcome": "infections", "outcome_type": "count", "exposure": "futime", "outcome_is": "bad"}
    rates = fit(data_folder / "cgd.csv", treatment="treat", markers="age", **counted)
    assert figures(rates.effect["1"].ratio) == pytest.approx([0.357, 0.193, 0.657], abs=0.08)


@pytest.mark.parametrize("outcome_is", ["good", "bad"])
def test_an_effect_is_on_the_outcomes_own_scale_whichever_way_is_better(outcome_is):
    trial = trial_with_one_benefit(np.random.default_rng(0), "continuous", 2000)
    found, theirs = fit(trial, outcome_is=outcome_is, threshold=0.1), smf.ols("y ~ arm + x0", trial).fit()
    effect, (control, treated) = found.effect["1"], found.value_by_arm.values()
    assert figures(effect.difference) == pytest.approx([theirs.params["arm"], *theirs.conf_int().loc["arm"]], abs=0.01)
    assert effect.difference.estimate == pytest.approx(treated.estimate - control.estimate)
    assert (effect.win_probability.lower > 0.5) == (outcome_is == "good")
    assert effect.ratio is None
    shifted = fit(trial.assign(y=trial["y"] + 20), outcome_is=outcome_is).effect["1"]
    assert shifted.ratio.estimate == pytest.approx((treated.estimate + 20) / (control.estimate + 20))


def test_an_arm_without_events_has_a_difference_but_no_ratio():
    trial = trial_with_one_benefit(np.random.default_rng(0), "binary")
    effect = fit(trial.assign(y=trial["y"] * trial["arm"])).effect["1"]
    assert (effect.difference.lower > 0, effect.ratio, effect.odds_ratio) == (True, None, None)


def test_subgroups_have_the_patients_that_their_labels_say_and_statsmodels_interaction():
    rng = np.random.default_rng(0)
    trial = trial_with_one_benefit(rng, "continuous", 1500).assign(age=rng.normal(60, 10, 1500))
    trial["y"] += 0.3 * trial["arm"] * (trial["site"] == "b")
    trial.loc[:39, "age"] = np.nan
    found = fit(trial, subgroups="age,site,sex").subgroups
    low, middle, high, unknown = found["age"].groups
    assert (low.patients, high.patients) == (
        len(trial.query(f"age {low.label}")),
        len(trial.query(f"age >= {high.label[1:]}")),
    )
    assert (unknown.label, unknown.patients, abs(middle.patients - 487) < 10) == ("unknown", 40, True)
    assert [group.label for group in found["sex"].groups] == ["0", "1"]
    theirs = (
        smf.ols("y ~ arm * site + x0", trial)
        .fit(cov_type="HC3")
        .wald_test_terms(scalar=True)
        .table["pvalue"]["arm:site"]
    )
    assert np.log(found["site"].interaction_p) == pytest.approx(np.log(theirs), abs=0.5)
    within = smf.ols("y ~ arm + x0", trial[trial["site"] == "b"]).fit().params["arm"]
    assert found["site"].groups[1].effect["1"].difference.estimate == pytest.approx(within, abs=0.02)


def test_a_subgroup_that_is_no_marker_is_as_precise_as_its_own_regression():
    trial = trial_with_one_benefit(np.random.default_rng(1), "continuous", 1000)
    trial["y"] += 20 * (trial["site"] == "a")
    group = fit(trial, subgroups="site").subgroups["site"].groups[0].effect["1"]
    theirs = smf.ols("y ~ arm + x0", trial[trial["site"] == "a"]).fit()
    assert figures(group.difference) == pytest.approx([theirs.params["arm"], *theirs.conf_int().loc["arm"]], abs=0.2)
    # The outcome is negative in other groups.
    assert group.ratio is None


def test_a_subgroup_with_one_cluster_in_an_arm_has_no_effect():
    trial = trial_with_one_benefit(np.random.default_rng(0), "continuous", 800)
    clinic = trial.index // 20
    trial = trial.assign(clinic=clinic, arm=clinic % 2, rural=1 * clinic.isin([0, 1, 3, 5]))
    urban, rural = fit(trial, cluster="clinic", subgroups="rural").subgroups["rural"].groups
    assert urban.effect and rural.effect is None


@pytest.mark.parametrize(
    ("subgroups", "words"),
    [({"site": [1]}, "categories"), ({"x0": [99]}, "1 subgroups"), ("y", "outcome"), ("z", "not in")],
)
def test_a_subgroup_that_makes_no_table_is_refused(subgroups, words):
    with pytest.raises(rxrule.InputError, match=words) as caught:
        fit(trial_with_one_benefit(np.random.default_rng(0), "binary"), subgroups=subgroups)
    assert caught.value.field == "subgroups"


def test_a_second_trial_gets_the_same_tables():
    first, second = (trial_with_one_benefit(np.random.default_rng(seed), "risk") for seed in (0, 1))
    model = rxrule.fit(first, subgroups="site", time="t", event=1, horizon=1, **SPEC | QUICK)
    found = model.validate(second, extrapolate=True).evaluation
    assert sum(group.patients for group in found.subgroups["site"].groups) == 400
    assert found.effect["1"].hazard_ratio and len(found.by_risk.groups) == 4


@pytest.mark.slow
def test_a_trial_of_the_size_needed_confirms_the_rule_about_four_times_in_five():
    assert 0.65 <= power_at_the_size_needed(60)[1] <= 0.92


def test_effects_on_actg175_agree_with_r(data_folder):
    """grf 2.6.1, average_treatment_effect(causal_forest(X, cd420, arms, W.hat = 0.5)): 73.00, standard error 7.16.

    survival 3.8-12, coxph(Surv(days, cens) ~ arms, ties = "breslow", robust = TRUE): 0.495 (0.389, 0.629).
    """
    spec = {"treatment": "arms", "where": {"arms": [0, 1]}, "markers": "age,wtkg,cd40,cd80,karnof"}
    cells = fit(data_folder / "actg175.csv", outcome="cd420", **spec).effect["1"].difference
    assert figures(cells) == pytest.approx([73.00, 73.00 - 1.96 * 7.16, 73.00 + 1.96 * 7.16], abs=3)
    timed = {"outcome": "cens", "event": 1, "outcome_is": "bad", "time": "days", "horizon": 730}
    ratio = fit(data_folder / "actg175.csv", **timed, **spec).effect["1"].hazard_ratio
    assert figures(ratio) == pytest.approx([0.495, 0.389, 0.629], abs=0.025)
