import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

import rxrule
from rxrule.cohort.propensity import fit_propensity, predict_propensity
from rxrule.cohort.sampling import Sampling
from rxrule.errors import InputError
from rxrule.simulation.randomisation import refusals

SPEC = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "good", "markers": "age"}
SPEC |= {"method": "logistic_mle", "repeats": 2}


def study(size=3000, strength=1.0, offset=0.0):
    """The treatment adds 0.3, but goes to the sick, who do worse."""
    rng = np.random.default_rng(0)
    age, sickness, noise = rng.normal(size=(3, size))
    chance = expit(offset + strength * sickness)
    arm = 1 * (rng.random(size) < chance)
    return pd.DataFrame({"age": age, "sickness": sickness, "chance": chance, "arm": arm}).assign(
        y=0.3 * arm - sickness + noise / 2
    )


def effect(model):
    return model.evaluation.value_by_arm["1"].estimate - model.evaluation.value_by_arm["0"].estimate


@pytest.mark.parametrize(
    "remedy",
    [{"propensity": "chance"}, {"propensity": {1: "chance"}}, {"propensity": "estimate", "adjust_for": "sickness"}],
)
def test_a_confounder_that_the_rule_never_sees_is_undone(remedy):
    model = rxrule.fit(study(), **SPEC | remedy)
    assert effect(model) == pytest.approx(0.3, abs=0.1)
    assert model.answer({"age": 0})["benefit"] == pytest.approx(0.3, abs=0.1)
    assert 0 < model.card.data.assignment.overlap["1"][0] < 0.1


def test_a_confounder_is_not_drowned_by_many_markers():
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(500, 300))).add_prefix("gene")
    changes = {"markers": list(noise), "adjust_for": "sickness", "propensity": "estimate"}
    model = rxrule.fit(study(500).join(noise), **SPEC | changes)
    assert effect(model) == pytest.approx(0.3, abs=0.15)
    assert model.recommend(noise)["benefit"].mean() == pytest.approx(0.3, abs=0.25)


def test_confounded_data_are_refused_with_the_column_and_the_remedy():
    with pytest.raises(InputError, match=r'"sickness" most of all.*`propensity` to `estimate`'):
        rxrule.fit(study(300), adjust_for="sickness", **SPEC)


def test_a_model_says_that_randomisation_was_assumed():
    assignment = rxrule.fit(study(300, strength=0), **SPEC).card.data.assignment
    assert assignment.source == "assumed_randomised"
    assert "cannot prove" in assignment.statement
    assert "% on " in assignment.statement


@pytest.mark.parametrize("design", [(60, 6, (0.5, 0.5)), (200, 12, (0.9, 0.1)), (90, 9, (0.5, 0.25, 0.25))])
def test_randomised_trials_with_skewed_markers_and_rare_categories_pass(design):
    assert refusals(*design, 500) <= 1


@pytest.mark.parametrize("remedy", [{"propensity": "chance"}, {"propensity": "estimate", "adjust_for": "sickness"}])
def test_arms_that_barely_overlap_are_refused(remedy):
    with pytest.raises(InputError, match="barely overlap"):
        rxrule.fit(study(600, strength=5), **SPEC | remedy)


def test_a_rare_treatment_is_not_mistaken_for_poor_overlap():
    model = rxrule.fit(study(6000, 0.5, offset=-3.3), propensity="estimate", adjust_for="sickness", **SPEC)
    assert model.card.data.assignment.poor_overlap < 0.01
    assert effect(model) == pytest.approx(0.3, abs=0.1)


def test_one_patient_who_had_almost_no_chance_of_their_arm_does_not_decide_the_rule():
    data = study()
    data.loc[data["y"].where(data["arm"] == 1).idxmin(), "chance"] = 1e-9
    assert rxrule.fit(data, propensity="chance", **SPEC).evaluation.best_overall == "1"


@pytest.mark.parametrize("column", ["of_control", "of_own_arm", "percent"])
def test_a_probability_of_the_wrong_thing_is_refused(column):
    data = study(600)
    data = data.assign(of_control=1 - data["chance"], percent=100 * data["chance"])
    data["of_own_arm"] = data["chance"].where(data["arm"] == 1, data["of_control"])
    with pytest.raises(InputError, match="`propensity`"):
        rxrule.fit(data, propensity=column, **SPEC)


def test_three_arms_get_the_multinomial_logit_of_statsmodels():
    from statsmodels.discrete.discrete_model import MNLogit

    rng = np.random.default_rng(0)
    baseline = rng.normal(size=(8000, 2))
    arm = (baseline @ [[0, 1.2, -1.2], [0, 0.5, 0.5]] + rng.gumbel(size=(8000, 3))).argmax(axis=1)
    design = np.column_stack([np.ones(8000), baseline])
    theirs = softmax(design @ np.column_stack([np.zeros(3), MNLogit(arm, design).fit(disp=0).params]), axis=1)
    assert (
        np.abs(
            predict_propensity(fit_propensity(baseline, arm, 3, Sampling.independent(len(arm))), baseline) - theirs
        ).mean()
        < 0.005
    )


def test_among_many_columns_only_a_gap_beyond_chance_is_warned_of():
    noise = pd.DataFrame(np.random.default_rng(1).normal(size=(600, 300))).add_prefix("gene")
    trial = study(600).join(noise)
    trial["lopsided"] = trial["age"] + 0.8 * trial["arm"]
    spec = SPEC | {"method": "tree", "evaluation": "none", "propensity": "chance"}
    card = rxrule.fit(trial, **spec | {"markers": [*noise, "sickness", "lopsided"]}).card
    assert sum(row.weighted > 0.25 for row in card.data.assignment.balance) > 1
    assert 'After weighting, the arms still differ in "lopsided".' in card.warnings
