import pytest

from rxrule.cohort.reading import read_cohort
from rxrule.errors import InputError
from rxrule.fitting.specs import parse_spec
from rxrule.trial.files import read_table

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
