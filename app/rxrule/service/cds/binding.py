"""A binding: where in a FHIR R4 record each of a model's markers is found, and which patients the model is for."""

import re
from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated, ClassVar, Literal, Self
from urllib.parse import parse_qs, quote

from pydantic import BaseModel, ConfigDict, Field, StrictFloat, StrictInt, StringConstraints, model_validator

from rxrule.diagnostic.model import StoredScore
from rxrule.errors import InputError
from rxrule.fitting.loading import AnyModel
from rxrule.trial.cells import label, quoted
from rxrule.trial.markers import CategoricalMarker, Marker
from rxrule.trial.spec import Follow
from rxrule.trial.words import unit_of

REPORTED = ("final", "amended", "corrected")
_OLDEST_YEARS = 130
_LOINC = "http://loinc.org|"
# Records hold systolic and diastolic pressure as components of these panels, which a search for either does not find.
_PRESSURES = {f"{_LOINC}8480-6", f"{_LOINC}8462-4"}
_PRESSURE_PANELS = [f"{_LOINC}85354-9", f"{_LOINC}55284-4"]

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=120)]
# Without the characters that mean something in a FHIR search.
Code = Annotated[str, StringConstraints(pattern=r"^[^\s|,$\\]+\|[^\s|,$\\]+$", max_length=300)]
FhirCodes = Annotated[list[Code], Field(min_length=1, max_length=200, description="Any of these, each as SYSTEM|CODE.")]
Gender = Literal["female", "male", "other", "unknown"]
Level = str | StrictInt | StrictFloat
Days = Annotated[int, Field(ge=0, le=365 * _OLDEST_YEARS)]
Hook = Literal["patient-view", "order-select", "order-sign"]
Key = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]
Template = Annotated[str, StringConstraints(pattern=r"^[!-~]+$", max_length=20_000)]


@dataclass(frozen=True)
class Query:
    """A prefetch key and its template."""

    key: str
    template: str

    @property
    def resource(self) -> str:
        return self.template.partition("?")[0].partition("/")[0]

    def values_of(self, parameter: str) -> list[str]:
        return parse_qs(self.template.partition("?")[2]).get(parameter, [])


PATIENT = Query("patient", "Patient/{{context.patientId}}")


