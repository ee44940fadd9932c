"""Each format's own traps: single precision, dates, several tables, and what a worksheet does not show."""

import bz2
import datetime as dt
import io
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
import rdata

from rxrule.errors import InputError
from rxrule.trial.files import load_table, read_table
from rxrule.trial.notes import notes_of
from rxrule.trial.numerals import as_typed


@pytest.fixture
def saved(tmp_path):
    def save(write, frame, **options):
        write(pd.DataFrame(frame), tmp_path / "file", **options)
        return (tmp_path / "file").read_bytes()

    return save


def test_single_precision_gives_the_numbers_that_were_typed(saved):
    frame = pd.DataFrame({"a": ["x", "y"], "bmi": np.float32([99.9, 24.7]), "z": [1, 2]})
    stata = saved(pd.DataFrame.to_stata, frame, write_index=False)
    for table in (load_table(frame), read_table(frame.to_parquet()), read_table(stata)):
        assert list(table.to_dict("list").items()) == [("a", ["x", "y"]), ("bmi", [99.9, 24.7]), ("z", [1, 2])]


def test_every_decimal_of_six_digits_survives_single_precision():
    random = np.random.default_rng(0)
    typed = random.integers(-999_999, 999_999, 50_000) / 10.0 ** random.integers(0, 9, 50_000)
    np.testing.assert_array_equal(as_typed(typed.astype(np.float32)), typed)


def test_stata_dates_are_dates_in_any_display_format_and_an_impossible_one_is_a_gap(saved):
    """Stata's `help datetime` gives 18282 for 20jan2010, 2601 for 2010w2, 600 for 2010m1 and 200 for 2010q1."""
    amounts = {"%td": 18282, "%tdnn/dd/CCYY": 18282, "%d": 18282, "%tw": 2601, "%tm": 600, "%tq": 200, "%th": 100}
    frame = {f"v{place}": [amount, 1e12] for place, amount in enumerate(amounts.values())}
    table = read_table(saved(pyreadstat.write_dta, frame, variable_format=dict(zip(frame, amounts, strict=True))))
    assert table.iloc[0].tolist() == [dt.date(2010, 1, day) for day in (20, 20, 20, 8, 1, 1, 1)]
    assert table.iloc[1].isna().all()


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_xport])
def test_dates_come_back_and_25_hours_are_not_one(saved, write):
    frame = {"day": [dt.date(1950, 3, 14)], "moment": [dt.datetime(2020, 1, 2, 3, 4, 5)], "lasted": [90_000.0]}
    table = read_table(saved(write, frame, variable_format={"lasted": "TIME8"}))
    assert table.iloc[0].tolist() == [frame["day"][0], frame["moment"][0], dt.timedelta(hours=25)]


@pytest.mark.parametrize("version", [5, 8])
def test_one_dataset_of_a_transport_file_is_chosen_by_sheet(saved, version):
    first = saved(pyreadstat.write_xport, {"age": [61.0, 79.0]}, table_name="DM", file_format_version=version)
    second = saved(pyreadstat.write_xport, {"site": ["Łódź"]}, table_name="LB", file_format_version=version)
    with pytest.raises(InputError, match='"DM", "LB"'):
        read_table(first + second[240:])
    assert read_table(first + second[240:], sheet="dm").to_dict("list") == {"age": [61, 79]}
    assert read_table(first + second[240:], sheet="LB").to_dict("list") == {"site": ["Łódź"]}


def test_a_transport_file_takes_an_encoding(saved):
    content = saved(pyreadstat.write_xport, {"site": ["Lodz"] * 5}).replace(b"Lodz", "Łódź".encode("cp1250"))
    assert '"£ódŸ"' in notes_of(read_table(content)).warnings[0]
    assert read_table(content, encoding="cp1250")["site"][0] == "Łódź"


def test_an_r_factor_keeps_its_order_and_sheet_chooses_among_tables(tmp_path):
    grade = pd.Categorical(["low", None, "NA", "high"], ["low", "NA", "high"])
    frame = pd.DataFrame({"grade": grade, "age": [50.5, np.nan, 61, 70]})
    rdata.write_rds(tmp_path / "one", frame)
    pd.testing.assert_frame_equal(load_table(tmp_path / "one"), frame)
    rdata.write_rda(tmp_path / "two", {"trial": frame, "n": np.arange(3.0), "labs": frame[["age"]]}, compression=None)
    content = bz2.compress((tmp_path / "two").read_bytes())
    with pytest.raises(InputError, match='"trial", "labs"'):
        read_table(content)
    assert list(read_table(content, sheet="labs")) == ["age"]


def workbook(rows, change=lambda sheet: None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(file)
    return file.getvalue()


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def test_hidden_rows_are_read_and_stated():
    content = workbook([[], ["x", "y"], *[[1, 2]] * 4], lambda sheet: sheet.row_dimensions.group(5, 9, hidden=True))
    table = read_table(content)
    assert len(table) == 4
    assert ": 2, from its row 5." in notes_of(table).warnings[0]


def test_a_block_merged_both_ways_fills_its_cells_unless_it_is_a_title():
    def merge(sheet):
        sheet.merge_cells("A1:C2")
        sheet.merge_cells("A4:B5")

    content = workbook([["Title"], [], ["a", "b", "y"], ["A", None, 0], [None, None, 1]], merge)
    assert read_table(content).to_dict("list") == {"a": ["A", "A"], "b": ["A", "A"], "y": [0, 1]}


def test_header_row_counts_as_the_spreadsheet_does():
    assert list(read_table(workbook([[], ["a", "b"], ["x", "y"], [1, 2]]), header_row=3)) == ["x", "y"]


@pytest.mark.parametrize(("result", "is_saved"), [(b"<v />", False), (b"<v>0</v>", False), (b"<v>21</v>", True)])
def test_a_formula_needs_its_saved_result(result, is_saved):
    with zipfile.ZipFile(io.BytesIO(workbook([["x", "y"], [1, "=20+1"]]))) as archive:
        content = zipped({name: archive.read(name).replace(b"<v />", result) for name in archive.namelist()})
    if is_saved:
        assert read_table(content)["y"].tolist() == [21]
    else:
        with pytest.raises(InputError, match="cell B2 has no saved result"):
            read_table(content)


def test_an_open_document_sheet_is_read_with_its_merged_and_hidden_rows():
    def text(words, attributes=""):
        return f'<table:table-cell office:value-type="string"{attributes}><text:p>{words}</text:p></table:table-cell>'

    number = '<table:table-cell office:value-type="float" office:value="1.5"/>'
    names = (f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text"))
    xml = (
        f'<office:document-content {" ".join(names)}><office:body><office:spreadsheet><table:table table:name="T">'
        f"<table:table-row>{text('arm')}{text('x')}</table:table-row>"
        f"<table:table-row>{text('A', ' table:number-rows-spanned="2"')}{number}</table:table-row>"
        f'<table:table-row table:visibility="filter"><table:covered-table-cell/>{number}</table:table-row>'
        "</table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    table = read_table(zipped({"mimetype": kind, "META-INF/manifest.xml": "<manifest/>", "content.xml": xml}))
    assert table.to_dict("list") == {"arm": ["A", "A"], "x": [1.5, 1.5]}
    assert ": 1, from its row 3." in notes_of(table).warnings[0]
