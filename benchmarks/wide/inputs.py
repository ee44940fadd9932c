"""Trials of any size, from a generator that no method or kernel was tuned to, and the files that hold them."""

import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
from scipy.special import expit

from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS

# Patients by markers. 100,000 by 2,000 is past the default limit on cells.
SHAPES = ((300, 3), (300, 30), (300, 2000), (5000, 3), (5000, 30), (5000, 2000), (100_000, 3), (100_000, 30))
_BINARY = {"treatment": "arm", "control": "usual", "outcome": "event", "outcome_is": "bad"}
_FOLLOW_UP = _BINARY | {"outcome": "died", "event": "1", "time": "years", "horizon": 3}
DESIGNS = {
    "binary": _BINARY,
    "continuous": _BINARY | {"outcome": "pain"},
    "risk by a horizon": _FOLLOW_UP,
    "restricted mean": _FOLLOW_UP | {"measure": "restricted_mean"},
    "three arms": _BINARY | {"treatment": "dose"},
    "observational": _BINARY | {"propensity": "estimate"},
}


def draw(patients, markers):
    """Skewed and correlated laboratory values to two decimals, whole years of age, and a category."""
    rng = np.random.default_rng([patients, markers])
    latent = 0.5 * rng.normal(size=(patients, 1)) + rng.normal(size=(patients, markers - 2))
    age, stage, dose = rng.integers(35, 86, patients), rng.integers(0, 3, patients), rng.integers(0, 4, patients)
    prognosis = -1 + 0.02 * (age - 60) + 0.3 * stage + 0.3 * np.tanh(latent[:, -1])
    linear = prognosis + (dose > 1) * (0.3 - 0.9 * (latent[:, 0] > 0.2) - 0.015 * (age - 60))
    death, censoring = rng.exponential(4 * np.exp(-linear)), rng.uniform(1, 9, patients)
    laboratory = pd.DataFrame(np.exp(1 + 0.4 * latent).round(2)).add_prefix("lab")
    return laboratory.assign(
        age=age,
        stage=np.array(["I", "II", "III"])[stage],
        arm=np.where(dose > 1, "new", "usual"),
        dose=np.array(["usual", "usual", "low", "high"])[dose],
        event=1 * (rng.random(patients) < expit(linear)),
        pain=(50 + 8 * linear + rng.normal(0, 10, patients)).round(1),
        years=np.minimum(death, censoring).round(3),
        died=1 * (death <= censoring),
    )


def markers_of(trial):
    return list(trial.columns[: trial.columns.get_loc("arm")])


def spec(trial, method, design="binary", **fields):
    roles = {"outcome": "event"} if method in DIAGNOSTIC_METHODS else DESIGNS[design]
    return {**roles, "markers": markers_of(trial), "method": method, **fields}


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
