"""The state of the workers and the queue, on all machines."""

from rxrule.service.state import Service
from rxrule.service.store import models, workers


def live_workers(service: Service) -> int:
    """How many workers have been heard from within the takeover time."""
    with service.engine.connect() as connection:
        return len(workers.alive(connection, service.settings.takeover_seconds))


def backlog(service: Service) -> tuple[dict[str, int], float]:
    """The number of models with each status, and the age in seconds of the oldest queued fit."""
    with service.engine.connect() as connection:
        return models.count_by_status(connection), models.longest_wait(connection)
