"""The application, put together."""

from importlib.metadata import version

from fastapi import FastAPI
from fastapi_offline import FastAPIOffline

from rxrule.http import cds
from rxrule.http import pages as web
from rxrule.http.api import aliases, datasets, evaluation, models, monitoring, openapi, patients, problems
from rxrule.http.api.access import Access
from rxrule.http.api.guard import Guard
from rxrule.http.api.service import Service

_DESCRIPTION = """
Fit a treatment rule to a trial, learn whether to believe it, and ask it about a patient.
A research tool, not a medical device.

The examples use the simulated trial and models that `make run` or `rxrule serve --demo` adds.
"""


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
    for part in (patients, models, datasets, aliases, evaluation, monitoring):
        app.include_router(part.router)
    problems.install(app)
    openapi.install(app)
    web.install(app)
    cds.install(app)
    app.state.metrics = monitoring.Metrics(service)
    # Added last, so that it is in front of any middleware of theirs.
    app.add_middleware(
        Guard,
        access=Access(service.settings, service.engine),
        metrics=app.state.metrics,
        max_body_bytes=service.settings.max_body_bytes,
        shortcuts={"/recommend": patients.recommend, "/score": patients.score},
    )
    return app
