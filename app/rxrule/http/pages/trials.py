"""From a file to a queued fit."""

from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response

from rxrule.errors import InputError
from rxrule.fitting.specs import parse_spec
from rxrule.http.bodies import Fields
from rxrule.http.dependencies import TheService
from rxrule.http.pages import stored
from rxrule.http.pages.forms import Form, Posted
from rxrule.http.pages.options import options_by_method
from rxrule.http.pages.refilling import filled_from
from rxrule.http.pages.rendering import page, redirect
from rxrule.http.pages.spec_form import SpecForm
from rxrule.http.pages.uploading import answer_unread, read_again, show_options, store_upload, unread_page
from rxrule.http.paging import Offset
from rxrule.model.card import Card
from rxrule.service.demo import DATASET
from rxrule.service.errors import NotFoundError, QueueFullError
from rxrule.service.operations import datasets, demo, fits
from rxrule.service.state import Service
from rxrule.simulation.demo import DEMO_SPEC

router = APIRouter()


@router.get("/")
def home(service: TheService, request: Request, offset: Offset = 0) -> Response:
    return page(request, "home", form=Form(), **stored.trials(service, offset))


@router.post("/ui/trials")
def upload_trial(service: TheService, request: Request, fields: Fields, form: Posted) -> Response:
    if dataset := store_upload(service, fields, form):
        return redirect(f"/ui/trials/{dataset}")
    return page(request, "home", form.status, form=form, **stored.trials(service, 0))


@router.post("/ui/demo")
def open_demo(service: TheService) -> Response:
    demo.add(service, wait=False)
    return redirect(f"/ui/trials/{DATASET}")


def _fit_page(service: Service, request: Request, dataset: str, view: SpecForm) -> Response:
    context: dict[str, Any] = {"trial": stored.trial(service, dataset), "options": options_by_method()}
    show_options(view.form, context["trial"])
    return page(request, "fit", view.form.status, view=view, form=view.form, **context)


@router.get("/ui/trials/{id}")
def fit_form(service: TheService, request: Request, id: str, like: str | None = None) -> Response:
    columns, form = datasets.columns(service, id), Form()
    if not columns:
        return unread_page(service, request, id, form)
    if like:
        card = stored.entry(service, like).card
        form = filled_from(card.spec, columns)
        if isinstance(card, Card) and card.data.outcome.family.asked_as == "amount":
            form.values["outcome_type"] = ["amount"]
    elif id in stored.SIMULATED_TRIALS:
        form = filled_from(parse_spec(DEMO_SPEC | {"event": "yes"}), columns)
    return _fit_page(service, request, id, SpecForm(form, columns))


@router.post("/ui/trials/{id}")
def start_fit(service: TheService, request: Request, id: str, form: Posted) -> Response:
    if "unread" in form.values:
        return answer_unread(service, request, id, form)
    dataset = read_again(service, id, form)
    view = SpecForm(form, datasets.columns(service, dataset))
    if dataset == id and not form.refreshing and not form.errors:
        fields = view.fields()
        try:
            if not form.errors:
                return redirect(f"/ui/models/{fits.submit(service, id, fields)}")
        except InputError as error:
            view.refuse(error)
        except QueueFullError as error:
            view.refuse(InputError(str(error)))
    return _fit_page(service, request, dataset, view)


@router.get("/ui/trials/{id}/delete")
def confirm_deleting_trial(service: TheService, request: Request, id: str) -> Response:
    return page(request, "delete_trial", trial=stored.trial(service, id))


@router.post("/ui/trials/{id}/delete")
def delete_trial(service: TheService, id: str) -> Response:
    # A second click finds it gone, which is what was asked for.
    with suppress(NotFoundError):
        datasets.delete(service, id)
    return redirect("/")
