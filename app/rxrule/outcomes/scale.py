"""One trial's outcome: its family, and the way between its own scale and the utility that methods see."""

from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator

from rxrule.errors import InputError
from rxrule.kernels.arrays import Floats
from rxrule.outcomes.family import Family
from rxrule.outcomes.link import Link
from rxrule.outcomes.registry import FAMILIES
from rxrule.trial.spec import TreatmentSpec


class OutcomeScale(BaseModel):
    """On its own scale the outcome is `offset + slope × Trial.outcome`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    type: str = Field(json_schema_extra={"enum": [*FAMILIES]})
    offset: float
    slope: float
    limits: tuple[float, float] | None = Field(description="What the outcome can be, where it is bounded.")
    least: float | None = Field(None, description="The least that it can be, where it is bounded only below.")

    @classmethod
    def of(cls, family: Family, observed: Floats, spec: TreatmentSpec) -> Self:
        """From the outcomes that censoring does not hide."""
        if len(observed) == 0 or observed.min() == observed.max():
            message = f'Every patient has the same outcome in column "{spec.outcome}", so there is nothing to learn.'
            remedy = "Check `event` and `horizon`." if spec.time else "Check `outcome` and `event`."
            raise InputError(f"{message} {remedy}", field="outcome", column=spec.outcome)
        return cls(type=family.name, **family.standardise(observed, spec)._asdict())

    @field_validator("type")
    @classmethod
    def _is_a_family(cls, name: str) -> str:
        if name not in FAMILIES:
            raise ValueError("this is not an outcome family")
        return name

    @property
    def family(self) -> Family:
        return FAMILIES[self.type]

    @property
    def link(self) -> Link:
        return self.family.link.facing(self.slope)

    @property
    def bounds(self) -> tuple[float, float] | None:
        """`limits`, or from `least` to infinity."""
        return self.limits if self.least is None else (self.least, np.inf)

    @property
    def unit(self) -> float:
        """One unit of utility, on the outcome's own scale."""
        return abs(self.slope)

    def cost(self, thresholds: list[float]) -> Floats:
        """As `Trial.cost`, from each arm's threshold."""
        return np.array([threshold / self.unit for threshold in thresholds])

    def natural[Amount: (float, Floats)](self, outcome: Amount) -> Amount:
        return self.offset + self.slope * outcome

    def standard(self, natural: Floats) -> Floats:
        return (natural - self.offset) / self.slope

    def from_another_trial(self, other: OutcomeScale, outcome: Floats) -> Floats:
        """A utility on the `other` scale, on this one. The two trials may count the outcome in opposite directions."""
        signed = other.family.origin(other.offset, other.slope) + other.unit * outcome
        return (signed - self.family.origin(self.offset, self.slope)) / self.unit
