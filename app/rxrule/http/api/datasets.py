"""Upload a trial once, and fit it many times."""

from datetime import datetime

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from rxrule.errors import InputError
from rxrule.http import openapi
from rxrule.http.bodies import Fields, take_upload
from rxrule.http.dependencies import TheService
from rxrule.http.paging import Limit, Offset, Page, next_page
from rxrule.service.operations import datasets
from rxrule.trial.columns import Column
from rxrule.trial.formats.options import MEANINGS

router = APIRouter(prefix="/datasets", tags=["Datasets"])


class DatasetSummary(BaseModel):
    id: str
    created_at: datetime
    filename: str | None = Field(description="Null for rows that were sent as JSON.")
    sheet: str | None
    encoding: str | None
    delimiter: str | None
    decimal: str | None
    header_row: int | None
    kept: bool = Field(description="False for data that came with a fit: it goes with the last model that uses it.")
    size: int = Field(description="In bytes.")
    rows: int
    warnings: list[str] = Field(description="What to know of how the file was read.")


class Dataset(DatasetSummary):
    columns: list[Column]


class Datasets(Page):
    datasets: list[DatasetSummary]


@router.post("", status_code=201, openapi_extra=openapi.upload_body())
def upload_dataset(service: TheService, fields: Fields, response: Response) -> Dataset:
    """Store a trial, from a file or from rows. Its `id` is the `dataset` of later fits."""
    upload = take_upload(fields, "data")
    for name in fields:
        message = f'"{name}" is not a field of a dataset. Send "data", or "file" with any of: {", ".join(MEANINGS)}.'
        raise InputError(message, field=name)
    dataset = datasets.add(service, upload)
    response.headers["Location"] = f"/datasets/{dataset}"
    return read_dataset(service, dataset)


@router.get("")
def list_datasets(service: TheService, request: Request, limit: Limit = 50, offset: Offset = 0) -> Datasets:
    """Newest first."""
    rows, total = datasets.page(service, limit=limit, offset=offset)
    following = next_page(request, limit=limit, offset=offset, total=total)
    return Datasets(datasets=[DatasetSummary(**row) for row in rows], total=total, next=following)


@router.get("/{id}")
def read_dataset(service: TheService, id: openapi.DatasetId) -> Dataset:
    """A dataset's size and columns. Its rows are never served."""
    row = datasets.describe(service, id)
    return Dataset(columns=datasets.columns(service, id), **row)


@router.delete("/{id}", status_code=204)
def delete_dataset(service: TheService, id: openapi.DatasetId) -> None:
    """Delete the rows and the per-patient scores made from them. Ready models stay; unfinished fits are cancelled."""
    datasets.delete(service, id)
