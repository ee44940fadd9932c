"""From a record to markers. Whatever is in doubt is Unknown: nothing is guessed, and no mean stands in."""

import re
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise

from rxrule.report.wording import listed
from rxrule.service.cds.binding import (
    REPORTED,
    Diagnosis,
    FromAge,
    FromCoded,
    FromCondition,
    FromQuantity,
    FromSex,
    Level,
    MarkerSource,
    Population,
)
from rxrule.service.cds.fhir import Condition, Observation, ObservationValue, Quantity, span_of
from rxrule.service.cds.record import Record
from rxrule.trial.cells import label

_UCUM = "http://unitsofmeasure.org"
# How far ahead of ours the clock of a laboratory may be.
_CLOCK_SKEW = timedelta(minutes=5)
_CURRENT, _PAST = {"active", "recurrence", "relapse"}, {"inactive", "remission", "resolved"}
# Any other status that is not in REPORTED, or none, leaves open whether the result is final.
_NOT_FINAL = {"registered", "preliminary", "cancelled", "entered-in-error"}
_PART_ONLY = "the health record sent only part of its results"


@dataclass(frozen=True)
class MarkerReading:
    value: Level
    # What the record said and what was made of it, for the clinician to check.
    shown: str


@dataclass(frozen=True)
class Unknown:
    name: str
    reason: str


def _taken_as(value: Level, said: str) -> MarkerReading:
    return MarkerReading(value, said if said == label(value) else f"{said}, taken as {label(value)}")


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
                    return _taken_as(value, gender)
            return Unknown(source.name, f"it is not recorded as {listed(list(source.values), 'or')}")
        case FromCondition():
            has = _has(record, source)
            if isinstance(has, Unknown):
                return has
            if has:
                return _taken_as(source.present, "on record")
            return _taken_as(source.absent, "not on record" if source.ever else "not on record as a current condition")
        case _:
            return _latest(record, source)


def doubts_about(record: Record, patients: Population) -> list[Unknown] | None:
    """What stands in the way of saying that the model is for this patient, or None if it is surely not."""
    patient = record.patient
    if patient and (patient.deceased_boolean or patient.deceased_date_time is not None):
        return None
    met: list[bool | Unknown] = [patient is not None or Unknown("Patient", "the health record sent no such patient")]
    met += [_has(record, diagnosis) for diagnosis in patients.having]
    for diagnosis in patients.not_having:
        has = _has(record, diagnosis)
        met.append(has if isinstance(has, Unknown) else not has)
    if patients.sex:
        gender = patient.gender if patient else None
        known = gender in ("female", "male")
        met.append(gender == patients.sex if known else Unknown("Sex", "it is not recorded as female or male"))
    if patients.min_age or patients.max_age is not None:
        ages = _ages(record, "years")
        fits = {age >= patients.min_age and (patients.max_age is None or age <= patients.max_age) for age in ages or ()}
        met.append(fits.pop() if len(fits) == 1 else _no_age("Age", ages))
    return None if False in met else [doubt for doubt in met if isinstance(doubt, Unknown)]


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


def _has(record: Record, diagnosis: Diagnosis) -> bool | Unknown:
    found = record.found[diagnosis.query]
    answers = {
        _counts(record, condition, diagnosis.ever)
        for condition in found.conditions
        if condition.code.tokens & {*diagnosis.codes}
    }
    if True in answers:
        return True
    if None in answers:
        return Unknown(
            diagnosis.name,
            f"it is on record, but not as confirmed{'' if diagnosis.ever else ' and current'} for this patient",
        )
    if found.paged or found.gaps:
        return Unknown(diagnosis.name, _PART_ONLY)
    if any(record.owns(condition.subject) is not False and not _is_coded(condition) for condition in found.conditions):
        return Unknown(diagnosis.name, "the search for it found a condition with no code")
    return False


def _is_coded(condition: Condition) -> bool:
    return any(coding.system and coding.code for coding in condition.code.coding)


def _clinical_status(condition: Condition, now: datetime) -> set[str]:
    """A condition's clinical status, allowing for its abatement. Empty where that leaves it open."""
    stated = condition.clinical_status.codes if condition.clinical_status else None
    if not condition.has_abatement():
        return _CURRENT if stated is None else stated
    if stated is None:
        return _PAST if condition.ended_before(now) else set()
    # An abatement contradicts "active", but may have come before a recurrence or a relapse.
    return stated - {"active"}


def _counts(record: Record, condition: Condition, ever: bool) -> bool | None:
    """Whether a condition shows that the patient has the diagnosis, or None if it leaves that open."""
    owned = record.owns(condition.subject)
    verification = condition.verification_status.codes if condition.verification_status else {"confirmed"}
    clinical = _clinical_status(condition, record.now)
    if owned is False or verification & {"refuted", "entered-in-error"} or (clinical & _PAST and not ever):
        return False
    sure = owned and "confirmed" in verification and (ever or clinical & _CURRENT) and not condition.modifier_extension
    return True if sure else None


