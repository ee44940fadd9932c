"""However a trial is saved, it gives the same model; what is ambiguous is refused by row and column."""

import gzip
import io
import json
import lzma
import tempfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rxrule
from rxrule.cohort.reading import read_cohort
from rxrule.errors import InputError
from rxrule.fitting.specs import parse_spec
from rxrule.trial.columns import describe_columns
from rxrule.trial.files import load_table, read_table, table_from_rows
from rxrule.trial.rows import Rows

SPEC = {"treatment": "arm", "control": "None", "outcome": "y", "outcome_is": "bad", "markers": ["age", "crp", "sex"]}
random = np.random.default_rng(0)
TRIAL = pd.DataFrame(
    {
        "arm": ["None", "Médicament"] * 30,
        "age": random.integers(30, 80, 60),
        "crp": np.where(np.arange(60) == 3, np.nan, random.normal(size=60)),
        "sex": random.choice(["F", "M"], 60),
        "y": random.integers(0, 2, 60),
    }
).round({"crp": 12})
CSV = TRIAL.to_csv(index=False)
HEADER, *LINES = CSV.splitlines()


def written(write, **options):
    buffer = io.BytesIO()
    write(buffer, **options)
    return buffer.getvalue()


def written_to_disk(write):
    with tempfile.TemporaryDirectory() as folder:
        write(TRIAL, Path(folder, "trial"))
        return Path(folder, "trial").read_bytes()


def workbook(merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    return written(book.save)


def fitted(table):
    model = rxrule.fit(table, **SPEC, method="logistic_mle", evaluation="none")
    return model.card.provenance.data_hash, model.card.data, model.answer({"age": 50, "crp": 0.1, "sex": "F"})


def numbers(text, name="x"):
    table = read_table(text if isinstance(text, bytes) else text.encode())
    return Rows(table, np.arange(len(table)), {}).numbers(name, "markers").tolist()


SAVED = {
    "plain": CSV.encode(),
    "decimal commas": TRIAL.to_csv(index=False, sep=";", decimal=",").encode(),
    "quoted decimal commas": TRIAL.to_csv(index=False, decimal=",").encode(),
    "byte-order mark": CSV.encode("utf-8-sig"),
    "UTF-16 with tabs": TRIAL.to_csv(index=False, sep="\t").encode("utf-16"),
    "Windows": CSV.replace("\n", "\r\n").encode("cp1252"),
    "old Macintosh": CSV.replace("\n", "\r").encode(),
    "title": f"Trial 7, final,,,,\nExported,today\n\n{CSV}".encode(),
    "separator line": ("sep=;\n" + CSV.replace(",", ";")).encode(),
    "empty rows": "\n".join([HEADER, "", *LINES[:9], ",,,,", "  ", *LINES[9:], ",,,,", ""]).encode(),
    "note below": f"{CSV}\nSource: the registry\n".encode(),
    "padded": CSV.replace(",", " , ").encode(),
    "cased": CSV.replace("None", "NONE", 3).replace(",M,", ",m,", 2).encode(),
    "decomposed accents": CSV.replace("é", "e\u0301", 4).encode(),
    "NA": TRIAL.to_csv(index=False, na_rep="NA").encode(),
    "dot": TRIAL.to_csv(index=False, na_rep=".").encode(),
    "write.csv": TRIAL.to_csv().encode(),
    "write.table": TRIAL.to_csv(sep="\t", index_label=False).encode(),
    "trailing commas": "\n".join([HEADER, *(f"{line}," for line in LINES)]).encode(),
    "1.0": TRIAL.astype({"y": float}).to_csv(index=False).encode(),
    "gzip": gzip.compress(CSV.encode(), mtime=0),
    "xz": lzma.compress(CSV.encode()),
    "JSON": TRIAL.to_json(orient="records", double_precision=12).encode(),
    "JSON lines": TRIAL.to_json(orient="records", lines=True, double_precision=12).encode(),
    "Parquet": written(TRIAL.to_parquet),
    "Excel": written(TRIAL.to_excel, startrow=2, startcol=1),
    "Stata": written(TRIAL.to_stata, version=118),
    "SPSS": written_to_disk(pyreadstat.write_sav),
    "SAS": written_to_disk(pyreadstat.write_xport),
    "old Stata": written(TRIAL.to_stata, version=114),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_same_model(form):
    assert fitted(read_table(SAVED[form])) == fitted(TRIAL)


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_xport])
def test_spss_and_sas_files_give_their_column_labels(write, tmp_path):
    write(TRIAL, tmp_path / "trial", column_labels={"age": "Age in years"})
    assert describe_columns(load_table(tmp_path / "trial"))[1].label == "Age in years"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x,y\n1.234,a\n2,b", [1.234, 2]),
        ("x;y\n1.234;0.5\n2;1", [1.234, 2]),
        ("x;y\n1.234;0,5\n2;1", [1234, 2]),
        ("x;y\n1,234;0,5\n2;1", [1.234, 2]),
        ('x,y\n"1,234",0.5\n2,1', [1234, 2]),
        ("x;y\n1.234,5;a\n−2 000,25;b", [1234.5, -2000.25]),
        ("x\n0.1234567890123456789\n1e-3", [0.1234567890123456789, 0.001]),
    ],
)
def test_the_rest_of_the_file_settles_a_decimal_mark(text, expected):
    assert numbers(text) == expected


