"""What following the rule achieves against giving everyone one arm, and the verdict."""

from typing import Literal

import numpy as np
from pydantic import Field

from rxrule.arrays import Floats, Ints
from rxrule.evaluation.estimates import Estimate, Result, mean_of
from rxrule.trial.cohort import Cohort
from rxrule.trial.outcomes import OutcomeScale

Verdict = Literal["rule_helps", "one_arm_for_all", "inconclusive", "not_evaluated"]
# The intervals rest on a normal approximation, which needs this many patients an arm, events and non-events.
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


def judge(cohort: Cohort, scores: Floats, choice: Ints, recommended: Ints) -> Policy:
    """`choice` is out of sample; `recommended` is what the final rule gives the same patients."""
    arms, scale = cohort.design.arms, cohort.design.scale
    net = scores - cohort.design.cost
    under_rule = chosen(net, choice)
    gains = [mean_of(under_rule - net[:, :, arm]).scaled(scale.unit) for arm in range(len(arms))]
    best = int(net.mean(axis=(0, 1)).argmax())
    leads = [mean_of(net[:, :, best] - net[:, :, arm]) for arm in range(len(arms)) if arm != best]
    verdict: Verdict = "inconclusive"
    statement = "These data show neither that this rule helps nor that one arm is best for everyone."
    if not _large_enough(cohort):
        statement = "There are too few patients or events to show whether this rule, or any one arm, is best."
    elif all(gain.lower > 0 for gain in gains):
        verdict = "rule_helps"
        statement = (
            "In patients that it was not fitted to, this rule beat giving everyone any one arm, and beat the best of "
            f"them, {arms[best]}, by {_amount(gains[best], scale)}."
        )
    elif all(lead.lower > 0 for lead in leads):
        verdict = "one_arm_for_all"
        statement = f"The best arm overall is {arms[best]}, and choosing by patient was not shown to add to it."
    return Policy(
        verdict=verdict,
        statement=statement,
        best_overall=arms[best],
        share=shares(cohort, recommended),
        value=mean_of(chosen(scores, choice)).as_outcome(scale),
        value_by_arm={name: mean_of(scores[:, :, arm]).as_outcome(scale) for arm, name in enumerate(arms)},
        gain=dict(zip(arms, gains, strict=True)),
    )


def _large_enough(cohort: Cohort) -> bool:
    seen = np.ones(cohort.size, bool) if cohort.follow_up is None else ~cohort.follow_up.hidden
    counts = np.bincount(cohort.arm[seen], minlength=len(cohort.design.arms)).tolist()
    if cohort.design.scale.binary:
        counts += np.bincount(cohort.outcome[seen].astype(np.int64), minlength=2).tolist()
    return bool(min(counts) >= FEWEST_FOR_A_CLAIM)


def _amount(gain: Estimate, scale: OutcomeScale) -> str:
    gain, unit = (gain.scaled(100), " percentage points") if scale.binary else (gain, "")
    estimate, lower, upper = (f"{float(f'{x:.3g}'):g}" for x in (gain.estimate, gain.lower, gain.upper))
    return f"{estimate}{unit} (95% interval {lower} to {upper})"
