"""A simulated trial of chemotherapy after surgery for breast cancer. No real patient or finding lies behind it."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from rxrule.trial.simulated import ID_PREFIX

DEMO_SPEC: dict[str, Any] = {
    "treatment": "arm",
    "control": "hormone_therapy",
    "outcome": "recurrence",
    "outcome_is": "bad",
    "markers": ["age", "tumour_mm", "gene_score", "nodes"],
}
DEMO_PATIENT: dict[str, Any] = {"age": 52, "tumour_mm": 24, "gene_score": 38, "nodes": "positive"}


def demo_trial(size: int = 1500, seed: int = 0) -> pd.DataFrame:
    """Chemotherapy helps younger patients and those with a high gene score, and harms the rest."""
    rng = np.random.default_rng(seed)
    age = np.clip(rng.normal(58, 10, size), 28, 85).round()
    tumour_mm = np.clip(rng.lognormal(3.0, 0.45, size), 4, 80).round()
    gene_score = np.clip(rng.gamma(4, 6, size), 0, 100).round()
    positive = rng.random(size) < 0.4
    treated = rng.random(size) < 0.5
    prognosis = -1.2 + 0.02 * (tumour_mm - 22) + 0.05 * (gene_score - 24) + 0.6 * positive
    effect = -0.2 - 0.09 * (gene_score - 24) + 0.04 * (age - 58)
    recurred = rng.random(size) < expit(prognosis + treated * effect)
    return pd.DataFrame(
        {
            "id": [f"{ID_PREFIX}{number + 1}" for number in range(size)],
            "arm": np.where(treated, "chemotherapy", "hormone_therapy"),
            "age": age.astype(int),
            "tumour_mm": tumour_mm.astype(int),
            "gene_score": gene_score.astype(int),
            "nodes": np.where(positive, "positive", "negative"),
            "recurrence": np.where(recurred, "yes", "no"),
        }
    )
