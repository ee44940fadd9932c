from pathlib import Path

import numpy as np
import pytest

import rxrule
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial

QUICK = {"method": "logistic_mle", "evaluation": "none"}


@pytest.fixture(scope="module", params=["new", "format 1"])
def model(request):
    if request.param == "new":
        return rxrule.fit(demo_trial(500), **DEMO_SPEC, **QUICK)
    return rxrule.load(Path(__file__).parents[1] / "service" / "format_1_release" / "logistic_mle-0.rxrule")


@pytest.mark.parametrize("changes", [{"age": -52}, {"age": -1}, {"age": 252}, {"tumour_mm": -0.5}])
def test_an_impossible_patient_gets_no_advice_without_extrapolate(model, changes):
    with pytest.raises(rxrule.InputError, match="far outside"):
        model.answer(DEMO_PATIENT | changes)
    assert model.answer(DEMO_PATIENT | changes, extrapolate=True)["warnings"]


def test_a_patient_a_little_outside_the_trial_gets_a_warning(model):
    assert all("outside" in model.answer(DEMO_PATIENT | {"age": age})["warnings"][0] for age in (18, 101))


def test_a_skewed_marker_is_judged_on_its_own_scale_in_a_card_of_either_format():
    crp = np.random.default_rng(0).lognormal(1, 1, 500)
    model = rxrule.fit(demo_trial(500).assign(crp=crp), **DEMO_SPEC | {"markers": ["age", "crp"]}, **QUICK)
    patients = [{"age": 50, "crp": value} for value in (0, 3 * crp.max(), 10 * crp.max(), -1)]
    assert list(model.patients.read(patients).errors) == [2, 3]
    format_1 = model.card.model_dump(exclude={"markers": {"__all__": {"skewed"}}})
    assert type(model.card).model_validate(format_1).markers == model.card.markers


@pytest.mark.parametrize("score", [False, True])
def test_declared_limits_replace_the_guess_and_bind_even_with_extrapolate(score):
    spec = {"outcome": "recurrence", "markers": ["gene_score"], "method": "auc_boost"} if score else DEMO_SPEC
    trial = demo_trial(500).assign(gene_score=lambda frame: frame["gene_score"].clip(1) + 0.5)
    model = rxrule.fit(trial, **QUICK | spec, columns={"gene_score": {"limits": [1.2, 1000]}})
    patient = {} if score else DEMO_PATIENT
    assert "outside the trial" in model.answer(patient | {"gene_score": 1000})["warnings"][0]
    for value in (1.1, 1001):
        with pytest.raises(rxrule.InputError, match=r"limits, 1\.2 to 1000"):
            model.answer(patient | {"gene_score": value}, extrapolate=True)
    published = model.patients.json_schema()["properties"]["gene_score"]
    assert (published["minimum"], published["maximum"]) == (1.2, 1000)
