"""What a statistics program's file holds, as the reader's process hands it back."""

from dataclasses import dataclass, field
from typing import Any, Literal

lazy import numpy as np


@dataclass(frozen=True)
class StoredColumn:
    name: str
    # A list, an array or a pandas Categorical.
    cells: Any
    title: str | None = None
    value_labels: dict[Any, str] = field(default_factory=dict)


@dataclass(frozen=True)
class StoredTable:
    columns: list[StoredColumn]
    # Of its text, if any of that is more than ASCII.
    encoding: str | None = None


def moments(amounts: Any, origin: str, unit: Literal["M", "D", "s", "ms"]) -> Any:
    """Dates, or dates with times, from `unit`s (M, D, s or ms) since `origin`. An impossible one is a gap."""
    if unit == "s":
        amounts, unit = np.array(amounts, float) * 1000, "ms"
    found = np.datetime64(origin, unit) + _whole(amounts, unit)
    possible = (found >= np.datetime64("0001-01-01", unit)) & (found < np.datetime64("10000-01-01", unit))
    found[~possible] = np.datetime64("NaT", unit)
    return found if unit == "ms" else found.astype("M8[D]").astype(object)


def durations(seconds: Any) -> Any:
    """Not times of day, which would turn 25 hours into 01:00."""
    return _whole(np.array(seconds, float) * 1000, "ms")


def _whole(amounts: Any, unit: Literal["M", "D", "ms"]) -> Any:
    amounts = np.array(amounts, float)
    known = np.abs(amounts) < 1e15
    whole = (np.round if unit == "ms" else np.floor)(np.where(known, amounts, 0)).astype(np.int64).astype(f"m8[{unit}]")
    whole[~known] = np.timedelta64("NaT", unit)
    return whole
