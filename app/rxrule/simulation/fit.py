"""Fitting a simulated trial, as `rxrule.fit` does."""

from typing import Any

import pandas as pd

from rxrule.fitting.analysis import prepare
from rxrule.fitting.specs import parse_spec
from rxrule.model.model import StoredModel
from rxrule.trial.files import load_table


def fit_rule(trial: pd.DataFrame, *, threads: int | None = None, **spec: Any) -> StoredModel:
    """The keywords are the fields of a treatment rule's spec."""
    model = prepare(load_table(trial, None), parse_spec(spec)).finish(threads=threads)
    assert isinstance(model, StoredModel)
    return model
