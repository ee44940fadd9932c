"""What reading one thing from a record gives: a value, or the reason that there is none."""

from dataclasses import dataclass

from rxrule.service.cds.binding import Level
from rxrule.trial.cells import label

PART_ONLY = "the health record sent only part of its results"


@dataclass(frozen=True)
class MarkerReading:
    value: Level
    # What the record said and what was made of it, for the clinician to check.
    shown: str


@dataclass(frozen=True)
class Unknown:
    name: str
    reason: str


def taken_as(value: Level, said: str) -> MarkerReading:
    return MarkerReading(value, said if said == label(value) else f"{said}, taken as {label(value)}")


def in_days(days: int) -> str:
    return f"{days:,} day{'s' * (days != 1)}"
