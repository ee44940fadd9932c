"""Reading requests and writing answers. JSON and forms become the same mapping of fields."""

from collections.abc import Mapping
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Request, Response
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException

from rxrule.api.problems import as_input_error
from rxrule.errors import InputError
from rxrule.upload import Upload

JSON, MULTIPART, URLENCODED = "application/json", "multipart/form-data", "application/x-www-form-urlencoded"
# Enough to list each of tens of thousands of genes as a repeated field.
_MAX_FORM_FIELDS = 100_000

Shape = TypeVar("Shape", bound=BaseModel)


def answer(content: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    """Skips FastAPI's second validation of what we made ourselves, and writes an undefined figure as null."""
    return Response(to_json(content, inf_nan_mode="null"), status, headers, JSON)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def parse_json(text: str | bytes, what: str, field: str | None = None) -> Any:
    try:
        return from_json(text)
    except ValueError as error:
        raise InputError(f"{what} is not valid JSON: {error}. Correct it and send it again.", field=field) from None


def validated(shape: type[Shape], fields: Mapping[str, Any]) -> Shape:
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        raise as_input_error(error) from None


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
    return {name: given[0] if len(given) == 1 else given for name, given in values.items()}


async def read_fields(request: Request) -> dict[str, Any]:
    kind = media_type(request)
    if kind in (MULTIPART, URLENCODED):
        return await _form_fields(request)
    if kind not in (JSON, ""):
        raise HTTPException(415, f'Send the body as {JSON}, or as {MULTIPART} with any file under the name "file".')
    fields = await run_in_threadpool(parse_json, await request.body(), "The body")
    if not isinstance(fields, dict):
        raise InputError("The body should be a JSON object. /docs has an example.")
    return fields


Fields = Annotated[dict[str, Any], Depends(read_fields)]


def take_file(fields: dict[str, Any]) -> Upload:
    file = fields.pop("file", None)
    if not isinstance(file, Upload):
        raise InputError('"file" should be one file in a multipart form, as in curl -F file=@PATH.', field="file")
    return file


def take_source(fields: dict[str, Any], allowed: tuple[str, ...] = ("data", "file", "dataset")) -> Upload | str:
    """Remove the fields that say where the trial is, and return it or the id that it is stored under."""
    for name in (*allowed, "sheet"):
        if fields.get(name) is None:
            fields.pop(name, None)
    given = [name for name in allowed if name in fields]
    if len(given) != 1:
        found = " and ".join(given) or "none"
        raise InputError(
            f"Give the trial as exactly one of {', '.join(allowed)}. This request has {found}.", field="data"
        )
    sheet = fields.pop("sheet", None)
    if sheet is not None and (given != ["file"] or not isinstance(sheet, str)):
        raise InputError(
            '"sheet" names one worksheet of "file". Send it with the file, or leave it out.', field="sheet"
        )

    if given == ["file"]:
        file = take_file(fields)
        return Upload(file.content, file.filename, sheet)
    value = fields.pop(given[0])
    if given == ["dataset"]:
        if not isinstance(value, str):
            raise InputError('"dataset" should be one id, as POST /datasets gave it.', field="dataset")
        return value
    rows = parse_json(value, '"data"', "data") if isinstance(value, str) else value
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError('"data" should be a list of objects, one for each patient.', field="data")
    return Upload(to_json(rows, inf_nan_mode="constants"))
