import numpy as np
import pytest

import rxrule
from rxrule.errors import InputError
from rxrule.model import drivers as module
from rxrule.model.drivers import drivers
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial


def figure(model, patient, arm):
    answer = model.answer(patient)
    if "benefit_by_arm" in answer:
        return answer["benefit_by_arm"][arm]["benefit"]
    return answer["score"] if answer.get("benefit") is None else answer["benefit"]


@pytest.mark.parametrize("name", ["binary", "three-arms", "amount", "rule-only", "score"])
def test_each_effect_is_what_asking_again_with_the_trials_typical_value_gives(fitted, name):
    model, trial = fitted[name], demo_trial().head(fitted[name].card.data.used)
    found = drivers(model, DEMO_PATIENT)
    assert any(driver.effect for driver in found.markers)
    for driver in found.markers:
        column = trial[driver.marker]
        typical = column.mode()[0] if driver.marker == "nodes" else column.mean()
        other = figure(model, DEMO_PATIENT | {driver.marker: typical}, found.arm)
        assert (driver.value, driver.typical) == (DEMO_PATIENT[driver.marker], pytest.approx(typical))
        assert driver.effect == pytest.approx(figure(model, DEMO_PATIENT, found.arm) - other, abs=1e-9)
    sizes = [abs(driver.effect) for driver in found.markers]
    assert sizes == sorted(sizes, reverse=True)


def test_markers_that_the_card_does_not_describe_have_typical_values_and_blocks_change_nothing(fitted, monkeypatch):
    model = fitted["wide"]
    patient = {marker.name: 0.5 for marker in model.card.markers} | {"gene_score": 60, "nodes": "positive"}
    whole = {driver.marker: driver for driver in drivers(model, patient).markers}
    assert whole["gene_score"].typical == pytest.approx(demo_trial()["gene_score"].mean())
    assert whole["nodes"].typical == "negative"
    monkeypatch.setattr(module, "BLOCK_CELLS", 500)
    for driver in drivers(model, patient).markers:
        assert driver.effect == pytest.approx(whole[driver.marker].effect, abs=1e-12)


def test_a_marker_with_only_two_values_has_the_commoner_as_typical_and_one_with_three_its_mean():
    rng = np.random.default_rng(0)
    shares = {"stage": {3: 0.6, 4: 0.4}, "dose": {0: 0.3, 2.5: 0.7}, "grade": {1: 0.6, 2: 0.02, 3: 0.38}}
    trial = demo_trial(400).assign(**{name: rng.choice([*of], 400, p=[*of.values()]) for name, of in shares.items()})
    model = rxrule.fit(trial, **DEMO_SPEC | {"markers": [*shares], "method": "logistic_mle", "evaluation": "none"})
    found = {driver.marker: driver.typical for driver in drivers(model, {"stage": 4, "dose": 0, "grade": 1}).markers}
    assert found == {"stage": 3, "dose": 2.5, "grade": pytest.approx(trial["grade"].mean())}


def test_a_patient_whom_the_model_refuses_is_not_explained(fitted):
    with pytest.raises(InputError, match="far outside"):
        drivers(fitted["binary"], DEMO_PATIENT | {"age": 630})
