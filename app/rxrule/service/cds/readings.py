"""From a record to markers. Whatever is in doubt is Unknown: nothing is guessed, and no mean stands in."""

from datetime import date

from rxrule.report.wording import listed
from rxrule.service.cds.binding import FromAge, FromCondition, FromSex, MarkerSource, Population
from rxrule.service.cds.diagnoses import Presence, presence_of, unread_problems
from rxrule.service.cds.fhir import Patient, span_of
from rxrule.service.cds.findings import MarkerReading, Unknown, taken_as
from rxrule.service.cds.observations import latest_result
from rxrule.service.cds.record import Record


def read(record: Record, source: MarkerSource) -> MarkerReading | Unknown:
    match source:
        case FromAge():
            ages = _ages(record, source.unit)
            if ages is None or ages[0] != ages[1]:
                return _no_age(source.name, ages)
            return MarkerReading(ages[0], f"{ages[0]} {source.unit}")
        case FromSex():
            for gender, value in source.values.items():
                if record.patient and record.patient.gender == gender:
                    return taken_as(value, gender)
            return Unknown(source.name, f"it is not recorded as {listed(list(source.values), 'or')}")
        case FromCondition():
            has = presence_of(record, source)
            if isinstance(has, Unknown):
                return has
            return taken_as(source.present if has.present else source.absent, has.shown)
        case _:
            return latest_result(record, source)


def doubts_about(record: Record, patients: Population) -> list[Unknown] | None:
    """What stands in the way of saying that the model is for this patient, or None if it is surely not."""
    patient = record.patient
    if patient and (patient.deceased_boolean or patient.deceased_date_time is not None):
        return None
    fault = _fault_in(patient)
    met: list[bool | Unknown] = [Unknown("Patient", fault) if fault else True]
    for diagnoses, wanted in ((patients.having, True), (patients.not_having, False)):
        for diagnosis in diagnoses:
            has = presence_of(record, diagnosis, only_if_seen=wanted)
            met.append(has if isinstance(has, Unknown) else has.present == wanted)
    if patients.sex:
        gender = patient.gender if patient else None
        known = gender in ("female", "male")
        met.append(gender == patients.sex if known else Unknown("Sex", "it is not recorded as female or male"))
    if patients.min_age or patients.max_age is not None:
        ages = _ages(record, "years")
        fits = {age >= patients.min_age and (patients.max_age is None or age <= patients.max_age) for age in ages or ()}
        met.append(fits.pop() if len(fits) == 1 else _no_age("Age", ages))
    return None if False in met else [doubt for doubt in met if isinstance(doubt, Unknown)]


def criteria_as_read(record: Record, patients: Population) -> list[str]:
    """A line for each diagnosis that settled whether the model is for this patient."""
    found = [(each.name, presence_of(record, each)) for each in (*patients.having, *patients.not_having)]
    return [f"{name}: {has.shown}" for name, has in found if isinstance(has, Presence)]


def not_read(record: Record) -> list[str]:
    """What the record has that may bear on the answer, but that could not be read."""
    notes = []
    if problems := unread_problems(record):
        notes.append(f"Problems with no code were not read: {listed(problems, most=6)}.")
    if any(found.withheld and found.observations for found in record.found.values()):
        notes.append("The health record keeps some kinds of result from this service, so a later one may exist.")
    return notes


def _fault_in(patient: Patient | None) -> str | None:
    """Why the record may not be that of a living patient, as they are now."""
    if patient is None:
        return "the health record sent no such patient"
    if any(link.type in ("replaced-by", "refer") for link in patient.link):
        return "this record was merged into another, or is not the main one"
    if not patient.active:
        return "this record is not in active use"
    if patient.is_modified:
        return "the record has an extension that may change its meaning"
    unstated = patient.deceased_boolean is None and patient.about_deceased_boolean is not None
    if unstated or patient.about_deceased_date_time is not None:
        return "the record has an entry for death, with no value"
    return None


def _ages(record: Record, unit: str) -> tuple[int, int] | None:
    """The least and the most that the patient's age can be."""
    born = span_of(record.patient.birth_date if record.patient else None, record.now.tzinfo)
    today = record.now.date()
    if born is None or born.first.date() > today:
        return None

    def age(birth: date) -> int:
        months = 12 * (today.year - birth.year) + today.month - birth.month - (today.day < birth.day)
        return {"years": months // 12, "months": months, "days": (today - birth).days}[unit]

    return age(min(born.last.date(), today)), age(born.first.date())


def _no_age(name: str, ages: tuple[int, int] | None) -> Unknown:
    return Unknown(name, "the date of birth is incomplete" if ages else "there is no valid date of birth")
