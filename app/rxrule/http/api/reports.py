"""A model's report and figures over HTTP."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import HTMLResponse

from rxrule import report
from rxrule.http import openapi
from rxrule.http.dependencies import TheService
from rxrule.service.operations import reports

router = APIRouter(tags=["Models"])

_SVG = "image/svg+xml"
_HEADERS = {"Content-Security-Policy": report.CONTENT_SECURITY_POLICY}

Download = Annotated[bool, Query(description="Ask the browser to save it as a file.")]
FigureName = Annotated[
    str, Path(description="An unknown name's answer lists the model's.", openapi_examples={"gain": {"value": "gain"}})
]


def _headers(filename: str, download: bool) -> dict[str, str]:
    return _HEADERS | {"Content-Disposition": f'{"attachment" if download else "inline"}; filename="{filename}"'}


@router.get("/models/{id}/report", response_class=Response, responses={200: {"content": {"text/html": {}}}})
def read_report(service: TheService, id: openapi.ModelId, download: Download = False) -> Response:
    """The verdict, figures and methods as one self-contained HTML file."""
    model_id, html = reports.html(service, id)
    return HTMLResponse(html, headers=_headers(f"{model_id}-report.html", download))


@router.get("/models/{id}/figures/{name}.svg", response_class=Response, responses={200: {"content": {_SVG: {}}}})
def read_figure(service: TheService, id: openapi.ModelId, name: FigureName, download: Download = False) -> Response:
    """One of the report's figures."""
    model_id, svg = reports.svg(service, id, name)
    return Response(svg, media_type=_SVG, headers=_headers(f"{model_id}-{name}.svg", download))
