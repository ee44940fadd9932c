"""Runs the spreadsheet, SAS, Stata, SPSS and R libraries in a process of their own, under a cap on memory and time.

On a damaged file they can crash, hang or ask for terabytes, which no `except` would catch. Except for R, the child
imports no pandas, so that it starts quickly.

No library does this from a user's script. pebble, like the service's own children, rests on multiprocessing, which
either runs that script again in the child, or forks it with its threads and its memory.
"""

import contextlib
import io
import os
import pickle
import subprocess
import sys
import zipfile
from typing import Any
lazy import resource

from rxrule.errors import InputError
from rxrule.trial.formats.options import FileOptions
from rxrule.trial.limits import Limits, variable
lazy from rxrule.trial.formats.r import read_r
lazy from rxrule.trial.formats.statistical import read_statistical
lazy from rxrule.trial.formats.workbooks import read_worksheet

FORMAT_NAMES = frozendict(
    {"workbook": "spreadsheet", "xport": "SAS transport", "sas7bdat": "SAS", "dta": "Stata", "sav": "SPSS", "r": "R"}
)
# A worksheet is held as a full rectangle, and R stores 1:n by its ends, so a few bytes can cost far more than any
# ordinary file of their size. R's reader also needs room for pandas.
BASE_BYTES, BYTES_PER_BYTE = frozendict({"workbook": 2**29, "r": 2**31}), 60


def open_apart(kind: str, content: bytes, options: FileOptions, limits: Limits) -> Any:
    """A `Worksheet`, or a `StoredTable`."""
    memory = limits.reader_bytes
    if kind in BASE_BYTES:
        size = len(content)
        if content.startswith(b"PK"):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                size = sum(member.file_size for member in archive.infolist())
        limits.check("unpacked_bytes", size)
        memory = min(memory, BASE_BYTES[kind] + BYTES_PER_BYTE * size)
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=pickle.dumps((kind, content, options, limits, memory)),
            capture_output=True,
            timeout=limits.reader_seconds,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": os.pathsep.join(sys.path)},
        )
    except subprocess.TimeoutExpired:
        message = f"The file took more than {limits.reader_seconds} seconds to read. Save it as CSV or Parquet"
        raise InputError(f"{message}, or raise {variable('reader_seconds')}.", field="data") from None
    if child.returncode:
        raise InputError(
            f"The {FORMAT_NAMES[kind]} file cannot be read: it is damaged, has a password, or claims more cells than "
            "fit in memory. Save the table again, alone, or as CSV.",
            field="data",
        )
    answer = pickle.loads(child.stdout)
    if isinstance(answer, InputError):
        raise answer
    return answer


def _read(kind: str, content: bytes, options: FileOptions, limits: Limits) -> object:
    if kind == "workbook":
        return read_worksheet(content, options, limits)
    return read_r(content, options, limits) if kind == "r" else read_statistical(kind, content, options, limits)


def _read_in_child() -> None:
    kind, content, options, limits, memory = pickle.load(sys.stdin.buffer)
    # Not every system has these caps, and a lower one may be in force already.
    with contextlib.suppress(ImportError, ValueError, OSError):
        # A core dump would hold patients' rows, and the cap on time also ends a child whose parent was killed.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_CPU, (limits.reader_seconds + 1,) * 2)
        resource.setrlimit(resource.RLIMIT_AS, (memory, memory))
    # The libraries print their complaints, which must not mix with the answer.
    with os.fdopen(os.dup(1), "wb") as pipe:
        os.dup2(2, 1)
        answer: object
        try:
            answer = _read(kind, content, options, limits)
        except InputError as error:
            answer = error
        pickle.dump(answer, pipe)


if __name__ == "__main__":
    _read_in_child()
