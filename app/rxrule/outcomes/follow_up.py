"""Time to event: who is seen to the horizon, and with what outcome."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rxrule.kernels.arrays import Bools, Floats, Ints

CENSORED, EVENT, COMPETING = 0, 1, 2
TIME_SLICES = 24


@dataclass(frozen=True)
class FollowUp:
    time: Floats
    status: Ints
    horizon: float
    # Whether the outcome is the time without the event, or else whether it came.
    restricted_mean: bool

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, time=self.time[rows], status=self.status[rows])

    def ended_at_once(self, rows: Bools) -> Self:
        """With these patients, who lack a time or a status, censored at time 0."""
        return replace(self, time=np.where(rows, 0.0, self.time), status=np.where(rows, CENSORED, self.status))

    @property
    def hidden(self) -> Bools:
        """Censored before the horizon, so that the outcome is unknown."""
        return np.asarray((self.status == CENSORED) & (self.time < self.horizon))

    @property
    def had_event(self) -> Bools:
        return np.asarray((self.status == EVENT) & (self.time <= self.horizon))

    @property
    def outcome(self) -> Floats:
        """Whether the event came by the horizon, or the time without it. Meaningless where `hidden`."""
        return np.where(self.had_event, self.outcome_with_event(self.time), self.outcome_without_event)

    def outcome_with_event(self, time: Floats) -> Floats:
        return time if self.restricted_mean else np.ones_like(time)

    @property
    def outcome_without_event(self) -> float:
        return self.horizon if self.restricted_mean else 0.0

    @property
    def slice_edges(self) -> Floats:
        """Nudged off round numbers, so that a time on an edge falls on the same side in days as in years."""
        return np.minimum(np.linspace(0, self.horizon * (1 + 1e-9), TIME_SLICES + 1), self.horizon)

    @property
    def last_censorable(self) -> Floats:
        """An event comes before a censoring at the same time, as in Kaplan-Meier's estimate."""
        return np.where(self.hidden, self.time, np.nextafter(np.minimum(self.time, self.horizon), -np.inf))
