"""Simulated trials and their models, stored under fixed ids so that every example works as it is written."""

import time
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from rxrule.http.api.service import Service
from rxrule.service.store import aliases, datasets, models
from rxrule.service.store.tables import NotFoundError
from rxrule.service.upload import Upload
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial

DATASET, SECOND_DATASET = "demo", "demo-second"
MODEL, OTHER_MODEL, SCORE_MODEL = "demo", "demo-mle", "demo-score"
# Not evaluated, because that would take longer than the other fits together and hold up the first start.
SCORE_SPEC: dict[str, Any] = {
    "method": "auc_boost",
    "evaluation": "none",
    "outcome": DEMO_SPEC["outcome"],
    "markers": DEMO_SPEC["markers"],
}
_SPECS = {MODEL: DEMO_SPEC, OTHER_MODEL: DEMO_SPEC | {"method": "logistic_mle"}, SCORE_MODEL: SCORE_SPEC}


def add(service: Service, *, wait: bool) -> None:
    """Add whichever of them is missing, through the same checks and queue as any other fit."""
    for seed, dataset in enumerate((DATASET, SECOND_DATASET)):
        try:
            with service.engine.connect() as connection:
                datasets.describe(connection, dataset)
        except NotFoundError:
            csv = demo_trial(seed=seed).to_csv(index=False).encode()
            service.add_dataset(Upload(csv, f"simulated-trial-{seed + 1}.csv"), dataset)
    for model, spec in _SPECS.items():
        with suppress(NotFoundError), service.engine.begin() as connection:
            row = models.summary(connection, model)
            if aliases.of_model(connection, model) or (row["dataset"] and row["status"] not in ("failed", "cancelled")):
                continue
            models.delete(connection, model)
        service.submit(DATASET, spec, model)
    while wait and any(service.status(model) in models.UNFINISHED for model in _SPECS):
        time.sleep(0.05)


def calls_to_try(address: str) -> str:
    form = {"dataset": DATASET, **DEMO_SPEC, "markers": ",".join(DEMO_SPEC["markers"]), "method": "tree_boosting"}
    fields = " ".join(f"-F {name}={value}" for name, value in form.items())
    return f"""
The demo model is fitted to a SIMULATED trial of chemotherapy for breast cancer. It says nothing about real patients.

Ask about a patient:
  curl '{address}/recommend?{urlencode({"model": MODEL, **DEMO_PATIENT})}'

See whether the rule is worth using:
  curl '{address}/models/{MODEL}'

Fit another (for your own trial, put -F file=@trial.csv in place of the dataset):
  curl '{address}/fit?wait=60' {fields}
"""
