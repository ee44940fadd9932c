"""The models that Python users hold: a stored model that can also save, report on and validate itself."""

from dataclasses import fields
from os import PathLike
from pathlib import Path
from typing import Any

from rxrule.diagnostic.model import StoredScore
from rxrule.fitting.loading import AnyModel
from rxrule.fitting.validation import Validation, validate
from rxrule.model.base import FittedModel
from rxrule.model.file import to_bytes
from rxrule.model.model import StoredModel
from rxrule.trial.files import Source, load_table
from rxrule.trial.formats.options import take_file_options
lazy from rxrule.report import render


class _Files(FittedModel):
    def save(self, path: str | PathLike[str]) -> None:
        """Write the model file, which `rxrule.load` opens and the service imports. It holds no patient's row."""
        Path(path).write_bytes(to_bytes(self))

    def report(self, path: str | PathLike[str]) -> None:
        """Write the report: one self-contained HTML file."""
        Path(path).write_bytes(render(self.card).encode())


class Model(StoredModel, _Files):
    """A treatment rule with its evaluation, from `rxrule.fit` or `rxrule.load`.

    >>> model.evaluation.statement  # whether to believe it
    >>> model.recommend(patients)  # a row for each patient
    """

    def validate(self, data: Source, **changes: Any) -> Validation:
        """Evaluate this rule, unchanged, on a second trial.

        Args:
            data: a DataFrame, a file's path or a list of rows, with none of the model's own patients.
            changes: fields of the spec in which that trial is coded differently; also `extrapolate`, and `sheet`
                and the other options of a file.

        >>> model.validate("second_trial.csv", outcome="died").evaluation.verdict
        """
        return validate(self, load_table(data, **take_file_options(changes)), changes)


class DiagnosticModel(StoredScore, _Files):
    """A diagnostic score with its evaluation, from `rxrule.fit` or `rxrule.load`.

    >>> model.score(patients)  # a row for each patient
    """


def as_public(model: AnyModel) -> Model | DiagnosticModel:
    kind = Model if isinstance(model, StoredModel) else DiagnosticModel
    return kind(**{field.name: getattr(model, field.name) for field in fields(model)})
