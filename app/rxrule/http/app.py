"""The application, put together."""

from importlib.metadata import version

from fastapi import FastAPI, Request, Response
from fastapi_offline import FastAPIOffline

from rxrule.http import api, cds, openapi, pages, problems
from rxrule.http.access import Access
from rxrule.http.guard import Guard
from rxrule.http.metrics import Metrics
from rxrule.http.pages.error_pages import error_page, is_page
from rxrule.http.turns import Turns
from rxrule.service.state import Service

_DESCRIPTION = """
Fit a treatment rule to a trial, learn whether to believe it, and ask it about a patient.
A research tool, not a medical device.

The examples use the simulated trial and models that `make run` or `rxrule serve --demo` adds.
"""


async def _error_response(request: Request, error: Exception) -> Response:
    """A problem document, or for someone who asked for a page, a page that says the same."""
    problem, headers = problems.problem_for(error, request.method)
    if is_page(request.scope["path"]):
        return error_page(request, problem, headers)
    return Response(problem.model_dump_json(exclude_none=True), problem.status, headers, problems.MEDIA_TYPE)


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
    app.state.metrics = Metrics(service)
    for part in (api, pages, cds, openapi):
        part.install(app)
    for kind in problems.EXPECTED_ERRORS:
        app.add_exception_handler(kind, _error_response)
    # Added last, so that it is in front of any other middleware.
    app.add_middleware(
        Guard,
        access=Access(service),
        metrics=app.state.metrics,
        turns=Turns(service.settings),
        error_response=_error_response,
    )
    return app
