"""Policies against each other, on one matrix of doubly robust scores. A policy gives each patient an arm."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from rxrule.cohort.sampling import Sampling
from rxrule.cohort.summary import HARM_SCALE, DataSummary
from rxrule.evaluation.estimates import Estimate, mean_of, mean_over_small_folds
from rxrule.evaluation.few_events import FewEvents
from rxrule.evaluation.sensitivity import UnevenLoss
from rxrule.kernels.arrays import Bools, Floats, Ints

# One arm for everyone, or repeats by patients.
type Choice = int | Ints


class Worth(NamedTuple):
    """What a policy achieves, on the outcome's own scale."""

    value: Estimate
    # The same, once each patient who is not given control has been charged the threshold, and each harm its weight.
    net_value: Estimate


@dataclass(frozen=True)
class Contest:
    # Repeats by patients by arms, in the units of `Trial.outcome`.
    scores: Floats
    cost: Floats
    # Each arm's share of the patients.
    share: Floats
    sampling: Sampling
    few_events: FewEvents
    # Where it is given, every interval also holds the worst case for the outcomes that are missing.
    loss: UnevenLoss | None = None
    # The number of folds, if their rules all came from one fit. Otherwise 0.
    small_folds: int = 0
    # Whether a budget makes the rule choose between patients, however alike they are.
    rationed: bool = False
    # The same contest for being spared the harm, of which one event costs `harm_weight` in the units of `scores`.
    harm: Contest | None = None
    harm_weight: float = 0.0

    @classmethod
    def of(
        cls, scores: Floats, data: DataSummary, cost: Floats, sampling: Sampling, loss: UnevenLoss | None = None
    ) -> Self:
        share = np.array([arm.patients for arm in data.arms.values()]) / data.used
        return cls(scores, cost, share, sampling, FewEvents.of(data), loss)

    def with_harm(self, scores: Floats, data: DataSummary, weight: float, loss: UnevenLoss | None) -> Self:
        """`weight` is in the outcome's own units, as the spec has it."""
        assert data.harm is not None
        few_events = FewEvents(HARM_SCALE, np.array([arm.known for arm in data.harm.values()], float))
        harm = Contest(scores, 0 * self.cost, self.share, self.sampling, few_events, loss)
        return replace(self, harm=harm, harm_weight=weight / data.outcome.unit)

    @property
    def plain(self) -> Self:
        """For the outcome alone, with nothing charged."""
        return replace(self, cost=0 * self.cost, harm=None)

    @cached_property
    def net_scores(self) -> Floats:
        """Less each arm's cost and the harm's."""
        net = self.scores - self.cost if self.cost.any() else self.scores
        return net if self.harm is None else net - self.harm_weight * (1 - self.harm.scores)

    def worth(self, policy: Choice) -> Worth:
        scale, scores = self.few_events.scale, _under(self.scores, policy)
        arm = policy if isinstance(policy, int) else None
        small = arm is not None and self.share[arm] < 0.75 * self.share.max()
        widening = self._widening([policy] if small and isinstance(policy, int) else [*range(len(self.share))])
        found = self._mean(_under(self.net_scores if self.harm else self.scores, policy), widening, policy)
        found = found.widened(self._allowance(policy, None))
        found = found.allowing_for(*self._bias(policy, np.ones((1, scores.shape[1]), bool)))
        if self.harm is not None:
            # With the harm in it, a net value has an interval of its own, and no limits.
            offset = scale.offset - np.sign(scale.slope) * self._excess(policy)
            return Worth(self.plain.worth(policy).value, found.scaled(scale.slope, offset))
        value = found.as_outcome(scale)
        charge = float(self.sampling.mean(np.broadcast_to(self.cost[policy], scores.shape)).mean())
        return Worth(value, value.scaled(1.0, -scale.slope * charge))

    def gain(self, policy: Choice, over: Choice, among: Bools | None = None) -> Estimate:
        """How much better `policy` does than `over`, net of cost and in the outcome's units.

        It is the difference of their `net_value`s. Given `among`, the other patients count as gaining nothing.
        """
        scale = self.few_events.scale
        differ = np.broadcast_to((policy != over) & (True if among is None else among), self.scores.shape[:2])
        terms = self.gain_terms(policy, over) * differ
        ends = [[side] if isinstance(side, int) else range(len(self.share)) for side in (policy, over)]
        widening = max(
            (self._widening([one, other]) for one in ends[0] for other in ends[1] if one != other), default=1
        )
        allowance = max(self._allowance(side, differ) for side in (policy, over))
        gain = self._mean(terms, widening, policy, over).widened(allowance)
        gain = gain.allowing_for(*self._bias(policy, differ) - self._bias(over, differ)[::-1]).scaled(scale.unit)
        # A value is kept within what the outcome can be, such as a risk of at least 0, and the gain follows it.
        return gain if among is not None else gain.around(gain.estimate + self._excess(over) - self._excess(policy))

    def gain_over_random(self, policy: Ints) -> Estimate:
        """How much better `policy` does than giving the same shares of the patients its arms at random.

        It is the covariance of getting an arm with that arm's net benefit, summed over the arms.
        """
        everyone, arms = np.ones(policy.shape, bool), range(len(self.share))
        terms, bias = np.zeros(policy.shape), self._bias(policy, everyone)
        for arm in arms:
            share, benefit = self.sampling.mean(1.0 * (policy == arm))[:, None], self.gain_terms(arm, 0)
            terms += ((policy == arm) - share) * (benefit - self.sampling.mean(benefit)[:, None])
            bias = bias - share.mean() * self._bias(arm, everyone)[::-1]
        if not terms.any():
            return Estimate(estimate=0, lower=0, upper=0)
        treated = policy > 0
        allowance = max(self._allowance(side, treated) for side in (policy, 0)) * (1 - treated.mean())
        gain = self._mean(terms, self._widening([*arms]), policy).widened(allowance)
        return gain.allowing_for(*bias).scaled(self.few_events.scale.unit)

    def gain_terms(self, policy: Choice, over: Choice) -> Floats:
        """Repeats by patients. Their mean is the gain, in the units of `Trial.outcome`."""
        return _under(self.net_scores, policy) - _under(self.net_scores, over)

    def take(self, rows: Ints) -> Self:
        """The same contest among some of the patients."""
        return replace(
            self,
            scores=self.scores[:, rows],
            sampling=self.sampling.take(rows),
            few_events=replace(self.few_events, observed=self.few_events.observed * len(rows) / self.scores.shape[1]),
            loss=self.loss and self.loss.take(rows),
            harm=self.harm and self.harm.take(rows),
        )

    def share_lost(self, policy: Choice, over: Choice) -> float:
        """The share of outcomes that are missing under either policy, counting only patients for whom they differ."""
        assert self.loss is not None
        differ = np.broadcast_to(policy != over, self.scores.shape[:2])
        groups = (group for side in (policy, over) for group in self._groups(side, differ))
        return sum(self.loss.shares_lost(member)[arm] * self.loss.share_of(member) for arm, member in groups)

    def _mean(self, terms: Floats, widening: float, policy: Choice, over: Choice = 0) -> Estimate:
        if not self.small_folds or (isinstance(policy, int) and isinstance(over, int)):
            return mean_of(terms, self.sampling, widening)
        either_way = self.rationed or not isinstance(over, int)
        return mean_over_small_folds(terms, self.sampling, self.small_folds, widening, either_way=either_way)

    def _groups(self, policy: Choice, among: Bools) -> Iterator[tuple[int, Floats]]:
        """Each arm, and the share of repeats in which each patient is given it and is `among` those who count."""
        return ((arm, (among & (policy == arm)).mean(axis=0)) for arm in range(len(self.share)))

    def _bias(self, policy: Choice, among: Bools) -> Floats:
        of_harm = np.zeros(2) if self.harm is None else self.harm_weight * self.harm._bias(policy, among)
        if self.loss is None:
            return of_harm
        return np.asarray(of_harm + np.sum([self.loss.bias(*group) for group in self._groups(policy, among)], axis=0))

    def _allowance(self, policy: Choice, among: Bools | None) -> float:
        """For events, of the outcome and of the harm, that a small group happened not to have."""
        own = self.few_events.allowance(_under(self.scores, policy), among, policy if isinstance(policy, int) else None)
        return (
            own if self.harm is None else float(np.hypot(own, self.harm_weight * self.harm._allowance(policy, among)))
        )

    def _excess(self, policy: Choice) -> float:
        """By how much the mean score is better than the outcome can be; negative if worse."""
        scale = self.few_events.scale
        value = scale.natural(float(self.sampling.mean(_under(self.scores, policy)).mean()))
        return float(np.sign(scale.slope) * (value - np.clip(value, *(scale.bounds or (value, value)))))

    @cached_property
    def _variances(self) -> tuple[Floats, Floats]:
        """Each arm's scores' variance: as found, and if the outcome were equally noisy in every arm."""
        found = np.maximum(self.scores.var(axis=1).mean(axis=0), 1e-12)
        return found, (self.share**2 @ found) / self.share

    def _widening(self, arms: list[int]) -> float:
        """A small arm that happens to have few events looks too certain, so it is granted the others' noise."""
        found, pooled = (part[arms].sum() for part in self._variances)
        return float(np.sqrt(max(1.0, pooled / found)))


def _under(scores: Floats, policy: Choice) -> Floats:
    """Repeats by patients: the score for the arm that the policy gives."""
    if isinstance(policy, int):
        return scores[:, :, policy]
    return np.take_along_axis(scores, policy[:, :, None], axis=2)[:, :, 0]
