"""The latest result of a measurement. If it cannot be used, an older one never stands in for it."""

from itertools import pairwise

from rxrule.report.wording import listed
from rxrule.service.cds.binding import REPORTED, FromCoded, FromQuantity
from rxrule.service.cds.fhir import Observation, ObservationValue, Quantity
from rxrule.service.cds.findings import PART_ONLY, MarkerReading, Unknown, in_days, taken_as
from rxrule.service.cds.record import Record

_UCUM = "http://unitsofmeasure.org"
# Any other status that is not in REPORTED, or none, leaves open whether the result is final.
_NOT_FINAL = {"registered", "preliminary", "cancelled", "entered-in-error"}


def latest_result(record: Record, source: FromQuantity | FromCoded) -> MarkerReading | Unknown:
    found, now = record.found[source.query], record.now
    reported = [
        (observation.span(now.tzinfo), observation)
        for observation in found.observations
        if observation.code.tokens & {*source.codes, *source.all_panels}
        and observation.status not in _NOT_FINAL
        and record.owns(observation.subject) is not False
        and not observation.focus
    ]
    dated = [(span, observation) for span, observation in reported if span and span.first <= record.latest_time]
    # A first page holds the latest result only if the binding vouches for that, or it is sorted as we asked.
    in_order = all(later.last >= earlier.first for (later, _), (earlier, _) in pairwise(dated))
    newest_first = record.newest_page_first or (in_order and source.query.values_of("_sort") == ["-date"])
    if found.gaps or (found.paged and not (dated and newest_first)) or (found.withheld and not reported):
        return Unknown(source.name, PART_ONLY)
    if any(span is None for span, _ in reported):
        return Unknown(source.name, "a result has no valid date, so the latest is not known")
    if not dated:
        return Unknown(source.name, "its result is dated in the future" if reported else "no final result is on record")

    span, latest = max(dated, key=lambda pair: pair[0].first)
    if span.first < record.start_of_day(source.max_age_days):
        limit = in_days(source.max_age_days)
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


def _parts(observation: Observation, source: FromQuantity | FromCoded) -> list[ObservationValue]:
    """Where the value is: in a component, or in the observation itself."""
    wanted = {source.component} if source.component else {*source.codes}
    parts = [part for part in observation.component if part.code.tokens & wanted]
    if parts or source.component or not observation.code.tokens & wanted:
        return parts
    return [observation]


def _reading(record: Record, observation: Observation, source: FromQuantity | FromCoded) -> MarkerReading | Unknown:
    results = _parts(observation, source)
    outcome: MarkerReading | str
    if not record.owns(observation.subject):
        outcome = "does not say that it is this patient's"
    elif observation.status not in REPORTED:
        outcome = "does not say that it is final"
    elif len(results) != 1:
        outcome = "does not have the component exactly once"
    elif observation.is_modified or results[0].is_modified:
        outcome = "has an extension that may change its meaning"
    elif results[0].data_absent_reason:
        outcome = "has no value"
    else:
        outcome = _number(results[0], source) if isinstance(source, FromQuantity) else _level(results[0], source)
    if isinstance(outcome, str):
        return Unknown(source.name, f"the latest result, of {_when(observation)}, {outcome}")
    return MarkerReading(outcome.value, f"{outcome.shown} ({_when(observation)})")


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
    # The code is for programs and the text for people, so the text matters only where it is another accepted unit.
    if quantity.unit and source.units.get(quantity.unit, conversion) != conversion:
        return f"names two different units, {unit[:60]} and {quantity.unit}"
    # Rounded, or 2.3 cm would fall just below a cut at 23 mm.
    converted = float(f"{value * conversion.factor + conversion.offset:.12g}")
    said = f"{value:.12g}" + ("" if unit == "1" else f" {quantity.code or unit}")
    return MarkerReading(converted, said) if converted == value else taken_as(converted, said)


def _level(result: ObservationValue, source: FromCoded) -> MarkerReading | str:
    """The reading, or what is wrong with the result."""
    given = result.value_codeable_concept.tokens if result.value_codeable_concept else set()
    given |= {str(value).lower() for value in (result.value_boolean, result.value_integer) if value is not None}
    given |= {result.value_string} if result.value_string else set()
    matches = {source.values[token]: token for token in sorted(given) if token in source.values}
    if len(matches) != 1:
        return "has codes that contradict each other" if matches else "has no value that this service knows"
    value, token = matches.popitem()
    return taken_as(value, token.rpartition("|")[2])