class Part(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Searched(Part):
    """What is found by a FHIR search."""

    resource: ClassVar[str]

    name: Text = Field(description="What a card calls it.")
    codes: FhirCodes
    key: Key | None = Field(None, description="The prefetch key. Left out, it is made from the search.")
    template: Template | None = Field(None, description="The prefetch template, for a server that lacks a parameter.")

    @model_validator(mode="after")
    def _searches_this_patient(self) -> Self:
        if self.template and not (
            self.template.startswith(f"{self.resource}?") and "{{context.patientId}}" in self.template
        ):
            raise ValueError(f"`template` must start with {self.resource}? and hold {{{{context.patientId}}}}")
        return self

    def _query(self, codes: list[str], implied: list[str], more: str = "") -> Query:
        """A key that is not named changes with the binding's search, so that an old template gets 412.

        Otherwise its answer would make a condition look absent. `implied` codes are no part of the key, since keys
        are typed into health records by hand and must outlast a release that implies more.
        """

        def search(codes: list[str]) -> str:
            tokens = ",".join(quote(code, safe=":/|") for code in codes)
            return f"{self.resource}?patient={{{{context.patientId}}}}&code={tokens}{more}"

        # Sources that are given one template share its key, and so one search.
        first = "" if self.template else re.sub(r"[^A-Za-z0-9]", "-", codes[0].partition("|")[2])[:20] + "-"
        digest = sha256((self.template or search(codes)).encode()).hexdigest()[:8]
        template = self.template or search(codes + [code for code in implied if code not in codes])
        return Query(self.key or f"{self.resource.lower()}-{first}{digest}", template)


class Diagnosis(Searched):
    resource = "Condition"

    ever: bool = Field(False, description="Count it also when it is inactive, in remission or resolved.")
    # None only in a binding that was stored before the field existed, or with `ever`.
    max_age_days: Days | Literal["any"] | None = Field(
        None, description='How long ago it may have begun, or "any" for a lasting condition. Required without `ever`.'
    )
    or_recorded: bool = Field(False, description="Where there is no onset, take the date on which it was recorded.")

    @property
    def query(self) -> Query:
        return self._query(self.codes, [])

    @property
    def lacks_age_limit(self) -> bool:
        return self.max_age_days is None and not self.ever

    @model_validator(mode="after")
    def _searches_every_code(self) -> Self:
        for tokens in self.query.values_of("code") if self.template else ():
            if any({code, code.partition("|")[2]}.isdisjoint(tokens.split(",")) for code in self.codes):
                raise ValueError("`template` leaves out one of `codes`, which would look absent. Search all, or none")
        if self.ever and self.query.values_of("clinical-status"):
            raise ValueError("`template` has a clinical-status, so under `ever` a past diagnosis would look absent")
        return self


class FromCondition(Diagnosis):
    source: Literal["condition"]
    present: Level = Field(description="The marker's value for a patient who has it.")
    absent: Level


class FromAge(Part):
    source: Literal["age"]
    name: Text = "Age"
    unit: Literal["years", "months", "days"] = Field("years", description="The trial's unit. Completed ones count.")


class FromSex(Part):
    source: Literal["sex"]
    name: Text = "Sex"
    values: dict[Gender, Level] = Field(min_length=1, description="The marker's value for each Patient.gender.")


class FromObservation(Searched):
    resource = "Observation"

    panels: list[Code] = Field([], max_length=50, description="Panels that may hold one of `codes` as a component.")
    component: Code | None = Field(None, description="Where `codes` are themselves panels, the part to read.")
    max_age_days: Days = Field(description="An older result is not used.")

    @property
    def all_panels(self) -> list[str]:
        return self.panels + (_PRESSURE_PANELS if _PRESSURES & {*self.codes} else [])

    @property
    def query(self) -> Query:
        # More than one result, since the first may be dated in the future or tie with the next.
        more = f"&status={','.join(REPORTED)}&_sort=-date&_count=20"
        return self._query(self.codes + self.panels, self.all_panels, more)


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
    markers: dict[str, MarkerSource] = Field(max_length=500, description="Where each needed marker is found.")
    follow: Follow | None = Field(None, description="As for /recommend. Left out, the model's spec decides.")
    hooks: list[Hook] = Field(["patient-view"], min_length=1, max_length=3)
    orders: list[Code] = Field([], max_length=500, description="Under an order hook, answer only for these, if any.")
    patient_key: Key = Field(PATIENT.key, description="The prefetch key of the Patient.")
    newest_page_first: bool = Field(False, description="Vouch that a first page has the newest results, in any order.")
    harmless_warnings: list[Text] = Field(
        [], max_length=50, description="Pass over a `suppressed` warning that holds one of these texts."
    )

    @property
    def searches(self) -> dict[str, Diagnosis | FromObservation]:
        """By the path to each in the binding."""
        parts = {
            **{f"patients.having.{place}": part for place, part in enumerate(self.patients.having)},
            **{f"patients.not_having.{place}": part for place, part in enumerate(self.patients.not_having)},
            **{f"markers.{name}": part for name, part in self.markers.items()},
        }
        return {path: part for path, part in parts.items() if isinstance(part, Diagnosis | FromObservation)}

    @property
    def queries(self) -> list[Query]:
        patient = Query(self.patient_key, PATIENT.template)
        return list(dict.fromkeys([patient, *(part.query for part in self.searches.values())]))

    def check_for_publishing(self) -> None:
        """Raise InputError for what a new binding may not do. One that is already stored must still open."""
        templates = {self.patient_key: PATIENT.template}
        for path, part in self.searches.items():
            if isinstance(part, Diagnosis) and part.lacks_age_limit:
                raise InputError(
                    f"Say how old a diagnosis of {quoted([part.name])} may be: set `max_age_days` to a number, or to "
                    '"any" for a lasting condition.',
                    field=f"{path}.max_age_days",
                )
            if templates.setdefault(part.query.key, part.query.template) != part.query.template:
                message = f'The prefetch key "{part.query.key}" names two different searches. Give each its own `key`.'
                raise InputError(message, field=f"{path}.key")
        if self.orders and set(self.hooks) == {"patient-view"}:
            raise InputError("`orders` needs order-select or order-sign under `hooks`.", field="hooks")

    def check_for_replacing(self, earlier: Binding) -> None:
        """A client would go on sending the old search under a key that was kept, and a new code would look absent."""
        templates = {query.key: query.template for query in earlier.queries}
        for path, part in self.searches.items():
            if part.key and templates.get(part.key, part.query.template) != part.query.template:
                raise InputError(
                    f'The prefetch key "{part.key}" has named another search, which a health record may still send. '
                    "Give the new search a new `key`.",
                    field=f"{path}.key",
                )

    def for_model(self, model: AnyModel) -> Binding:
        """A copy with only the markers that the model uses. Raises InputError unless it fits the model's markers."""
        if self.follow and isinstance(model, StoredScore):
            raise InputError("A diagnostic score recommends no arm. Remove `follow`.", field="follow")
        # A model may need only some of its markers, and the next one under an alias may need others.
        used, known = model.needed_markers, model.patients.known
        for name in self.markers:
            if name not in known:
                message = f"{quoted([name])} is not a marker of this model. Its markers are {quoted(used, 30)}."
                raise InputError(message, field=f"markers.{name}")
        if unbound := [name for name in used if name not in self.markers]:
            raise InputError(f"The model needs {quoted(unbound, 30)}. Bind each under `markers`.", field="markers")
        for marker in model.patients.markers:
            source, unit = self.markers[marker.name], unit_of(model.card.spec, marker.name)
            if fault := _misfit(marker, source, self.patients) or _in_another_unit(source, unit):
                raise InputError(f'"{marker.name}" {fault}', field=f"markers.{marker.name}")
        return self.model_copy(update={"markers": {name: self.markers[name] for name in used}})


def _in_another_unit(source: MarkerSource, unit: str | None) -> str | None:
    """The trial's `unit` is free text, so only a plain contradiction is found."""
    if isinstance(source, FromAge) and unit in ("years", "months", "days") and unit != source.unit:
        return f"is in {unit} in the trial, not in {source.unit}. Set `unit`."
    if isinstance(source, FromQuantity) and unit and source.units.get(unit, Conversion()) != Conversion():
        return f"is in {unit} in the trial, so a result in {unit} must not be converted. Correct `units`."
    return None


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
