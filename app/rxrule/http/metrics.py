"""Prometheus metrics. No label holds anything that a caller wrote."""

from collections.abc import Iterator
from functools import cache
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily

from rxrule.service.operations import health
from rxrule.service.state import Service
from rxrule.service.store import models
from rxrule.service.store.database import UNAVAILABLE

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
            counts, waited = health.backlog(self._service)
            workers = health.live_workers(self._service)
        except UNAVAILABLE:
            reached.add_metric([], 0)
            yield reached
            return
        reached.add_metric([], 1)
        by_status = GaugeMetricFamily("rxrule_models", "Stored models.", labels=["status"])
        for status in get_args(models.Status):
            by_status.add_metric([status], counts.get(status, 0))
        yield from (reached, by_status)
        yield GaugeMetricFamily("rxrule_workers", "Live workers on all machines.", workers)
        yield GaugeMetricFamily("rxrule_queue_wait_seconds", "The age of the oldest queued fit.", waited)
