"""The state of the workers and the queue, on all machines."""

from rxrule.service.state import Service
from rxrule.service.store import models, workers
from rxrule.service.store.database import is_locked


def live_workers(service: Service) -> int:
    """How many workers have been heard from within the takeover time."""
    with service.engine.connect() as connection:
        heard, known = workers.alive(connection, service.settings.takeover_seconds), workers.alive(connection)
        # While another program holds SQLite's lock, no worker can be heard.
        return len(known if heard != known and is_locked(connection) else heard)


def backlog(service: Service) -> tuple[dict[str, int], float]:
    """The number of models with each status, and the age in seconds of the oldest queued fit."""
    with service.engine.connect() as connection:
        return models.count_by_status(connection), models.longest_wait(connection)
