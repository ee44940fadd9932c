"""Many patients at once: from a list or a file, and answered as JSON or CSV."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pydantic_core import from_json, to_json

from rxrule.errors import InputError
from rxrule.fitting.loading import AnyModel
from rxrule.http.api.problems import problem_of
from rxrule.model.patients import Patients
from rxrule.model.tables import plain_cells
from rxrule.service.upload import Upload
from rxrule.trial.cells import label
from rxrule.trial.rows import Rows, empty_rows
from rxrule.trial.writing import write_csv


@dataclass(frozen=True)
class Question:
    """All that is needed to answer, in this process or another."""

    source: Upload
    model_id: str
    model: AnyModel
    intervals: bool
    switches: dict[str, bool]
    id_column: str | None
    most_rows: int


@dataclass(frozen=True)
class Received:
    patients: Patients
    # Counted from 1.
    rows: Sequence[int]
    ids: Sequence[str | None] | None = None


def as_json(question: Question, key: str) -> bytes:
    batch, named = _read(question), {"model": question.model_id}
    answers = question.model.as_objects(batch.patients, question.intervals)
    for index, error in batch.patients.errors.items():
        answers[index] = {"error": problem_of(error).model_dump(exclude_none=True) | {"row": batch.rows[index]}}
    if question.source.filename is None:
        answers = [named | answer for answer in answers]
    elif batch.ids is None:
        answers = [{"row": row, **named, **answer} for row, answer in zip(batch.rows, answers, strict=True)]
    else:
        echoed = zip(batch.rows, batch.ids, answers, strict=True)
        answers = [{"row": row, "id": name, **named, **answer} for row, name, answer in echoed]
    return to_json({key: answers}, inf_nan_mode="null")


def as_csv(question: Question) -> bytes:
    batch = _read(question)
    errors = pd.Series({index: str(error) for index, error in batch.patients.errors.items()}, dtype=object)
    figures = pd.DataFrame(question.model.as_columns(batch.patients, question.intervals))
    # So that a refused row is a gap among truth values, and does not turn them into text.
    figures = figures.astype(dict.fromkeys(figures.select_dtypes(bool), "boolean"))
    echoes = pd.DataFrame({"row": batch.rows, "id": batch.ids, "model": question.model_id})
    return write_csv(echoes.join(figures.drop(errors.index)).assign(error=errors))


def _read(question: Question) -> Received:
    if question.source.filename is None:
        return _from_list(question)
    return patients_in(
        question.source.table(), question.model, question.id_column, question.most_rows, **question.switches
    )


def _from_list(question: Question) -> Received:
    listed = from_json(question.source.content)
    _check_size(len(listed), question.most_rows)
    others = [index for index, patient in enumerate(listed) if not isinstance(patient, dict)]
    for index in others:
        listed[index] = {}
    patients = question.model.patients.read(listed, **question.switches)
    patients.errors.update(dict.fromkeys(others, InputError("A patient is an object of markers.")))
    return Received(patients, range(1, len(listed) + 1))


def patients_in(table: pd.DataFrame, model: AnyModel, id_column: str | None, most: int, **switches: bool) -> Received:
    """Columns that are not markers are ignored, and an empty row is nobody."""
    rows = Rows(table, np.delete(np.arange(len(table)), empty_rows(table)), {})
    _check_size(len(rows.kept), most)
    patients, ids = model.patients.read_rows(rows, **switches), None
    if name := id_column or _likely_id(rows, model):
        ids = [
            cell if cell is None or isinstance(cell, str) else label(cell)
            for cell in plain_cells(rows.cells(name, "id"))
        ]
    return Received(patients, (rows.kept + 1).tolist(), ids)


def _check_size(patients: int, most: int) -> None:
    if patients > most:
        message = f"The batch has more than {most:,} patients. Send it in parts, or raise RXRULE_MAX_BATCH_ROWS."
        raise InputError(message, field="patients")


def _likely_id(rows: Rows, model: AnyModel) -> str | None:
    if model.card.spec.id in rows.places:
        return model.card.spec.id
    named = [name for name in rows.identifiers() if len(rows.places[name]) == 1]
    # SUBJID may repeat across sites where USUBJID does not.
    return max(named, key=lambda name: rows.cells(name, "id").astype(str).nunique(), default=None)
