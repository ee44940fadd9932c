"""Asking a model about patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic_core import from_json

from rxrule.errors import InputError
from rxrule.fitting.loading import AnyModel
from rxrule.model.model import StoredModel
from rxrule.model.patients import Patients
from rxrule.model.tables import plain_cells
from rxrule.service.cache import LoadedModel
from rxrule.service.state import Service
from rxrule.service.upload import Upload
from rxrule.trial.cells import label
from rxrule.trial.matching import spelt_as
from rxrule.trial.rows import Rows, empty_rows


@dataclass(frozen=True)
class BatchQuestion:
    """Many patients and the model to ask. It pickles, so that a child process can answer it."""

    source: Upload
    model_id: str
    model: AnyModel
    intervals: bool
    follow: str | None
    switches: dict[str, bool]
    id_column: str | None
    most_rows: int


@dataclass(frozen=True)
class PatientBatch:
    patients: Patients
    # Each patient's row in the list or file, counted from 1.
    rows: Sequence[int]
    ids: Sequence[str | None] | None = None


async def model_to_ask(service: Service, name: str, kind: type[AnyModel]) -> LoadedModel:
    """The ready model with this id or alias. A score is refused where `kind` asks for a rule, and the reverse."""
    loaded = await service.cache.get_async(name)
    if not isinstance(loaded.model, kind):
        what, call = ("a diagnostic score", "/score") if kind is StoredModel else ("a treatment rule", "/recommend")
        method = loaded.model.card.spec.method
        raise InputError(f'Model "{name}" is {what} ({method}). Ask {call} instead.', field="model")
    return loaded


def read_batch(question: BatchQuestion) -> PatientBatch:
    """Check the patients of a list or a file. A refused one keeps its place, with an error."""
    if question.source.filename is None:
        return _from_list(question)
    return patients_in(
        question.source.table(), question.model, question.id_column, question.most_rows, **question.switches
    )


def _from_list(question: BatchQuestion) -> PatientBatch:
    listed = from_json(question.source.content)
    _check_size(len(listed), question.most_rows)
    others = [index for index, patient in enumerate(listed) if not isinstance(patient, dict)]
    for index in others:
        listed[index] = {}
    patients = question.model.patients.read(listed, **question.switches)
    patients.errors.update(dict.fromkeys(others, InputError("A patient is an object of markers.")))
    return PatientBatch(patients, range(1, len(listed) + 1))


def patients_in(
    table: pd.DataFrame, model: AnyModel, id_column: str | None, most: int, **switches: bool
) -> PatientBatch:
    """Read a table of patients, passing over empty rows and the columns that are not markers."""
    rows = Rows(table, np.delete(np.arange(len(table)), empty_rows(table)), {})
    _check_size(len(rows.kept), most)
    patients, ids = model.patients.read_rows(rows, **switches), None
    if name := id_column or _likely_id(rows, model):
        ids = [
            cell if cell is None or isinstance(cell, str) else label(cell)
            for cell in plain_cells(rows.cells(name, "id"))
        ]
    return PatientBatch(patients, (rows.kept + 1).tolist(), ids)


def _check_size(patients: int, most: int) -> None:
    if patients > most:
        message = f"The batch has more than {most:,} patients. Send it in parts, or raise RXRULE_MAX_BATCH_ROWS."
        raise InputError(message, field="patients")


def _likely_id(rows: Rows, model: AnyModel) -> str | None:
    if (name := model.card.spec.id) and name in spelt_as(rows.table, [name]):
        return name
    named = [name for name in rows.identifiers() if len(rows.places[name]) == 1]
    # SUBJID may repeat across sites where USUBJID does not.
    return max(named, key=lambda name: rows.cells(name, "id").astype(str).nunique(), default=None)
