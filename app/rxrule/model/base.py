"""What treatment rules and diagnostic scores share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from rxrule.model.patients import Patients, PatientSchema
from rxrule.trial.files import Source, load_table
lazy from rxrule.model.file import to_bytes
lazy from rxrule.report import render


class FittedModel(ABC):
    card: Any

    @property
    @abstractmethod
    def patients(self) -> PatientSchema: ...

    @abstractmethod
    def as_objects(self, patients: Patients, intervals: bool) -> list[dict[str, Any]]:
        """The answers as HTTP gives them. Those of refused patients mean nothing."""

    @abstractmethod
    def as_columns(self, patients: Patients, intervals: bool) -> dict[str, Any]:
        """The same as a table, whose columns depend on the model alone."""

    def answer(
        self, patient: Mapping[str, Any], *, extrapolate: bool = False, allow_missing: bool = False
    ) -> dict[str, Any]:
        """For one patient, as HTTP gives it."""
        checked = self.patients.read([patient], extrapolate=extrapolate, allow_missing=allow_missing)
        if checked.errors:
            raise checked.errors[0]
        return self.as_objects(checked, True)[0]

    def save(self, path: str | PathLike[str]) -> None:
        Path(path).write_bytes(to_bytes(self))

    def report(self, path: str | PathLike[str]) -> None:
        """Write the report: one self-contained HTML file."""
        Path(path).write_bytes(render(self.card).encode())

    def _frame(self, patients: Source, intervals: bool, extrapolate: bool, allow_missing: bool) -> pd.DataFrame:
        frame = load_table(patients)
        checked = self.patients.read_frame(frame, extrapolate=extrapolate, allow_missing=allow_missing)
        checked.require_valid()
        return pd.DataFrame(self.as_columns(checked, intervals), index=frame.index)
