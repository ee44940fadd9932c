"""What depends on a model, and what a model depends on."""

from dataclasses import dataclass

from rxrule.service.state import Service
from rxrule.service.store import aliases, cds, models


@dataclass(frozen=True)
class Uses:
    aliases: list[str]
    # The CDS Hooks services that ask it, by its id or by an alias.
    services: list[str]


def of_model(service: Service, model: str) -> Uses:
    with service.engine.connect() as connection:
        names = aliases.of_model(connection, model)
        return Uses(names, [row["id"] for row in cds.every(connection) if row["binding"]["model"] in (model, *names)])


def models_on(service: Service, dataset: str) -> int:
    """How many models were fitted to this dataset."""
    with service.engine.connect() as connection:
        return models.page(connection, limit=1, offset=0, dataset=dataset)[1]
