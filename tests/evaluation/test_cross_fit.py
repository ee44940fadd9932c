import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import rxrule
from rxrule.cohort.sampling import Sampling
from rxrule.evaluation.cross_fit import cross_fit, standing
from rxrule.evaluation.estimates import mean_of
from rxrule.evaluation.ranking import autoc_weights, qini_weights
from rxrule.fitting.analysis import prepare
from rxrule.fitting.specs import parse_spec
from rxrule.simulation.honesty import summarise
from tests.support import regression_rule, scenario_trial


def trial_with(risk, size=3000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.standard_normal((size, 3)), columns=["Y1", "Y2", "Y3"]).assign(T=rng.integers(0, 2, size))
    spec = {"treatment": "T", "control": 0, "outcome": "D", "outcome_is": "bad", "markers": ["Y1", "Y2", "Y3"]}
    return frame.assign(D=(rng.random(size) < risk(frame)) * 1), spec | {"method": "logistic_mle"}


def evaluate(risk, **changes):
    frame, spec = trial_with(risk)
    return rxrule.fit(frame, **spec | changes).evaluation


@pytest.fixture(scope="module")
def targeted():
    """Y1 decides who benefits; Y2 is strongly prognostic and no more."""
    return evaluate(lambda d: 0.25 + 0.5 * expit(3 * d.Y2) - 0.2 * d["T"] * np.tanh(2 * d.Y1))


@pytest.mark.parametrize("method", ["logistic_mle", "tree"])
@pytest.mark.slow
def test_a_slice_of_the_honesty_study(method):
    useless = summarise(method, "none", 30)
    assert abs(useless["error"].mean()) < 0.005 + 2 * useless["error"].sem()
    assert np.mean(useless["covered"].tolist()) >= 0.88
    assert useless["claimed"].sum() <= 2
    assert useless["heterogeneous"].sum() <= 3


def test_a_real_effect_is_found_and_patients_intervals_cover():
    found = summarise("logistic_boosting", "scenario 1", 15, {"rounds": 20})
    assert found["claimed"].sum() >= 13
    assert found["patients_covered"].mean() > 0.85


def test_nothing_about_a_patient_reaches_the_fit_that_judges_them():
    frame, spec = scenario_trial(size=100)
    frame.loc[:9, "Y1"] = np.nan
    changed = frame.copy()
    changed.loc[50, ["Y1", "D"]] = 8.0, 1 - frame["D"][50]

    def fold_mates(data):
        kept, cohort = [], prepare(data, parse_spec(spec)).cohort
        sample = cross_fit(
            cohort, regression_rule, lambda refit, _: kept.append(refit.held_out), repeats=1, seed=0, progress=int
        )
        mates = np.setdiff1d(next(rows for rows in kept if 50 in rows), 50)
        return sample.utility[0, mates], sample.scores[0, mates]

    np.testing.assert_array_equal(fold_mates(frame), fold_mates(changed))


def test_the_variance_adds_the_spread_between_repeats_to_that_within():
    terms = np.random.default_rng(0).standard_normal((8, 5000)) + np.arange(8)[:, None] / 100
    variance = terms.var(axis=1, ddof=1).mean() / 5000 + terms.mean(axis=1).var(ddof=1)
    assert mean_of(terms, Sampling.independent(5000)).upper == pytest.approx(
        terms.mean() + 1.96 * np.sqrt(variance), abs=1e-4
    )


def test_a_rule_that_treats_everyone_gains_exactly_nothing_over_that_arm():
    found = evaluate(lambda d: expit(0.3 * d.Y1 - 2 * d["T"]))
    assert found.share == {"0": 0, "1": 1}
    assert dict(found.gain["1"]) == {"estimate": 0, "lower": 0, "upper": 0}
    assert (found.verdict, found.best_overall, found.value) == ("one_arm_for_all", "1", found.value_by_arm["1"])
    assert found.in_words.text == "For everyone: arm 1."


def test_the_threshold_counts_against_treatment_in_the_gain_and_the_best_arm():
    found = evaluate(lambda d: 0.5 - 0.1 * d["T"], threshold=0.4)
    difference = found.value_by_arm["0"].estimate - found.value_by_arm["1"].estimate
    assert (found.best_overall, found.gain["1"].estimate) == ("0", pytest.approx(0.4 - difference))


def test_a_useful_rule_is_called_so_and_its_figures_agree(targeted):
    assert targeted.verdict == "rule_helps"
    for arm in "01":
        assert targeted.gain[arm].estimate == pytest.approx(
            targeted.value_by_arm[arm].estimate - targeted.value.estimate
        )
    ranking = targeted.ranking["1"]
    assert ranking.heterogeneity_p < 1e-4
    assert ranking.rate.lower > 0
    nobody, *_, everyone = ranking.curves.gain
    assert nobody.gain.estimate == 0
    assert everyone.gain.estimate == pytest.approx(targeted.gain["0"].estimate - targeted.gain["1"].estimate)
    for control, treated, benefit in zip(
        ranking.curves.control, ranking.curves.treated, ranking.curves.benefit, strict=True
    ):
        assert control.observed.estimate - treated.observed.estimate == pytest.approx(benefit.observed.estimate)
        assert control.predicted - treated.predicted == pytest.approx(benefit.predicted)


def test_predicted_benefit_is_calibrated_where_the_model_is_right():
    frame, spec = scenario_trial(size=6000)
    groups = rxrule.fit(frame, method="logistic_mle", **spec).evaluation.ranking["1"].calibration
    assert groups[0].predicted < -0.3 < 0.3 < groups[-1].predicted
    assert all(abs(group.predicted - group.observed.estimate) < 0.06 for group in groups)


def test_importance_follows_benefit_and_not_prognosis(targeted):
    first, *others = targeted.importance
    assert (first.marker, first.importance.lower > 0) == ("Y1", True)
    assert all(abs(row.importance.estimate) < first.importance.estimate / 5 for row in others)


def test_the_rule_in_words_agrees_with_the_rule_as_often_as_it_says():
    frame, spec = scenario_trial(size=800)
    frame["Y1"] = (frame["Y1"] * 10 + 60).round()
    model = rxrule.fit(frame, method="logistic_mle", **spec)
    words, advice = model.evaluation.in_words, model.recommend(frame)["recommendation"]
    agreeing = sum(
        (advice[frame.eval(" and ".join(branch.conditions).replace("≥", ">="))] == branch.recommendation).sum()
        for branch in words.branches
    )
    assert words.agreement == pytest.approx(agreeing / 800)
    assert words.agreement > 0.85


@pytest.mark.parametrize(
    ("tied", "autoc", "qini"), [(False, -0.0146359612, 0.0049233945), (True, -0.0881568119, -0.0333682783)]
)
def test_rate_matches_grf_with_and_without_ties(tied, autoc, qini):
    """rank_average_treatment_effect.fit(scores, priorities), grf 2.6.1, which sums the curve that we integrate."""
    i = np.arange(1, 61)
    scores, priority = np.sin(i * 1.7) + i % 7 / 5, i % 4 if tied else np.cos(i)
    places = standing(np.column_stack([np.zeros(60), priority]))
    assert np.mean(qini_weights(*places)[:, 0] * scores) == pytest.approx(qini, abs=1e-9)
    assert np.mean(autoc_weights(*places)[:, 0] * scores) == pytest.approx(autoc, abs=0.015)


def test_a_constant_benefit_ranks_nobody():
    places = standing(np.tile([0.2, 0.3], (50, 1)))
    assert not autoc_weights(*places).any()
    assert not qini_weights(*places).any()
