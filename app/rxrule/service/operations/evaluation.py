"""Judging rules: against each other, on a second trial, or one that the user brings."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from pydantic import BaseModel, Field

from rxrule.errors import InputError
from rxrule.evaluation.held_out import HeldOut
from rxrule.fitting.compare import Comparison, Entrant, compare
from rxrule.fitting.validation import Validation, evaluate_rule, validate
from rxrule.model.file import unpack_held_out
from rxrule.model.model import StoredModel
from rxrule.service.errors import ConflictError
from rxrule.service.fields import validated
from rxrule.service.operations.datasets import apply
from rxrule.service.state import Service
from rxrule.service.store import aliases, models
from rxrule.service.upload import Upload

# Every pair is compared.
_MOST_MODELS = 20


class BroughtRule(BaseModel):
    rule: str | None = Field(None, description="The column of recommended arms. Give this or `score`.")
    score: str | None = Field(None, description="The column of numbers that say to treat when above `cutoff`.")
    cutoff: float = Field(0, allow_inf_nan=False, description="See `score`.")


class Extrapolation(BaseModel):
    extrapolate: bool = Field(False, description="Accept values far outside the first trial's range.")


def compare_models(service: Service, listed: Iterable[str]) -> Comparison:
    """Compare ready rules that were fitted to the same patients, pair by pair.

    Each of `listed` is an id or an alias, or several with commas between them.
    """
    names = dict.fromkeys(name.strip() for name in ",".join(listed).split(",") if name.strip())
    if len(names) > _MOST_MODELS:
        raise InputError(f"Compare at most {_MOST_MODELS} models at a time.", field="models")
    with service.engine.connect() as connection:
        ids = [aliases.resolve(connection, name) for name in names]
    return compare({model: _entrant(service, model) for model in ids})


def rule_to_validate(service: Service, name: str) -> tuple[str, StoredModel]:
    """The id and the model with this id or alias. Anything but a ready treatment rule is refused."""
    model_id, model = service.cache.get(name)
    if not isinstance(model, StoredModel):
        raise InputError(f'Model "{name}" is a diagnostic score. Only a treatment rule can be validated.', field="id")
    # Its per-patient scores tell its own patients from new ones.
    return model_id, replace(model, held_out=_held_out(service, model_id))


def validate_rule(service: Service, model: StoredModel, source: Upload | str, fields: Mapping[str, Any]) -> Validation:
    """Evaluate a rule, unchanged, on a second trial: an upload or a stored dataset's id.

    `fields` holds `extrapolate`, and any fields of the spec in which that trial is coded differently.
    """
    changes = {**fields, **validated(Extrapolation, fields).model_dump()}
    return apply(service, source, partial(validate, model), changes)


def evaluate_column(service: Service, source: Upload | str, fields: Mapping[str, Any]) -> Validation:
    """Evaluate a rule or score that is a column of the trial. `fields` are the spec's and those of `BroughtRule`."""
    return apply(service, source, partial(evaluate_rule, **{**fields, **validated(BroughtRule, fields).model_dump()}))


def _held_out(service: Service, model: str) -> HeldOut | None:
    with service.engine.connect() as connection:
        content = models.held_out_of(connection, model)
    return None if content is None else unpack_held_out(content)


def _entrant(service: Service, name: str) -> Entrant:
    _, model = service.cache.get(name)
    if not isinstance(model, StoredModel):
        raise InputError(f'Model "{name}" is a diagnostic score. Only treatment rules are compared.', field="models")
    if (held_out := _held_out(service, name)) is None:
        reason = "was imported, or its dataset was deleted, so there are no patients to pair"
        raise ConflictError(f'Model "{name}" {reason}. Fit it again, or validate each model on another trial.')
    return Entrant(model.card, held_out)
