"""Validating a rule on a trial that has other labels for the same arms."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pandas import DataFrame

from rxrule.errors import InputError
from rxrule.fitting.validation import Validation, validate
from rxrule.model.model import StoredModel
from rxrule.service.operations.datasets import apply
from rxrule.service.state import Service
from rxrule.trial.cells import key, keys
from rxrule.trial.rows import Rows


def validate_rule(
    service: Service, model: StoredModel, dataset: str, fields: Mapping[str, Any], labels: Mapping[str, str]
) -> Validation:
    """As `evaluation.validate_rule`, where `labels` gives this trial's label for each of the model's arms."""
    if len(keys(labels.values())) < len(labels):
        raise InputError("Each of the model's arms needs a value of its own.", field="control")
    return apply(service, dataset, _validate, model, dict(fields), dict(labels))


def _validate(table: DataFrame, model: StoredModel, fields: dict[str, Any], labels: dict[str, str]) -> Validation:
    arm_of, column = {key(label): arm for arm, label in labels.items()}, fields["treatment"]
    arms = keys(labels)

    def renamed(label: str) -> str:
        # A further arm that shares a label with one of the model's must not be merged with it.
        return arm_of.get(key(label), f"{label} in this file" if key(label) in arms else label)

    if any(key(arm) != key(label) for arm, label in labels.items()):
        rows = Rows(table, np.arange(len(table)), {})
        found = rows.labels(column, "treatment")
        table.isetitem(rows.places[column][0], np.array([*map(renamed, found.levels), None], object)[found.codes])
        for field in ("where", "missing"):
            if isinstance(values := fields[field].get(column), list):
                fields[field] = fields[field] | {column: [value and renamed(value) for value in values]}
    return validate(model, table, fields | {"control": model.arms[0]})
