"""Adding the simulated trials and their models."""

import time
from contextlib import suppress

from rxrule.service.demo import DATASET, SECOND_DATASET, SPECS
from rxrule.service.errors import NotFoundError
from rxrule.service.operations import datasets, fits
from rxrule.service.state import Service
from rxrule.service.store import aliases, cds, models
from rxrule.service.upload import Upload
from rxrule.simulation.demo import demo_trial


def add(service: Service, *, wait: bool) -> None:
    """Add whichever of them is missing, through the same checks and queue as any other fit. `wait` waits for them."""
    for seed, dataset in enumerate((DATASET, SECOND_DATASET)):
        try:
            datasets.describe(service, dataset)
        except NotFoundError:
            csv = demo_trial(seed=seed).to_csv(index=False).encode()
            datasets.add(service, Upload(csv, f"simulated-trial-{seed + 1}.csv"), dataset)
    for model, spec in SPECS.items():
        with suppress(NotFoundError), service.engine.begin() as connection:
            row = models.summary(connection, model)
            in_use = aliases.of_model(connection, model) or cds.services_on(connection, model)
            if in_use or (row["dataset"] and row["status"] not in ("failed", "cancelled")):
                continue
            models.delete(connection, model)
        fits.submit(service, DATASET, spec, model=model)
    while wait and not all(fits.has_ended(service, model) for model in SPECS):
        time.sleep(0.05)
