"""/cds-services: discovery, the hook's call and feedback, as a health record uses them."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from fastapi import APIRouter, Depends, Request, Response
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator
from pydantic.alias_generators import to_camel

from rxrule.errors import InputError
from rxrule.http import openapi
from rxrule.http.bodies import Fields, answer
from rxrule.http.cds import examples
from rxrule.http.cds.clients import PREFIX, TheSettings, require_client
from rxrule.http.cds.examples import ServiceId
from rxrule.http.dependencies import TheService
from rxrule.report.wording import NOTICE, listed
from rxrule.service.cds.binding import Binding, Hook, Population
from rxrule.service.cds.cards import HookCard
from rxrule.service.cds.orders import DraftOrders
from rxrule.service.cds.record import PrefetchError
from rxrule.service.fields import validated
from rxrule.service.operations import cds

router = APIRouter(prefix=PREFIX, tags=["CDS Hooks"], dependencies=[Depends(require_client)])

# A health record may save up a day's feedback and send it at once.
_MOST_FEEDBACK = 100_000

Identifier = Annotated[str, Field(min_length=1, max_length=1000)]


class Message(BaseModel):
    """Members that we do not read, such as `fhirAuthorization` and `extension`, are dropped."""

    model_config = ConfigDict(alias_generator=to_camel)


class HookContext(Message):
    patient_id: Identifier
    draft_orders: DraftOrders | None = Field(None, description="For order-select and order-sign.")
    selections: list[str] | None = Field(None, description="For order-select: the orders that were just chosen.")


class HookCall(Message):
    hook: Hook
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
    feedback: list[CardFeedback] = Field(min_length=1, max_length=_MOST_FEEDBACK)


class HookService(BaseModel):
    hook: Hook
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


def _population_in_words(patients: Population) -> str:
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


def _describe(name: str, binding: Binding) -> list[HookService]:
    description = f"Asks the rxrule model {binding.model} about {_population_in_words(binding.patients)}. {NOTICE}"
    prefetch = {query.key: query.template for query in binding.queries}
    return [
        HookService(hook=hook, id=name, title=binding.title, description=description, prefetch=prefetch)
        for hook in dict.fromkeys(binding.hooks)
    ]


def _is_wanted(binding: Binding, call: HookCall) -> bool:
    """False for orders that the service is not about. Raises InputError for a call that it does not take."""
    if call.hook not in binding.hooks:
        raise InputError(f'"hook" should be {listed(binding.hooks, "or")}, as discovery lists.', field="hook")
    if call.hook == "patient-view" or not binding.orders:
        return True
    orders, selections = call.context.draft_orders, call.context.selections
    if orders is None:
        raise InputError(f'{call.hook} needs "context.draftOrders".', field="context.draftOrders")
    if call.hook == "order-select" and selections is None:
        raise InputError('order-select needs "context.selections".', field="context.selections")
    return orders.may_include(binding.orders, selections if call.hook == "order-select" else None)


@router.get("")
def discover_cds_services(service: TheService) -> HookServices:
    """Every published service, once for each of its hooks, with its prefetch templates."""
    bindings = cds.discover(service)
    return HookServices(services=[entry for name, binding in bindings.items() for entry in _describe(name, binding)])


@router.post(
    "/{id}",
    response_model=HookCards,
    responses={412: {"description": "A prefetch key is absent or failed. The body is a FHIR OperationOutcome."}},
    openapi_extra=openapi.body(openapi.refer(HookCall), {"A simulated patient": examples.call(date.today())}),
)
def call_cds_service(
    request: Request, service: TheService, settings: TheSettings, id: ServiceId, fields: Fields
) -> Response:
    """A card for the patient whose record is open, or none if the model is not for them or for these orders."""
    binding, call = cds.binding_of(service, id), validated(HookCall, fields)
    if not _is_wanted(binding, call):
        return answer({"cards": []})
    try:
        cards = cds.cards(
            service,
            id,
            binding,
            call.prefetch or {},
            patient_id=call.context.patient_id,
            fhir_server=call.fhir_server,
            base_url=settings.base_url or str(request.base_url).rstrip("/"),
        )
    except PrefetchError as error:
        # The specification asks for a FHIR resource here, in place of a problem document.
        issues = [{"severity": "error", "code": "processing", "diagnostics": fault} for fault in error.faults]
        return answer({"resourceType": "OperationOutcome", "issue": issues}, 412)
    return answer({"cards": cards})


@router.post(
    "/{id}/feedback",
    response_class=Response,
    openapi_extra=openapi.body(openapi.refer(Feedback), {"A card was dismissed": examples.FEEDBACK}),
)
def send_cds_feedback(service: TheService, id: ServiceId, fields: Fields) -> None:
    """Say what became of cards. Only counts can be read back."""
    cds.add_feedback(service, id, [(item.card, item.outcome) for item in validated(Feedback, fields).feedback])
