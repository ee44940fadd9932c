"""One patient's record, as a client prefetched it. Nothing is ever fetched from the client's server."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from typing import Any

from pydantic import ValidationError

from rxrule.service.cds.binding import Query
from rxrule.service.cds.fhir import Bundle, FhirCondition, FhirReference, Issue, Observation, OperationOutcome, Patient

_PATIENT_REFERENCE = re.compile(r"(?:(.+)/)?Patient/([^/]+)(?:/_history/[^/]+)?")
# The warnings with which a server says that it did not finish a search.
_UNFINISHED = {"incomplete", "too-costly", "timeout"}
# How far ahead of ours the clock of a laboratory or a ward may be.
_CLOCK_SKEW = timedelta(minutes=5)


class PrefetchError(Exception):
    """Keys that are absent or failed. The messages hold nothing from the record."""

    def __init__(self, faults: Sequence[str]):
        super().__init__(" ".join(faults))
        self.faults = faults


@dataclass(frozen=True)
class SearchResult:
    """The answer to one search."""

    observations: Sequence[Observation] = ()
    conditions: Sequence[FhirCondition] = ()
    # There are further pages.
    paged: bool = False
    # Something is left out, and it may be anything.
    gaps: bool = False
    # What the server said of each kind of record that this client may not see.
    withheld: Sequence[str] = ()


@dataclass(frozen=True)
class Record:
    patient_id: str
    server: str | None
    now: datetime
    patient: Patient | None
    found: Mapping[Query, SearchResult]
    newest_page_first: bool = False

    @property
    def latest_time(self) -> datetime:
        """Anything later is in the future."""
        return self.now + _CLOCK_SKEW

    def start_of_day(self, days_ago: int) -> datetime:
        return datetime.combine(self.now.date(), time.min, self.now.tzinfo) - timedelta(days=days_ago)

    def owns(self, subject: FhirReference) -> bool | None:
        """Whether the subject is this patient, or None if that cannot be told."""
        parts = _PATIENT_REFERENCE.fullmatch(subject.reference)
        if parts and parts[2] != self.patient_id:
            return False
        # The same id on another server may be another person.
        return True if parts and parts[1] in (None, (self.server or "").rstrip("/")) else None


def read_record(
    prefetch: Mapping[str, Any],
    queries: Sequence[Query],
    *,
    patient_id: str,
    server: str | None,
    now: datetime,
    newest_page_first: bool = False,
    harmless_warnings: Sequence[str] = (),
) -> Record:
    patient, found, faults = None, {}, []
    for query in queries:
        try:
            content = _content(prefetch, query.key)
            if query.resource == "Patient":
                patient = _patient(content, patient_id)
            else:
                found[query] = _found(content, query.resource, harmless_warnings)
            continue
        except PrefetchError as error:
            fault = str(error)
        except ValidationError as error:
            where = ".".join(map(str, error.errors()[0]["loc"]))
            fault = f"is not a FHIR R4 {error.title}" + (f" (see {where})" if where else "")
        faults.append(f'The prefetch key "{query.key}" {fault}. Send the answer to {query.template}, or null for none.')
    if faults:
        raise PrefetchError(faults)
    return Record(patient_id, server, now, patient, found, newest_page_first)


def _content(prefetch: Mapping[str, Any], key: str) -> Any:
    if key not in prefetch:
        raise PrefetchError(["is absent"])
    content = prefetch[key]
    if isinstance(content, dict) and content.get("resourceType") == "OperationOutcome":
        raise PrefetchError(["failed"])
    return content


def _patient(content: Any, patient_id: str) -> Patient | None:
    if content is None:
        return None
    patient = Patient.model_validate(content)
    if patient.id not in (None, patient_id):
        raise PrefetchError(["is another patient than context.patientId"])
    return patient


def _found(content: Any, kind: str, harmless: Sequence[str]) -> SearchResult:
    if content is None:
        return SearchResult()
    bundle = Bundle.model_validate(content)
    outcomes, matches = bundle.resources("OperationOutcome"), bundle.resources(kind)
    issues = [issue for outcome in outcomes for issue in OperationOutcome.model_validate(outcome).issue]
    if any(issue.severity not in ("warning", "information") for issue in issues):
        raise PrefetchError(["failed"])
    return SearchResult(
        observations=[Observation.model_validate(match) for match in matches] if kind == "Observation" else (),
        conditions=[FhirCondition.model_validate(match) for match in matches] if kind == "Condition" else (),
        paged=bundle.total > len(matches) or any(link.relation == "next" for link in bundle.link),
        # An entry of another type means that this is not the answer to our search.
        gaps=len(matches) + len(outcomes) < len(bundle.entry) or any(issue.code in _UNFINISHED for issue in issues),
        withheld=[issue.diagnostics or issue.details.words for issue in issues if _withholds(issue, harmless)],
    )


def _withholds(issue: Issue, harmless: Sequence[str]) -> bool:
    said = f"{issue.diagnostics} {issue.details.words}".casefold()
    return issue.code == "suppressed" and not any(text.casefold() in said for text in harmless)
