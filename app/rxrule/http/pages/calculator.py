"""The calculator: one patient's markers in, the model's answer out. Values are posted, so that no URL holds them."""

from typing import Any

from fastapi import APIRouter, Request, Response

from rxrule.errors import InputError
from rxrule.evaluation.in_words import Path
from rxrule.fitting.loading import AnyModel
from rxrule.http.dependencies import TheService
from rxrule.http.pages import displays, stored
from rxrule.http.pages.forms import Form, Posted, plain_number
from rxrule.http.pages.rendering import page
from rxrule.http.paging import Offset
from rxrule.model.drivers import drivers
from rxrule.model.model import StoredModel
from rxrule.model.patients import PatientSchema
from rxrule.report.marker_text import choices
from rxrule.service.state import Service
from rxrule.trial.markers import Marker
from rxrule.trial.spec import Follow
from rxrule.trial.words import relabelled

router = APIRouter(prefix="/ui/models/{id}/calculator")

# With more markers than this nobody would fill in a box for each, so they are pasted into one.
MOST_BOXES = 60
# A choice of its own, so that a marker that was skipped is not taken for one that is unknown.
UNKNOWN = "(unknown)"


def _pasted(model: AnyModel, form: Form) -> tuple[dict[str, str | None], bool]:
    """The patient from the box of pasted lines, and whether some value is accepted only with `extrapolate`."""
    patient: dict[str, str | None] = {}
    for line in filter(str.strip, "".join(form.all("pasted")).splitlines()):
        name, separator, value = line.rpartition("\t" if "\t" in line else "=")
        if not separator or name.strip() in patient:
            raise InputError(f'Write each marker once, on a line of its own, as name = value. Check "{line[:60]}".')
        patient[name.strip()] = value.strip() or None
    strict, lenient = (model.patients.read([patient], extrapolate=flag, allow_missing=False) for flag in (False, True))
    return patient, bool(strict.errors) and not lenient.errors


def _refusal(model: AnyModel, marker: Marker, value: str | None, *, extrapolate: bool) -> InputError | None:
    """Each marker is checked apart, so that all the mistakes show at once."""
    schema = PatientSchema([marker], model.card.spec.missing)
    return schema.read([{marker.name: value}], extrapolate=extrapolate, allow_missing=False).errors.get(0)


def _value(model: AnyModel, marker: Marker, typed: str) -> str | None:
    """None for a marker that is unknown."""
    if levels := choices(model.card, marker):
        if not typed:
            raise InputError("Choose one.")
        return None if typed == UNKNOWN and typed not in levels else typed
    if not typed and not marker.missing:
        raise InputError("Enter a number.")
    # Where the trial had no thousands, 1,826 is more likely a decimal.
    thousands = marker.type == "numeric" and max(map(abs, marker.range)) >= 1000
    return plain_number(typed, thousands=thousands) if typed else None


def _typed(model: AnyModel, form: Form) -> tuple[dict[str, str | None], bool]:
    """The patient from a box for each marker, and whether some value is accepted only with `extrapolate`."""
    patient, far_outside = {}, False
    for marker in model.patients.markers:
        field = f"marker.{marker.name}"
        try:
            patient[marker.name] = value = _value(model, marker, form.one(field))
        except InputError as error:
            form.refuse(error, field)
            continue
        if refusal := _refusal(model, marker, value, extrapolate=False):
            extrapolable = _refusal(model, marker, value, extrapolate=True) is None
            far_outside |= extrapolable
            if not (extrapolable and form.one("extrapolate")):
                form.refuse(InputError(relabelled(model.card.spec, str(refusal))), field)
    return patient, far_outside


def _path(model: AnyModel, patient: dict[str, str | None], extrapolate: bool) -> Path | None:
    """Only where the flowchart is the rule itself. One that imitates it may end at another arm."""
    if isinstance(model, StoredModel) and model.evaluation.in_words and model.evaluation.in_words.exact:
        return model.path(patient, extrapolate=extrapolate)
    return None


def _calculate(model: AnyModel, form: Form, follow: Follow | None) -> dict[str, Any]:
    extrapolate, far_outside = bool(form.one("extrapolate")), False
    try:
        patient, far_outside = (_pasted if len(model.patients.markers) > MOST_BOXES else _typed)(model, form)
        if not form.errors:
            answer = model.answer(patient, extrapolate=extrapolate, follow=follow)
            explained = drivers(model, patient, extrapolate=extrapolate)
            found = {"answer": answer, "drivers": explained, "path": _path(model, patient, extrapolate)}
            return found | {"patient": patient, "far_outside": far_outside}
    except InputError as error:
        form.refuse(error, "pasted")
    return {"far_outside": far_outside}


def _calculator(service: Service, request: Request, name: str, form: Form | None) -> Response:
    model_id, model = service.cache.get(name)
    shown = form or Form()
    follow: Any = shown.one("follow") or request.query_params.get("follow") or None
    if isinstance(model, StoredModel):
        # Refuses a value that is not known, before any patient is typed in.
        model.basis(follow)
    context = {
        "answer": None,
        "follow": follow,
        "far_outside": False,
        "card": model.card,
        "markers": model.patients.markers,
        "model_id": model_id,
        "diagnostic": not isinstance(model, StoredModel),
        "pasting": len(model.patients.markers) > MOST_BOXES,
        "displays": displays,
        "unknown": UNKNOWN,
    }
    result = _calculate(model, form, follow) if form else {}
    return page(request, "calculator", shown.status, form=shown, **context | result)


@router.get("")
def empty_calculator(service: TheService, request: Request, id: str, offset: Offset = 0) -> Response:
    if id == stored.ANY_MODEL:
        return page(request, "calculators", **stored.calculators(service, offset))
    return _calculator(service, request, id, None)


@router.post("")
def calculate(service: TheService, request: Request, id: str, form: Posted) -> Response:
    return _calculator(service, request, id, form)
