"""Comparing models, and validating one on another trial."""

from string import ascii_uppercase

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException

from rxrule.errors import InputError
from rxrule.fitting.compare import Comparison
from rxrule.fitting.validation import Validation
from rxrule.http.api import evaluation as calls
from rxrule.http.api.bodies import Fields
from rxrule.http.api.cache import require_ready
from rxrule.http.api.paging import Offset
from rxrule.http.api.service import Service, TheService
from rxrule.http.pages import comparison, labels, stored
from rxrule.http.pages.forms import Form, Posted
from rxrule.http.pages.models import list_page
from rxrule.http.pages.pages import page, redirect
from rxrule.http.pages.spec_form import SpecForm, filled_from
from rxrule.http.pages.trials import store_upload
from rxrule.model.card import Card

router = APIRouter(prefix="/ui")


@router.get("/compare")
def show_comparison(service: TheService, request: Request) -> Response:
    ticked = request.query_params.getlist("models")
    try:
        result = Comparison.model_validate_json(bytes(calls.compare_models(service, ticked).body))
    except (InputError, HTTPException) as error:
        reason = error.detail if isinstance(error, HTTPException) else str(error)
        form = Form(errors={"models": labels.message(reason) if len(ticked) > 1 else "Tick at least two models."})
        return list_page(service, request, form, ticked=ticked)
    entries = [stored.entry(service, model) for model in result.models]
    names = {
        entry.id: f"{letter}: {entry.row['method']}" for letter, entry in zip(ascii_uppercase, entries, strict=False)
    }
    context = {"entries": entries, "names": names, "card": entries[0].card, "comparison": comparison}
    return page(request, "compare", result=result, **context)


def _rule(service: Service, model: str) -> tuple[stored.Entry, Card]:
    entry = stored.entry(service, model)
    with service.engine.connect() as connection:
        require_ready(connection, entry.id)
    if not isinstance(entry.card, Card):
        raise InputError("This model is a diagnostic score. Only a treatment rule can be validated.")
    return entry, entry.card


def _choice_page(service: Service, request: Request, model: str, form: Form, offset: int = 0) -> Response:
    entry, _ = _rule(service, model)
    return page(request, "validate_choose", form.status, entry=entry, form=form, **stored.trials(service, offset))


@router.get("/models/{id}/validate")
def choose_trial(service: TheService, request: Request, id: str, offset: Offset = 0) -> Response:
    return _choice_page(service, request, id, Form(), offset)


@router.post("/models/{id}/validate")
def upload_second_trial(service: TheService, request: Request, id: str, fields: Fields, form: Posted) -> Response:
    _rule(service, id)
    if dataset := store_upload(service, fields, form):
        return redirect(f"/ui/models/{id}/validate/{dataset}")
    return _choice_page(service, request, id, form)


def _view(service: Service, card: Card, dataset: str, form: Form | None) -> SpecForm:
    columns = service.columns(dataset)
    form = filled_from(card.spec, columns, validating=True) if form is None else form
    form.values["outcome_type"] = [card.data.outcome.family.asked_as]
    return SpecForm(form, columns, fixed=card.spec)


def _form_page(service: Service, request: Request, entry: stored.Entry, dataset: str, view: SpecForm) -> Response:
    context = {"entry": entry, "card": entry.card, "trial": stored.trial(service, dataset)}
    return page(request, "validate", view.form.status, view=view, form=view.form, **context)


@router.get("/models/{id}/validate/{dataset}")
def validation_form(service: TheService, request: Request, id: str, dataset: str) -> Response:
    entry, card = _rule(service, id)
    return _form_page(service, request, entry, dataset, _view(service, card, dataset, None))


@router.post("/models/{id}/validate/{dataset}")
async def show_validation(service: TheService, request: Request, id: str, dataset: str, form: Posted) -> Response:
    entry, card = await run_in_threadpool(_rule, service, id)
    view = await run_in_threadpool(_view, service, card, dataset, form)
    fields = {} if form.refreshing else view.fields()
    if fields and not form.errors:
        try:
            answer = await calls.validate_model(service, entry.id, fields | {"dataset": dataset})
        except InputError as error:
            view.refuse(error)
        else:
            result = Validation.model_validate_json(bytes(answer.body))
            trial = await run_in_threadpool(stored.trial, service, dataset)
            # The same rule with this trial's figures, so that it is described in the same words.
            return page(request, "validation", entry=entry, trial=trial, card=card.model_copy(update=dict(result)))
    return await run_in_threadpool(_form_page, service, request, entry, dataset, view)
