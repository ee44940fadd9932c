"""The Python interface, which needs no server."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from rxrule.diagnostic.model import DiagnosticModel
from rxrule.errors import InputError
from rxrule.evaluation.cross_fit import Progress
from rxrule.fitting import compare as comparing
from rxrule.fitting.analysis import prepare
from rxrule.fitting.specs import parse_spec
from rxrule.fitting.validation import evaluate_rule
from rxrule.model.file import AnyModel, from_bytes
from rxrule.model.model import Model
from rxrule.trial.files import Source, load_table

__all__ = ["DiagnosticModel", "Model", "compare", "evaluate_rule", "fit", "load"]


def fit(
    data: Source,
    *,
    sheet: str | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **spec: Any,
) -> AnyModel:
    """Fit and evaluate a model on a DataFrame, a file or a list of rows. The keywords are the fields of the fit spec.

    `threads` defaults to every core and does not change the result. `progress` is called with the fraction done.
    """
    parsed = parse_spec(spec)
    return prepare(load_table(data, sheet), parsed).finish(progress=progress, threads=threads)


def load(path: str | PathLike[str]) -> AnyModel:
    """Open a model that `save` or the service's export wrote."""
    return from_bytes(Path(path).read_bytes())


def compare(models: Mapping[str, Model] | Sequence[Model]) -> comparing.Comparison:
    """Compare treatment models that were fitted to the same patients in this process."""
    if not isinstance(models, Mapping):
        methods = [model.card.spec.method if isinstance(model, Model) else "model" for model in models]
        names = [name if methods.count(name) == 1 else f"{name} {place}" for place, name in enumerate(methods, 1)]
        models = dict(zip(names, models, strict=True))
    held_out = {}
    for name, model in models.items():
        if not isinstance(model, Model) or model.held_out is None:
            message = (
                f'"{name}" is not a freshly fitted treatment model. A saved one holds no patient to pair: refit it.'
            )
            raise InputError(message, field="models")
        held_out[name] = model.held_out
    return comparing.compare(held_out)
