"""The spec of a diagnostic score."""

from typing import Literal

from pydantic import Field

from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.trial.spec import BaseSpec


class DiagnosticSpec(BaseSpec):
    """How to fit a score that tells cases from controls. The outcome's event is the case."""

    method: Literal[*DIAGNOSTIC_METHODS] = Field(description="How the score is fitted.")  # type: ignore[valid-type]
    evaluation: Literal["cross_fit", "none"] = Field("cross_fit", description="Whether to measure held-out accuracy.")
