"""The Python interface, which needs no server."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from inspect import cleandoc
from os import PathLike
from pathlib import Path
from typing import Any, Unpack, overload

lazy from tqdm import tqdm

from rxrule.errors import InputError
from rxrule.evaluation.cross_fit import Progress
from rxrule.fitting import compare as comparing
from rxrule.fitting import validation
from rxrule.fitting.analysis import prepare
from rxrule.fitting.loading import from_bytes
from rxrule.fitting.specs import parse_spec
from rxrule.frames import Data, as_frame
from rxrule.keywords import Changes, DiagnosticKeywords, TreatmentKeywords
from rxrule.models import DiagnosticModel, Model, as_public
from rxrule.trial.formats.options import MEANINGS, take_file_options
from rxrule.trial.spec import TreatmentSpec

__all__ = ["DiagnosticModel", "Model", "compare", "evaluate_rule", "fit", "load"]


@overload
def fit(
    data: Data,
    *,
    threads: int | None = None,
    progress: bool | Progress | None = None,
    **spec: Unpack[TreatmentKeywords],
) -> Model: ...
@overload
def fit(
    data: Data,
    *,
    threads: int | None = None,
    progress: bool | Progress | None = None,
    **spec: Unpack[DiagnosticKeywords],
) -> DiagnosticModel: ...
def fit(
    data: Data, *, threads: int | None = None, progress: bool | Progress | None = None, **spec: Any
) -> Model | DiagnosticModel:
    """Fit a treatment rule or a diagnostic score, and evaluate it on patients that it was not fitted to.

    >>> rxrule.fit("trial.csv", treatment="arm", control="placebo", outcome="died", outcome_is="bad", markers=["age"])
    >>> rxrule.fit("study.csv", method="pauc_boost", outcome="cancer", markers=["ca199", "ca125"])

    Raises:
        InputError: for a spec or data that could give a wrong answer. It names the keyword to change.

    Args:
        data: the trial, with one row for each patient: a file's path; a pandas, polars or Arrow table; a structured
            array; a dict of columns; or a list of rows.
        threads: how many cores to use; all of them by default. It does not change the result.
        progress: True shows a bar. A function is called with the fraction done.
    """
    options = take_file_options(spec)
    parsed = parse_spec(spec)
    analysis = prepare(as_frame(data, **options), parsed)
    with _reporting(progress) as report:
        return as_public(analysis.finish(progress=report, threads=threads), analysis)


# So that help() and a notebook's pop-up list every keyword, in the spec's own words.
_MEANINGS = {name: field.description for name, field in TreatmentSpec.model_fields.items()} | dict(MEANINGS)
fit.__doc__ = cleandoc(fit.__doc__ or "") + "".join(f"\n    {name}: {text}" for name, text in _MEANINGS.items())


@contextmanager
def _reporting(progress: bool | Progress | None) -> Iterator[Progress | None]:
    if callable(progress):
        yield progress
    elif progress:
        with tqdm(total=100, desc="Fitting", bar_format="{l_bar}{bar}| {elapsed}<{remaining}") as bar:

            def advance(done: float) -> None:
                bar.update(int(100 * done) - bar.n)

            yield advance
            advance(1.0)
    else:
        yield None


def load(path: str | PathLike[str]) -> Model | DiagnosticModel:
    """Open a model file.

    Args:
        path: a file that `save`, `rxrule fit --out` or the service's export wrote.

    >>> rxrule.load("model.rxrule").recommend("patients.csv")
    """
    return as_public(from_bytes(Path(path).read_bytes()))


def evaluate_rule(
    data: Data, *, rule: str | None = None, score: str | None = None, cutoff: float = 0.0, **spec: Unpack[Changes]
) -> validation.Validation:
    """Evaluate a rule from elsewhere, such as a guideline, which was settled without these patients' outcomes.

    Args:
        data: the trial, in any form that `fit` takes.
        rule: a column of recommended arms.
        score: or else a column of numbers, which say to treat above `cutoff`.
        cutoff: for a `score`.
        spec: the keywords of `fit`. Any `markers` serve only to adjust the estimates.

    >>> rxrule.evaluate_rule(trial, score="age", cutoff=65, treatment="arm", control=0, outcome="y", outcome_is="bad")
    """
    fields: dict[str, Any] = dict(spec)
    table = as_frame(data, **take_file_options(fields))
    return validation.evaluate_rule(table, rule=rule, score=score, cutoff=cutoff, **fields)


def compare(models: Mapping[str, Model] | Sequence[Model]) -> comparing.Comparison:
    """Compare treatment models that were fitted to the same patients in this process.

    Args:
        models: by name, or in a list, where each is named for its method.

    >>> rxrule.compare([rxrule.fit(trial, method=method, **spec) for method in ("auto", "tree")])
    """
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
