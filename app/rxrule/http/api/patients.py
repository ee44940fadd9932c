"""Asking a model about patients: /recommend for a treatment rule, /score for a diagnostic score."""

from typing import Any, Literal, get_args

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, ConfigDict, Field
from starlette.concurrency import run_in_threadpool

from rxrule.decision.evidence import Basis
from rxrule.diagnostic.model import StoredScore
from rxrule.fitting.loading import AnyModel
from rxrule.http import openapi
from rxrule.http.api import batches
from rxrule.http.api.query import SWITCHES, patient_in, read_query, switches_in, take_follow
from rxrule.http.bodies import JSON, Fields, answer, take_upload
from rxrule.http.problems import Problem
from rxrule.model.model import StoredModel
from rxrule.service import demo
from rxrule.service.fields import validated
from rxrule.service.offload import offload
from rxrule.service.operations.patients import BatchQuestion, model_to_ask
from rxrule.service.state import Service
from rxrule.simulation.demo import DEMO_PATIENT
from rxrule.trial.spec import Follow, TreatmentSpec

router = APIRouter(tags=["Patients"])

CSV = "text/csv"
_OR_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {CSV: {"schema": {"type": "string"}}}}}


class AskOptions(BaseModel):
    model_config = ConfigDict(extra="forbid")

    model: str = Field(description="The id that POST /fit gave, or an alias.")
    intervals: bool = Field(False, description="Add each patient's interval, which is slower.")
    extrapolate: bool = Field(False, description="Answer even for a value far outside the trial's range.")
    allow_missing: bool = Field(False, description="Answer even where a marker is null, with a warning.")
    format: Literal["json", "csv"] | None = Field(None, description="Of the answer. Left out, `Accept` decides.")


class Batch(AskOptions):
    patients: list[Any] = Field(description="One object of markers for each patient.")


class FileBatch(AskOptions):
    id: str | None = Field(None, description="The column to repeat in each answer. Left out, one named like an id.")


class Following(BaseModel):
    follow: Follow | None = Field(
        None, description=f"{TreatmentSpec.model_fields['follow'].description} Left out, the model's spec decides."
    )


class RuleOptions(Following, AskOptions):
    pass


class RuleBatch(Following, Batch):
    pass


class RuleFileBatch(Following, FileBatch):
    pass


class AnswerLabels(BaseModel):
    model: str = Field(description="The id of the model that answered, even where an alias was asked.")
    row: int | None = Field(None, description="For a file: the patient's row, counted from 1 below the header.")
    id: str | None = Field(None, description="For a file with an id column: the patient's.")


class ArmBenefit(BaseModel):
    benefit: float | None = Field(description="Positive favours treatment. Null for a method that gives only a rule.")
    interval: tuple[float, float] | None = Field(description="The benefit's 95% interval, where the method has one.")


class Recommendation(ArmBenefit, AnswerLabels):
    recommendation: str = Field(description="The arm to give, under the trial's own label.")
    basis: Basis = Field(description="Where that arm came from.")
    rule_choice: str = Field(description="The rule's own pick, whatever the evidence. The figures are the rule's too.")
    reason: str = Field(description="Why, in one sentence for a clinician.")
    benefit_by_arm: dict[str, ArmBenefit] = Field({}, description="With more than two arms: each one's, over control.")
    nnt: float | None = Field(description="The number needed to treat, unless the benefit's interval reaches 0.")
    expected: dict[str, float] | None = Field(description="The expected outcome under each arm.")
    expected_interval: dict[str, tuple[float, float]] | None = Field(
        description="The 95% interval of each, wherever the benefit has one."
    )
    chances: dict[str, dict[str, float]] = Field(
        {}, description="For an ordinal outcome: each level's, under each arm."
    )
    harm: dict[str, float] = Field({}, description="With a `harm`: its risk under each arm.")
    net_benefit: float | None = Field(None, description="With a `harm`: `benefit`, less `weight` × the added risk.")
    over_budget: bool = Field(False, description="With a `budget`: whether only that stops the rule from treating.")
    score: float = Field(description="The lead over control, net of any threshold, harm and budget's cut-off.")
    verdict: str = Field(description="Whether the rule was shown to beat giving everyone the same arm.")
    best_overall: str | None
    warnings: list[str]


