"""A table of new patients, with each one's row and id."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rxrule.errors import InputError
from rxrule.model.base import FittedModel
from rxrule.model.patients import Patients
from rxrule.model.tables import plain_cells
from rxrule.trial.cells import label
from rxrule.trial.matching import spelt_as
from rxrule.trial.rows import Rows, empty_rows


@dataclass(frozen=True)
class PatientBatch:
    patients: Patients
    # Each patient's row in the list or file, counted from 1.
    rows: Sequence[int]
    ids: Sequence[str | None] | None = None


def patients_in(
    table: pd.DataFrame, model: FittedModel, id_column: str | None, most: int, **switches: bool
) -> PatientBatch:
    """Read a table of patients, passing over empty rows and the columns that are not markers."""
    rows = Rows(table, np.delete(np.arange(len(table)), empty_rows(table)), {})
    check_size(len(rows.kept), most)
    patients, ids = model.patients.read_rows(rows, **switches), None
    if name := id_column or _likely_id(rows, model):
        ids = [
            cell if cell is None or isinstance(cell, str) else label(cell)
            for cell in plain_cells(rows.cells(name, "id"))
        ]
    return PatientBatch(patients, (rows.kept + 1).tolist(), ids)


def check_size(patients: int, most: int) -> None:
    if patients > most:
        message = f"The batch has more than {most:,} patients. Send it in parts, or raise RXRULE_MAX_BATCH_ROWS."
        raise InputError(message, field="patients")


def _likely_id(rows: Rows, model: FittedModel) -> str | None:
    name: str | None = model.card.spec.id
    if name and name in spelt_as(rows.table, [name]):
        return name
    named = [name for name in rows.identifiers() if len(rows.places[name]) == 1]
    # SUBJID may repeat across sites where USUBJID does not.
    return max(named, key=lambda name: rows.cells(name, "id").astype(str).nunique(), default=None)
