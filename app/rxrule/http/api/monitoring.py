"""Liveness, readiness and Prometheus metrics."""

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


class Health(Liveness):
    workers: int = Field(description="The live workers on all machines. With none, fits wait in the queue.")


@router.get("/health")
def health(service: TheService) -> Health:
    """Readiness: 200 when the service is warm and reaches its database."""
    return Health(status="ok", workers=live_workers(service))


@router.get("/health/live")
async def liveness() -> Liveness:
    """Liveness: 200 while the process answers at all, whatever the state of the database."""
    return Liveness(status="ok")


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(request: Request) -> Response:
    """This process's requests, and the queue and workers of the whole service, for Prometheus."""
    return Response(generate_latest(request.app.state.metrics.registry), media_type="text/plain; version=0.0.4")
