"""A binding: where in a FHIR R4 record each of a model's markers is found, and which patients the model is for."""

import re
from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated, Any, Literal, Self
from urllib.parse import quote

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt, StringConstraints, model_validator

from rxrule.diagnostic.model import StoredScore
from rxrule.errors import InputError
from rxrule.fitting.loading import AnyModel
from rxrule.trial.cells import label, quoted
from rxrule.trial.markers import CategoricalMarker, Marker
from rxrule.trial.spec import Follow

REPORTED = ("final", "amended", "corrected")
_OLDEST_YEARS = 130

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=120)]
# Without the characters that mean something in a FHIR search.
Code = Annotated[str, StringConstraints(pattern=r"^[^\s|,$\\]+\|[^\s|,$\\]+$", max_length=300)]
FhirCodes = Annotated[list[Code], Field(min_length=1, max_length=200, description="Any of these, each as SYSTEM|CODE.")]
Gender = Literal["female", "male", "other", "unknown"]
Level = str | StrictInt | StrictFloat


@dataclass(frozen=True)
class Query:
    """A prefetch key and its template."""

    key: str
    template: str


PATIENT = Query("patient", "Patient/{{context.patientId}}")


def _search(resource: str, codes: list[str], more: str = "") -> Query:
    tokens = ",".join(quote(code, safe=":/|") for code in codes)
    template = f"{resource}?patient={{{{context.patientId}}}}&code={tokens}{more}"
    # The key changes with the query. Otherwise a client that kept an old template would make a condition look absent.
    first = re.sub(r"[^A-Za-z0-9]", "-", codes[0].partition("|")[2])[:20]
    return Query(f"{resource.lower()}-{first}-{sha256(template.encode()).hexdigest()[:8]}", template)


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Diagnosis(Part):
    name: Text = Field(description="What a card calls it.")
    codes: FhirCodes
    ever: bool = Field(False, description="Count it also when it is inactive, in remission or resolved.")

    @property
    def query(self) -> Query:
        return _search("Condition", self.codes)


class FromCondition(Diagnosis):
    source: Literal["condition"]
    present: Level = Field(description="The marker's value for a patient who has it.")
    absent: Level


class FromPatient(Part):
    @property
    def query(self) -> Query:
        return PATIENT


class FromAge(FromPatient):
    source: Literal["age"]
    name: Text = "Age"
    unit: Literal["years", "months", "days"] = Field("years", description="The trial's unit. Completed ones count.")


class FromSex(FromPatient):
    source: Literal["sex"]
    name: Text = "Sex"
    values: dict[Gender, Level] = Field(min_length=1, description="The marker's value for each Patient.gender.")


class FromObservation(Part):
    name: Text = Field(description="What a card calls it.")
    codes: FhirCodes
    component: Code | None = Field(None, description="The part of a panel to read, such as systolic pressure.")
    max_age_days: int = Field(ge=0, le=365 * _OLDEST_YEARS, description="An older result is not used.")

    @property
    def query(self) -> Query:
        # More than one result, since the first may be dated in the future or tie with the next.
        return _search("Observation", self.codes, f"&status={','.join(REPORTED)}&_sort=-date&_count=20")


class Conversion(Part):
    """The marker is the value × `factor` + `offset`."""

    factor: float = Field(1, gt=0)
    offset: float = 0


class FromQuantity(FromObservation):
    source: Literal["quantity"]
    units: dict[Text, Conversion] = Field(min_length=1, description='The UCUM codes to accept; "1" for no unit.')


class FromCoded(FromObservation):
    source: Literal["coded"]
    values: dict[str, Level] = Field(
        min_length=1, description="The marker's value for each result: SYSTEM|CODE, true, false, an integer or text."
    )


MarkerSource = Annotated[FromAge | FromSex | FromQuantity | FromCoded | FromCondition, Field(discriminator="source")]


