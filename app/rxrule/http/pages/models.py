"""The list of models, and one model's page."""

from collections.abc import Collection
from contextlib import suppress

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from rxrule.errors import InputError
from rxrule.http.bodies import read_model_file
from rxrule.http.dependencies import TheService
from rxrule.http.pages import messages, stored
from rxrule.http.pages.forms import Form
from rxrule.http.pages.rendering import page, redirect
from rxrule.http.paging import Offset
from rxrule.report.charts import charts_by_section
from rxrule.service.errors import NotFoundError
from rxrule.service.operations import fits, models, uses
from rxrule.service.state import Service

router = APIRouter(prefix="/ui/models")


def list_page(
    service: Service, request: Request, form: Form, offset: int = 0, ticked: Collection[str] = ()
) -> Response:
    rows, total = models.page(service, limit=stored.PAGE_SIZE, offset=offset)
    entries = []
    # Models that are ticked stay in view, so that ones on different pages can be compared.
    for model in dict.fromkeys([*(row["id"] for row in rows), *list(ticked)[: stored.PAGE_SIZE]]):
        with suppress(NotFoundError):
            entries.append(stored.entry(service, model))
    paging = stored.paging(offset, total)
    return page(request, "models", form.status, entries=entries, form=form, ticked=ticked, **paging)


@router.get("")
def show_models(service: TheService, request: Request, offset: Offset = 0) -> Response:
    return list_page(service, request, Form(), offset, request.query_params.getlist("models"))


@router.post("")
async def import_file(service: TheService, request: Request) -> Response:
    try:
        model = await run_in_threadpool(models.import_file, service, await read_model_file(request))
    except InputError as error:
        form = Form(errors={"file": messages.reworded(str(error))})
        return await run_in_threadpool(list_page, service, request, form)
    return redirect(f"/ui/models/{model}")


@router.get("/{id}")
def show_model(service: TheService, request: Request, id: str) -> Response:
    entry = stored.entry(service, id)
    if entry.row["status"] != "ready":
        return page(request, "fitting", entry=entry, card=entry.card)
    sections = charts_by_section(entry.card)
    flowchart = sections.pop("flowchart", [])
    charts = [chart for section in sections.values() for chart in section]
    return page(request, "model", entry=entry, card=entry.card, charts=charts, flowchart=flowchart)


@router.post("/{id}/cancel")
def cancel(service: TheService, id: str) -> Response:
    fits.cancel(service, id)
    return redirect(f"/ui/models/{id}")


@router.get("/{id}/delete")
def confirm_deleting_model(service: TheService, request: Request, id: str) -> Response:
    entry = stored.entry(service, id)
    takes_trial = entry.trial and not entry.trial["kept"] and uses.models_on(service, entry.trial["id"]) == 1
    return page(request, "delete_model", entry=entry, takes_trial=takes_trial)


@router.post("/{id}/delete")
def delete(service: TheService, id: str) -> Response:
    # A second click finds it gone, which is what was asked for.
    with suppress(NotFoundError):
        models.delete(service, id)
    return redirect("/ui/models")
