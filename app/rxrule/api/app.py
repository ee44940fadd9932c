"""The application, put together."""

from importlib.metadata import version
from typing import Literal

from fastapi import APIRouter, FastAPI
from fastapi.responses import RedirectResponse
from fastapi_offline import FastAPIOffline
from pydantic import BaseModel, Field

from rxrule.api import datasets, evaluation, models, openapi, patients, problems
from rxrule.api.guard import Guard
from rxrule.api.service import Service, TheService
from rxrule.store import workers

_DESCRIPTION = """
Fit a treatment rule to a trial, learn whether to believe it, and ask it about a patient.
A research tool, not a medical device.

The examples use the simulated trial and models that `make run` or `rxrule serve --demo` adds.
"""

_router = APIRouter(tags=["Service"])


class Health(BaseModel):
    status: Literal["ok"]
    workers: int = Field(description="The live workers on all machines. With none, fits wait in the queue.")


@_router.get("/health")
def health(service: TheService) -> Health:
    """200 when the service is warm and reaches its database."""
    with service.engine.connect() as connection:
        return Health(status="ok", workers=len(workers.alive(connection, service.settings.takeover_seconds)))


@_router.get("/", include_in_schema=False)
async def home() -> RedirectResponse:
    return RedirectResponse("/docs")


def create_app(service: Service) -> FastAPI:
    app: FastAPI = FastAPIOffline(
        title="rxrule",
        version=version("rxrule"),
        description=_DESCRIPTION,
        redoc_url=None,
        # Swagger UI would otherwise send the document's address to a public validator.
        swagger_ui_parameters={"validatorUrl": None},
        # FastAPI's traces and error records would carry patients' query strings to any collector that is set up.
        telemetry={"tracing": False, "logs": False, "metrics": False},
        generate_unique_id_function=lambda route: route.name,
        separate_input_output_schemas=False,
        responses=openapi.PROBLEMS,
    )
    app.state.service = service
    # Routes are tried in order. As plain routes these two skip FastAPI's own parsing; the router's describe them.
    app.add_route("/recommend", patients.recommend, ["GET"], include_in_schema=False)
    app.add_route("/score", patients.score, ["GET"], include_in_schema=False)
    for router in (patients.router, models.router, datasets.router, evaluation.router, _router):
        app.include_router(router)
    problems.install(app)
    app.add_middleware(Guard, max_body_bytes=service.settings.max_body_bytes)
    openapi.install(app)
    return app