class Population(Part):
    """A patient must meet all of these. Others get no card."""

    having: list[Diagnosis] = Field([], max_length=50)
    not_having: list[Diagnosis] = Field([], max_length=50)
    min_age: int = Field(0, ge=0, le=_OLDEST_YEARS, description="In completed years.")
    max_age: int | None = Field(None, ge=0, le=_OLDEST_YEARS)
    sex: Literal["female", "male"] | None = None

    @model_validator(mode="after")
    def _can_be_met(self) -> Self:
        if self.max_age is not None and self.max_age < self.min_age:
            raise ValueError("`max_age` is below `min_age`")
        return self


class Binding(Part):
    model: Text = Field(description="A model's id, or an alias.")
    title: Text
    patients: Population = Field(description="Whom the model is for. Required, so that {} for everyone is a choice.")
    markers: dict[str, MarkerSource] = Field(max_length=500, description="Where each of the model's markers is found.")
    follow: Follow | None = Field(None, description="As for /recommend. Left out, the model's spec decides.")

    @property
    def queries(self) -> list[Query]:
        parts: list[Any] = [*self.patients.having, *self.patients.not_having, *self.markers.values()]
        return list(dict.fromkeys([PATIENT, *(part.query for part in parts)]))

    def for_model(self, model: AnyModel) -> Binding:
        """A copy with only the markers that the model uses. Raises InputError unless it fits the model's markers."""
        if self.follow and isinstance(model, StoredScore):
            raise InputError("A diagnostic score recommends no arm. Remove `follow`.", field="follow")
        used = [marker.name for marker in model.card.markers]
        # A score uses only some of its candidates, and the next model under an alias may use others.
        known = model.card.spec.markers if isinstance(model, StoredScore) else used
        for name in self.markers:
            if name not in known:
                message = f"{quoted([name])} is not a marker of this model. Its markers are {quoted(used, 30)}."
                raise InputError(message, field=f"markers.{name}")
        if unbound := [name for name in used if name not in self.markers]:
            raise InputError(f"The model needs {quoted(unbound, 30)}. Bind each under `markers`.", field="markers")
        for marker in model.card.markers:
            if fault := _misfit(marker, self.markers[marker.name], self.patients):
                raise InputError(f'"{marker.name}" {fault}', field=f"markers.{marker.name}")
        return self.model_copy(update={"markers": {name: self.markers[name] for name in used}})


def _misfit(marker: Marker, source: MarkerSource, patients: Population) -> str | None:
    """What is wrong with reading the marker from this source, and what to do."""
    if isinstance(source, FromAge | FromQuantity):
        if isinstance(marker, CategoricalMarker):
            return f'has the levels {quoted(marker.levels)}, but "{source.source}" gives a number. Use another source.'
        if isinstance(source, FromAge) and source.unit == "years" and marker.range[1] > _OLDEST_YEARS:
            return f"reaches {marker.range[1]:g} in the trial, so it is not an age in years. Set `unit`."
        return None

    values = [source.present, source.absent] if isinstance(source, FromCondition) else list(source.values.values())
    given = {label(value) for value in values}
    if isinstance(marker, CategoricalMarker):
        if foreign := sorted(given - set(marker.levels)):
            return f"has no level {quoted(foreign)}. Its levels are {quoted(marker.levels, 30)}."
        if not isinstance(source, FromSex) and (unmapped := [level for level in marker.levels if level not in given]):
            return f"has nothing mapped to {quoted(unmapped)}. Map a value to each of its levels."
    elif marker.two_codes and not set(values) <= set(marker.range):
        return f"is {marker.range[0]:g} or {marker.range[1]:g}. Map each value to one of those numbers."
    elif any(isinstance(value, str) or not marker.range[0] <= value <= marker.range[1] for value in values):
        return f"is a number from {marker.range[0]:g} to {marker.range[1]:g}. Map each value to such a number."
    if isinstance(source, FromSex) and not ({patients.sex} if patients.sex else {"female", "male"}) <= {*source.values}:
        return "lacks a value for a sex that the model is for. Map it under `values`, or set `patients.sex`."
    if len(values) > 1 and len(given) == 1:
        return "would be the same for every patient. Map it to different values."
    return None
