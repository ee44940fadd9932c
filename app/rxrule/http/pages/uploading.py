"""Taking a trial's file, and asking how to read it without asking for the file again."""

from collections.abc import Mapping
from typing import Any

from fastapi import Request, Response

from rxrule.errors import InputError
from rxrule.http.pages import messages, stored
from rxrule.http.pages.forms import WHOLE_FORM, Form
from rxrule.http.pages.rendering import page, redirect
from rxrule.service.operations import datasets, uploads
from rxrule.service.state import Service
from rxrule.service.upload import Upload
from rxrule.trial.formats.options import MEANINGS, FileOptions, take_file_options

_DELIMITERS = frozendict({"\t": "tab", " ": "space"})


def store_upload(service: Service, fields: Mapping[str, Any], form: Form) -> str | None:
    """The dataset's id, or None with the reason in `form.errors`."""
    file = fields.get("file")
    try:
        if not isinstance(file, Upload):
            raise InputError("Choose one file.")
        return uploads.add_once(service, Upload(file.content, file.filename, _options_in(form)))
    except InputError as error:
        _refuse(form, error, "file")
        return None


def unread_page(service: Service, request: Request, dataset: str, form: Form) -> Response:
    """For a file that was kept although it could not be read yet."""
    trial = stored.trial(service, dataset)
    show_options(form, trial)
    refusal = " ".join(trial["warnings"])
    form.remedies |= messages.fields_named(refusal)
    sheets = uploads.sheets_to_choose(service, dataset) if "sheet" in form.remedies else ()
    return page(request, "unread", form.status, trial=trial, form=form, refusal=refusal, sheets=sheets)


def answer_unread(service: Service, request: Request, dataset: str, form: Form) -> Response:
    """Go on to the same page as the unread file's, for the file as it is now read."""
    try:
        again = uploads.read_again(service, dataset, _options_in(form))
    except InputError as error:
        _refuse(form, error, WHOLE_FORM)
        return unread_page(service, request, dataset, form)
    return redirect(request.url.path.removesuffix(dataset) + again)


def read_again(service: Service, dataset: str, form: Form) -> str:
    """The dataset that a form's file options describe: this one, unless they were changed."""
    if form.refreshing or "file_options" not in form.values:
        return dataset
    try:
        if (options := _options_in(form)) == take_file_options(dict(datasets.describe(service, dataset))):
            return dataset
        again = uploads.read_again(service, dataset, options)
    except InputError as error:
        _refuse(form, error, WHOLE_FORM)
        return dataset
    form.values["was_read_again"] = ["true"]
    return again


def show_options(form: Form, trial: Mapping[str, Any]) -> None:
    """Fill in how the file was read, unless the form has its own answers."""
    if "file_options" not in form.values:
        form.values |= {name: [str(trial[name] or "")] for name in MEANINGS}
        form.values["delimiter"] = [_DELIMITERS.get(trial["delimiter"], trial["delimiter"] or "")]


def _options_in(form: Form) -> FileOptions:
    return take_file_options({name: form.one(name) for name in MEANINGS})


def _refuse(form: Form, error: InputError, otherwise: str) -> None:
    form.refuse(error, error.field if error.field and error.field in MEANINGS else otherwise)
