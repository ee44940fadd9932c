import csv
import io

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

from rxrule.trial.columns import describe_columns
from rxrule.trial.files import read_table
from rxrule.trial.writing import write_csv


def test_columns_show_their_type_and_values_but_never_an_identifier():
    frame = pd.DataFrame(
        {
            "USUBJID": ["01-701"] * 40,
            "who": [f"Person {row}" for row in range(40)],
            "seq": np.arange(7001, 7041),
            "born": "1950-03-14",
            "arm": ["a", "A ", "b", None] * 10,
            "dose": [0, 5] * 20,
            "crp": ["<0.1", "NA", *np.linspace(0.5, 19, 38)],
            "unused": None,
        }
    )
    columns = describe_columns(read_table(frame.to_csv(index=False).replace("\n", "\n\n", 1).encode()))
    assert [column.model_dump(exclude_none=True, exclude={"name"}) for column in columns] == [
        *[{"type": "identifier", "missing": 0}] * 3,
        {"type": "date", "missing": 0},
        {"type": "categorical", "missing": 10, "levels": ["a", "b"]},
        {"type": "numeric", "missing": 0, "range": (0, 5), "levels": ["0", "5"]},
        {"type": "numeric", "missing": 1, "range": (0, 19), "problem": "Row 2 is not a plain number."},
        {"type": "empty", "missing": 40},
    ]


def test_written_text_cannot_be_a_formula_and_negative_numbers_stay_numbers():
    frame = pd.DataFrame({"=name": ["=1+1", "-2.5", " @x", "a;+b", None], "benefit": -0.25, "notes": [["-a", "b"]] * 5})
    rows = list(csv.reader(io.StringIO(write_csv(frame).decode("utf-8-sig"))))
    assert [row[0] for row in rows] == ["'=name", "'=1+1", "-2.5", "' @x", "a;'+b", ""]
    assert rows[1][1:] == ["-0.25", "'-a b"]
    assert frame.iloc[0, 0] == "=1+1"


@settings(max_examples=100, derandomize=True, deadline=None, database=None)
@given(st.text('=+-@a;,"\t\r\n ', max_size=8), st.sampled_from(",;\t"))
def test_no_cell_starts_a_formula_whichever_separator_the_spreadsheet_expects(text, separator):
    written = write_csv(pd.DataFrame({"x": ["a"], "y": [text]})).decode("utf-8-sig")
    cells = [cell for row in csv.reader(io.StringIO(written, newline=""), delimiter=separator) for cell in row]
    assert not any(cell.lstrip().startswith(tuple("=+-@")) for cell in cells)
