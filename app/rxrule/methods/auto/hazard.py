"""The course of the hazard over time, for a risk by a horizon.

A patient's cumulative hazard is G(T, t) × exp(±η), with G(T, horizon) = 1, so that the terms η give the risk by the
horizon. Whether the event came is then Poisson with the exposure G(T, own time) (Aitkin and Clayton 1980). G rises at a
constant rate within each of a few periods. Each arm's rates are gamma about the shared ones, as tightly as the trial
supports, so hazards need not be proportional between arms.
"""

import numpy as np
from scipy.special import gammaln

from rxrule.kernels.arrays import Bools, Floats, Ints

MOST_PERIODS, EVENTS_PER_PERIOD = 8, 15
# How many events' worth of belief there is that an arm follows the shared course in a period, and each one's chance.
BELIEFS = np.array([1e4, 30, 10, 3, 1])
LOG_PRIOR = np.log([0.6, 0.1, 0.1, 0.1, 0.1])
# No time at risk is taken to be less than this share of the horizon, as for an event on the day of entry.
LEAST_TIME = 1e-4


def _between_visits(time: Floats, had_event: Bools) -> Floats:
    """Events that tie were found at a visit, and came since the last. Counting them as late would understate the risk.

    As in Efron (1977), k of them are at risk for (k + 1) / 2k of that gap. An event that ties with none stays put.
    """
    visits, visit, tied = np.unique(time[had_event], return_inverse=True, return_counts=True)
    earlier = time.copy()
    earlier[had_event] -= (np.diff(visits, prepend=0.0) * (tied - 1) / (2 * tied))[visit]
    return earlier


class BaselineHazard:
    def __init__(self, time: Floats, had_event: Bools, weight: Floats, arm: Ints, arms: int):
        time, self.size, self._arm = np.maximum(time, LEAST_TIME), len(time), arm
        periods = int(np.clip(had_event.sum() // EVENTS_PER_PERIOD, 1, MOST_PERIODS))
        inner = np.quantile(time[had_event], np.arange(1, periods) / periods) if periods > 1 else np.empty(0)
        edges = np.unique([0.0, *inner, 1.0])
        self._widths = np.diff(edges)
        time = _between_visits(time, had_event)
        # Patients by periods.
        self._at_risk = np.clip(time[:, None] - edges[:-1], 0, self._widths)
        self._in_arm = (arm == np.arange(arms)[:, None]) * weight
        self._events = (self._in_arm * had_event) @ np.eye(len(self._widths))[np.searchsorted(edges, time) - 1]

    def draw(self, relative_hazard: Floats, rng: np.random.Generator) -> Floats:
        """Each patient's exposure, under rates drawn given exp(±η)."""
        events, exposed = self._events, (self._in_arm * relative_hazard) @ self._at_risk + 1e-9
        shared = rng.standard_gamma(events.sum(axis=0) + 0.5) / exposed.sum(axis=0)
        expected = shared * exposed
        expected *= ((events.sum(axis=1) + 0.5) / expected.sum(axis=1))[:, None]
        belief = BELIEFS[:, None, None]
        # The negative binomial likelihood of the events, under each belief.
        fit = gammaln(belief + events) - gammaln(belief) + belief * np.log(belief)
        fit = LOG_PRIOR + (fit - (belief + events) * np.log(belief + expected)).sum(axis=(1, 2))
        chosen = BELIEFS[np.argmax(fit + rng.gumbel(size=len(BELIEFS)))]
        rates = shared * rng.standard_gamma(chosen + events) / (chosen + expected)
        rates /= (rates @ self._widths)[:, None]
        return np.asarray(np.einsum("ip,ip->i", self._at_risk, rates[self._arm]))
