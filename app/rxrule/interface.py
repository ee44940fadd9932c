"""The Python interface, which needs no server."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from rxrule.errors import InputError
from rxrule.evaluation.cross_fit import Progress
from rxrule.fitting import compare as comparing
from rxrule.fitting.analysis import prepare
from rxrule.fitting.loading import from_bytes
from rxrule.fitting.specs import parse_spec
from rxrule.fitting.validation import evaluate_rule
from rxrule.models import DiagnosticModel, Model, as_public
from rxrule.trial.files import Source, load_table
from rxrule.trial.formats.options import take_file_options

__all__ = ["DiagnosticModel", "Model", "compare", "evaluate_rule", "fit", "load"]


def fit(
    data: Source,
    *,
    threads: int | None = None,
    progress: Progress | None = None,
    **spec: Any,
) -> Model | DiagnosticModel:
    """Fit and evaluate a model on a DataFrame, a file or a list of rows.

    Args:
        data: the trial, with one row for each patient.
        threads: how many cores to use; all of them by default. It does not change the result.
        progress: called with the fraction done.
        spec: the fields of the fit spec, as in docs/spec.md; also `sheet`, `encoding`, `delimiter`, `decimal` and
            `header_row`, which say how to read a file.

    >>> rxrule.fit("trial.csv", treatment="arm", control="placebo", outcome="died", outcome_is="bad", markers=["age"])
    """
    options = take_file_options(spec)
    parsed = parse_spec(spec)
    return as_public(prepare(load_table(data, **options), parsed).finish(progress=progress, threads=threads))


def load(path: str | PathLike[str]) -> Model | DiagnosticModel:
    """Open a model that `save` or the service's export wrote."""
    return as_public(from_bytes(Path(path).read_bytes()))


def compare(models: Mapping[str, Model] | Sequence[Model]) -> comparing.Comparison:
    """Compare treatment models that were fitted to the same patients in this process."""
    if not isinstance(models, Mapping):
        methods = [model.card.spec.method if isinstance(model, Model) else "model" for model in models]
        names = [name if methods.count(name) == 1 else f"{name} {place}" for place, name in enumerate(methods, 1)]
        models = dict(zip(names, models, strict=True))
    entrants = {}
    for name, model in models.items():
        if not isinstance(model, Model) or model.held_out is None:
            message = (
                f'"{name}" is not a freshly fitted treatment model. A saved one holds no patient to pair: refit it.'
            )
            raise InputError(message, field="models")
        entrants[name] = comparing.Entrant(model.card, model.held_out)
    return comparing.compare(entrants)
