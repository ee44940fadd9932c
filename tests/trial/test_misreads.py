"""What could be misread in silence is read rightly or refused, and its honest neighbours still pass."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

import rxrule
from rxrule.cohort.reading import read_cohort
from rxrule.errors import InputError
from rxrule.fitting.specs import parse_spec
from rxrule.model.batches import patients_in
from rxrule.trial.files import read_table
from rxrule.trial.formats.grids import table_from_worksheet
from rxrule.trial.formats.stored import StoredColumn
from rxrule.trial.formats.workbooks import Worksheet
from rxrule.trial.rows import Rows
from rxrule.trial.value_labels import labelled_table

random = np.random.default_rng(0)
TRIAL = pd.DataFrame({"arm": ["none", "drug"] * 100, "y": random.integers(0, 2, 200), "x": random.integers(0, 11, 200)})
SPEC = {"treatment": "arm", "control": "none", "outcome": "y", "outcome_is": "bad", "markers": ["x"]}
QUICK = {"method": "logistic_mle", "evaluation": "none"}


def read(columns, rows=200, **fields):
    frame = TRIAL.assign(**{name: np.resize(cells, 200) for name, cells in columns.items()})
    return read_cohort(frame[:rows], parse_spec(SPEC | fields))


def numbers(table):
    table = read_table(table.encode()) if isinstance(table, str) else table
    return Rows(table, np.arange(len(table)), {}).numbers("x", "markers").tolist()


def labelled(values, labels):
    return labelled_table([StoredColumn("x", np.array(values, float), None, labels)])


@pytest.fixture(scope="module")
def model():
    return rxrule.fit(TRIAL, **SPEC, **QUICK)


@pytest.mark.parametrize("labels", [["0X60", "0X61", "12"], ["0x10", "16"], ["10:30", "11:45"]])
def test_labels_that_look_like_hexadecimal_or_a_time_stay_as_written(labels):
    table = read_table("\n".join(["code,x", *(f"{label},{row}" for row, label in enumerate(labels))]).encode())
    assert table["code"].tolist() == labels
    assert numbers(table) == list(range(len(labels)))


def test_an_x_in_a_note_leaves_long_whole_numbers_apart():
    table = read_table(f"record,note\n{10**17},10x20 mm\n{10**17 + 1},none".encode())
    assert table["record"].tolist() == [10**17, 10**17 + 1]


def test_between_commas_only_the_same_column_shows_a_decimal_comma():
    with pytest.raises(InputError, match=r"9000 or 9\.000"):
        numbers('x,sites\n"9,000","1,2"')
    assert numbers('x,y\n"9,000",a\n"1,2",b') == [9, 1.2]


@pytest.mark.parametrize(("cell", "telling"), [("9.000", "0,5"), ("9,000", "0.5")])
@pytest.mark.parametrize("order", [1, -1])
def test_a_decimal_mark_counts_wherever_it_is_in_the_file(cell, telling, order):
    lines = [f"{cell}\t1"] * 150 + [f"{cell}\t{telling}"]
    assert numbers("\n".join(["x\tdose", *lines[::order]])) == [9000] * 151


@pytest.mark.parametrize("rows", ["#A,1,2,3\n#B,1,2\n#C,1,2,3", "#B,1\n#C,1,2,3", "A,1,2,3\n#2,1", "A,1,2,3\n\nB,50"])
def test_a_ragged_patient_is_not_taken_for_a_comment_or_a_note(rows):
    with pytest.raises(InputError, match="cells where the header has 4"):
        read_table(f"id,x,y,z\n{rows}".encode())


def test_a_comma_in_the_title_of_a_short_file_with_decimal_commas_is_no_separator():
    assert numbers("Trial 7, final\n\nsex;x\nF;16,1\nF;4,9") == [16.1, 4.9]


def test_comments_and_notes_are_still_passed_over():
    assert len(read_table(b"id,x,y,z\nA,1,2,3\n# site 2\nB,1,2,3\n\nSource: registry").dropna()) == 2


@pytest.mark.parametrize("title", ["Trial, site A, May", "Trial, site A, export, May, 2020", "a,b,c,d,e,f,g,h,i"])
def test_a_title_with_commas_is_not_the_header(title):
    assert list(read_table(f"{title}\nid,x,y,z\nA,1,2,3\nB,4,5,6".encode())) == ["id", "x", "y", "z"]


@pytest.mark.parametrize("labels", [{0: "No response"}, {0: "No missing doses"}, {7: "No missing doses"}])
def test_a_finding_that_sounds_like_a_gap_keeps_its_amount(labels):
    assert numbers(labelled(range(8), labels)) == list(range(8))


def test_unknown_is_a_gap_outside_the_range_and_refused_inside_it():
    for labels in ({8: "Don't know"}, {9: "No response"}, {-1: "Missing: form lost"}):
        assert np.isnan(numbers(labelled([*labels, *range(1, 8)], labels))[0])
    for code in (0, 4):
        with pytest.raises(InputError, match="`missing`"):
            numbers(labelled(range(8), {code: "Not done"}))


def test_a_small_batch_of_a_labelled_scale_is_read_by_its_codes(model):
    table = labelled([0, 10, 99, 500], {0: "no pain", 10: "worst", 99: "Unknown", 500: "Other form"})
    patients = patients_in(table, model, None, 9, allow_missing=True).patients
    np.testing.assert_equal(patients.values[:3, 0], [0, 10, np.nan])
    assert list(patients.errors) == [3]
    assert 'not "Other form"' in str(patients.errors[3])


@pytest.mark.parametrize(
    "ids", [["1.1", "1.10"], ["007", "7"], ["12345678901234567", None], ["101 002", "12E3"], ["1.0", "A"], ["1", "2"]]
)
def test_a_batch_echoes_ids_as_written(model, ids):
    text = "MRN,x\n" + "".join(f"{cell or ''},5\n" for cell in ids)
    for table in (
        read_table(text.encode()),
        table_from_worksheet(Worksheet([["MRN", "x"], *([cell, 5.0] for cell in ids)]), {}),
    ):
        assert patients_in(table, model, None, 9).ids == ids


def test_a_batch_refuses_a_summary_row_but_not_a_total_resection(model):
    with pytest.raises(InputError, match="summary"):
        patients_in(read_table(b"id,x\nA,5\nMean,5"), model, None, 9)
    surgical = rxrule.fit(TRIAL.assign(x=np.where(TRIAL["x"] > 5, "total", "partial")), **SPEC, **QUICK)
    assert len(patients_in(read_table(b"x\npartial\nTotal"), surgical, None, 9).rows) == 2


@pytest.mark.parametrize("dictionary", [True, False])
@pytest.mark.parametrize("kind", [pa.binary(), pa.large_binary(), pa.binary(1)])
def test_binary_parquet_cells_are_text(model, kind, dictionary):
    file = io.BytesIO()
    pyarrow.parquet.write_table(pa.table({"x": pa.array([b"\xff", b"5", None], kind)}), file, use_dictionary=dictionary)
    patients = patients_in(read_table(file.getvalue()), model, None, 9).patients
    np.testing.assert_equal(patients.values[:, 0], [np.nan, 5])
    assert 'not "ff"' in str(patients.errors[0])


@pytest.mark.parametrize("stray", ["durg", "drg", "drugg", "drag", "Unknown"])
def test_a_stray_arm_is_refused_unless_where_lists_it(stray):
    arms = {"arm": [stray] * 10 + ["none", "drug"] * 95}
    with pytest.raises(InputError, match=f'"{stray}".*row 1.*`where`'):
        read(arms)
    assert len(read(arms, where={"arm": ["none", "drug", stray]}).summary.arms) == 3


@pytest.mark.parametrize(
    ("large", "small", "size"),
    [("Dose 1", "Dose 2", 10), ("dose1", "dose2", 10), ("Arm A", "Arm B", 10), ("DrugA", "DrugB", 60)],
)
def test_arms_with_like_names_pass(large, small, size):
    assert len(read({"arm": [small] * size + ["none", large] * 95}).summary.arms) == 3


@pytest.mark.parametrize("stray", ["Unknown", "lost", "not known", "Lost to follow-up", "daed"])
@pytest.mark.parametrize("timed", [{}, {"time": "days", "horizon": 5, "censored": "alive"}])
def test_an_unknown_or_misspelt_outcome_is_not_counted(stray, timed):
    columns = {"y": [stray] * 3 + np.where(TRIAL["y"], "dead", "alive").tolist(), "days": range(1, 12)}
    with pytest.raises(InputError, match=f'"{stray}" in row 1.*`missing`'):
        read(columns, event="dead", **timed)
    assert read(columns, event="dead", missing={"y": stray}, **timed).summary.left_out == 3


def test_no_response_is_an_outcome():
    assert read({"y": ["response", "No response", "declined"]}, event="response").summary.left_out == 0


@pytest.mark.parametrize("cells", [["<0.1"] * 20 + ["0.4"], [">90", ">90", "60"], ["5 mm", "7 mm", "12mm"]])
def test_amounts_written_as_text_are_categories_only_when_declared(cells):
    with pytest.raises(InputError, match="`categorical`"):
        read({"x": cells})
    assert read({"x": cells}, categorical=["x"]).markers[0].type == "categorical"


@pytest.mark.parametrize(
    "cells", ["<40,40-60,>60", "<5 mm,5-9 mm,>9 mm", "0,1-3,>3", "0,1+,2+", "1a,2a,3a", "<5,>=5,?"]
)
def test_bands_and_grades_are_categories(cells):
    assert read({"x": cells.split(",")}).markers[0].type == "categorical"


@pytest.mark.parametrize("alive", ["alive", ""])
def test_a_cause_of_death_is_a_copy_of_the_outcome(alive):
    cause = np.where(TRIAL["y"], np.where(TRIAL["x"] > 5, "died cv", "died other"), alive)
    with pytest.raises(InputError, match="repeats the `outcome`"):
        read({"x": cause})
    assert read({"x": cause}, rows=16).summary.used == 16


def test_a_score_with_few_values_may_separate_the_outcome():
    assert read({"x": TRIAL["y"] * 3 + TRIAL["x"] % 3}).markers[0].range == (0, 5)


@pytest.mark.parametrize("name", ["mrn", "NHS number", "hospital_number"])
def test_a_record_number_is_no_marker(name):
    with pytest.raises(InputError, match="identifier"):
        read({name: np.random.default_rng(0).choice(10**7, 200, replace=False)}, markers=[name])


def test_a_hospital_number_that_many_share_is_a_site():
    assert read({"hospital_number": [1, 2, 3]}, markers=["hospital_number"]).summary.used == 200
