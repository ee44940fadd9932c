"""What treatment rules and diagnostic scores share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import pandas as pd

from rxrule.kernels.arrays import Floats
from rxrule.model.patients import Patients, PatientSchema
from rxrule.trial.spec import Follow


class FittedModel(ABC):
    # As the model file names it.
    file_type: ClassVar[str]
    card: Any

    @property
    @abstractmethod
    def patients(self) -> PatientSchema: ...

    @property
    def needed_markers(self) -> list[str]:
        """Those that a new patient must give. The others cannot change an answer, and are ignored if given."""
        return [marker.name for marker in self.patients.markers]

    @abstractmethod
    def as_objects(self, patients: Patients, intervals: bool, follow: str | None = None) -> list[dict[str, Any]]:
        """The answers as HTTP gives them. Those of refused patients mean nothing. `follow` overrides the spec's."""

    @abstractmethod
    def as_columns(self, patients: Patients, intervals: bool, follow: str | None = None) -> dict[str, Any]:
        """The same as a table, whose columns depend on the model alone."""

    @abstractmethod
    def check(self) -> None:
        """Raise ValueError unless the parts fit together. A model file is not to be trusted."""

    @abstractmethod
    def typical_values(self) -> Floats:
        """For each marker, the raw value of a typical patient of the trial."""

    @abstractmethod
    def leads(self, values: Floats) -> tuple[Sequence[str | None], Floats]:
        """What `drivers` explains: the arms other than control, and patients by their benefits or scores."""

    def answer(
        self,
        patient: Mapping[str, Any],
        *,
        extrapolate: bool = False,
        allow_missing: bool = False,
        follow: Follow | None = None,
    ) -> dict[str, Any]:
        """For one patient, as HTTP gives it."""
        checked = self.patients.read([patient], extrapolate=extrapolate, allow_missing=allow_missing)
        if checked.errors:
            raise checked.errors[0]
        return self.as_objects(checked, True, follow)[0]

    def _frame(
        self, frame: pd.DataFrame, intervals: bool, extrapolate: bool, allow_missing: bool, follow: Follow | None = None
    ) -> pd.DataFrame:
        checked = self.patients.read_frame(frame, extrapolate=extrapolate, allow_missing=allow_missing)
        checked.require_valid()
        return pd.DataFrame(self.as_columns(checked, intervals, follow), index=frame.index)
