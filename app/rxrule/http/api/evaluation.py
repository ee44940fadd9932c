"""Judging rules: against each other, on a second trial, or one that the user brings."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field, create_model

from rxrule.fitting.compare import Comparison
from rxrule.fitting.validation import FIXED, Validation
from rxrule.http import openapi
from rxrule.http.bodies import Fields, answer, take_source
from rxrule.http.dependencies import TheService
from rxrule.service import demo
from rxrule.service.operations import evaluation
from rxrule.service.operations.evaluation import BroughtRule, Extrapolation
from rxrule.simulation.demo import DEMO_SPEC
from rxrule.trial.spec import TreatmentSpec

router = APIRouter(tags=["Evaluation"])

_ONLY_FOR_FITTING = ("method", "options", "evaluation", "resamples", "inner_resamples")


class ModelValidation(Validation):
    model: str


def _request(name: str, base: type[BaseModel], *, without: tuple[str, ...], required: bool) -> type[BaseModel]:
    """For OpenAPI: a trial, the call's own fields, and those of the fit spec that apply."""
    fields: dict[str, Any] = {}
    for key, field in TreatmentSpec.model_fields.items():
        if key not in (*without, *_ONLY_FOR_FITTING):
            as_in_a_fit = required and key != "markers"
            fields[key] = (field.annotation, field if as_in_a_fit else Field(None, description=field.description))
    return create_model(name, __base__=(base, openapi.TrialSource), **fields)


@router.get("/compare", response_model=Comparison)
def compare_models(
    service: TheService,
    models: Annotated[
        list[str],
        Query(
            description="Ids or aliases, repeated or comma-separated.",
            openapi_examples={"demo": {"value": [demo.MODEL, demo.OTHER_MODEL]}},
        ),
    ],
) -> Response:
    """Models that were fitted to the same patients, side by side and with paired differences."""
    return answer(evaluation.compare_models(service, models))


@router.post(
    "/models/{id}/validate",
    response_model=ModelValidation,
    openapi_extra=openapi.trial_body(
        _request("ValidateRequest", Extrapolation, without=FIXED, required=False), {"dataset": demo.SECOND_DATASET}
    ),
)
def validate_model(service: TheService, id: openapi.ModelId, fields: Fields) -> Response:
    """Evaluate a stored rule, unchanged, on a second trial. Spec fields say where that trial is coded differently."""
    model_id, model = evaluation.rule_to_validate(service, id)
    validation = evaluation.validate_rule(service, model, take_source(fields), fields)
    return answer({"model": model_id, **validation.model_dump()})


@router.post(
    "/evaluate",
    response_model=Validation,
    openapi_extra=openapi.trial_body(
        _request("EvaluateRequest", BroughtRule, without=(), required=True),
        {"dataset": demo.DATASET, **DEMO_SPEC, "score": "gene_score", "cutoff": 25},
    ),
)
def evaluate(service: TheService, fields: Fields) -> Response:
    """Evaluate a rule or score that is a column of the trial. Any `markers` only adjust the estimates."""
    return answer(evaluation.evaluate_column(service, take_source(fields), fields))
