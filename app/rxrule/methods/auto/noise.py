"""The likelihood of independent patients, to second order about a predictor, for each kind of link.

The chain's sizes are on the scale of log-odds. Any other linear predictor is stretched to the scale on which a patient
tells about as much.
"""

from dataclasses import dataclass

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.methods.auto.hazard import BaselineHazard
from rxrule.methods.auto.skew import shared_excess
from rxrule.outcomes.link import IDENTITY, Link

# These were tuned with the prior: see kernels/terms/prior.py.
STRETCH, MOST_STRETCH = 2.0, 8.0
# How far each draw moves the normal approximation to the likelihood, and the most log-odds that one patient asks for.
DAMPING, LONGEST_STEP = 0.25, 6.0
# As a share of the mean. Without it nothing would hold a patient whose outcome is all but certain.
LEAST_CURVATURE = 0.03
LEAST_NOISE = 1e-5
# How many patients' worth of belief there is that the arms are equally noisy.
NOISE_BELIEF = 5.0
# On the log link, an outcome is an outlier this many standard deviations, and events, above what is expected.
OUTLYING_DEVIATIONS, OUTLYING_EVENTS = 4.0, 2.0
# An amount's variance is proportional to μ (μ + this share of the mean): a gamma's, but noisier near 0.
AMOUNT_GRAIN = 0.3


@dataclass(frozen=True)
class ChainData:
    """Sorted by arm. A weight of 1 is one patient's worth of information."""

    values: Floats
    arm: Ints
    outcome: Floats
    weight: Floats
    cluster: Ints
    # For a count, how much one event adds to the size of `outcome`. Otherwise 0.
    one_event: Floats
    # Where a hazard is modelled, `Timing.time`. `outcome` is then whether the event came, with the link's sign.
    time: Floats | None
    arms: int
    link: Link


class Noise:
    """Gives the `curvature` and `response` of `explore`, and draws the dispersion where the link leaves it open."""

    def __init__(self, patients: ChainData, rng: np.random.Generator):
        self._rng, link = rng, patients.link
        self._overdispersion, self._dispersion = 1.0, np.inf
        self.damping = 1.0 if link == IDENTITY else DAMPING
        self.stretch = STRETCH if link == IDENTITY else 1.0
        self._baseline: BaselineHazard | None = None
        if link != IDENTITY and not link.fixed_dispersion and patients.time is None:
            slope = link.variance(patients.outcome.mean(keepdims=True))[0]
            self.stretch = float(np.clip(STRETCH * slope / max(patients.outcome.std(), 1e-9), 1, MOST_STRETCH))

    def approximate(self, patients: ChainData, predictor: Floats) -> tuple[Floats, Floats]:
        if patients.time is not None:
            return _exact(patients, predictor, self._exposure(patients, patients.time, predictor))
        if patients.link.fixed_dispersion:
            return _exact(patients, predictor)
        if patients.link == IDENTITY:
            squares = (STRETCH * patients.outcome - predictor) ** 2
            curvature = patients.weight / self._draw_dispersion(patients, squares, STRETCH**2)
            return curvature, curvature * STRETCH * patients.outcome
        return self._quasi_likelihood(patients, predictor)

    def _exposure(self, patients: ChainData, time: Floats, predictor: Floats) -> Floats:
        # A chain's samples of a large trial only grow.
        if self._baseline is None or self._baseline.size != len(time):
            self._baseline = BaselineHazard(time, patients.outcome != 0, patients.weight, patients.arm, patients.arms)
        return self._baseline.draw(np.abs(patients.link.mean(predictor)), self._rng)

    def _draw_dispersion(self, patients: ChainData, squares: Floats, typical: float) -> Floats:
        """Each arm has its own. With one for all, the noisier arm's chance patterns would pass for effects."""
        arm, weight = patients.arm, patients.weight
        totals, sizes = (np.bincount(arm, part, patients.arms) for part in (weight * squares, weight))
        self._dispersion = float((totals.sum() + typical) / (sizes.sum() + 2))
        drawn = (totals + NOISE_BELIEF * self._dispersion) / self._rng.chisquare(sizes + NOISE_BELIEF)
        return np.asarray(np.maximum(drawn, LEAST_NOISE)[arm])

    def _quasi_likelihood(self, patients: ChainData, predictor: Floats) -> tuple[Floats, Floats]:
        """Wedderburn (1974): the variance is dispersion × slope × spread, where the slope is that of the mean in η."""
        link, outcome, counted = patients.link, patients.outcome, bool(patients.one_event.any())
        mean = link.mean(predictor / self.stretch)
        slope = link.variance(mean)
        slope = np.maximum(slope, LEAST_CURVATURE * np.median(slope) + 1e-9)
        spread = np.ones(len(mean))
        if link.log_sign:
            grain = patients.one_event if counted else AMOUNT_GRAIN * np.abs(outcome).mean()
            spread = grain + self._overdispersion * slope
            margin = OUTLYING_DEVIATIONS * np.sqrt(max(self._dispersion, float(counted)) * slope * spread)
            excess = np.maximum(
                np.abs(outcome - mean) - np.maximum(margin, slope) - OUTLYING_EVENTS * patients.one_event, 0
            )
            shared = slope * shared_excess(excess / slope, patients.weight * slope / spread, patients.arm)
            outcome = outcome + link.log_sign * (shared - excess)
        residual = outcome - mean
        dispersion = self._draw_dispersion(patients, residual**2 / (slope * spread), 1.0)
        if counted:
            # The negative binomial's α, by the method of moments. No count is trusted more than Poisson's law allows.
            weight, dispersion = patients.weight / spread**2, np.maximum(dispersion, 1.0)
            beyond_poisson = weight @ (residual**2 - slope * patients.one_event)
            self._overdispersion = float(np.clip(beyond_poisson / (weight @ slope**2 + 1e-300), 0, 100))
        precision = patients.weight / (dispersion * spread * self.stretch)
        curvature = precision * np.maximum(slope, np.abs(residual) / LONGEST_STEP) / self.stretch
        return curvature, precision * residual + curvature * predictor


def _exact(patients: ChainData, predictor: Floats, exposure: Floats | float = 1.0) -> tuple[Floats, Floats]:
    """The binomial likelihood, or Poisson's: they have no dispersion to draw."""
    mean = exposure * patients.link.mean(predictor)
    variance, miss = patients.link.variance(mean), np.abs(patients.outcome - mean)
    least = np.maximum(miss / (LONGEST_STEP + np.abs(predictor)), LEAST_CURVATURE * variance.mean())
    curvature = patients.weight * np.maximum(variance, least)
    return curvature, patients.weight * (patients.outcome - mean) + curvature * predictor
