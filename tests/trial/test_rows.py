import numpy as np
import pandas as pd
import pytest

import rxrule
from rxrule.cohort.reading import read_cohort
from rxrule.errors import InputError
from rxrule.fitting.specs import parse_spec
from rxrule.trial.files import read_table
from rxrule.trial.rows import select_rows

SPEC = parse_spec({"treatment": "arm", "control": "None", "outcome": "y", "outcome_is": "bad", "markers": ["x"]})
PATIENTS = "None,0,1.5\nNone,1,3\ndrug,0,3\ndrug,1,1.5\n" * 10


def read(rows):
    return read_cohort(read_table(f"arm,y,x\n{rows}".encode()), SPEC)


def test_an_empty_row_is_no_patient_but_a_row_without_an_outcome_is():
    summary = read(f"\n{PATIENTS},,\ndrug,,1\n").summary
    assert (summary.rows, summary.used, summary.left_out) == (41, 40, 1)
    assert summary.left_out_because == {"not_selected": 0, "no_arm": 0, "no_outcome": 1}


@pytest.mark.parametrize(("row", "column"), [("drgu,0,1", "arm"), ("drug,0,1..5", "x"), ("Total,20,90", "arm")])
def test_a_slip_is_refused_under_its_row_in_the_file(row, column):
    with pytest.raises(InputError) as refusal:
        read(f"\n{PATIENTS},,\n{row}\n")
    assert (refusal.value.column, refusal.value.row) == (column, 43)


FIELDS = {"treatment": "arm", "control": "None", "outcome": "y", "outcome_is": "bad", "markers": ["x", "site"]}
QUICK = {"method": "logistic_mle", "evaluation": "none"}


def trial(seed=0):
    random = np.random.default_rng(seed)
    cells = {
        "x": random.normal(60, 9, 80).round(1),
        "site": random.integers(1, 4, 80),
        "y": random.integers(0, 2, 80),
    }
    return pd.DataFrame({"arm": ["None", "drug"] * 40, **cells, "chance": 0.5, "age": random.integers(30, 80, 80)})


def test_names_match_whatever_their_case_in_the_spec_in_validation_and_for_new_patients():
    def fields(spelt):
        lists = {"categorical": [spelt("site")], "adjust_for": [spelt("age")], "interactions": [(spelt("x"), "site")]}
        mappings = {"missing": {spelt("x"): [999]}, "where": {spelt("age"): {">": 31}}}
        return FIELDS | QUICK | lists | mappings | {"propensity": spelt("chance")}

    plain = rxrule.fit(trial(), **fields(str))
    model = rxrule.fit(trial().rename(columns=str.upper), **fields(str.title))
    assert model.card.provenance.data_hash == plain.card.provenance.data_hash
    second = trial(1).assign(x=[999, *trial(1)["x"][1:]])
    shouted = second.rename(columns=str.upper)
    assert model.validate(shouted).evaluation == plain.validate(second).evaluation
    options = {"allow_missing": True, "extrapolate": True}
    assert model.recommend(shouted, **options).equals(plain.recommend(second, **options))
    assert model.answer({"X": 60, "Site": 1}) == plain.answer({"x": 60, "site": 1})


def test_two_columns_that_differ_only_by_case_stay_apart():
    frame = trial().rename(columns={"x": "Age"})
    model = rxrule.fit(frame, **FIELDS | {"markers": ["age", "Age"]}, **QUICK)
    with pytest.raises(InputError, match="only one"):
        model.recommend(frame.drop(columns="Age"))
    with pytest.raises(InputError, match='any of "Age", "age"'):
        rxrule.fit(frame, **FIELDS | {"markers": ["AGE"]}, **QUICK)
    with pytest.raises(InputError, match="Name it once"):
        rxrule.fit(trial(), **FIELDS | {"markers": ["x", "Y"]}, **QUICK)


def kept(text, **fields):
    return select_rows(read_table(text.encode()), parse_spec(FIELDS | {"markers": ["x"]} | fields)).kept.tolist()


@pytest.mark.parametrize(
    ("wanted", "rows"),
    [({">=": 65, "<": 80}, [1]), ({">": 65}, [2]), ({"<=": 65}, [0, 1]), ([None], [3, 4]), ([64, None], [0, 3, 4])],
)
def test_where_takes_ranges_and_blanks(wanted, rows):
    assert kept("x,y\n64,0\n65,0\n80,0\n,0\n999,0", where={"x": wanted}, missing={"x": 999}) == rows


@pytest.mark.parametrize("wanted", [{}, {"=": 1}, {">": "old"}, {">": 90}])
def test_a_range_that_means_nothing_is_refused(wanted):
    with pytest.raises(InputError) as refusal:
        kept("x,y\n64,0", where={"x": wanted})
    assert refusal.value.field == "where"


def test_ids_are_compared_as_written():
    assert len(kept("id,arm,x,y\n1.1,a,1,0\n1.10,a,1,0\n007,a,1,0\n7,a,1,0\n,a,1,0\n,a,1,0")) == 6
    with pytest.raises(InputError, match="Rows 1 and 2 have the same patient"):
        kept("id,arm,x,y\n1.1,a,1,0\n1.1 ,a,1,0")


def test_a_row_for_each_event_is_refused_by_its_layout():
    rows = "".join(f"{patient},drug,60,baseline,\n{patient},,,week_12,1\n" for patient in range(9))
    with pytest.raises(InputError, match=r"a row for each event.*Reshape"):
        kept(f"record_id,arm,x,redcap_event_name,y\n{rows}")
