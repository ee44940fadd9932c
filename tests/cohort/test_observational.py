import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.cohort.nonlinear import NonlinearTerms
from rxrule.evaluation.estimates import Estimate
from rxrule.evaluation.sensitivity import e_value
from rxrule.outcomes.scale import OutcomeScale
from rxrule.report import render
from tests.cohort.test_designs import difference, draw, fit


@pytest.mark.parametrize("name", ["confounded by a product", "confounded by steps"])
def test_confounding_through_a_product_or_steps_is_removed(name):
    trial = pd.concat([draw(name, seed)[0] for seed in range(6)], ignore_index=True)
    assert np.diff(trial.groupby("arm")["y"].mean())[0] > 0.08
    assert abs(difference(fit(trial, propensity="estimate"))) < 0.025


def test_no_node_negative_woman_is_recommended_a_treatment_that_none_of_them_had(data_folder, tmp_path):
    women = pd.read_csv(data_folder / "rotterdam.csv")
    spec = {
        "treatment": "hormon",
        "outcome": "death",
        "event": 1,
        "outcome_is": "bad",
        "time": "dtime",
        "horizon": 1826,
    }
    fit(women, markers="age,meno,size,grade,nodes,pgr,er,chemo", propensity="estimate", **spec).save(tmp_path / "model")
    model, negative = rxrule.load(tmp_path / "model"), women[women["nodes"] == 0]
    advice, literal = model.recommend(negative), model.recommend(negative, follow="rule")
    assert set(advice["recommendation"]) == {"0"}
    assert all("none of the 1,436 patients" in warnings[-1] for warnings in [*advice["warnings"], *literal["warnings"]])
    assert literal["recommendation"].equals(advice["rule_choice"])
    overruled = advice.index[advice["reason"].str.contains("none of the 1,436")][0]
    answer = model.answer(women.loc[overruled, model.card.spec.markers].to_dict())
    assert (answer["recommendation"], answer["basis"], answer["reason"]) == (
        "0",
        "best_overall",
        advice["reason"][overruled],
    )
    assert "none of the 1,436 patients" in render(model.card)


def test_groups_without_an_arm_are_not_found_by_chance():
    for seed in range(5):
        trial, spec = draw("confounded, three arms", seed)
        trial["arm"] = np.random.default_rng(seed).permutation(trial["arm"])
        assert fit(trial, evaluation="none", **spec).card.data.assignment.unsupported == []


def test_the_e_value_is_vanderweele_and_dings():
    """Their example: a risk ratio of 3.9 (1.8 to 8.7) has the E-values 7.26 and 3.0."""
    risk = OutcomeScale(type="binary", offset=0, slope=1, limits=(0, 1))
    found = e_value(Estimate(estimate=0.29, lower=0.08, upper=0.77), 0.1, risk)
    assert (found.estimate, found.interval) == pytest.approx((7.26, 3.0), abs=0.005)
    assert e_value(Estimate(estimate=0.05, lower=-0.01, upper=0.11), 0.1, risk).interval == 1


def test_a_claim_from_observational_data_says_what_confounder_would_undo_it():
    trial, spec = draw("confounded by steps")
    trial["y"] = np.maximum(trial["y"], trial["arm"] * (np.random.default_rng(0).random(1000) < 0.6))
    model = fit(trial, **spec)
    found = model.evaluation
    assert f"risk ratio of {found.e_value['1'].interval:.2f}" in found.statement
    assert "E-value" in render(model.card)
    assert fit(draw("allocation by period")[0]).evaluation.e_value is None


def test_a_difference_at_baseline_is_stated():
    rng = np.random.default_rng(0)
    trial = (
        pd.DataFrame(rng.normal(size=(200, 3)))
        .add_prefix("x")
        .assign(arm=np.arange(200) % 2, y=rng.integers(0, 2, 200))
    )
    trial["x1"] += 0.42 * trial["arm"] - trial.groupby("arm")["x1"].transform("mean")
    card = fit(trial).card
    assert "in x1, by 0.4" in card.data.assignment.statement
    assert "set `propensity` to `estimate`" in card.warnings[0]


def deadly_drug(deaths=(0.02, 0.25), relapses=(0.1, 0.1)):
    rng = np.random.default_rng(0)
    arm = np.arange(1000) % 2
    times = np.array([rng.exponential(1 / np.array(rates)[arm]) for rates in (relapses, deaths, (0.05, 0.05))])
    status = np.array(["relapse", "died", "alive"])[times.argmin(axis=0)]
    return pd.DataFrame({"arm": arm, "x0": rng.normal(size=1000), "t": times.min(axis=0), "y": status})


RELAPSE = {"markers": "x0", "event": "relapse", "outcome_is": "bad"}
TIMED = {"time": "t", "horizon": 10, "censored": "alive"}


@pytest.mark.parametrize("timing", [TIMED, TIMED | {"measure": "restricted_mean"}, {}])
def test_a_drug_that_kills_never_wins_by_default(timing):
    with pytest.raises(rxrule.InputError) as caught:
        fit(deadly_drug(), **RELAPSE | timing)
    assert caught.value.field == "competing"
    bad, neutral = (fit(deadly_drug(), competing=word, **RELAPSE | timing) for word in ("bad", "neutral"))
    both = fit(deadly_drug(), **RELAPSE | timing | {"event": "relapse,died"})
    assert (bad.evaluation.best_overall, neutral.evaluation.best_overall) == ("0", "1")
    assert bad.evaluation.value_by_arm == both.evaluation.value_by_arm


def test_competing_events_that_cannot_change_the_best_arm_are_not_asked_about():
    assert fit(deadly_drug((0.001, 0.001), (0.1, 0.03)), **RELAPSE | TIMED).evaluation.best_overall == "1"


def test_a_death_never_counts_as_a_good_event():
    recovery = RELAPSE | TIMED | {"outcome_is": "good"}
    assert (
        fit(deadly_drug(), competing="bad", **recovery).card.data.arms == fit(deadly_drug(), **recovery).card.data.arms
    )


def test_a_confounder_that_acts_in_a_band_is_found():
    rng = np.random.default_rng(0)
    columns = rng.normal(size=(800, 3))
    inside = (columns[:, 0] > 0.4) & (columns[:, 0] < 1.2)
    arm, outcome = (1 * (rng.random(800) < 0.5 + 0.3 * inside) for _ in range(2))
    terms = NonlinearTerms.select(columns, 3, arm, outcome, np.ones(800, bool)).of(columns)
    assert max(abs(np.corrcoef(term, inside)[0, 1]) for term in terms.T) > 0.85
