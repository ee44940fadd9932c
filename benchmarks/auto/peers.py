"""Running grf, stochtree's Bayesian causal forest and EconML on a trial, each on one thread.

Rscript must have grf and jsonlite, and PEERS_PYTHON must name a Python that has stochtree and econml.
"""

import json
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.timing import ONE_THREAD

PEERS = ("bcf", "grf", "econml")


@cache
def _process(peer):
    """One process serves all draws, since starting it costs as much as a small fit."""
    folder = Path(__file__).parent.with_name("peers")
    if peer == "grf":
        command = ["Rscript", folder / "auto_grf.R"]
    else:
        command = [os.environ["PEERS_PYTHON"], "-W", "ignore", folder / "auto_python.py", peer]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=os.environ | ONE_THREAD)


def estimate(peer, markers, arm, outcome, new, propensity):
    """The peer's treated less control outcome for the `new` patients, and the processor time of its analysis.

    It estimates the `propensity` if that is None.
    """
    numbers = pd.get_dummies(pd.concat([markers, new], ignore_index=True), dtype=float)
    numbers.columns = [f"X{place}" for place in range(numbers.shape[1])]
    known = {"T": np.asarray(arm), "D": np.asarray(outcome)} | ({} if propensity is None else {"P": propensity})
    with tempfile.TemporaryDirectory() as folder:
        numbers[: len(markers)].assign(**known).to_csv(f"{folder}/trial.csv", index=False)
        numbers[len(markers) :].to_csv(f"{folder}/test.csv", index=False)
        print(folder, file=_process(peer).stdin, flush=True)
        answer = json.loads(_process(peer).stdout.readline())
    return np.array(answer["effect"]), answer["seconds"]
