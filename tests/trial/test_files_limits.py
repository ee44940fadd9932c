import gzip
import io
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

from rxrule.errors import InputError
from rxrule.trial.files import read_table, table_from_rows
from rxrule.trial.limits import Limits

UNDER_A_CAP = """
import resource, sys
import psutil
from rxrule.errors import InputError
from rxrule.trial.files import load_table
cap = psutil.Process().memory_info().vms + 200 * 2**20
resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
for path in sys.argv[1:]:
    try:
        print(load_table(path).shape)
    except InputError as error:
        print(error)
"""


def test_the_defaults_are_above_real_use():
    Limits().check_shape(1_000_000, 100)
    Limits().check_shape(4_000, 25_000)
    with pytest.raises(InputError, match="cells"):
        Limits().check_shape(1_000_000, 25_000)


@pytest.mark.parametrize("limit", ["FILE_BYTES", "UNPACKED_BYTES", "ROWS", "COLUMNS", "CELLS"])
def test_each_limit_is_set_from_the_environment_and_named_in_its_refusal(limit, monkeypatch):
    monkeypatch.setenv(f"RXRULE_MAX_{limit}", "2")
    with pytest.raises(InputError, match=f"more than 2 .*RXRULE_MAX_{limit}"):
        read_table(gzip.compress(b"a,b,c\n1,2,3\n4,5,6\n7,8,9\n"))


def test_a_table_exactly_at_the_limits_is_read():
    assert read_table(b"a,b\n1,2\n3,4\n", limits=Limits(rows=2, columns=2, cells=4)).shape == (2, 2)


def test_a_limit_that_is_not_a_number_names_its_variable(monkeypatch):
    monkeypatch.setenv("RXRULE_MAX_ROWS", "many")
    with pytest.raises(ValueError, match="RXRULE_MAX_ROWS"):
        Limits.from_environment()


def test_rows_that_share_no_key_count_as_the_table_that_they_would_make():
    with pytest.raises(InputError, match="cells"):
        table_from_rows([{f"x{row}": 1} for row in range(20_000)])


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
@pytest.mark.slow
def test_small_files_that_stand_for_huge_tables_are_refused_under_a_cap_on_memory(tmp_path, monkeypatch):
    monkeypatch.setenv("RXRULE_MAX_UNPACKED_BYTES", str(2**28))
    (tmp_path / "gzip").write_bytes(gzip.compress(b"0" * 2**24) * 17)
    with (
        zipfile.ZipFile(tmp_path / "zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("xl/sharedStrings.xml", "w") as member,
    ):
        for _ in range(17):
            member.write(b"0" * 2**24)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "x", 1
    book.save(tmp_path / "xlsx")
    monkeypatch.setenv("RXRULE_MAX_CELLS", "20000000")
    gaps = pa.table([pa.nulls(1_000_000, pa.float64())] * 30, [f"x{place}" for place in range(30)])
    pyarrow.parquet.write_table(gaps, tmp_path / "parquet")
    long_label = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), ["x" * 100_000])
    pyarrow.parquet.write_table(pa.table({"x": long_label}), tmp_path / "label", store_schema=False)
    stata = io.BytesIO()
    pd.DataFrame({"x": [1.0]}).to_stata(stata, version=114)
    (tmp_path / "stata").write_bytes(stata.getvalue()[:6] + (2 * 10**9).to_bytes(4, "little") + stata.getvalue()[10:])
    (tmp_path / "wide").write_text("x," * 5_000_000)
    expected = {
        "gzip": "RXRULE_MAX_UNPACKED_BYTES",
        "zip": "RXRULE_MAX_UNPACKED_BYTES",
        "xlsx": "cells",
        "parquet": "RXRULE_MAX_CELLS",
        "stata": "RXRULE_MAX_ROWS",
        "wide": "RXRULE_MAX_COLUMNS",
    }
    command = [sys.executable, "-c", UNDER_A_CAP, *expected]
    answers = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True, timeout=120)
    for (name, cause), answer in zip(expected.items(), answers.stdout.splitlines(), strict=True):
        assert cause in answer, name
    assert read_table((tmp_path / "label").read_bytes())["x"].nbytes < 2**20
