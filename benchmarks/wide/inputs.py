"""The sizes of trial that are timed, and the files that hold them."""

import io
import tempfile
from pathlib import Path

import pandas as pd
import pyreadstat

# Patients by markers. 100,000 by 2,000 is past the default limit on cells.
SHAPES = ((300, 3), (300, 30), (300, 2000), (5000, 3), (5000, 30), (5000, 2000), (100_000, 3), (100_000, 30))


def _in_memory(write):
    def content(trial):
        buffer = io.BytesIO()
        write(trial, buffer)
        return buffer.getvalue()

    return content


def _on_disk(write):
    def content(trial):
        with tempfile.TemporaryDirectory() as folder:
            write(trial, Path(folder, "trial"))
            return Path(folder, "trial").read_bytes()

    return content


# No library writes xls or sas7bdat. They share their readers with xlsx and xpt.
FORMATS = {
    "csv": lambda trial: trial.to_csv(index=False).encode(),
    "semicolons": lambda trial: trial.to_csv(index=False, sep=";", decimal=",").encode("utf-16"),
    "json": lambda trial: trial.to_json(orient="records").encode(),
    "parquet": _in_memory(pd.DataFrame.to_parquet),
    "xlsx": _in_memory(lambda trial, buffer: trial.to_excel(buffer, index=False)),
    "xpt": _on_disk(pyreadstat.write_xport),
    "dta": _on_disk(pyreadstat.write_dta),
    "sav": _on_disk(pyreadstat.write_sav),
}
