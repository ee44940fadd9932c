"""The parts of FHIR R4 resources that we read. Other elements are passed over."""

import calendar
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, time, tzinfo
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

_DATE = re.compile(r"(\d{4})(?:-(\d\d)(?:-(\d\d))?)?", re.ASCII)
_TIME = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)


@dataclass(frozen=True)
class TimeSpan:
    """The first and last moments that a date may mean: "2024-03" is any time in that month."""

    first: datetime
    last: datetime


def span_of(text: str | None, zone: tzinfo | None) -> TimeSpan | None:
    """None unless it is a FHIR date, dateTime or instant. One without a time is taken to be in `zone`."""
    try:
        if text and _TIME.fullmatch(text):
            moment = datetime.fromisoformat(text)
            return TimeSpan(moment, moment)
        if parts := _DATE.fullmatch(text or ""):
            year, month, day = parts.groups()
            first = datetime(int(year), int(month or 1), int(day or 1), tzinfo=zone)
            last_month = int(month or 12)
            last = first.replace(month=last_month, day=int(day or calendar.monthrange(first.year, last_month)[1]))
            return TimeSpan(first, datetime.combine(last, time.max, zone))
    except ValueError:
        pass
    return None


def span_of_all(texts: Sequence[str], zone: tzinfo | None) -> TimeSpan | None:
    """From the first of these dates to the last. None unless there are some, and all are valid."""
    spans = [span for text in texts if (span := span_of(text, zone))]
    if not spans or len(spans) < len(texts):
        return None
    return TimeSpan(min(span.first for span in spans), max(span.last for span in spans))


class Element(BaseModel):
    # Strict, so that neither true nor "5" passes for a number.
    model_config = ConfigDict(alias_generator=to_camel, strict=True, allow_inf_nan=False)


class Coding(Element):
    system: str = ""
    code: str = ""
    display: str = ""


class Concept(Element):
    coding: list[Coding] = []
    text: str = ""

    @property
    def words(self) -> str:
        return self.text or " ".join(coding.display for coding in self.coding).strip()

    @property
    def tokens(self) -> set[str]:
        return {f"{coding.system}|{coding.code}" for coding in self.coding}

    @property
    def codes(self) -> set[str]:
        return {coding.code for coding in self.coding}


class Quantity(Element):
    value: float | None = None
    comparator: str | None = None
    unit: str | None = None
    system: str | None = None
    code: str | None = None


class Period(Element):
    start: str | None = None
    end: str | None = None


class FhirReference(Element):
    reference: str = ""


class Modifiable(Element):
    # FHIR forbids using an element with one of these that is not understood: it may reverse the meaning.
    modifier_extension: list[Any] = []
    implicit_rules: str | None = None

    @property
    def is_modified(self) -> bool:
        return bool(self.modifier_extension or self.implicit_rules)


class PatientLink(Element):
    type: str = ""


class Patient(Modifiable):
    resource_type: Literal["Patient"]
    id: str | None = None
    active: bool = True
    link: list[PatientLink] = []
    gender: str | None = None
    birth_date: str | None = None
    deceased_boolean: bool | None = None
    deceased_date_time: str | None = None
    # Where FHIR puts an extension, such as a data-absent reason, that may stand in for the value.
    about_deceased_boolean: Any = Field(None, alias="_deceasedBoolean")
    about_deceased_date_time: Any = Field(None, alias="_deceasedDateTime")


class Coded(Modifiable):
    code: Concept = Concept()


class ObservationValue(Coded):
    """An Observation's value, or that of one of its components."""

    value_quantity: Quantity | None = None
    value_integer: int | None = Field(None, ge=-(2**31), lt=2**31)
    value_codeable_concept: Concept | None = None
    value_boolean: bool | None = None
    value_string: str | None = None
    data_absent_reason: Concept | None = None


class Observation(ObservationValue):
    subject: FhirReference = FhirReference()
    # Set when the result is about someone or something else, such as a fetus or a donor.
    focus: list[Any] = []
    status: str = ""
    effective_date_time: str | None = None
    effective_instant: str | None = None
    effective_period: Period = Period()
    component: list[ObservationValue] = []

    def dates(self) -> list[str]:
        period = self.effective_period
        return [text for text in (self.effective_date_time, self.effective_instant, period.start, period.end) if text]

    def span(self, zone: tzinfo | None) -> TimeSpan | None:
        return span_of_all(self.dates(), zone)


class FhirCondition(Coded):
    subject: FhirReference = FhirReference()
    clinical_status: Concept | None = None
    verification_status: Concept | None = None
    onset_date_time: str | None = None
    onset_period: Period = Period()
    onset_age: Any = None
    onset_range: Any = None
    onset_string: str | None = None
    recorded_date: str | None = None
    abatement_date_time: str | None = None
    abatement_period: Period | None = None
    abatement_age: Any = None
    abatement_range: Any = None
    abatement_string: str | None = None

    def onset_dates(self) -> list[str]:
        """Empty for a period with no start, which may have begun at any time."""
        period = self.onset_period
        return [text for text in (self.onset_date_time, period.start, period.start and period.end) if text]

    def has_onset(self) -> bool:
        undated = self.onset_period.end, self.onset_age, self.onset_range, self.onset_string
        return bool(self.onset_dates()) or any(part is not None for part in undated)

    def has_abatement(self) -> bool:
        dated = self.abatement_date_time, self.abatement_period
        return any(
            part is not None for part in (*dated, self.abatement_age, self.abatement_range, self.abatement_string)
        )

    def ended_before(self, now: datetime) -> bool:
        """True only where a date shows it."""
        period = self.abatement_period or Period()
        end = span_of(self.abatement_date_time or period.end, now.tzinfo)
        return end is not None and end.last <= now


class Issue(Element):
    severity: str = "error"
    code: str = ""
    details: Concept = Concept()
    diagnostics: str = ""


class OperationOutcome(Element):
    issue: list[Issue] = []


class BundleLink(Element):
    relation: str = ""


class BundleEntry(Element):
    resource: dict[str, Any] = {}


class Bundle(Element):
    resource_type: Literal["Bundle"]
    type: Literal["searchset", "collection"] = "searchset"
    total: int = 0
    link: list[BundleLink] = []
    entry: list[BundleEntry] = []

    def resources(self, kind: str) -> list[dict[str, Any]]:
        return [entry.resource for entry in self.entry if entry.resource.get("resourceType") == kind]
