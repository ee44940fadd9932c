"""Asking a model about patients: /recommend for a treatment rule, /score for a diagnostic score."""

from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from rxrule.api import demo, openapi
from rxrule.api.bodies import Fields, answer, validated
from rxrule.api.problems import Problem, problem_of
from rxrule.api.query import SWITCHES, patient_in, read_query, switches_in
from rxrule.api.service import Service, TheService
from rxrule.errors import InputError
from rxrule.model.diagnostic import DiagnosticModel
from rxrule.model.file import AnyModel
from rxrule.model.model import Model
from rxrule.simulation.demo import DEMO_PATIENT

router = APIRouter(tags=["Patients"])


class Batch(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str = Field(description="The id that POST /fit gave.")
    patients: list[Any] = Field(description="One object of markers for each patient.")
    intervals: bool = Field(False, description="Add each patient's interval, which is slower.")
    extrapolate: bool = Field(False, description="Answer even for a value far outside the trial's range.")
    allow_missing: bool = Field(False, description="Answer even where a marker is null, with a warning.")


class Benefit(BaseModel):
    benefit: float | None = Field(description="Positive favours treatment. Null for a method that gives only a rule.")
    interval: tuple[float, float] | None = Field(description="The benefit's 95% interval, where the method has one.")


class Recommendation(Benefit):
    model: str
    recommendation: str = Field(description="The arm, under the trial's own label.")
    benefit_by_arm: dict[str, Benefit] = Field({}, description="With more than two arms: each one's, over control.")
    nnt: float | None = Field(description="The number needed to treat, for a risk that treatment improves.")
    expected: dict[str, float] | None = Field(description="The expected outcome under each arm.")
    score: float
    verdict: str = Field(description="Whether the rule was shown to beat giving everyone the same arm.")
    best_overall: str | None
    warnings: list[str]


class Score(BaseModel):
    model: str
    score: float
    positive: bool = Field(description="Whether the score passes the model's cut-off.")
    cut_off: float
    verdict: str
    warnings: list[str]


class Refusal(BaseModel):
    model: str
    error: Problem


class Recommendations(BaseModel):
    recommendations: list[Recommendation | Refusal]


class Scores(BaseModel):
    scores: list[Score | Refusal]


async def _model(service: Service, name: str, kind: type[AnyModel]) -> tuple[str, AnyModel]:
    model_id, model = await service.cache.resolve(name)
    if not isinstance(model, kind):
        what, call = ("a diagnostic score", "/score") if kind is Model else ("a treatment rule", "/recommend")
        raise InputError(f'Model "{name}" is {what} ({model.card.spec.method}). Ask {call} instead.', field="model")
    return model_id, model


async def _answer_one(request: Request, kind: type[AnyModel]) -> Response:
    """On the event loop and without FastAPI's dependencies: either detour would cost more than the answer does."""
    values = read_query(request.scope["query_string"])
    model_id, model = await _model(request.app.state.service, values["model"], kind)
    patient = patient_in(values, {marker.name for marker in model.card.markers})
    return answer({"model": model_id, **model.answer(patient, **switches_in(values))})


async def _answer_many(service: Service, fields: dict[str, Any], kind: type[AnyModel], key: str) -> Response:
    batch = validated(Batch, fields)
    model_id, model = await _model(service, batch.model, kind)

    def work() -> Response:
        patients = [patient for patient in batch.patients if isinstance(patient, dict)]
        results = iter(model.answers(patients, **batch.model_dump(exclude={"model", "patients"})))
        rows = []
        for row, patient in enumerate(batch.patients, 1):
            result = next(results) if isinstance(patient, dict) else InputError("A patient is an object of markers.")
            if isinstance(result, InputError):
                result = {"error": problem_of(result).model_dump(exclude_none=True) | {"row": row}}
            rows.append({"model": model_id, **result})
        return answer({key: rows})

    return await run_in_threadpool(work)


def _query(model: str) -> dict[str, Any]:
    return openapi.patient_query(model, {name: Batch.model_fields[name].description for name in SWITCHES})


def _batch(model: str) -> dict[str, Any]:
    patients = [DEMO_PATIENT, DEMO_PATIENT | {"age": 71, "gene_score": 12}]
    return openapi.body(openapi.refer(Batch), {"Two simulated patients": {"model": model, "patients": patients}})


@router.get("/recommend", response_model=Recommendation, openapi_extra=_query(demo.MODEL))
async def recommend(request: Request) -> Response:
    """The arm for one patient, with its expected benefit and the model's verdict."""
    return await _answer_one(request, Model)


@router.post("/recommend", response_model=Recommendations, openapi_extra=_batch(demo.MODEL))
async def recommend_many(service: TheService, fields: Fields) -> Response:
    """A recommendation for each patient, in order. A patient who is refused gets `error` in their place."""
    return await _answer_many(service, fields, Model, "recommendations")


@router.get("/score", response_model=Score, openapi_extra=_query(demo.SCORE_MODEL))
async def score(request: Request) -> Response:
    """The diagnostic score of one patient, from a `pauc_boost` or `auc_boost` model."""
    return await _answer_one(request, DiagnosticModel)


@router.post("/score", response_model=Scores, openapi_extra=_batch(demo.SCORE_MODEL))
async def score_many(service: TheService, fields: Fields) -> Response:
    """A score for each patient, in order. A patient who is refused gets `error` in their place."""
    return await _answer_many(service, fields, DiagnosticModel, "scores")
