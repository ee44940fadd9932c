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

from benchmarks.timing import ONE_THREAD

PEERS = ("grf", "econml")
KEPT = Path(tempfile.gettempdir()) / "rxrule_auto_peers"


def draw(name, shape, size, number):
    return shape.draw(size, np.random.default_rng([zlib.crc32(name.encode()), size, number]))


def as_frame(markers):
    return pd.DataFrame(markers).add_prefix("Y")


@cache
def _process(peer):
    """One process serves all draws, since starting it costs as much as a small fit."""
    folder = Path(__file__).parent
    if peer == "grf":
        command = ["Rscript", folder / "peers/auto_grf.R"]
    else:
        command = [os.environ["ECONML_PYTHON"], "-W", "ignore", folder / "peers/auto_econml.py"]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | ONE_THREAD)


def estimate(peer, name, shape, size, number):
    """The peer's benefit at the shape's test points, and the processor time of its fit."""
    path = KEPT / f"{peer} {name} {size} {number}.json"
    if not path.exists():
        markers, arm, outcome = draw(name, shape, size, number)
        with tempfile.TemporaryDirectory() as folder:
            as_frame(markers).assign(T=arm, D=outcome).to_csv(f"{folder}/trial.csv", index=False)
            as_frame(shape.test_set()[0]).to_csv(f"{folder}/test.csv", index=False)
            print(folder, file=_process(peer).stdin, flush=True)
            answer = json.loads(_process(peer).stdout.readline())
        KEPT.mkdir(exist_ok=True)
        path.write_text(json.dumps(answer))
    answer = json.loads(path.read_text())
    return -np.array(answer["effect"]), answer["seconds"]
