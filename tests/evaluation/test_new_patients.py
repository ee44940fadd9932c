"""A second trial must not hold the model's own patients."""

import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.evaluation.fingerprints import Fingerprints, comparable, shared_patient
from tests.support import scenario_trial

SPEC = {"treatment": "arm", "control": 0, "outcome": "y", "outcome_is": "bad", "markers": "a,b,c", "repeats": 2}
KINDS = ["coarse markers", "coarse outcome", "whole numbers", "all coarse"]


def patients(kind, size, seed):
    rng = np.random.default_rng(seed)
    markers = rng.normal(size=(size, 3))
    markers = {"coarse outcome": markers, "whole numbers": (60 + 8 * markers).round()}.get(kind, 1 * (markers > 0))
    outcome = rng.normal(size=size) if kind == "coarse markers" else rng.integers(0, 2, size)
    return pd.DataFrame(markers, columns=list("abc")).assign(arm=rng.integers(0, 2, size), y=outcome)


def fit(trial):
    return rxrule.fit(trial, method="logistic_mle", propensity=0.5, **SPEC)


@pytest.mark.parametrize("kind", KINDS[:3])
def test_any_sizeable_part_of_the_training_data_is_refused_alone_or_among_new_patients(kind):
    trial = patients(kind, 400, 0)
    model, part = fit(trial), trial.sample(60, random_state=0)
    for data in (trial, part, pd.concat([patients(kind, 300, 1), part]), part.astype(np.float32)):
        with pytest.raises(rxrule.InputError, match="fitted to, such as row") as caught:
            model.validate(data, propensity=0.5)
        assert caught.value.field == "data"
    assert "checked" not in "".join(model.validate(patients(kind, 300, 1)).warnings)


def test_one_shared_patient_is_named_where_the_markers_have_many_digits():
    trial = patients("coarse outcome", 400, 0)
    second = pd.concat([patients("coarse outcome", 300, 1), trial.iloc[[7]]])
    with pytest.raises(rxrule.InputError, match="row 301"):
        fit(trial).validate(second)


def test_patients_who_all_look_alike_are_known_by_their_ids_or_places_and_never_called_new():
    trial = patients("all coarse", 400, 0).assign(id=range(400))
    model = fit(trial)
    for part in (trial.sample(100, random_state=0), trial.head(100).drop(columns="id")):
        with pytest.raises(rxrule.InputError, match="fitted to"):
            model.validate(part, propensity=0.5)
    [warning] = model.validate(patients("all coarse", 400, 1).assign(id=range(400))).warnings
    assert "could not be fully checked" in warning


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("sort", [False, True])
def test_new_patients_are_not_refused_however_alike_they_look(kind, sort):
    def fingerprints(size, seed):
        trial = patients(kind, size, seed)
        trial = trial.sort_values(["arm", *"abcy"]) if sort else trial
        columns = comparable(trial[list("abc")].to_numpy(float), trial["arm"].to_numpy(), trial["y"].to_numpy())
        return Fingerprints.of(columns, pd.Series(range(size)).astype(str)), columns

    for seed in range(0, 60, 2):
        sizes = np.random.default_rng(seed).choice([30, 300, 2000], 2)
        assert shared_patient(fingerprints(sizes[0], seed)[0], *fingerprints(sizes[1], seed + 1)) is None


def test_fingerprints_are_the_same_in_every_release():
    """Stored ones would otherwise match nobody, silently."""
    found = Fingerprints.of(comparable(np.array([[1.5, np.nan]]), np.array([1]), np.array([0.0])), pd.Series(["p7"]))
    assert (found.baseline[0], found.whole[0], found.name[0]) == (
        -63180873551673232,
        -63180873551673232,
        798050251919566025,
    )


def test_a_saved_model_holds_no_fingerprint_but_knows_its_whole_trial_and_calls_nobody_new(tmp_path):
    trial = patients("coarse markers", 400, 0)
    fit(trial).save(tmp_path / "model")
    assert b"fingerprints" not in np.load(tmp_path / "model")["model.json"]
    for data in (trial, trial.iloc[::-1]):
        with pytest.raises(rxrule.InputError, match="fitted to"):
            rxrule.load(tmp_path / "model").validate(data, propensity=0.5)
    (frame, spec), (second, _) = scenario_trial(), scenario_trial(size=2000, seed=1)
    model = rxrule.fit(frame, method="logistic_mle", repeats=2, **spec)
    model.save(tmp_path / "model")
    assert model.validate(second).evaluation.statement.startswith("In patients that it was not fitted to")
    assert rxrule.load(tmp_path / "model").validate(second).evaluation.statement.startswith("In these patients")


@pytest.mark.parametrize(
    ("kind", "changes"), [("coarse markers", {}), ("coarse outcome", {}), ("coarse outcome", {"event": 1})]
)
def test_the_same_outcome_cannot_have_the_opposite_direction(kind, changes):
    with pytest.raises(rxrule.InputError, match="to be bad") as caught:
        fit(patients(kind, 200, 0)).validate(patients(kind, 200, 1), outcome_is="good", **changes)
    assert caught.value.field == "outcome_is"
