"""A mistake gets one refusal, which names its true cause and the field that answers it."""

import io

import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.errors import InputError
from rxrule.fitting.analysis import prepare
from rxrule.fitting.specs import parse_spec
from rxrule.trial.files import read_table
from rxrule.trial.numerals import hint_for

random = np.random.default_rng(0)
TRIAL = pd.DataFrame(
    {
        "arm": np.arange(400) % 2,
        "age": random.integers(30, 80, 400),
        "days": random.integers(20, 3000, 400),
        "died": random.integers(0, 2, 400),
    }
)
SPEC = {"treatment": "arm", "control": 0, "outcome": "died", "outcome_is": "bad", "markers": ["age"]}
TIMED = {"event": 1, "time": "days", "horizon": 1826}


def read(trial=TRIAL, **fields):
    return prepare(trial, parse_spec(SPEC | fields)).card


def refusal(trial=TRIAL, **fields):
    with pytest.raises(InputError) as caught:
        read(trial, **fields)
    return caught.value.field, str(caught.value)


@pytest.mark.parametrize("field", ["markers", "adjust_for"])
@pytest.mark.parametrize("horizon", [365, 1826])
def test_a_duration_that_ends_with_follow_up_was_measured_after_baseline(field, horizon):
    on_drug = np.minimum(TRIAL["days"], np.random.default_rng(1).integers(1, 3000 - 2000 * TRIAL["arm"]))
    found, message = refusal(TRIAL.assign(on_drug=on_drug), **TIMED | {"horizon": horizon, field: ["on_drug"]})
    assert (found, "measured after treatment began" in message) == (field, True)


def test_a_score_that_equals_the_time_by_chance_is_a_marker():
    months, score = np.random.default_rng(1).geometric(0.22, (2, 400))
    assert (months == score).mean() > 0.1
    assert read(TRIAL.assign(days=months, age=score), **TIMED | {"horizon": 4}).data.used == 400


def test_a_cdisc_name_for_the_course_of_a_trial_is_no_marker_unless_it_is_vouched_for():
    trial = TRIAL.rename(columns={"age": "CUMDOSE"})
    assert refusal(trial, markers=["CUMDOSE"])[0] == "markers"
    assert read(trial, markers=["CUMDOSE"], columns={"CUMDOSE": {"type": "number"}}).data.used == 400


@pytest.mark.parametrize("fields", [{"event": 1}, {"event": "yes"}, {"event": 1, "censored": 0}])
@pytest.mark.parametrize("status", [TRIAL["died"], TRIAL["died"].map({0: "no", 1: "yes"})])
def test_swapped_outcome_and_time_are_named(status, fields):
    field, message = refusal(TRIAL.assign(died=status), **TIMED | fields | {"outcome": "days", "time": "died"})
    assert (field, 'set `outcome` to "died" and `time` to "days"' in message) == ("outcome", True)


@pytest.mark.parametrize("kind", ["continuous", "count"])
@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), ("0_no", "1_yes")])
def test_labels_under_an_outcome_type_for_numbers_blame_the_type(kind, labels):
    trial = TRIAL.assign(died=np.array(labels)[TRIAL["died"]])
    assert refusal(trial, outcome_type=kind)[0] == "outcome_type"


def test_a_slip_among_amounts_still_blames_the_file():
    trial = TRIAL.assign(died=[*np.arange(399) % 7, "4 mm"])
    field, message = refusal(trial, outcome_type="continuous")
    assert (field, "row 400" in message, "only the number, 4," in message) == ("outcome", True, True)


@pytest.mark.parametrize("early", [0, 2])
@pytest.mark.parametrize("measure", ["risk", "restricted_mean"])
def test_a_horizon_in_years_among_days_is_named(early, measure):
    trial = TRIAL.copy()
    trial.loc[trial.index[:early], ["days", "died"]] = 3, 1
    field, message = refusal(trial, **TIMED | {"horizon": 5, "measure": measure})
    assert (field, "write 1826" in message) == ("horizon", True)


def test_a_short_horizon_with_many_events_is_meant():
    trial = TRIAL.assign(days=np.where(TRIAL.index < 60, 3, TRIAL["days"]))
    assert read(trial, **TIMED | {"horizon": 5}).data.used == 400


