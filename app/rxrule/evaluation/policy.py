"""What following the rule achieves against giving everyone one arm, and the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from rxrule.cohort.cohort import Cohort
from rxrule.cohort.sampling import Sampling
from rxrule.evaluation.estimates import Estimate, Result, mean_of
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.outcomes.scale import OutcomeScale
from rxrule.trial.cells import arm_in_a_sentence

Verdict = Literal["rule_helps", "one_arm_for_all", "inconclusive", "not_evaluated"]
# The intervals rest on a normal approximation. It needs this many patients in each arm, and the smallest arm's share
# of the events, and of the non-events, to be half as many.
FEWEST_FOR_A_CLAIM = 10


class Policy(Result):
    verdict: Verdict
    statement: str = Field(description="The verdict in one sentence.")
    best_overall: str = Field(description="The best single arm, net of `threshold`.")
    share: dict[str, float] = Field(description="The fraction of the patients recommended each arm.")
    value: Estimate | None = Field(None, description="The expected outcome under the rule.")
    value_by_arm: dict[str, Estimate] | None = Field(None, description="The same if everyone got that arm.")
    gain: dict[str, Estimate] | None = Field(
        None, description="How much better the rule does than giving everyone that arm, net of `threshold`."
    )


def chosen(values: Floats, choice: Ints) -> Floats:
    """Each patient's entry for the arm chosen, in each repeat."""
    return np.take_along_axis(values, choice[:, :, None], axis=2)[:, :, 0]


def shares(cohort: Cohort, recommended: Ints) -> dict[str, float]:
    arms = cohort.design.arms
    return dict(zip(arms, (np.bincount(recommended, minlength=len(arms)) / cohort.size).tolist(), strict=True))


def unevaluated(cohort: Cohort, recommended: Ints, arm_means: Floats) -> Policy:
    return Policy(
        verdict="not_evaluated",
        statement="This rule has not been evaluated, so nothing shows that it beats giving everyone the same arm.",
        best_overall=cohort.design.arms[int(np.argmax(arm_means - cohort.design.cost))],
        share=shares(cohort, recommended),
    )


@dataclass(frozen=True)
class Contest:
    """Policies against each other, on one matrix of scores."""

    net: Floats
    sampling: Sampling
    share: Floats
    # The patients who had a fair chance of every arm.
    overlapping: Bools

    @cached_property
    def _variances(self) -> tuple[Floats, Floats]:
        """Each arm's scores' variance: as found, and if the outcome were equally noisy in every arm."""
        found = np.maximum(self.net.var(axis=1).mean(axis=0), 1e-12)
        return found, (self.share**2 @ found) / self.share

    def widening(self, arms: Sequence[int]) -> float:
        """A small arm that happens to have few events looks too certain, so it is granted the others' noise."""
        found, pooled = (part[list(arms)].sum() for part in self._variances)
        return float(np.sqrt(max(1.0, pooled / found)))

    def lead(self, policy: Floats, over: int, using: Sequence[int]) -> tuple[Estimate, bool]:
        """How far a policy, which gives the arms `using`, beats one arm; and whether that is shown."""
        widening = max((self.widening([arm, over]) for arm in using if arm != over), default=1.0)
        terms = policy - self.net[:, :, over]
        lead = mean_of(terms, self.sampling, widening)
        # Where hardly anyone had an arm, its scores are a model's extrapolation. No claim may rest on those.
        supported = lead if self.overlapping.all() else mean_of(terms * self.overlapping, self.sampling, widening)
        return lead, min(lead.lower, supported.lower) > 0


def judge(cohort: Cohort, scores: Floats, choice: Ints, recommended: Ints, overlapping: Bools) -> Policy:
    """`choice` is out of sample; `recommended` is what the final rule gives the same patients."""
    arms, scale, every = cohort.design.arms, cohort.design.scale, range(len(cohort.design.arms))
    net = scores - cohort.design.cost
    contest = Contest(net, cohort.sampling, np.bincount(cohort.arm) / cohort.size, overlapping)
    under_rule, best = chosen(net, choice), int(cohort.sampling.mean(net.mean(axis=0).T).argmax())
    # A rule that gives everyone one arm gains nothing over it. Its other figures stay the refits': that arm was
    # picked with every outcome in view, and its own figures would be flattered.
    leads = [contest.lead(net[:, :, arm] if (recommended == arm).all() else under_rule, arm, every) for arm in every]
    gains = [lead.scaled(scale.unit) for lead, _ in leads]
    named = [arm_in_a_sentence(name) for name in arms]
    beaten = [name for name, (_, shown) in zip(named, leads, strict=True) if shown]
    verdict: Verdict = "inconclusive"
    statement = "These data show neither that this rule helps nor that one arm is best on average"
    if not _large_enough(cohort):
        statement = "There are too few patients or events to show whether this rule, or any one arm, is best"
    elif len(beaten) == len(arms):
        verdict = "rule_helps"
        statement = (
            "In patients that it was not fitted to, this rule beat giving everyone any one arm, and beat the best of "
            f"them, {named[best]}, by {_amount(gains[best], scale)}"
        )
    elif all(contest.lead(net[:, :, best], arm, [best])[1] for arm in every if arm != best):
        verdict = "one_arm_for_all"
        statement = f"The best arm overall is {named[best]}, and choosing by patient was not shown to add to it"
    elif beaten and len(arms) > 2:
        statement += f", although the rule does beat giving everyone {' or '.join(beaten)}"
    if cost := cohort.design.cost[1] * scale.unit:
        charge = f"{cost * scale.family.notation.factor:.3g}{scale.family.notation.brief_unit()}"
        statement += f", once each treatment is charged the threshold of {charge}"
    small = contest.share < 0.75 * contest.share.max()
    return Policy(
        verdict=verdict,
        statement=f"{statement}.",
        best_overall=arms[best],
        share=shares(cohort, recommended),
        value=mean_of(chosen(scores, choice), cohort.sampling, contest.widening(every)).as_outcome(scale),
        value_by_arm={
            name: mean_of(
                scores[:, :, arm], cohort.sampling, contest.widening([arm] if small[arm] else every)
            ).as_outcome(scale)
            for arm, name in enumerate(arms)
        },
        gain=dict(zip(arms, gains, strict=True)),
    )


def _large_enough(cohort: Cohort) -> bool:
    follow_up = cohort.follow_up
    seen = np.ones(cohort.size, bool) if follow_up is None else ~follow_up.hidden
    fewest = np.bincount(cohort.arm[seen], minlength=len(cohort.design.arms)).min()
    rarer = cohort.design.scale.family.informative_share(cohort.outcome[seen], follow_up and follow_up.take(seen))
    return bool(min(fewest, 2 * fewest * rarer) >= FEWEST_FOR_A_CLAIM)


def _amount(gain: Estimate, scale: OutcomeScale) -> str:
    gain, unit = gain.scaled(scale.family.notation.factor), scale.family.notation.brief_unit()
    estimate, lower, upper = (f"{float(f'{x:.3g}'):g}" for x in (gain.estimate, gain.lower, gain.upper))
    return f"{estimate}{unit} (95% interval {lower} to {upper})"
