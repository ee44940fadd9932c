"""Liveness, readiness and Prometheus metrics."""

import asyncio
from typing import Literal

from fastapi import APIRouter, Request, Response
from prometheus_client import generate_latest
from pydantic import BaseModel, Field
from starlette.responses import PlainTextResponse

from rxrule.http.dependencies import TheService
from rxrule.service.operations.health import live_workers

router = APIRouter(tags=["Service"])


class Liveness(BaseModel):
    status: Literal["ok"]


class Health(BaseModel):
    status: Literal["ok", "degraded"] = Field(description="Degraded with no worker: models answer, but no fit runs.")
    workers: int = Field(description="The live workers on all machines.")


@router.get("/health")
async def health(service: TheService) -> Health:
    """Readiness: 200 when the service is warm and reaches its database."""
    # asyncio's threads, not the web framework's, which other requests can fill.
    workers = await asyncio.to_thread(live_workers, service)
    return Health(status="ok" if workers else "degraded", workers=workers)


@router.get("/health/live")
async def liveness() -> Liveness:
    """Liveness: 200 while the process answers at all, whatever the state of the database."""
    return Liveness(status="ok")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """This process's requests, and the queue and workers of the whole service, for Prometheus."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type="text/plain; version=0.0.4")
