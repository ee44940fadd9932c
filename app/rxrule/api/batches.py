"""Many patients at once: from a list or a file, and answered as JSON or CSV."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rxrule.api.problems import problem_of
from rxrule.errors import InputError
from rxrule.model.file import AnyModel
from rxrule.model.model import Model
from rxrule.model.tables import check_last_row, marker_cells, plain_cells
from rxrule.trial.cells import label
from rxrule.trial.rows import Rows, empty_rows
from rxrule.trial.writing import write_csv

_SCORE_COLUMNS = ["score", "positive", "cut_off", "verdict"]


@dataclass(frozen=True)
class Patients:
    markers: Sequence[Any]
    # What each answer repeats: `row`, counted from 1, and any `id`.
    echoes: Sequence[Mapping[str, Any]] | None = None

    @property
    def rows(self) -> Iterator[Mapping[str, Any]]:
        return iter(self.echoes) if self.echoes else ({"row": row + 1} for row in range(len(self.markers)))


def check_size(patients: int, most: int) -> None:
    if patients > most:
        message = f"The batch has more than {most:,} patients. Send it in parts, or raise RXRULE_MAX_BATCH_ROWS."
        raise InputError(message, field="patients")


def patients_in(table: pd.DataFrame, model: AnyModel, id_column: str | None, most: int) -> Patients:
    """Columns that are not markers are ignored, and an empty row is nobody."""
    rows = Rows(table, np.delete(np.arange(len(table)), empty_rows(table)), {})
    check_size(len(rows.kept), most)
    columns = {marker.name: marker_cells(rows, marker) for marker in model.card.markers}
    check_last_row(rows, model.card.markers)
    markers = [{name: cells[place] for name, cells in columns.items()} for place in range(len(rows.kept))]
    echoes: list[dict[str, Any]] = [{"row": row + 1} for row in rows.kept.tolist()]
    if name := id_column or _likely_id(rows, model):
        for echo, cell in zip(echoes, plain_cells(rows.cells(name, "id")), strict=True):
            echo["id"] = cell if cell is None or isinstance(cell, str) else label(cell)
    return Patients(markers, echoes)


def _likely_id(rows: Rows, model: AnyModel) -> str | None:
    if model.card.spec.id in rows.places:
        return model.card.spec.id
    named = [name for name in rows.identifiers() if len(rows.places[name]) == 1]
    # SUBJID may repeat across sites where USUBJID does not.
    return max(named, key=lambda name: rows.cells(name, "id").astype(str).nunique(), default=None)


def answers_for(patients: Patients, model_id: str, model: AnyModel, **switches: bool) -> list[dict[str, Any]]:
    results = iter(model.answers([patient for patient in patients.markers if isinstance(patient, dict)], **switches))
    answers = []
    for echo, patient in zip(patients.rows, patients.markers, strict=True):
        result = next(results) if isinstance(patient, dict) else InputError("A patient is an object of markers.")
        if isinstance(result, InputError):
            result = {"error": problem_of(result).model_dump(exclude_none=True) | {"row": echo["row"]}}
        answers.append({**(echo if patients.echoes else {}), "model": model_id, **result})
    return answers


def as_csv(patients: Patients, answers: Sequence[Mapping[str, Any]], model: AnyModel) -> bytes:
    """The columns depend on the model alone, so that they are the same even where every patient is refused."""
    figures = _SCORE_COLUMNS
    if isinstance(model, Model):
        rivals = model.arms[1:] if len(model.arms) > 2 else []
        figures = [
            *("recommendation", "benefit", "lower", "upper", "score"),
            *(f"expected_{arm}" for arm in model.arms),
            *(f"{figure}_{arm}" for arm in rivals for figure in ("benefit", "lower", "upper")),
            *("nnt", "verdict", "best_overall"),
        ]
    lines = [{**echo, **_flattened(answer)} for echo, answer in zip(patients.rows, answers, strict=True)]
    return write_csv(pd.DataFrame(lines, columns=["row", "id", "model", *figures, "warnings", "error"]))


def _flattened(answer: Mapping[str, Any]) -> dict[str, Any]:
    if "error" in answer:
        return {"model": answer["model"], "error": answer["error"]["detail"]}
    line = {**answer, **{f"expected_{arm}": value for arm, value in (answer.get("expected") or {}).items()}}
    line["lower"], line["upper"] = answer.get("interval") or (None, None)
    for arm, gain in answer.get("benefit_by_arm", {}).items():
        line[f"benefit_{arm}"] = gain["benefit"]
        line[f"lower_{arm}"], line[f"upper_{arm}"] = gain["interval"] or (None, None)
    return line
