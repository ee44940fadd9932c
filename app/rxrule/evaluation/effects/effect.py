"""Each arm against control, from the held-out doubly robust scores, and so adjusted for the baseline columns.

Every effect is marginal: it compares giving everyone the arm with giving everyone control.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from pydantic import Field
from scipy.special import expit, logit

from rxrule.cohort.cohort import Cohort
from rxrule.cohort.sampling import Sampling
from rxrule.evaluation.contest import Contest
from rxrule.evaluation.effects.ranks import log_hazard_ratio, win_probability
from rxrule.evaluation.estimates import Estimate, Result, mean_of
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.outcomes.follow_up import EVENT

LEAST_OVERLAP = 0.9


class Effect(Result):
    """A field is null where it does not apply, or where an arm has no event; the last two, also under poor overlap."""

    difference: Estimate = Field(description="The arm's outcome less control's, on the outcome's own scale.")
    ratio: Estimate | None = Field(None, description="Of their risks, means or rates.")
    odds_ratio: Estimate | None = None
    hazard_ratio: Estimate | None = Field(None, description="Over all the follow-up, whatever the horizon.")
    win_probability: Estimate | None = Field(
        None, description="That a patient on the arm fares better than one on control, with a tie counting as half."
    )


class Scale(NamedTuple):
    """A function of a mean on which a ratio is a difference, and its derivative."""

    of: Callable[[float], float]
    slope: Callable[[float], float]


RATIOS = frozendict(
    ratio=Scale(np.log, lambda mean: 1 / mean),
    odds_ratio=Scale(logit, lambda mean: 1 / (mean * (1 - mean))),
)


@dataclass(frozen=True)
class Effects:
    """What the effects are made from, for all the patients or for a subgroup."""

    cohort: Cohort
    # With no cost on any arm.
    contest: Contest
    # One over the chance of the arm received, and of having an outcome.
    inverse_chance: Floats
    # Each patient's held-out expected outcome, blind to arm, in the units of `Trial.outcome`.
    prognosis: Floats
    # Who had a fair chance of every arm.
    overlapping: Bools

    def among(self, rows: Ints) -> Effects:
        """For a subgroup, which must have patients in every arm."""
        cohort, contest, inverse_chance = self.cohort.take(rows), self.contest.take(rows), self.inverse_chance[rows]
        by_arm = [
            _levelled(contest.scores[:, :, arm], inverse_chance * (cohort.arm == arm), cohort.sampling)
            for arm in range(len(cohort.design.arms))
        ]
        levelled = replace(contest, scores=np.dstack(by_arm))
        return Effects(cohort, levelled, inverse_chance, self.prognosis[rows], self.overlapping[rows])

    def of(self, arm: int) -> Effect:
        scale, follow_up = self.cohort.design.scale, self.cohort.follow_up
        difference = self.contest.gain(arm, 0).scaled(np.sign(scale.slope))
        found: dict[str, Estimate | None] = {}
        for name in RATIOS.keys() & scale.family.effect_scales:
            if (terms := self.log_ratio(arm, name)) is not None:
                found[name] = _through(np.exp, self._allowing_for_loss(arm, mean_of(terms[None], self.cohort.sampling)))
        # The rest rely on weights alone, which cannot stand in for patients who never had the arm.
        if self.overlapping.mean() < LEAST_OVERLAP:
            return Effect(difference=difference, **found)
        rows = np.flatnonzero(np.isin(self.cohort.arm, (0, arm)) & self.cohort.recorded)
        treated, weight = self.cohort.arm[rows] == arm, (self.inverse_chance * self.cohort.sampling.weight)[rows]
        if follow_up is not None:
            # Scaled by its arm's size, a weight is 1 in a plain trial, as Cox's model has it.
            balanced = self._within_strata(rows, treated, weight)
            timing = follow_up.time[rows], follow_up.status[rows] == EVENT
            if cox := log_hazard_ratio(*timing, treated, self.cohort.sampling.stratum[rows], balanced):
                found["hazard_ratio"] = _through(
                    np.exp, self._adjusted(rows, treated, weight, cox[0], cox[1] * balanced)
                )
        if "win_probability" in scale.family.effect_scales:
            chance, influence = win_probability(self.cohort.outcome[rows], treated, weight)
            if 0 < chance < 1:
                on_logit = self._adjusted(
                    rows, treated, weight, logit(chance), influence * weight / (chance * (1 - chance))
                )
                found["win_probability"] = _through(expit, self._allowing_for_loss(arm, on_logit, utility=True))
        return Effect(difference=difference, **found)

    def log_ratio(self, arm: int, name: str) -> Floats | None:
        """A term for each patient, whose mean is the log of that ratio and has its variance (the delta method)."""
        cohort, scale = self.cohort, self.cohort.design.scale
        # An outcome that can be negative has no true zero, even in a subgroup where it never was.
        if scale.bounds is None or scale.bounds[0] < 0:
            return None
        observed = [scale.natural(cohort.outcome[cohort.seen & (cohort.arm == side)]) for side in (arm, 0)]
        scores = scale.natural(self.contest.scores[:, :, [arm, 0]].mean(axis=0).T)
        means, ratio = cohort.sampling.mean(scores), RATIOS[name]
        with np.errstate(all="ignore"):
            # An arm with no event gives no ratio.
            plain = [(own.mean() / scale.unit).round(9) * scale.unit if len(own) else np.nan for own in observed]
            ends = [ratio.of(mean) for mean in (*means, *plain)]
        if not np.isfinite(ends).all():
            return None
        one, other = (
            ratio.of(mean) + ratio.slope(mean) * (own - mean) for own, mean in zip(scores, means, strict=True)
        )
        return np.asarray(one - other)

    def _within_strata(self, rows: Ints, treated: Bools, weight: Floats) -> Floats:
        cell = 2 * self.cohort.sampling.stratum[rows] + treated
        sampled = self.cohort.sampling.weight[rows]
        return np.asarray(weight * (np.bincount(cell, sampled) / np.maximum(np.bincount(cell, weight), 1e-300))[cell])

    def _adjusted(self, rows: Ints, treated: Bools, weight: Floats, estimate: float, influence: Floats) -> Estimate:
        """Take out what the arms' chance difference in prognosis explains (Zhang, Tsiatis and Davidian 2008).

        `influence` is already multiplied by the patient's weight.
        """
        sampling, prognosis = self.cohort.sampling, self.prognosis[rows]
        imbalance = np.where(treated, 1, -1) * weight * (prognosis - np.average(prognosis, weights=weight))
        explained = imbalance * float(influence @ imbalance) / max(float(imbalance @ imbalance), 1e-300)
        terms = np.zeros(self.cohort.size)
        terms[rows] = (influence - explained) * sampling.weight.sum() / sampling.weight[rows]
        return mean_of((estimate + terms)[None], sampling)

    def _allowing_for_loss(self, arm: int, found: Estimate, *, utility: bool = False) -> Estimate:
        """Stretch each half of the interval as Lee's bounds stretch that of the difference."""
        if self.contest.loss is None:
            return found
        sign = 1.0 if utility else np.sign(self.cohort.design.scale.slope)
        bounded, plain = (each.gain(arm, 0).scaled(sign) for each in (self.contest, replace(self.contest, loss=None)))
        stretch = (found.upper - found.lower) / max(plain.upper - plain.lower, 1e-300)
        return found.allowing_for(stretch * (plain.upper - bounded.upper), stretch * (plain.lower - bounded.lower))