@pytest.mark.parametrize(
    ("text", "cause", "column", "row"),
    [
        ("x;y\n2;a\n1.234;b", "1.234 or 1234", "x", 2),
        ("x\ty\n2\ta\n\n1,234\tb", "1234 or 1.234", "x", 3),
        ("x;y\n1,5;a\n2.5;b\n1.234;c", "thousands", "x", 3),
        ("x,y,x\n1,2,3", "2 columns called", "x", None),
        ("x,y,z\n1,2,3\n4,5\n6,7,8", "ends before", "z", 2),
        ("x,y,z\n1,2,3\n4,5,5,\n6,7,8", "runs past", "z", 2),
        ('x,y,z\n1,2,a\n4,5,"b\n6,7,c', "quotation mark", None, 2),
        ('x,y,z\n1,2,"a\n4,5,b\n6,7,c"', "quotation mark", None, 1),
        ("1,2\n3,4", "header", None, None),
        ("", "empty", None, None),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_place_and_cause(text, cause, column, row):
    with pytest.raises(InputError, match=cause) as refusal:
        numbers(text)
    assert (refusal.value.column, refusal.value.row) == (column, row)


def test_an_ambiguous_column_does_not_stop_the_use_of_the_others():
    assert numbers("x;y\n2;1.234\n3;1") == [2, 3]


def test_a_workbook_with_two_tables_needs_a_sheet():
    content = workbook(first=[["x", "y"], [1, 2]], second=[["x", "y"], [3, 4]])
    with pytest.raises(InputError, match='"first", "second"') as refusal:
        read_table(content)
    assert refusal.value.field == "sheet"
    assert read_table(content, sheet="Second")["x"].tolist() == [3]


def test_a_worksheet_keeps_merged_cells_errors_and_true_numbers():
    rows = [["Title"], ["arm", "x", "z"], ["a", 1.234, 1], [None, "2,5", "#DIV/0!"], ["b", "NA", 3]]
    table = read_table(workbook("A3:A4", notes=[["Read me"]], data=rows))
    assert table["arm"].tolist() == ["a", "a", "b"]
    np.testing.assert_array_equal(table["x"], [1.234, 2.5, np.nan])
    assert table["z"].tolist() == ["1", "#DIV/0!", "3"]


def test_a_spec_may_use_value_labels_or_codes_and_special_codes_are_never_amounts(tmp_path):
    coded = TRIAL.assign(arm=[2, 1] * 30, y=2 - TRIAL["y"], age=[999, 998, 500, *TRIAL["age"][3:]])
    labels = {"arm": {1: "drug", 2: "None"}, "y": {1: "died", 2: "lived"}}
    labels["age"] = {999: "Unknown", 998: "Skipped", 500: "Other form", 79: "79 or over"}
    pyreadstat.write_sav(coded, tmp_path / "trial.sav", variable_value_labels=labels, missing_ranges={"age": [998]})
    table = load_table(tmp_path / "trial.sav")
    with pytest.raises(InputError, match='row 3 has "Other form"'):
        read_cohort(table, parse_spec(SPEC | {"event": "died"}))
    for control, event, unknown in [("None", "died", "Other form"), (2, 1, 500)]:
        spec = parse_spec(SPEC | {"control": control, "event": event, "missing": {"age": unknown}})
        reading = read_cohort(table, spec)
        assert reading.cohort.design.arms == ("None", "drug")
        assert reading.summary.arms["None"].events == TRIAL["y"][::2].sum()
        np.testing.assert_array_equal(reading.cohort.values[:, 0], [np.nan] * 3 + TRIAL["age"][3:].tolist())


def test_real_files_give_their_published_counts(data_folder):
    indo = load_table(data_folder / "native/indo_rct_pep.dta")
    assert indo[indo["outcome"] == "yes"]["group"].value_counts().to_dict() == {"placebo": 52, "indomethacin": 27}
    assert (load_table(data_folder / "native/adtte.xpt")["CNSR"] == 0).sum() == 152
    assert load_table(data_folder / "native/tb_trial.xlsx", "A participants").shape == (107, 11)
    assert len(load_table(data_folder / "native/whas500.sas7bdat")) == 500
    assert len(load_table(data_folder / "native/aloe_Cancer.sav")) == 25


def read_or_refuse(read, source):
    try:
        table = read(source)
    except InputError as error:
        assert str(error).endswith(".")
    else:
        assert len(describe_columns(table)) == table.shape[1]


def seeded(examples):
    return settings(max_examples=examples, derandomize=True, deadline=None, database=None)


PIECES = [*',;\t|\n\r" .#-e[]{}:é\0', "1", "234", "NA", "x", "inf", "1e999", "9" * 30, "2020-01-01", "\n", ","]
EDITS = st.lists(st.tuples(st.integers(0, 10**6), st.binary(max_size=4), st.integers(0, 4)), min_size=1, max_size=4)
CELLS = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from([*PIECES, [], [[1]], {}, 10**400])


def damaged(content, edits):
    for place, new, length in edits:
        place = place * 7919 % len(content)
        content = content[:place] + new + content[place + length :]
    return content


@seeded(300)
@given(
    st.binary() | st.lists(st.sampled_from(PIECES), max_size=40).map(lambda text: "".join(["a,b\n", *text]).encode())
)
def test_any_bytes_are_read_or_refused(content):
    read_or_refuse(read_table, content)


@seeded(150)
@given(st.sampled_from(["decimal commas", "UTF-16 with tabs", "gzip", "xz", "JSON", "Parquet"]), EDITS)
def test_a_damaged_file_is_read_or_refused(form, edits):
    read_or_refuse(read_table, damaged(SAVED[form], edits))


@seeded(12)
@given(st.sampled_from(["Excel", "Stata", "old Stata", "SPSS", "SAS"]), EDITS)
def test_a_damaged_file_for_a_native_library_is_read_or_refused(form, edits):
    read_or_refuse(read_table, damaged(SAVED[form], edits))


@seeded(150)
@given(CELLS | st.lists(st.dictionaries(st.sampled_from("abc"), CELLS), max_size=5))
def test_any_json_is_read_or_refused(rows):
    read_or_refuse(table_from_rows, rows)
    read_or_refuse(read_table, json.dumps(rows).encode())


@seeded(60)
@given(st.lists(st.floats(-1e30, 1e30), min_size=1, max_size=8), st.sampled_from([",.", ";,", ";.", "\t,", "\t."]))
def test_numbers_come_back_exactly_in_every_dialect(values, dialect):
    text = pd.DataFrame({"x": values, "y": 0.5}).to_csv(index=False, sep=dialect[0], decimal=dialect[1])
    assert numbers(text) == values
