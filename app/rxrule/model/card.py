"""All that a model says about itself."""

import json
from functools import cache
from importlib.metadata import version
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator
from pydantic_core import to_json

from rxrule.cohort.summary import DataSummary
from rxrule.evaluation.assessment import Evaluation
from rxrule.trial.baseline import Baseline
from rxrule.trial.markers import Marker, is_skewed
from rxrule.trial.spec import TreatmentSpec


@cache
def _versions() -> dict[str, str]:
    return {name: version(name) for name in ("rxrule", "numpy", "scipy", "numba")}


class Provenance(BaseModel):
    data_hash: str = Field(description="SHA-256 of the numbers analysed, whatever the file's format.")
    seed: int
    versions: dict[str, str] = Field(default_factory=lambda: dict(_versions()))


class BaseCard(BaseModel):
    model_config = ConfigDict(frozen=True)

    markers: list[Marker]
    baseline: list[Baseline] = Field([], description="The markers by arm, or in controls and in cases.")
    details: dict[str, Any] = Field({}, description="What is particular to the method, such as its coefficients.")
    warnings: list[str] = []
    provenance: Provenance

    @field_validator("details")
    @classmethod
    def _as_json_holds_it(cls, details: dict[str, Any]) -> Any:
        return json.loads(to_json(details, inf_nan_mode="null", fallback=lambda value: value.tolist()))

    @model_validator(mode="after")
    def _skew_is_known(self) -> Self:
        """Format 1 does not say which markers are skewed, but its baseline table shows it."""
        means = {row.marker: row.overall_mean for row in self.baseline}
        for place, marker in enumerate(self.markers):
            if marker.type == "numeric" and marker.skewed is None and (mean := means.get(marker.name)) is not None:
                skewed = bool(is_skewed(marker.range[0], mean, marker.range[1]))
                self.markers[place] = marker.model_copy(update={"skewed": skewed})
        return self


class Card(BaseCard):
    spec: TreatmentSpec
    data: DataSummary
    evaluation: Evaluation | None = None