def _levelled(scores: Floats, inverse_chance: Floats, sampling: Sampling) -> Floats:
    """One arm's scores in a subgroup, repeats by patients, as if the outcome model had that subgroup's own level.

    A subgroup need not be a marker, so the model may miss its level by some μ. Each score then holds μ × (inverse
    chance - 1), which is 0 on average but turns any imbalance of the arms into an effect. So the scores are regressed
    on that excess and read off where it is 0, as in Lin (2013). The result has that mean, and its HC2 variance.
    """
    excess = float(sampling.mean(inverse_chance)) - 1
    centred = inverse_chance - 1 - excess
    per_variance = centred / max(float(sampling.mean(centred**2)), 1e-300)
    mean, slope = sampling.mean(scores)[:, None], sampling.mean(scores * per_variance)[:, None]
    cluster = np.unique(sampling.cluster, return_inverse=True)[1]
    leverage = np.bincount(cluster, (1 + centred * per_variance) * sampling.weight / sampling.weight.sum())[cluster]
    influence = (scores - mean - slope * centred) * (1 - excess * per_variance) / np.sqrt(np.maximum(1 - leverage, 0.1))
    return np.asarray(mean - slope * excess + influence - sampling.mean(influence)[:, None])


def _through(function: Callable[[Floats], Floats], found: Estimate) -> Estimate:
    estimate, lower, upper = function(np.clip([found.estimate, found.lower, found.upper], -100, 100)).tolist()
    return Estimate(estimate=estimate, lower=lower, upper=upper)