def _latest(record: Record, source: FromQuantity | FromCoded) -> MarkerReading | Unknown:
    """Read the latest result. If it cannot be used, an older one never stands in for it."""
    found, now = record.found[source.query], record.now
    reported = [
        (observation.span(now.tzinfo), observation)
        for observation in found.observations
        if observation.code.tokens & {*source.codes}
        and observation.status not in _NOT_FINAL
        and record.owns(observation.subject) is not False
        and not observation.focus
    ]
    dated = [(span, observation) for span, observation in reported if span and span.first <= now + _CLOCK_SKEW]
    newest_first = all(later.last >= earlier.first for (later, _), (earlier, _) in pairwise(dated))
    # A first page holds the latest result only if it is sorted as we asked.
    if found.gaps or (found.paged and not (dated and newest_first)):
        return Unknown(source.name, _PART_ONLY)
    if any(span is None for span, _ in reported):
        return Unknown(source.name, "a result has no valid date, so the latest is not known")
    if not dated:
        return Unknown(source.name, "its result is dated in the future" if reported else "no final result is on record")

    span, latest = max(dated, key=lambda pair: pair[0].first)
    if span.first < datetime.combine(now.date(), time.min, now.tzinfo) - timedelta(days=source.max_age_days):
        limit = f"{source.max_age_days:,} day{'s' * (source.max_age_days != 1)}"
        return Unknown(source.name, f"the latest result, of {_when(latest)}, is not known to be within {limit}")
    # Any result that overlaps it in time may be the later one.
    readings = [_reading(record, observation, source) for other, observation in dated if other.last >= span.first]
    for reading in readings:
        if isinstance(reading, Unknown):
            return reading
    if len({reading.value for reading in readings if isinstance(reading, MarkerReading)}) > 1:
        return Unknown(source.name, "its latest results differ, and their dates do not say which came last")
    return _reading(record, latest, source)


def _when(observation: Observation) -> str:
    return observation.dates()[0][:10]


def _reading(record: Record, observation: Observation, source: FromQuantity | FromCoded) -> MarkerReading | Unknown:
    results: list[ObservationValue] = [observation]
    if source.component:
        results = [part for part in observation.component if source.component in part.code.tokens]
    outcome: MarkerReading | str
    if not record.owns(observation.subject):
        outcome = "does not say that it is this patient's"
    elif observation.status not in REPORTED:
        outcome = "does not say that it is final"
    elif len(results) != 1:
        outcome = "does not have the component exactly once"
    elif observation.modifier_extension or results[0].modifier_extension:
        outcome = "has an extension that may change its meaning"
    elif results[0].data_absent_reason:
        outcome = "has no value"
    else:
        outcome = _number(results[0], source) if isinstance(source, FromQuantity) else _level(results[0], source)
    if isinstance(outcome, str):
        return Unknown(source.name, f"the latest result, of {_when(observation)}, {outcome}")
    return MarkerReading(outcome.value, f"{outcome.shown} ({_when(observation)})")


def _spelling(unit: str) -> str:
    """Spell a UCUM code and its usual print alike: mm[Hg] and mmHg, ug/L and µg/l, 10*9 and 10^9."""
    plain = unit.casefold().replace("\N{GREEK SMALL LETTER MU}", "u").replace("^", "*").replace("²", "2")
    return re.sub(r"[\s\[\]{}]", "", plain)


def _number(result: ObservationValue, source: FromQuantity) -> MarkerReading | str:
    """The reading, or what is wrong with the result."""
    quantity = result.value_quantity or Quantity()
    value = quantity.value if result.value_quantity else result.value_integer
    if value is None:
        return "has no number"
    if quantity.comparator is not None:
        return "is a limit, not a number"
    unit = quantity.code or quantity.unit or "1"
    if quantity.code and quantity.system not in (None, _UCUM):
        unit = f"{quantity.system}|{unit}"
    conversion = source.units.get(unit)
    if conversion is None:
        given = "has no unit" if unit == "1" else f"is in {unit[:60]}"
        return f"{given}, and this service accepts only {listed(list(source.units), 'or')}"
    if quantity.code and quantity.unit:
        alike = _spelling(quantity.unit) == _spelling(quantity.code)
        if source.units.get(quantity.unit, conversion if alike else None) != conversion:
            return f"may name two different units, {quantity.code[:60]} and {quantity.unit[:60]}"
    # Rounded, or 2.3 cm would fall just below a cut at 23 mm.
    converted = float(f"{value * conversion.factor + conversion.offset:.12g}")
    said = f"{value:.12g}" + ("" if unit == "1" else f" {quantity.code or unit}")
    return MarkerReading(converted, said) if converted == value else _taken_as(converted, said)


def _level(result: ObservationValue, source: FromCoded) -> MarkerReading | str:
    """The reading, or what is wrong with the result."""
    given = result.value_codeable_concept.tokens if result.value_codeable_concept else set()
    given |= {str(value).lower() for value in (result.value_boolean, result.value_integer) if value is not None}
    given |= {result.value_string} if result.value_string else set()
    matches = {source.values[token]: token for token in sorted(given) if token in source.values}
    if len(matches) != 1:
        return "has codes that contradict each other" if matches else "has no value that this service knows"
    value, token = matches.popitem()
    return _taken_as(value, token.rpartition("|")[2])
