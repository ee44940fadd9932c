"""Judging rules: against each other, on a second trial, or one that the user brings."""

from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field, create_model
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from rxrule.errors import InputError
from rxrule.evaluation.held_out import HeldOut
from rxrule.fitting.compare import Comparison, compare
from rxrule.fitting.validation import FIXED, Validation, evaluate_rule, validate
from rxrule.http.api import demo, openapi
from rxrule.http.api.bodies import Fields, answer, take_source, validated
from rxrule.http.api.cache import require_ready
from rxrule.http.api.service import TheService
from rxrule.model.file import unpack_held_out
from rxrule.model.model import Model
from rxrule.service.store import aliases
from rxrule.service.store import models as stored
from rxrule.simulation.demo import DEMO_SPEC
from rxrule.trial.spec import TreatmentSpec

router = APIRouter(tags=["Evaluation"])

# Every pair is compared.
_MOST_MODELS = 20
_ONLY_FOR_FITTING = ("method", "options", "evaluation", "resamples", "inner_resamples")


class BroughtRule(BaseModel):
    rule: str | None = Field(None, description="The column of recommended arms. Give this or `score`.")
    score: str | None = Field(None, description="The column of numbers that say to treat when above `cutoff`.")
    cutoff: float = Field(0, allow_inf_nan=False, description="See `score`.")


class Extrapolation(BaseModel):
    extrapolate: bool = Field(False, description="Accept values far outside the first trial's range.")


class ModelValidation(Validation):
    model: str


def _request(name: str, base: type[BaseModel], *, without: tuple[str, ...], required: bool) -> type[BaseModel]:
    """For OpenAPI: a trial, the call's own fields, and those of the fit spec that apply."""
    fields: dict[str, Any] = {}
    for key, field in TreatmentSpec.model_fields.items():
        if key not in (*without, *_ONLY_FOR_FITTING):
            as_in_a_fit = required and key != "markers"
            fields[key] = (field.annotation, field if as_in_a_fit else Field(None, description=field.description))
    return create_model(name, __base__=(base, openapi.Source), **fields)


def _held_out(service: TheService, model: str) -> HeldOut:
    with service.engine.connect() as connection:
        row = require_ready(connection, model)
        content = stored.held_out_of(connection, model)
    if content is not None:
        return unpack_held_out(content)
    if row["dataset"] is not None:
        raise InputError(f'Model "{model}" is a diagnostic score. Only treatment rules are compared.', field="models")
    reason = "was imported, or its dataset was deleted, so there are no patients to pair"
    raise HTTPException(409, f'Model "{model}" {reason}. Fit it again, or validate each model on another trial.')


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
    names = dict.fromkeys(name.strip() for name in ",".join(models).split(",") if name.strip())
    if len(names) > _MOST_MODELS:
        raise InputError(f"Compare at most {_MOST_MODELS} models at a time.", field="models")
    with service.engine.connect() as connection:
        ids = [aliases.resolve(connection, name) for name in names]
    return answer(compare({model: _held_out(service, model) for model in ids}))


@router.post(
    "/models/{id}/validate",
    response_model=ModelValidation,
    openapi_extra=openapi.trial_body(
        _request("ValidateRequest", Extrapolation, without=FIXED, required=False), {"dataset": demo.SECOND_DATASET}
    ),
)
async def validate_model(service: TheService, id: openapi.ModelId, fields: Fields) -> Response:
    """Evaluate a stored rule, unchanged, on a second trial. Spec fields say where that trial is coded differently."""
    model_id, model = await service.cache.resolve(id)
    if not isinstance(model, Model):
        raise InputError(f'Model "{id}" is a diagnostic score. Only a treatment rule can be validated.', field="id")
    source = take_source(fields)
    changes = fields | validated(Extrapolation, fields).model_dump()
    validation = await run_in_threadpool(service.on_table, source, partial(validate, model), changes)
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
    source = take_source(fields)
    return answer(
        service.on_table(source, partial(evaluate_rule, **fields | validated(BroughtRule, fields).model_dump()))
    )
