"""The OpenAPI description of the bodies that the routes read themselves, each with an example that works.

It is built from the spec and from each method's options, so a new field or method appears with no change here.
"""

from typing import Annotated, Any, Literal

from fastapi import FastAPI, Path
from pydantic import BaseModel, Field, create_model
from pydantic.json_schema import models_json_schema

from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.diagnostic.spec import DiagnosticSpec
from rxrule.http.bodies import JSON, MULTIPART
from rxrule.http.problems import MEDIA_TYPE, Problem
from rxrule.methods.registry import METHODS
from rxrule.service import demo
from rxrule.simulation.demo import DEMO_PATIENT, DEMO_SPEC, demo_trial
from rxrule.trial.formats.options import MEANINGS
from rxrule.trial.spec import TreatmentSpec

_REFERENCE = "#/components/schemas/{model}"
_FILE = {"type": "string", "format": "binary", "contentMediaType": "application/octet-stream"}
_KEY = "From `rxrule keys create`. None is needed on loopback."
BINARY = {"application/octet-stream": {"schema": _FILE}}
PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {MEDIA_TYPE: {"schema": {"$ref": _REFERENCE.format(model="Problem")}}}}
    for status, meaning in {"4XX": "Refused: `detail` says what to do.", "503": "The database is away or full."}.items()
}

ModelId = Annotated[str, Path(openapi_examples={"demo": {"value": demo.MODEL}})]
DatasetId = Annotated[str, Path(openapi_examples={"demo": {"value": demo.DATASET}})]

# Every model that a body refers to, for `install` to define.
_referred: list[type[BaseModel]] = [Problem]


class TrialRows(BaseModel):
    data: list[dict[str, Any]] | None = Field(None, description="The trial: one object for each patient.")


class TrialSource(TrialRows):
    dataset: str | None = Field(None, description="The id of a stored dataset, in place of the trial itself.")


def refer(shape: type[BaseModel]) -> dict[str, str]:
    """A reference to the schema of `shape`, which the document will then define."""
    _referred.append(shape)
    return {"$ref": _REFERENCE.format(model=shape.__name__)}


def example_rows(size: int) -> list[dict[str, Any]]:
    return [{str(name): cell for name, cell in row.items()} for row in demo_trial(size).to_dict("records")]


def form_of(shape: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    """Describe `shape` as a form, where everything is text. A blank example keeps Swagger UI from making one up."""
    values = {name: ",".join(value) if isinstance(value, list) else str(value) for name, value in example.items()}
    descriptions = {name: f"For `file`: {meaning}." for name, meaning in MEANINGS.items()} | {
        name: field.description or "" for name, field in shape.model_fields.items()
    }
    properties: dict[str, Any] = {"file": _FILE | {"description": "A table with one row for each patient."}}
    for name in sorted(descriptions, key=lambda name: name not in values):
        properties[name] = {"type": "string", "description": descriptions[name], "example": values.get(name, "")}
    explanation = "A list is repeated or comma-separated, and a mapping is JSON text."
    return {"schema": {"type": "object", "description": explanation, "properties": properties}}


def body(
    schema: dict[str, Any], examples: dict[str, dict[str, Any]], form: dict[str, Any] | None = None
) -> dict[str, Any]:
    json = {"schema": schema, "examples": {name: {"value": value} for name, value in examples.items()}}
    return {"requestBody": {"required": True, "content": {JSON: json} | ({MULTIPART: form} if form else {})}}


def trial_body(shape: type[BaseModel], example: dict[str, Any]) -> dict[str, Any]:
    """For a call that takes a trial as rows, a file or a stored dataset."""
    return body(refer(shape), {"A simulated trial": example}, form_of(shape, example))


def upload_body() -> dict[str, Any]:
    return body(refer(TrialRows), {"Simulated patients": {"data": example_rows(8)}}, form_of(TrialRows, {}))


def import_body() -> dict[str, Any]:
    form = {"schema": {"type": "object", "required": ["file"], "properties": {"file": _FILE}}}
    return {"requestBody": {"required": True, "content": {MULTIPART: form, **BINARY}}}


def _fit_request(spec: type[BaseModel], method: str, options: type[BaseModel]) -> type[BaseModel]:
    default = spec.model_fields["method"].default == method
    fields: dict[str, Any] = {"method": (Literal[method], method if default else ...), "options": (options, {})}
    return create_model(f"Fit_{method}", __base__=(TrialSource, spec), **fields)


def fit_body() -> dict[str, Any]:
    requests = [_fit_request(TreatmentSpec, name, method.options) for name, method in METHODS.items()]
    requests += [_fit_request(DiagnosticSpec, name, method.options) for name, method in DIAGNOSTIC_METHODS.items()]
    stored = {"dataset": demo.DATASET, **DEMO_SPEC}
    examples = {
        "A stored dataset": stored,
        "A method and its options": stored | {"method": "tree_boosting", "options": {"rounds": 100}},
        "Rows in the request": DEMO_SPEC | {"method": "logistic_mle", "data": example_rows(100)},
        "A diagnostic score": {"dataset": demo.DATASET, **demo.SCORE_SPEC},
    }
    form = form_of(create_model("FitForm", __base__=(TrialSource, TreatmentSpec)), stored)
    form["schema"]["properties"]["method"]["enum"] = [*METHODS, *DIAGNOSTIC_METHODS]
    form["schema"]["properties"]["method"]["example"] = TreatmentSpec.model_fields["method"].default
    return body({"oneOf": [refer(request) for request in requests]}, examples, form)


def patient_query(model: str, options: list[dict[str, Any]]) -> dict[str, Any]:
    markers = (
        "Each marker by name, as GET /models/{id}/schema lists them. An empty value is null. A marker that has the "
        "name of another parameter is sent as `marker.NAME`."
    )
    parameters: list[dict[str, Any]] = [
        {"name": "model", "required": True, "schema": {"type": "string"}, "example": model},
        {"name": "markers", "description": markers, "style": "form", "explode": True, "example": DEMO_PATIENT}
        | {"schema": {"type": "object", "additionalProperties": True}},
        *options,
    ]
    return {"parameters": [{"in": "query", **parameter} for parameter in parameters]}


def install(app: FastAPI) -> None:
    """Add our schemas and the key to the document, as FastAPI's manual does under "Extending OpenAPI"."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        if app.openapi_schema is None:
            _, ours = models_json_schema([(shape, "validation") for shape in _referred], ref_template=_REFERENCE)
            components = generate()["components"]
            components["schemas"] = ours["$defs"] | components["schemas"]
            components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer", "description": _KEY}}
            generate()["security"] = [{"key": []}, {}]
        assert app.openapi_schema is not None
        return app.openapi_schema

    app.openapi = openapi  # type: ignore[method-assign]
