"""Trials of any size and design, from a generator that no method or kernel was tuned to."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS

_BINARY: dict[str, Any] = {"treatment": "arm", "control": "usual", "outcome": "event", "outcome_is": "bad"}
_FOLLOW_UP = _BINARY | {"outcome": "died", "event": "1", "time": "years", "horizon": 3}
DESIGNS = {
    "binary": _BINARY,
    "continuous": _BINARY | {"outcome": "pain"},
    "risk by a horizon": _FOLLOW_UP,
    "restricted mean": _FOLLOW_UP | {"measure": "restricted_mean"},
    "three arms": _BINARY | {"treatment": "dose"},
    "observational": _BINARY | {"propensity": "estimate"},
    "count": _BINARY | {"outcome": "falls", "outcome_type": "count", "exposure": "years"},
    "ordinal": _BINARY | {"outcome": "grade", "outcome_type": "ordinal", "order": [1, 2, 3, 4, 5]},
    "clusters": _BINARY | {"cluster": "ward"},
    "strata": _BINARY | {"strata": "region"},
    "weights": _BINARY | {"weights": "represents"},
    "dropout": _BINARY | {"outcome": "later_pain"},
    "adjusted": _BINARY | {"outcome": "pain", "adjust_for": ["earlier_pain"]},
    "subgroups": _BINARY | {"subgroups": ["age", "stage"]},
    "budget": _BINARY | {"budget": 0.3},
    "harm": _BINARY | {"harm": {"outcome": "rash", "event": 1, "weight": 0.5}},
}


def draw(patients: int, markers: int) -> pd.DataFrame:
    """Skewed and correlated laboratory values to two decimals, whole years of age, and a category."""
    rng = np.random.default_rng([patients, markers])
    latent = 0.5 * rng.normal(size=(patients, 1)) + rng.normal(size=(patients, markers - 2))
    age, stage, dose = rng.integers(35, 86, patients), rng.integers(0, 3, patients), rng.integers(0, 4, patients)
    prognosis = -1 + 0.02 * (age - 60) + 0.3 * stage + 0.3 * np.tanh(latent[:, -1])
    linear = prognosis + (dose > 1) * (0.3 - 0.9 * (latent[:, 0] > 0.2) - 0.015 * (age - 60))
    death, censoring = rng.exponential(4 * np.exp(-linear)), rng.uniform(1, 9, patients)
    laboratory = pd.DataFrame(np.exp(1 + 0.4 * latent).round(2)).add_prefix("lab")
    trial = laboratory.assign(
        age=age,
        stage=np.array(["I", "II", "III"])[stage],
        arm=np.where(dose > 1, "new", "usual"),
        dose=np.array(["usual", "usual", "low", "high"])[dose],
        event=1 * (rng.random(patients) < expit(linear)),
        pain=(50 + 8 * linear + rng.normal(0, 10, patients)).round(1),
        years=np.minimum(death, censoring).round(3),
        died=1 * (death <= censoring),
    )
    return trial.assign(
        years=trial["years"].clip(lower=0.001),
        falls=rng.poisson(trial["years"] * np.exp(linear)),
        grade=1 + rng.binomial(4, expit(linear)),
        ward=rng.integers(0, patients // 10, patients),
        region=rng.integers(0, 4, patients),
        represents=rng.choice([1.0, 2.5], patients),
        later_pain=trial["pain"].mask(rng.random(patients) < 0.1),
        earlier_pain=(trial["pain"] - 8 * linear + rng.normal(0, 8, patients)).round(1),
        rash=1 * (rng.random(patients) < 0.05 + 0.05 * (dose > 1)),
    )


def markers_of(trial: pd.DataFrame) -> list[str]:
    return list(trial.columns[: list(trial.columns).index("arm")])


def spec(trial: pd.DataFrame, method: str, design: str = "binary", **fields: Any) -> dict[str, Any]:
    roles = {"outcome": "event"} if method in DIAGNOSTIC_METHODS else DESIGNS[design]
    return {**roles, "markers": markers_of(trial), "method": method, **fields}
