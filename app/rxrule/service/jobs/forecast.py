"""Each unfinished fit's place in the queue, and about when it will end."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime

import sqlalchemy as sa

from rxrule.service.jobs.lanes import lane_of, priority_of

# Progress up to this share may come from the clock, and so says nothing of the fit's real pace.
_EARLY = 0.1


@dataclass(frozen=True)
class Forecast:
    # 1 for the fit that is next in its lane. None once it has begun.
    queue_place: int | None = None
    # From now until it is ready. None while there is no worker.
    expected_seconds: float | None = None


def early_progress(seconds: float, cost: float) -> float:
    """What to show before a fit's first piece ends: it rises at the expected pace, and levels off below a tenth."""
    return -_EARLY * math.expm1(-seconds / (_EARLY * cost)) if cost else 0


def forecasts(unfinished: Iterable[sa.RowMapping], workers: int) -> dict[str, Forecast]:
    """By model. A queued fit waits for what is running in its lane and for those ahead, shared among the workers."""
    places: Counter[str] = Counter()
    ahead: defaultdict[str, list[float]] = defaultdict(list)
    found, sharing = {}, max(workers, 1)

    def turn(row: sa.RowMapping) -> tuple[int, bool, datetime]:
        # A fit in chunks gives way between them. Any other keeps its slot once it has begun.
        queued = row["status"] == "queued"
        return priority_of(row["cost"]) if queued or row["chunks"] else 0, queued, row["created_at"]

    for row in sorted(unfinished, key=turn):
        lane, queued = lane_of(row["cost"], chunk=row["chunks"] > 0), row["status"] == "queued"
        spread = max(1, min(sharing, row["chunks"]))
        own = _seconds_left(row, spread)
        wait = sum(ahead[lane]) / sharing if queued and len(ahead[lane]) >= sharing else 0
        ahead[lane] += [own] * spread
        places[lane] += queued
        found[row["id"]] = Forecast(places[lane] if queued else None, round(wait + own, 1) if workers else None)
    return found


def _seconds_left(row: sa.RowMapping, spread: int) -> float:
    done: float = row["progress"]
    if done <= _EARLY or row["started_at"] is None:
        return float((1 - done) * row["cost"] / spread)
    started: datetime = row["started_at"]
    return max(0, (datetime.now(UTC) - started).total_seconds()) * (1 - done) / done