def test_a_row_in_each_arm_asks_for_cluster_and_a_row_for_each_endpoint_for_where():
    assert refusal(TRIAL.assign(id=np.arange(400) // 2))[0] == "cluster"
    long = pd.concat([TRIAL.assign(id=TRIAL.index, endpoint=name) for name in ("death", "relapse")])
    assert '`where` on "endpoint"' in refusal(long)[1]


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ("24,5", "Write 24.5,"),
        ("1,826", "Write 1826 or 1.826,"),
        ("1 826", "Write 1826,"),
        ("24 mm", "only the number, 24,"),
        ("24,5mg/dl", "only the number, 24.5,"),
        ("12%", "only the number, 12,"),
    ],
)
def test_a_number_as_a_clinician_types_it_gets_a_hint(text, hint):
    assert hint in hint_for(text)


@pytest.mark.parametrize("text", ["", "old", "<40", "40-60", "1e999", "1,2,3", "24.5", "."])
def test_other_text_gets_no_hint(text):
    assert hint_for(text) == ""


@pytest.mark.parametrize("slip", ["female.", "ｆｅｍａｌｅ"])
def test_a_label_with_a_full_stop_or_in_wide_letters_is_named(slip):
    trial = TRIAL.assign(sex=[slip, *np.random.default_rng(1).choice(["female", "male"], 399)])
    assert 'misspelling of "female"' in read(trial, markers=["sex"]).warnings[0]


def test_text_in_parquet_is_a_category_only_if_it_was_saved_as_one():
    def saved(cells):
        TRIAL.assign(crp=cells).to_parquet(buffer := io.BytesIO())
        return read_table(buffer.getvalue())

    cells = pd.Series(np.random.default_rng(1).choice(["<1", "1", "2", "3", "10"], 400))
    assert "should hold numbers" in refusal(saved(cells), markers=["crp"])[1]
    assert read(saved(cells.astype("category")), markers=["crp"]).markers[0].type == "categorical"


@pytest.mark.parametrize("name", ["hospital", "died_in_hospital", "completed_study", "relapse_site"])
def test_what_treatment_changes_is_not_taken_for_a_stratum(name):
    changed = np.random.default_rng(1).random(400) < 0.7 - 0.4 * TRIAL["arm"]
    assert read(TRIAL.assign(**{name: changed * 1})).data.assignment.source == "assumed_randomised"
    assert read(TRIAL.assign(enrolment_period=changed * 1)).data.assignment.source == "within_strata"
    assert read(TRIAL.assign(enrolment_period=changed * 1), propensity=0.5).data.assignment.source == "given"


def test_an_order_turned_round_needs_the_direction_turned_too():
    trial = TRIAL.assign(died=TRIAL["days"] % 3)
    fields = {"outcome_type": "ordinal", "order": [0, 1, 2], "method": "logistic_mle", "evaluation": "none"}
    model, second = rxrule.fit(trial[:200], **SPEC | fields), trial[200:]
    with pytest.raises(InputError, match="turned round"):
        model.validate(second, order=[2, 1, 0])
    turned, same = model.validate(second, order=[2, 1, 0], outcome_is="good"), model.validate(second)
    assert turned.evaluation.gain["0"].estimate == pytest.approx(same.evaluation.gain["0"].estimate)


def test_one_wild_weight_is_refused_until_its_limits_allow_it():
    trial = TRIAL.assign(w=[999, *np.ones(399)])
    assert refusal(trial, weights="w")[0] == "weights"
    assert "outside its `limits`" in refusal(trial, weights="w", columns={"w": {"limits": [0, 50]}})[1]
    assert read(trial, weights="w", columns={"w": {"limits": [0, 1000]}}).data.used == 400


def test_a_second_trial_that_lacks_a_column_of_the_design_is_told_so():
    trial = TRIAL.assign(w=1 + TRIAL["days"] / 3000)
    model = rxrule.fit(trial[:200], **SPEC, weights="w", method="logistic_mle", evaluation="none")
    assert "fitted with `weights`" in " ".join(model.validate(TRIAL[200:]).warnings)
    assert "fitted with" not in " ".join(model.validate(trial[200:]).warnings)


def test_a_new_patient_gets_the_hint():
    model = rxrule.fit(TRIAL, **SPEC, method="logistic_mle", evaluation="none")
    for text, hint in (("54,5", "Write 54.5"), ("54 years", "only the number, 54")):
        with pytest.raises(InputError, match=hint):
            model.answer({"age": text})
