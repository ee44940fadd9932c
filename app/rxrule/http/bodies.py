"""Reading requests and writing answers. JSON and forms become the same mapping of fields."""

from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from pydantic_core import from_json, to_json
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from rxrule.errors import InputError
from rxrule.service.offload import offload
from rxrule.service.upload import Upload
from rxrule.trial.formats.options import MEANINGS, take_file_options

JSON, MULTIPART, URLENCODED = "application/json", "multipart/form-data", "application/x-www-form-urlencoded"
# Enough to list each of tens of thousands of genes as a repeated field.
_MAX_FORM_FIELDS = 100_000
# The fields that list patients.
_ROWS = ("data", "patients")


def answer(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """A JSON response, in which an undefined figure is null."""
    return Response(to_json(content, inf_nan_mode="null"), status, headers, JSON)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def _parse_json(text: bytes, what: str, field: str | None = None) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise InputError(f"{what} is not valid JSON: {error}. Correct it and send it again.", field=field) from None


def _as_upload(value: Any) -> Any:
    """Turn a list of patients back into bytes, which are cheap to hold and to hand to another process."""
    return Upload(to_json(value, inf_nan_mode="constants")) if isinstance(value, list) else value


def _json_fields(body: bytes) -> dict[str, Any]:
    fields = _parse_json(body, "The body")
    if not isinstance(fields, dict):
        raise InputError("The body should be a JSON object. /docs has an example.")
    return fields | {name: _as_upload(fields[name]) for name in _ROWS if name in fields}


def _rows_in_text(text: bytes, name: str) -> Any:
    return _as_upload(_parse_json(text, f'"{name}"', name))


async def _form_fields(request: Request) -> dict[str, Any]:
    values: dict[str, list[str | Upload]] = {}
    # The limit on the whole body bounds each part.
    async with request.form(max_fields=_MAX_FORM_FIELDS, max_files=8, max_part_size=2**62) as form:
        for name, value in form.multi_items():
            if isinstance(value, UploadFile):
                if value.filename or value.size:
                    values.setdefault(name, []).append(Upload(await value.read(), value.filename or ""))
            # Browsers send every box that was left blank.
            elif value:
                values.setdefault(name, []).append(value)
    for name, given in values.items():
        if name != "file" and any(isinstance(value, Upload) for value in given):
            raise InputError(f'"{name}" was sent as a file. Send the file under the name "file".', field=name)
        if media_type(request) == URLENCODED and name.lstrip().startswith("{"):
            raise HTTPException(415, f'The body is JSON but was sent as a form. Set "Content-Type: {JSON}".')
    fields = {name: given[0] if len(given) == 1 else given for name, given in values.items()}
    for name in _ROWS:
        if isinstance(text := fields.get(name), str):
            content = text.encode()
            fields[name] = await run_in_threadpool(offload, content, _rows_in_text, content, name)
    return fields


async def read_fields(request: Request) -> dict[str, Any]:
    kind = media_type(request)
    if kind in (MULTIPART, URLENCODED):
        return await _form_fields(request)
    if kind not in (JSON, ""):
        raise HTTPException(415, f'Send the body as {JSON}, or as {MULTIPART} with any file under the name "file".')
    # Not `request.body()`, which would keep it in memory for as long as the request waits for its fit.
    body = b"".join([piece async for piece in request.stream()])
    return await run_in_threadpool(offload, body, _json_fields, body)


Fields = Annotated[dict[str, Any], Depends(read_fields)]


async def read_model_file(request: Request) -> bytes:
    """The file in a multipart form, or else the whole body."""
    if media_type(request) == MULTIPART:
        return take_file(await read_fields(request)).content
    return await request.body()


def take_file(fields: dict[str, Any]) -> Upload:
    file = fields.pop("file", None)
    if not isinstance(file, Upload):
        raise InputError('"file" should be one file in a multipart form, as in curl -F file=@PATH.', field="file")
    return file


def take_source(fields: dict[str, Any]) -> Upload | str:
    """Remove the fields that say where the trial is, and return it or the id that it is stored under."""
    if _given(fields, ("data", "file", "dataset")) != "dataset":
        return take_upload(fields, "data")
    if not isinstance(dataset := fields.pop("dataset"), str):
        raise InputError('"dataset" should be one id, as POST /datasets gave it.', field="dataset")
    return dataset


def take_upload(fields: dict[str, Any], rows: str) -> Upload:
    """Remove and return the file, or the list that is under the name `rows`."""
    if _given(fields, (rows, "file")) == "file":
        file = take_file(fields)
        return Upload(file.content, file.filename, take_file_options(fields))
    listed = fields.pop(rows)
    if not isinstance(listed, Upload):
        raise InputError(f'"{rows}" should be a list of objects, one for each patient.', field=rows)
    return listed


def _given(fields: dict[str, Any], choices: tuple[str, ...]) -> str:
    for name in (*choices, *MEANINGS):
        if fields.get(name) is None:
            fields.pop(name, None)
    given = [name for name in choices if name in fields]
    if len(given) != 1:
        found = " and ".join(given) or "none"
        raise InputError(f"Give exactly one of {', '.join(choices)}. This request has {found}.", field=choices[0])
    for name in MEANINGS:
        if name in fields and given != ["file"]:
            raise InputError(f'"{name}" says how to read "file". Send it with the file, or leave it out.', field=name)
    return given[0]
