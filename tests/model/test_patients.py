import numpy as np
import pytest

import rxrule
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial


@pytest.fixture(scope="module")
def model():
    trial = demo_trial(500)
    trial.loc[:29, "tumour_mm"] = np.nan
    return rxrule.fit(trial, method="logistic_boosting", missing={"tumour_mm": [999]}, repeats=2, **DEMO_SPEC)


def test_markers_are_matched_by_name_however_they_are_written(model):
    as_text = {"nodes": " Positive", "gene_score": "38.0", "tumour_mm": "2.4e1", "age": " 52"}
    assert model.answer(as_text) == model.answer(DEMO_PATIENT)


@pytest.mark.parametrize(
    ("changes", "field", "words"),
    [
        ({"nodes": "maybe"}, "nodes", '"negative", "positive"'),
        ({"nodes": ["positive"]}, "nodes", "one of"),
        ({"Age": 52}, "Age", "not a marker"),
        ({"age": 630}, "age", "far outside"),
        ({"age": None}, "age", "allow_missing"),
        *(({"age": bad}, "age", "finite number") for bad in ("nan", "inf", np.nan, -np.inf, "52 y", "5_2", True, {})),
        ({"tumour_mm": "nan"}, "tumour_mm", "finite number"),
    ],
)
def test_a_bad_patient_is_refused_with_what_is_allowed(model, changes, field, words):
    with pytest.raises(rxrule.InputError, match=words) as caught:
        model.answer(DEMO_PATIENT | changes)
    assert caught.value.field == field


def test_a_marker_left_out_is_refused_even_if_it_may_be_null(model):
    with pytest.raises(rxrule.InputError, match='"tumour_mm" is required'):
        model.answer({name: value for name, value in DEMO_PATIENT.items() if name != "tumour_mm"})


def test_unusual_values_are_answered_with_a_warning(model):
    assert model.answer(DEMO_PATIENT)["warnings"] == []
    assert "outside the trial's range" in model.answer(DEMO_PATIENT | {"age": 99})["warnings"][0]
    assert "outside" in model.answer(DEMO_PATIENT | {"age": 630}, extrapolate=True)["warnings"][0]
    assert "unknown" in model.answer(DEMO_PATIENT | {"age": None}, allow_missing=True)["warnings"][0]


def test_every_way_to_write_a_gap_gives_one_answer(model):
    answers = [model.answer(DEMO_PATIENT | {"tumour_mm": gap}) for gap in (None, "", "NA", 999, "999.0")]
    assert all(answer == answers[0] for answer in answers)
    assert "unknown" in answers[0]["warnings"][0]


def test_a_bad_row_of_a_batch_leaves_the_others_whole(model):
    patients = model.patients.read([DEMO_PATIENT, DEMO_PATIENT | {"age": "old"}, DEMO_PATIENT])
    first, _, last = model.as_objects(patients, intervals=False)
    assert list(patients.errors) == [1]
    assert first == last == model.answer(DEMO_PATIENT) | {"interval": None, "expected_interval": None}


def test_a_frame_gives_the_same_answers_as_single_patients(model):
    frame = demo_trial(20, seed=1).set_index("id").iloc[:, ::-1]
    advice = model.recommend(frame)
    for name, patient in frame[DEMO_SPEC["markers"]].to_dict("index").items():
        answer = model.answer(patient)
        assert advice.loc[name, "recommendation"] == answer["recommendation"]
        assert advice.loc[name, ["benefit", "lower", "upper"]].tolist() == pytest.approx(
            [answer["benefit"], *answer["interval"]]
        )
    assert model.recommend(frame.iloc[:0]).empty
    with pytest.raises(rxrule.InputError, match="summary"):
        model.recommend(frame.rename({"simulated-20": "Mean"}).reset_index())
    with pytest.raises(rxrule.InputError, match=r"Row 3: .*age"):
        model.recommend(frame.assign(age=[50, 50, 630] + [50] * 17))


def test_the_published_schema_says_what_is_accepted(model):
    schema = model.patients.json_schema()
    assert schema["required"] == DEMO_SPEC["markers"]
    assert schema["additionalProperties"] is False
    assert schema["properties"]["nodes"]["enum"] == ["negative", "positive"]
    assert {"type": "null"} in schema["properties"]["tumour_mm"]["anyOf"]
    oldest = schema["properties"]["age"]["maximum"]
    assert list(model.patients.read([DEMO_PATIENT | {"age": age} for age in (oldest, oldest + 1)]).errors) == [1]


@pytest.mark.parametrize("interactions", [[], ["age:gene_score"]])
def test_an_allowed_gap_takes_the_trials_mean_although_the_trial_had_none(interactions):
    trial = demo_trial(500)
    model = rxrule.fit(trial, method="logistic_mle", evaluation="none", interactions=interactions, **DEMO_SPEC)
    unknown = model.answer(DEMO_PATIENT | {"gene_score": None}, allow_missing=True)
    typical = model.answer(DEMO_PATIENT | {"gene_score": trial["gene_score"].mean()})
    assert unknown["expected"] == pytest.approx(typical["expected"])


def test_a_gap_that_decides_the_recommendation_is_named(model):
    [*_, deciding] = model.answer(DEMO_PATIENT | {"gene_score": None}, allow_missing=True, follow="rule")["warnings"]
    assert deciding == 'The recommendation turns on "gene_score": find it out if you can.'
    assert len(model.answer(DEMO_PATIENT | {"nodes": None}, allow_missing=True)["warnings"]) == 1
