"""Comparing models, and validating one on another trial."""

from string import ascii_uppercase

from fastapi import APIRouter, Request, Response

from rxrule.errors import InputError
from rxrule.http.bodies import Fields
from rxrule.http.dependencies import TheService
from rxrule.http.pages import comparison, messages, stored
from rxrule.http.pages.forms import Form, Posted
from rxrule.http.pages.models import list_page
from rxrule.http.pages.refilling import filled_from
from rxrule.http.pages.rendering import page, redirect
from rxrule.http.pages.spec_form import SpecForm
from rxrule.http.pages.uploading import answer_unread, read_again, show_options, store_upload, unread_page
from rxrule.http.paging import Offset
from rxrule.model.card import Card
from rxrule.model.model import StoredModel
from rxrule.service.errors import ConflictError
from rxrule.service.operations import datasets, evaluation, relabelled_arms
from rxrule.service.state import Service

router = APIRouter(prefix="/ui")


@router.get("/compare")
def show_comparison(service: TheService, request: Request) -> Response:
    ticked = request.query_params.getlist("models")
    try:
        result = evaluation.compare_models(service, ticked)
    except (InputError, ConflictError) as error:
        form = Form(
            errors={"models": messages.reworded(str(error)) if len(ticked) > 1 else "Tick at least two models."}
        )
        return list_page(service, request, form, ticked=ticked)
    entries = [stored.entry(service, model) for model in result.models]
    names = {
        entry.id: f"{letter}: {entry.row['method']}" for letter, entry in zip(ascii_uppercase, entries, strict=False)
    }
    context = {"entries": entries, "names": names, "card": entries[0].card, "comparison": comparison}
    return page(request, "compare", result=result, **context)


def _rule(service: Service, name: str) -> tuple[stored.ModelEntry, StoredModel]:
    model_id, model = evaluation.rule_to_validate(service, name)
    return stored.entry(service, model_id), model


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
    columns, arms = datasets.columns(service, dataset), list(card.data.arms)
    form = filled_from(card.spec, columns, arms_to_find=arms) if form is None else form
    form.values["outcome_type"] = [card.data.outcome.family.asked_as]
    return SpecForm(form, columns, fixed=card.spec, arms=arms)


def _form_page(service: Service, request: Request, entry: stored.ModelEntry, dataset: str, view: SpecForm) -> Response:
    trial = stored.trial(service, dataset)
    show_options(view.form, trial)
    context = {"entry": entry, "card": entry.card, "trial": trial}
    return page(request, "validate", view.form.status, view=view, form=view.form, **context)


@router.get("/models/{id}/validate/{dataset}")
def validation_form(service: TheService, request: Request, id: str, dataset: str) -> Response:
    entry, model = _rule(service, id)
    view = _view(service, model.card, dataset, None)
    if not view.columns:
        return unread_page(service, request, dataset, Form())
    return _form_page(service, request, entry, dataset, view)


@router.post("/models/{id}/validate/{dataset}")
def show_validation(service: TheService, request: Request, id: str, dataset: str, form: Posted) -> Response:
    entry, model = _rule(service, id)
    if "unread" in form.values:
        return answer_unread(service, request, dataset, form)
    sent, dataset = dataset, read_again(service, dataset, form)
    view = _view(service, model.card, dataset, form)
    fields = {} if form.refreshing or dataset != sent or form.errors else view.fields()
    if fields and not form.errors:
        try:
            result = relabelled_arms.validate_rule(service, model, dataset, fields, view.arm_labels())
        except InputError as error:
            view.refuse(error)
        else:
            # The same rule with this trial's figures, so that it is described in the same words.
            card = model.card.model_copy(update=dict(result))
            return page(request, "validation", entry=entry, trial=stored.trial(service, dataset), card=card)
    return _form_page(service, request, entry, dataset, view)
