"""/cds-services: discovery, the `patient-view` call and feedback, as a health record uses them."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Depends, Request, Response
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from rxrule.errors import InputError
from rxrule.http.api import openapi
from rxrule.http.api.bodies import Fields, answer, validated
from rxrule.http.api.service import TheService
from rxrule.http.cds import examples
from rxrule.http.cds.binding import Binding, Population
from rxrule.http.cds.cards import HookCard, cards_for
from rxrule.http.cds.clients import PREFIX, TheSettings, require_client
from rxrule.http.cds.examples import ServiceId
from rxrule.http.cds.record import PrefetchError, read_record
from rxrule.report.wording import NOTICE, listed
from rxrule.service.store import cds
from rxrule.service.store.tables import NotFoundError

router = APIRouter(prefix=PREFIX, tags=["CDS Hooks"], dependencies=[Depends(require_client)])

Identifier = Annotated[str, Field(min_length=1, max_length=1000)]


class Message(BaseModel):
    """Members that we do not read, such as `fhirAuthorization` and `extension`, are dropped."""

    model_config = ConfigDict(alias_generator=to_camel)


class HookContext(Message):
    patient_id: Identifier


class HookCall(Message):
    hook: Literal["patient-view"]
    hook_instance: Identifier
    context: HookContext
    fhir_server: str | None = Field(None, description="Never called. It says which absolute references are local.")
    prefetch: dict[str, Any] | None = Field(None, description="The answer to each template that discovery lists.")


class AcceptedSuggestion(Message):
    id: Identifier


class CardFeedback(Message):
    card: Identifier
    outcome: Literal["accepted", "overridden"]
    accepted_suggestions: list[AcceptedSuggestion] = []
    override_reason: dict[str, Any] | None = Field(None, description="Not kept: a comment may describe the patient.")
    outcome_timestamp: AwareDatetime

    @model_validator(mode="after")
    def _says_what_was_accepted(self) -> Self:
        if self.outcome == "accepted" and not self.accepted_suggestions:
            raise ValueError("an accepted card needs `acceptedSuggestions`")
        return self


class Feedback(Message):
    feedback: list[CardFeedback] = Field(min_length=1, max_length=1000)


class HookService(BaseModel):
    hook: Literal["patient-view"] = "patient-view"
    id: str
    title: str
    description: str
    prefetch: dict[str, str]
    usage_requirements: str = Field(
        "Every prefetch key must be sent: this service never calls the FHIR server.", alias="usageRequirements"
    )


class HookServices(BaseModel):
    services: list[HookService]


class HookCards(BaseModel):
    cards: list[HookCard]


def _whom(patients: Population) -> str:
    parts = [f"{patients.sex or ''} patients".strip()]
    if patients.max_age is not None:
        parts.append(f"aged {patients.min_age} to {patients.max_age}")
    elif patients.min_age:
        parts.append(f"aged {patients.min_age} or over")
    if patients.having:
        parts.append(f"with {listed([diagnosis.name for diagnosis in patients.having])}")
    if patients.not_having:
        parts.append(f"without {listed([diagnosis.name for diagnosis in patients.not_having], 'or')}")
    return ", ".join(parts)


def _describe(name: str, binding: Binding) -> HookService:
    description = f"Asks the rxrule model {binding.model} about {_whom(binding.patients)}. {NOTICE}"
    prefetch = {query.key: query.template for query in binding.queries}
    return HookService(id=name, title=binding.title, description=description, prefetch=prefetch)


def _binding(service: TheService, id: ServiceId) -> Binding:
    with service.engine.connect() as connection:
        return Binding.model_validate(cds.read(connection, id, "cds-service")["binding"])


@router.get("")
def discover_cds_services(service: TheService) -> HookServices:
    """Every published service, with its prefetch templates."""
    with service.engine.connect() as connection:
        rows = cds.every(connection)
    return HookServices(services=[_describe(row["id"], Binding.model_validate(row["binding"])) for row in rows])


@router.post(
    "/{id}",
    response_model=HookCards,
    responses={412: {"description": "A prefetch key is absent or failed. The body is a FHIR OperationOutcome."}},
    openapi_extra=openapi.body(openapi.refer(HookCall), {"A simulated patient": examples.call(date.today())}),
)
async def call_cds_service(
    request: Request, service: TheService, settings: TheSettings, id: ServiceId, fields: Fields
) -> Response:
    """A card for the patient whose record was opened, or none if the model is not for them."""
    published = await run_in_threadpool(_binding, service, id)
    call = validated(HookCall, fields)
    # The model may have been deleted since, or its alias moved to one with other markers.
    try:
        model_id, model = await service.cache.resolve(published.model)
        binding = published.for_model(model)
    except (NotFoundError, InputError) as error:
        raise HTTPException(409, f"This service no longer fits its model. {error} Then publish it again.") from None
    base_url = settings.base_url or str(request.base_url).rstrip("/")

    def work() -> Response:
        try:
            record = read_record(
                call.prefetch or {},
                binding.queries,
                patient_id=call.context.patient_id,
                server=call.fhir_server,
                now=datetime.now().astimezone(),
            )
        except PrefetchError as error:
            issues = [{"severity": "error", "code": "processing", "diagnostics": fault} for fault in error.faults]
            return answer({"resourceType": "OperationOutcome", "issue": issues}, 412)
        return answer({"cards": cards_for(record, binding, model, model_id=model_id, base_url=base_url)})

    return await run_in_threadpool(work)


@router.post(
    "/{id}/feedback",
    response_class=Response,
    openapi_extra=openapi.body(openapi.refer(Feedback), {"A card was dismissed": examples.FEEDBACK}),
)
def send_cds_feedback(service: TheService, id: ServiceId, fields: Fields) -> None:
    """Say what became of cards. Only counts can be read back."""
    with service.engine.begin() as connection:
        cds.read(connection, id, "cds-service")
        cds.add_feedback(connection, id, [(item.card, item.outcome) for item in validated(Feedback, fields).feedback])
