"""Public trials, against values from R 4.5.3 (survival 3.8): `summary(survfit(Surv(time, event) ~ arm), ...)`.

Unadjusted means must match R. `value_by_arm` adjusts for the markers, so it must lie within one of its own standard
errors of the unadjusted value.
"""

import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import rxrule
from rxrule.errors import InputError

DEATH = {"event": 1, "outcome_is": "bad"}
BYAR = DEATH | {"treatment": "rx", "control": 0, "outcome": "cens", "time": "survtime", "horizon": 60}
BYAR |= {"markers": "bm,hx,stage,pf,age,weight"}
COLON = DEATH | {"treatment": "rx", "control": "Obs", "outcome": "status", "time": "time", "horizon": 1826}
COLON |= {"markers": "sex,age,obstruct,perfor,adhere,nodes,differ,extent,surg"}
ACTG = {"treatment": "arms", "control": 0}
ACTG |= {"markers": "age,wtkg,hemo,homo,drugs,karnof,race,gender,str2,symptom,cd40,cd80,zprior"}
IST = {"treatment": "RXASP", "control": "N", "outcome_is": "bad", "markers": "AGE,SEX,RCONSC,RSBP,RATRIAL,RDEF1,STYPE"}
NHEFS = {"treatment": "qsmk", "control": 0, "outcome": "wt82_71", "outcome_is": "bad"}
CONFOUNDERS = "sex,race,age,education,smokeintensity,smokeyrs,exercise,active,wt71"


@pytest.fixture
def fit(data_folder):
    return lambda name, spec, **more: rxrule.fit(
        data_folder / name, **{"method": "logistic_mle", "repeats": 2} | spec | more
    )


def assert_arm_values(model, expected):
    for arm, value in expected.items():
        assert model.card.data.arms[arm].mean == pytest.approx(value, rel=5e-7)
        adjusted = model.evaluation.value_by_arm[arm]
        assert abs(adjusted.estimate - value) < (adjusted.upper - adjusted.lower) / (2 * 1.96)


def test_byar_risks_are_kaplan_meiers(fit):
    assert_arm_values(fit("byar_prca.csv", BYAR), {"0": 0.7224159, "1": 0.6480012})


def test_byar_restricted_means_match_and_younger_men_with_bone_metastases_benefit_more(fit):
    model = fit("byar_prca.csv", BYAR, measure="restricted_mean")
    assert_arm_values(model, {"0": 34.25010, "1": 36.15824})
    interaction = {row["term"]: row["estimate"] for row in model.card.details["coefficients"] if row["arm"]}
    assert interaction["age"] < 0 < interaction["bm"]
    assert model.card.details["log_likelihood"] is None


def test_colon_is_refused_with_two_rows_a_patient(fit):
    with pytest.raises(InputError, match='`where` on "etype"'):
        fit("colon.csv", COLON)


def test_colon_deaths_favour_the_combination_among_three_arms(fit):
    model = fit("colon.csv", COLON, where={"etype": 2})
    assert_arm_values(model, {"Obs": 0.4743315, "Lev": 0.4646293, "Lev+5FU": 0.3659853})
    assert (model.card.data.used, model.evaluation.best_overall) == (929, "Lev+5FU")
    assert set(model.evaluation.gain) == {curve.arm for curve in model.evaluation.survival} == set(model.arms)


def test_actg_cd4_counts_match_in_four_arms(fit):
    model = fit("actg175.csv", ACTG, outcome="cd420", outcome_is="good")
    assert_arm_values(model, {"0": 336.1391, "1": 403.1724, "2": 372.0382, "3": 374.3244})
    assert model.evaluation.best_overall == "1"


def test_actg_risks_match_in_four_arms(fit):
    model = fit("actg175.csv", ACTG | DEATH, outcome="cens", time="days", horizon=900)
    assert_arm_values(model, {"0": 0.3498688, "1": 0.1805493, "2": 0.1831967, "3": 0.2020166})


def test_ist_leaves_out_unknown_outcomes_and_counts_them_by_arm(fit):
    model = fit("ist_subset.csv", IST, outcome="OCCODE", event=[1, 2], missing={"OCCODE": [0, 9]})
    assert_arm_values(model, {"N": 6125 / 9646, "Y": 6000 / 9639})
    assert [arm.left_out for arm in model.card.data.arms.values()] == [69, 81]


def test_ist_has_the_published_early_deaths_on_aspirin(fit):
    assert fit("ist_subset.csv", IST, outcome="ID14", evaluation="none").card.data.arms["Y"].events == 872


def test_ist_outcome_codes_are_not_taken_for_amounts(fit):
    with pytest.raises(InputError, match="`missing`"):
        fit("ist_subset.csv", IST, outcome="OCCODE")


def test_nhefs_is_not_taken_for_a_randomised_trial(fit):
    with pytest.raises(InputError, match="Set `propensity` to `estimate`"):
        fit("nhefs.csv", NHEFS, markers=CONFOUNDERS)


def test_nhefs_weight_gain_is_within_a_tenth_of_a_kilogram_of_the_published_adjusted_one(fit):
    adjustment = {"propensity": "estimate", "adjust_for": CONFOUNDERS, "categorical": "education,exercise,active"}
    model = fit("nhefs.csv", NHEFS | adjustment, markers="sex")
    arms, values = model.card.data.arms, model.evaluation.value_by_arm
    assert arms["1"].mean - arms["0"].mean == pytest.approx(2.540581, abs=1e-6)
    assert values["1"].estimate - values["0"].estimate == pytest.approx(3.440535, abs=0.1)
    # The rule sees one column, so only its weights can have removed the confounding.
    assert model.recommend([{"sex": 0}, {"sex": 1}])["benefit"].mean() == pytest.approx(-3.440535, abs=0.15)
    assert model.card.data.left_out == 63
    assert max(row.weighted for row in model.card.data.assignment.balance) < 0.1


def test_adtte_reads_its_censoring_flag_the_right_way_round(fit):
    spec = {"treatment": "TRTP", "control": "Placebo", "outcome": "CNSR", "event": 0, "outcome_is": "bad"}
    model = fit("native/adtte.xpt", spec, time="AVAL", horizon=180, markers="AGE,SEX")
    assert (model.card.data.used, sum(arm.events for arm in model.card.data.arms.values())) == (254, 152)
    risks = {"Placebo": 0.3738979, "Xanomeline High Dose": 0.9080794, "Xanomeline Low Dose": 0.8742309}
    assert_arm_values(model, risks)
    assert model.evaluation.best_overall == "Placebo"


def test_the_coefficient_table_survives_a_marker_that_makes_some_outcomes_all_but_certain(data_folder):
    study = pd.read_csv(data_folder / "wieand_pancreas.csv").assign(arm=lambda frame: frame.index % 2)
    spec = {"treatment": "arm", "control": 0, "outcome": "status", "outcome_is": "bad", "markers": ["ca199", "ca125"]}
    details = rxrule.fit(study, method="logistic_mle", evaluation="none", **spec).card.details
    plain = smf.glm("status ~ (ca199 + ca125) * arm", study, family=sm.families.Binomial()).fit()
    slope = details["coefficients"][1]
    assert [slope["estimate"], slope["standard_error"]] == pytest.approx(
        [plain.params["ca199"], plain.bse["ca199"]], rel=1e-3
    )
