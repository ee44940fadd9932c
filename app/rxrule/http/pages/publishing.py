"""Aliases and CDS Hooks services: the names under which other systems ask a model."""

import json
from contextlib import suppress
from typing import Any

from fastapi import APIRouter, Request, Response

from rxrule.errors import InputError
from rxrule.http.dependencies import TheService
from rxrule.http.pages import stored
from rxrule.http.pages.forms import WHOLE_FORM, Form, Posted
from rxrule.http.pages.rendering import page, redirect
from rxrule.report import wording
from rxrule.service.cds.binding import Binding
from rxrule.service.errors import ConflictError, NotFoundError
from rxrule.service.fields import validated
from rxrule.service.operations import aliases, cds
from rxrule.service.state import Service
from rxrule.trial.markers import Marker

router = APIRouter(prefix="/ui/publishing")


def _page(service: Service, request: Request, model: str | None, form: Form) -> Response:
    entry = stored.entry(service, model) if model else None
    bindings = cds.discover(service)
    for name, binding in bindings.items():
        form.values.setdefault(f"binding.{name}", [binding.model_dump_json(indent=2, exclude_none=True)])
    if entry:
        form.values.setdefault("binding", [json.dumps(_outline(service, entry), indent=2, ensure_ascii=False)])
    named = stored.aliased(service)
    return page(request, "publishing", form.status, entry=entry, form=form, aliases=named, bindings=bindings)


def _outline(service: Service, entry: stored.ModelEntry) -> dict[str, Any]:
    """A binding with its codes left blank, so that it is refused until someone has chosen them."""

    def source(marker: Marker) -> dict[str, Any]:
        shared: dict[str, Any] = {"name": marker.name, "codes": [], "max_age_days": None}
        if marker.type == "numeric":
            return {"source": "quantity", **shared, "units": {}}
        return {"source": "coded", **shared, "values": {f"CODE FOR {level}": level for level in marker.levels}}

    markers = {marker.name: source(marker) for marker in service.cache.get(entry.id).model.patients.markers}
    model = next(iter(entry.uses.aliases), entry.id)
    return {"model": model, "title": wording.title(entry.card)[:120], "patients": None, "markers": markers}


def _new_name(name: str, taken: bool) -> str:
    if taken:
        raise InputError(f'"{name}" is in use. Choose another name, or change that one in the list.')
    return name


def _publish(service: Service, name: str, text: str) -> None:
    try:
        fields = json.loads(text)
    except ValueError as error:
        raise InputError(f"The binding is not valid JSON: {error}.") from None
    cds.publish(service, name, validated(Binding, fields))


def _act(service: Service, model: str, form: Form) -> None:
    """Do what the pressed button says. A refusal is noted beside its own box."""
    name, control = form.one("name"), WHOLE_FORM
    try:
        match form.one("action"):
            case "add_alias":
                control, name, taken = "alias", form.one("alias"), False
                with suppress(NotFoundError):
                    taken = aliases.describe(service, name)["model"] != model
                aliases.point(service, _new_name(name, taken), model)
            case "move_alias":
                aliases.point(service, aliases.describe(service, name)["id"], model)
            case "delete_alias":
                with suppress(NotFoundError):
                    aliases.delete(service, name)
            case "add_service":
                control = "service"
                name = _new_name(form.one("service"), form.one("service") in cds.discover(service))
                cds.check_name(name)
                control = "binding"
                _publish(service, name, form.one(control))
            case "change_service":
                control = f"binding.{name}"
                _publish(service, cds.describe(service, name)["id"], form.one(control))
            case "withdraw_service":
                with suppress(NotFoundError):
                    cds.withdraw(service, name)
    except (InputError, NotFoundError, ConflictError) as error:
        form.refuse(InputError(str(error)), control)


@router.get("")
def show_names(service: TheService, request: Request, model: str | None = None) -> Response:
    return _page(service, request, model, Form())


@router.post("")
def change_names(service: TheService, request: Request, form: Posted, model: str | None = None) -> Response:
    model_id = stored.entry(service, model).id if model else ""
    _act(service, model_id, form)
    if form.errors:
        return _page(service, request, model_id, form)
    return redirect(f"/ui/publishing?model={model_id}" if model_id else "/ui/publishing")
