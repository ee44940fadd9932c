"""What following the rule achieves against giving everyone one arm, and the verdict."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field, model_validator

from rxrule.cohort.cohort import Cohort
from rxrule.decision.evidence import Basis, Verdict, basis_of_advice
from rxrule.evaluation import statement
from rxrule.evaluation.contest import Choice, Contest
from rxrule.evaluation.estimates import Estimate, Result
from rxrule.kernels.arrays import Bools, Floats, Ints

# The intervals rest on a normal approximation. It needs this many patients in each arm, and the smallest arm's share
# of the events, and of the non-events, to be half as many.
FEWEST_FOR_A_CLAIM = 10


class Policy(Result):
    verdict: Verdict
    statement: str = Field(description="The verdict in words.")
    best_overall: str = Field(description="The best single arm, net of `threshold`.")
    large_enough: bool = Field(description="Whether the trial has the patients and events for any claim.")
    share: dict[str, float] = Field(description="The fraction of the patients for whom the rule chooses each arm.")
    value: Estimate | None = Field(None, description="The expected outcome under the rule.")
    value_by_arm: dict[str, Estimate] | None = Field(None, description="The same if everyone got that arm.")
    net_value: Estimate | None = Field(
        None, description="`value`, once each treated patient is charged the `threshold`. Null without one."
    )
    net_value_by_arm: dict[str, Estimate] | None = None
    gain: dict[str, Estimate] | None = Field(
        None,
        description="How much better the rule does than giving everyone that arm: the difference of the two values, "
        "or under a `threshold` of the two net values.",
    )

    @property
    def basis(self) -> Basis:
        """What the evidence says to follow."""
        gains = (gain.estimate for gain in (self.gain or {}).values())
        return basis_of_advice(self.verdict, gains, large_enough=self.large_enough)

    @property
    def worse_than(self) -> list[str]:
        """The arms that were shown to do better, given to everyone, than the rule."""
        return _shown_better(self.gain or {})

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: Any) -> Any:
        """Format 1 kept `large_enough` only in its statement, which did not say where the rule did worse."""
        if not isinstance(fields, dict) or "large_enough" in fields or not isinstance(fields.get("statement"), str):
            return fields
        gains = {arm: Estimate.model_validate(gain) for arm, gain in (fields.get("gain") or {}).items()}
        return fields | {
            "large_enough": not fields["statement"].startswith(statement.TOO_FEW),
            "statement": fields["statement"] + statement.did_worse(_shown_better(gains)),
        }


def _shown_better(gains: Mapping[str, Estimate]) -> list[str]:
    return [arm for arm, gain in gains.items() if gain.upper < 0]


def unevaluated(cohort: Cohort, recommended: Ints, arm_means: Floats) -> Policy:
    return Policy(
        verdict="not_evaluated",
        statement=statement.NOT_EVALUATED,
        best_overall=cohort.design.arms[int(np.argmax(arm_means - cohort.design.cost))],
        large_enough=_large_enough(cohort),
        share=_shares(cohort, recommended),
    )


def judge(
    cohort: Cohort, contest: Contest, choice: Ints, recommended: Ints, overlapping: Bools, *, new_patients: bool
) -> Policy:
    """Every figure is that of `choice`, so that they all subtract.

    Args:
        choice: repeats by patients: the arm from a rule that was fitted without the patient.
        recommended: the arm from the final rule.
        overlapping: the patients who had a fair chance of every arm.
        new_patients: whether it is known that `choice` never saw the patients.
    """
    arms, scale = cohort.design.arms, cohort.design.scale
    rule, by_arm = contest.worth(choice), [contest.worth(arm) for arm in range(len(arms))]
    best = int((cohort.sampling.mean(contest.scores.mean(axis=0).T) - contest.cost).argmax())
    gains = {name: contest.gain(choice, arm) for arm, name in enumerate(arms)}

    def is_shown(gain: Estimate, policy: Choice, over: int) -> bool:
        # Where hardly anyone had an arm, its scores are a model's extrapolation. No claim may rest on those.
        return gain.lower > 0 and bool(overlapping.all() or contest.gain(policy, over, overlapping).lower > 0)

    # Whatever its refits did, a rule that gives everyone one arm cannot beat that arm.
    rivals = {name: arm for arm, name in enumerate(arms) if (recommended != arm).any()}
    beaten = [name for name, arm in rivals.items() if is_shown(gains[name], choice, arm)]
    large_enough, notation = _large_enough(cohort), scale.family.notation
    verdict: Verdict = "inconclusive"
    if not large_enough:
        words = statement.TOO_FEW
    elif len(beaten) == len(arms):
        verdict = "rule_helps"
        words = statement.rule_helps(arms[best], gains[arms[best]], notation, new_patients=new_patients)
    elif all(is_shown(contest.gain(best, arm), best, arm) for arm in range(len(arms)) if arm != best):
        verdict, words = "one_arm_for_all", statement.one_arm_for_all(arms[best])
    else:
        words = statement.inconclusive(beaten if len(arms) > 2 else [])
    threshold = float(contest.cost[1] * scale.unit)
    return Policy(
        verdict=verdict,
        statement=f"{words}{statement.charged(threshold, notation)}.{statement.did_worse(_shown_better(gains))}",
        best_overall=arms[best],
        large_enough=large_enough,
        share=_shares(cohort, recommended),
        value=rule.value,
        value_by_arm={name: worth.value for name, worth in zip(arms, by_arm, strict=True)},
        net_value=rule.net_value if threshold else None,
        net_value_by_arm={name: worth.net_value for name, worth in zip(arms, by_arm, strict=True)}
        if threshold
        else None,
        gain=gains,
    )


def _shares(cohort: Cohort, recommended: Ints) -> dict[str, float]:
    arms = cohort.design.arms
    return dict(zip(arms, (np.bincount(recommended, minlength=len(arms)) / cohort.size).tolist(), strict=True))


def _large_enough(cohort: Cohort) -> bool:
    follow_up = cohort.follow_up
    seen = np.ones(cohort.size, bool) if follow_up is None else ~follow_up.hidden
    fewest = np.bincount(cohort.arm[seen], minlength=len(cohort.design.arms)).min()
    rarer = cohort.design.scale.family.informative_share(cohort.outcome[seen], follow_up and follow_up.take(seen))
    return bool(min(fewest, 2 * fewest * rarer) >= FEWEST_FOR_A_CLAIM)
