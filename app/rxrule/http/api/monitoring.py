"""Liveness, readiness and Prometheus metrics. No label holds anything that a caller wrote."""

from collections.abc import Iterator
from functools import cache
from typing import Literal, get_args

from fastapi import APIRouter, Request, Response
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from pydantic import BaseModel, Field
from starlette.responses import PlainTextResponse

from rxrule.http.api.service import Service, TheService
from rxrule.service.store import models, workers
from rxrule.service.store.database import UNAVAILABLE

router = APIRouter(tags=["Service"])

_BUCKETS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60)


class Metrics:
    def __init__(self, service: Service):
        self._service = service
        self.registry = CollectorRegistry()
        ProcessCollector(registry=self.registry)
        self.registry.register(self)
        labels = ["method", "route", "status"]
        seconds = Histogram(
            "rxrule_request_seconds", "Time to answer.", labels, buckets=_BUCKETS, registry=self.registry
        )
        # The library's own look-up costs more than the observation does.
        self.request_seconds = cache(seconds.labels)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        """What the database knows, read at each scrape, so that workers need no port of their own."""
        reached = GaugeMetricFamily("rxrule_database_up", "Whether this scrape reached the database.")
        try:
            with self._service.engine.connect() as connection:
                counts, waited = models.count_by_status(connection), models.longest_wait(connection)
                alive = workers.alive(connection, self._service.settings.takeover_seconds)
        except UNAVAILABLE:
            reached.add_metric([], 0)
            yield reached
            return
        reached.add_metric([], 1)
        by_status = GaugeMetricFamily("rxrule_models", "Stored models.", labels=["status"])
        for status in get_args(models.Status):
            by_status.add_metric([status], counts.get(status, 0))
        yield from (reached, by_status)
        yield GaugeMetricFamily("rxrule_workers", "Live workers on all machines.", len(alive))
        yield GaugeMetricFamily("rxrule_queue_wait_seconds", "The age of the oldest queued fit.", waited)


class Liveness(BaseModel):
    status: Literal["ok"]


class Health(Liveness):
    workers: int = Field(description="The live workers on all machines. With none, fits wait in the queue.")


@router.get("/health")
def health(service: TheService) -> Health:
    """Readiness: 200 when the service is warm and reaches its database."""
    with service.engine.connect() as connection:
        return Health(status="ok", workers=len(workers.alive(connection, service.settings.takeover_seconds)))


@router.get("/health/live")
async def liveness() -> Liveness:
    """Liveness: 200 while the process answers at all, whatever the state of the database."""
    return Liveness(status="ok")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """This process's requests, and the queue and workers of the whole service, for Prometheus."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type="text/plain; version=0.0.4")
