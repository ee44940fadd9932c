"""The command line, from a new process to its end. Rows of (command, patients, markers, elapsed time)."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.wide.measure import timed
from rxrule.simulation.any_size import draw, markers_of

RXRULE = [sys.executable, "-m", "rxrule.cli.main"]
ROLES = ["--treatment", "arm", "--control", "usual", "--outcome", "event", "--outcome-is", "bad"]


def commands(run):
    for patients, markers in ((300, 3), (5000, 30)):
        trial = draw(patients, markers)
        calls = {
            "--help": [],
            "describe": ["trial.csv"],
            "fit": ["trial.csv", *ROLES, "--markers", ",".join(markers_of(trial)), "--out", "model.rxrule"],
            "recommend": ["model.rxrule", "trial.csv"],
            "report": ["model.rxrule", "--out", "report.html"],
            "validate": ["model.rxrule", "second.csv"],
        }
        with tempfile.TemporaryDirectory() as folder:
            trial.to_csv(Path(folder, "trial.csv"), index=False)
            draw(patients + 1, markers).to_csv(Path(folder, "second.csv"), index=False)
            for name, arguments in calls.items():
                call = partial(subprocess.run, [*RXRULE, name, *arguments], cwd=folder, check=True, capture_output=True)
                yield f"`rxrule {name}`", patients, markers, f"{timed(call):.2f} s"
