"""What treatment rules and diagnostic scores share."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from rxrule.errors import InputError


class FittedModel(ABC):
    card: Any

    @abstractmethod
    def answers(
        self,
        patients: Sequence[Mapping[str, Any]],
        *,
        intervals: bool = False,
        extrapolate: bool = False,
        allow_missing: bool = False,
    ) -> list[dict[str, Any] | InputError]:
        """In order, with the error in place of a patient who is refused."""

    def answer(
        self, patient: Mapping[str, Any], *, extrapolate: bool = False, allow_missing: bool = False
    ) -> dict[str, Any]:
        """For one patient, as HTTP gives it."""
        [answer] = self.answers([patient], intervals=True, extrapolate=extrapolate, allow_missing=allow_missing)
        if isinstance(answer, InputError):
            raise answer
        return answer

    def save(self, path: str | PathLike[str]) -> None:
        from rxrule.model.file import to_bytes

        Path(path).write_bytes(to_bytes(self))

    def report(self, path: str | PathLike[str]) -> None:
        """Write the report: one self-contained HTML file."""
        from rxrule.report import render

        Path(path).write_bytes(render(self.card).encode())
