"""Whether a patient has a diagnosis: confirmed, current, and as recent as the binding asks."""

import re
from dataclasses import dataclass
from datetime import datetime

from rxrule.report.wording import listed
from rxrule.service.cds.binding import Diagnosis
from rxrule.service.cds.fhir import FhirCondition, span_of, span_of_all
from rxrule.service.cds.findings import PART_ONLY, Unknown, in_days
from rxrule.service.cds.record import Record

_CURRENT, _PAST = {"active", "recurrence", "relapse"}, {"inactive", "remission", "resolved"}
# Code systems that only say why there is no code.
_NO_CODE = ("/data-absent-reason", "/v3-NullFlavor")
# Two problems that share only such a word are not alike.
_GENERAL_WORDS = {"a", "acute", "and", "chronic", "disease", "history", "in", "of", "or", "the", "type", "with"}
# So that "diabetic" is like "diabetes".
_STEM_LETTERS = 5
_MOST_LETTERS_QUOTED = 120


@dataclass(frozen=True)
class Presence:
    present: bool
    # What the record said, for the clinician to check.
    shown: str


def presence_of(record: Record, diagnosis: Diagnosis, *, only_if_seen: bool = False) -> Presence | Unknown:
    """`only_if_seen` is for a diagnosis without which there is no card, so that its absence advises nothing.

    What the record keeps from us is then no reason for doubt, which would put a card on every chart in the hospital.
    """
    found = record.found[diagnosis.query]
    judged = [(condition, _counts(record, condition, diagnosis)) for condition in found.conditions]
    matches = [(condition, counts) for condition, counts in judged if condition.code.tokens & {*diagnosis.codes}]
    if sure := [condition for condition, counts in matches if counts is True]:
        return Presence(True, f"on record ({_dated(max(sure, key=_recency))})")
    for condition, counts in matches:
        if isinstance(counts, str):
            return Unknown(diagnosis.name, f"it is on record ({_dated(condition)}), but {counts}")
    if found.paged or found.gaps:
        return Unknown(diagnosis.name, PART_ONLY)
    uncoded = [condition.code.words for condition, counts in judged if counts and not _is_coded(condition)]
    for words in uncoded:
        if _stems(words) & _stems(diagnosis.name):
            return Unknown(diagnosis.name, f"a problem with no code may be it: {_quoted(words)}")
    if "" in uncoded and not only_if_seen:
        return Unknown(diagnosis.name, "a problem on record has neither a code nor a name")
    if found.withheld and not only_if_seen:
        said = listed([_quoted(words) for words in dict.fromkeys(found.withheld) if words], most=3)
        return Unknown(diagnosis.name, f"the health record withheld some conditions{said and f' ({said})'}")
    return Presence(False, _absent(diagnosis))


def unread_problems(record: Record) -> list[str]:
    """The names of this patient's problems that have no code. Only a clinician can tell what they are."""
    conditions = (condition for found in record.found.values() for condition in found.conditions)
    unread = (each for each in conditions if not _is_coded(each) and not _is_void(record, each) and each.code.words)
    return list(dict.fromkeys(_quoted(condition.code.words) for condition in unread))


def _absent(diagnosis: Diagnosis) -> str:
    words = "not on record" if diagnosis.ever else "not on record as a current condition"
    days = diagnosis.max_age_days
    return f"{words} with an onset within {in_days(days)}" if isinstance(days, int) else words


def _quoted(words: str) -> str:
    return f'"{words[:_MOST_LETTERS_QUOTED]}"'


def _stems(words: str) -> set[str]:
    return {word[:_STEM_LETTERS] for word in re.findall(r"[^\W\d_]+", words.casefold()) if word not in _GENERAL_WORDS}


def _is_coded(condition: FhirCondition) -> bool:
    return any(each.system and each.code and not each.system.endswith(_NO_CODE) for each in condition.code.coding)


def _recency(condition: FhirCondition) -> str:
    return (condition.onset_dates() or [condition.recorded_date or ""])[0]


def _dated(condition: FhirCondition) -> str:
    if onset := condition.onset_dates():
        return f"onset {onset[0][:10]}"
    return f"recorded {condition.recorded_date[:10]}" if condition.recorded_date else "no date"


def _verification(condition: FhirCondition) -> set[str]:
    return condition.verification_status.codes if condition.verification_status else {"confirmed"}


def _is_void(record: Record, condition: FhirCondition) -> bool:
    return record.owns(condition.subject) is False or bool(_verification(condition) & {"refuted", "entered-in-error"})


def _clinical_status(condition: FhirCondition, now: datetime) -> set[str] | None:
    """Allowing for an abatement. Empty where that leaves it open, and None where nothing is said."""
    stated = condition.clinical_status.codes if condition.clinical_status else None
    if not condition.has_abatement():
        return stated
    if stated is None:
        return _PAST if condition.ended_before(now) else set()
    # An abatement contradicts "active", but may have come before a recurrence or a relapse.
    return stated - {"active"}


def _counts(record: Record, condition: FhirCondition, diagnosis: Diagnosis) -> bool | str:
    """Whether a condition shows that the patient has the diagnosis, or else why it leaves that open."""
    if condition.is_modified and record.owns(condition.subject) is not False:
        return "it has an extension that may change its meaning"
    clinical, recent = _clinical_status(condition, record.now), _is_recent(record, condition, diagnosis)
    if _is_void(record, condition) or (_PAST & (clinical or set()) and not diagnosis.ever) or recent is False:
        return False
    if not record.owns(condition.subject) or "confirmed" not in _verification(condition):
        return "not as confirmed for this patient"
    # An encounter's diagnosis need have no status, and never gains one. Only its date can show that it still holds.
    current = diagnosis.max_age_days != "any" if clinical is None else bool(clinical & _CURRENT)
    return recent if current or diagnosis.ever else "not as a current condition"


def _is_recent(record: Record, condition: FhirCondition, diagnosis: Diagnosis) -> bool | str:
    """Whether it began within the binding's limit, or else why that is open."""
    if diagnosis.lacks_age_limit:
        return "this service does not say how old it may be. Its administrator must set that"
    days, zone = diagnosis.max_age_days, record.now.tzinfo
    onset, recorded = span_of_all(condition.onset_dates(), zone), span_of(condition.recorded_date, zone)
    if diagnosis.or_recorded and not condition.has_onset():
        onset = recorded
    if onset and onset.first > record.latest_time:
        return "it is dated in the future"
    if not isinstance(days, int):
        return True
    limit = record.start_of_day(days)
    if onset and onset.first >= limit:
        return True
    # Nothing is recorded before it begins, so an old entry is an old diagnosis. A new entry may be one too.
    latest = onset or recorded
    # The onset is that of the first episode, and does not date a later one.
    came_back = condition.clinical_status and condition.clinical_status.codes & {"recurrence", "relapse"}
    if latest and latest.last < limit and not came_back:
        return False
    return f"it is not known to have begun within {in_days(days)}"
