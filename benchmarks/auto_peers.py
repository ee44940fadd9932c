"""The fixed draws on which `auto` is judged, and grf's and EconML's estimates on them, kept between runs.

Rscript must have grf, and ECONML_PYTHON must name a Python that has econml.
"""

import json
import os
import subprocess
import tempfile
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import ONE_THREAD, run_r

KEPT = Path(tempfile.gettempdir()) / "rxrule_auto_peers"


def draw(name, shape, size, number):
    return shape.draw(size, np.random.default_rng([zlib.crc32(name.encode()), size, number]))


def as_frame(markers):
    return pd.DataFrame(markers).add_prefix("Y")


def grf(markers, arm, outcome, test):
    return run_r("auto_grf.R", trial=as_frame(markers).assign(T=arm, D=outcome), test=as_frame(test))


@cache
def _econml_process():
    command = [os.environ["ECONML_PYTHON"], "-W", "ignore", str(Path(__file__).parent / "auto_econml.py")]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=os.environ | ONE_THREAD
    )


def econml(markers, arm, outcome, test):
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, markers=markers, arm=arm, outcome=outcome, test=test)
        print(file.name, file=_econml_process().stdin, flush=True)
        return json.loads(_econml_process().stdout.readline())


def estimate(peer, name, shape, size, number):
    """The peer's benefit at the shape's test points, and the processor time of its fit."""
    path = KEPT / f"{peer.__name__} {name} {size} {number}.json"
    if not path.exists():
        KEPT.mkdir(exist_ok=True)
        path.write_text(json.dumps(peer(*draw(name, shape, size, number), shape.test_set()[0])))
    answer = json.loads(path.read_text())
    return -np.array(answer["effect"]), answer["seconds"]