class PatientScore(AnswerLabels):
    score: float
    positive: bool = Field(description="Whether the score passes the model's cut-off.")
    cut_off: float
    verdict: str
    warnings: list[str]


class Refusal(AnswerLabels):
    error: Problem


class Recommendations(BaseModel):
    recommendations: list[Recommendation | Refusal]


class Scores(BaseModel):
    scores: list[PatientScore | Refusal]


async def _answer_one(request: Request, kind: type[AnyModel]) -> Response:
    """Runs on the event loop, since handing it to a thread would cost more than the answer does."""
    values = read_query(request.scope["query_string"])
    model_id, model = await model_to_ask(request.app.state.service, values["model"], kind)
    follow: Any = take_follow(values, model.patients.known) if kind is StoredModel else None
    patient = patient_in(values, model.patients.levels, model.patients.known)
    return answer({"model": model_id, **model.answer(patient, follow=follow, **switches_in(values))})


async def _answer_many(request: Request, fields: dict[str, Any], kind: type[AnyModel], key: str) -> Response:
    service: Service = request.app.state.service
    source = take_upload(fields, "patients")
    for_list, for_file = (RuleOptions, RuleFileBatch) if kind is StoredModel else (AskOptions, FileBatch)
    asked: AskOptions = validated(for_list if source.filename is None else for_file, fields)
    model_id, model = await model_to_ask(service, asked.model, kind)
    switches, id_column = asked.model_dump(include=set(SWITCHES)), getattr(asked, "id", None)
    follow, most_rows = getattr(asked, "follow", None), service.settings.max_batch_rows
    question = BatchQuestion(source, model_id, model, asked.intervals, follow, switches, id_column, most_rows)
    if asked.format == "csv" if asked.format else request.headers.get("accept", "").startswith(CSV):
        content = await run_in_threadpool(offload, source.content, batches.as_csv, question)
        return Response(content, headers={"Content-Disposition": f'attachment; filename="{key}.csv"'}, media_type=CSV)
    return Response(await run_in_threadpool(offload, source.content, batches.as_json, question, key), media_type=JSON)


def _query(model: str, *, follow: bool = False) -> dict[str, Any]:
    schemas: dict[str, Any] = {name: {"type": "boolean", "default": False} for name in SWITCHES}
    if follow:
        schemas["follow"] = {"type": "string", "enum": get_args(Follow)}
    fields = RuleBatch.model_fields
    options = [{"name": name, "description": fields[name].description, "schema": schemas[name]} for name in schemas]
    return openapi.patient_query(model, options)


def _batch(model: str, as_json: type[Batch], as_form: type[FileBatch]) -> dict[str, Any]:
    patients = [DEMO_PATIENT, DEMO_PATIENT | {"age": 71, "gene_score": 12}]
    examples = {"Two simulated patients": {"model": model, "patients": patients}}
    return openapi.body(openapi.refer(as_json), examples, openapi.form_of(as_form, {"model": model}))


@router.get("/recommend", response_model=Recommendation, openapi_extra=_query(demo.MODEL, follow=True))
async def recommend(request: Request) -> Response:
    """The arm to give one patient and why, with the rule's own figures and the model's verdict."""
    return await _answer_one(request, StoredModel)


@router.post(
    "/recommend",
    response_model=Recommendations,
    responses=_OR_CSV,
    openapi_extra=_batch(demo.MODEL, RuleBatch, RuleFileBatch),
)
async def recommend_many(request: Request, fields: Fields) -> Response:
    """A recommendation for each patient, in order. A patient who is refused gets `error` in their place."""
    return await _answer_many(request, fields, StoredModel, "recommendations")


@router.get("/score", response_model=PatientScore, openapi_extra=_query(demo.SCORE_MODEL))
async def score(request: Request) -> Response:
    """The diagnostic score of one patient, from a `pauc_boost` or `auc_boost` model."""
    return await _answer_one(request, StoredScore)


@router.post(
    "/score", response_model=Scores, responses=_OR_CSV, openapi_extra=_batch(demo.SCORE_MODEL, Batch, FileBatch)
)
async def score_many(request: Request, fields: Fields) -> Response:
    """A score for each patient, in order. A patient who is refused gets `error` in their place."""
    return await _answer_many(request, fields, StoredScore, "scores")
