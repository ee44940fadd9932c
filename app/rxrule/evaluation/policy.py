"""What following the rule achieves against giving everyone one arm, and the verdict."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from pydantic import Field, model_validator

from rxrule.cohort.cohort import Cohort
from rxrule.cohort.design_columns import clusters_by_arm
from rxrule.cohort.trial import Trial
from rxrule.decision.budget import arms_for_all
from rxrule.decision.evidence import Basis, Verdict, basis_of_advice
from rxrule.evaluation import statement
from rxrule.evaluation.contest import Choice, Contest
from rxrule.evaluation.estimates import Estimate, Result
from rxrule.evaluation.sensitivity import EValue, e_value
from rxrule.kernels.arrays import Bools, Ints

# The intervals rest on a normal approximation. It needs this many patients in each arm, and the smallest arm's share
# of the events, and of the non-events, to be half as many.
FEWEST_FOR_A_CLAIM = 10
# In each arm. With fewer, the variance between clusters is itself too uncertain.
FEWEST_CLUSTERS = 5


class Policy(Result):
    verdict: Verdict
    statement: str = Field(description="The verdict in words.")
    caveat: str = Field("", description="The end of `statement`: what it would take to overturn it.")
    best_overall: str = Field(description="The best single arm within any `budget`, net of `threshold` and `harm`.")
    large_enough: bool = Field(description="Whether the trial has the patients and events for any claim.")
    share: dict[str, float] = Field(description="The fraction of the patients for whom the rule chooses each arm.")
    value: Estimate | None = Field(None, description="The expected outcome under the rule.")
    value_by_arm: dict[str, Estimate] | None = Field(None, description="The same if everyone got that arm.")
    net_value: Estimate | None = Field(
        None, description="`value`, once the `threshold` and the `harm` are charged. Null without them."
    )
    net_value_by_arm: dict[str, Estimate] | None = None
    gain: dict[str, Estimate] | None = Field(
        None,
        description="How much better the rule does than giving everyone that arm: the difference of the two values, "
        "or of the two net values where there are any. Under a `budget` the only such arm is control.",
    )
    worth_spending_on: str | None = Field(
        None, description="Under a `budget`: the arm that was shown to beat control on average, net of any charges."
    )
    e_value: dict[str, EValue] | None = Field(None, description="For observational data: of each arm against control.")
    e_value_of_rule: EValue | None = Field(None, description="The same, of the rule against `best_overall`.")

    @property
    def basis(self) -> Basis:
        """What the evidence says to follow."""
        if self.worth_spending_on and not self.worse_than:
            # The fall-back would be control for everyone, and to withhold a proven treatment needs proof.
            return "rule"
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


class Claim(NamedTuple):
    verdict: Verdict
    # The policy that it is about, and its lead over each arm that it was shown to beat.
    policy: Choice
    leads: dict[int, Estimate]


def _shown_better(gains: Mapping[str, Estimate]) -> list[str]:
    return [arm for arm, gain in gains.items() if gain.upper < 0]


def unevaluated(cohort: Cohort, recommended: Ints, trial: Trial) -> Policy:
    net = trial.arm_means() - cohort.design.cost + (trial.harm_weight * trial.harm.arm_means() if trial.harm else 0)
    return Policy(
        verdict="not_evaluated",
        statement=statement.NOT_EVALUATED,
        best_overall=cohort.design.arms[int(np.argmax(net[arms_for_all(trial.arms, trial.budget)]))],
        large_enough=_why_too_small(cohort) is None,
        share=_shares(cohort, recommended),
    )


def judge(
    cohort: Cohort,
    contest: Contest,
    choice: Ints,
    recommended: Ints,
    overlapping: Bools,
    *,
    new_patients: bool,
    observational: bool,
) -> Policy:
    """Every figure is that of `choice`, so that they all subtract.

    Args:
        choice: repeats by patients: the arm from a rule that was fitted without the patient.
        recommended: the arm from the final rule.
        overlapping: the patients who had a fair chance of every arm.
        new_patients: whether it is known that `choice` never saw the patients.
        observational: whether the arms may not have been randomised.
    """
    arms, scale = cohort.design.arms, cohort.design.scale
    rule, by_arm = contest.worth(choice), [contest.worth(arm) for arm in range(len(arms))]
    allowed = arms_for_all(len(arms), budget := cohort.design.budget)
    best = int(cohort.sampling.mean(contest.net_scores.mean(axis=0).T)[allowed].argmax())
    gains = {arms[arm]: contest.gain(choice, arm) for arm in allowed}

    # Whatever its refits did, a rule that gives everyone one arm cannot beat that arm.
    rivals = [arm for arm in allowed if (recommended != arm).any()]
    too_small, names = _why_too_small(cohort), cohort.design.arm_words
    scale_words = statement.Amounts(scale.family.notation.factor, cohort.design.unit_words)

    def claim_in(contest: Contest) -> Claim:
        if too_small:
            return Claim("inconclusive", best, {})
        return _claim(contest, choice, best, rivals, overlapping, len(allowed))

    claim, caveat = claim_in(contest), ""
    rationed = len(allowed) < len(arms) and claim.verdict != "one_arm_for_all" and not too_small
    if budget and rationed:
        shown = claim.verdict == "rule_helps"
        words = statement.within_budget(budget, names[0], gains[arms[0]], scale_words, shown=shown)
    elif claim.verdict == "rule_helps":
        words = statement.rule_helps(names[best], gains[arms[best]], scale_words, new_patients=new_patients)
    elif claim.verdict == "one_arm_for_all":
        words = statement.one_arm_for_all(names[best])
    else:
        words = too_small or statement.inconclusive([names[arm] for arm in claim.leads] if len(arms) > 2 else [])
    if contest.loss is not None:
        plain = claim_in(replace(contest, loss=None))
        tipping = [lead.lower / max(contest.share_lost(plain.policy, arm), 1e-9) for arm, lead in plain.leads.items()]
        lost = dict(zip(names, contest.loss.shares_lost().tolist(), strict=True))
        least = None if plain.verdict == "inconclusive" else min(tipping)
        caveat += statement.uneven_loss(lost, least, scale_words, survives=claim.verdict == plain.verdict)

    def strength(gain: Estimate, over: int) -> EValue:
        return e_value(gain, by_arm[over].value.estimate, scale)

    if observational and claim.verdict != "inconclusive":
        caveat += statement.confounder(min(strength(lead, arm).interval for arm, lead in claim.leads.items()))
    harm = contest.harm is not None
    charged = statement.charged((contest.cost[1:] * scale.unit).tolist(), scale_words, harm=harm)
    words += f"{charged}."
    proven = _proven_arm(contest, overlapping) if rationed else None
    if rationed:
        words += statement.against_random(contest.gain_over_random(choice), scale_words)
    if proven and claim.verdict != "rule_helps":
        words += statement.worth_spending(names[proven], names[0])
    return Policy(
        verdict=claim.verdict,
        statement=words + statement.did_worse([names[arms.index(arm)] for arm in _shown_better(gains)]) + caveat,
        caveat=caveat.strip(),
        best_overall=arms[best],
        large_enough=too_small is None,
        e_value={arms[arm]: strength(contest.plain.gain(arm, 0), 0) for arm in range(1, len(arms))}
        if observational
        else None,
        e_value_of_rule=strength(gains[arms[best]], best) if observational else None,
        share=_shares(cohort, recommended),
        value=rule.value,
        value_by_arm={name: worth.value for name, worth in zip(arms, by_arm, strict=True)},
        net_value=rule.net_value if charged else None,
        net_value_by_arm={name: worth.net_value for name, worth in zip(arms, by_arm, strict=True)} if charged else None,
        gain=gains,
        worth_spending_on=arms[proven] if proven else None,
    )


def _leads_shown(contest: Contest, overlapping: Bools, policy: Choice, others: Iterable[int]) -> dict[int, Estimate]:
    # Where hardly anyone had an arm, its scores are a model's extrapolation. No claim may rest on those.
    return {
        arm: lead
        for arm in others
        if (lead := contest.gain(policy, arm)).lower > 0
        and (overlapping.all() or contest.gain(policy, arm, overlapping).lower > 0)
    }


def _proven_arm(contest: Contest, overlapping: Bools) -> int | None:
    """The arm that does best on average, if it was shown to beat control."""
    best = int(contest.sampling.mean(contest.net_scores.mean(axis=0).T).argmax())
    return best if best and _leads_shown(contest, overlapping, best, [0]) else None


def _claim(contest: Contest, choice: Ints, best: int, rivals: list[int], overlapping: Bools, allowed: int) -> Claim:
    """`allowed` is how many arms everyone could be given. The rule must beat them all."""
    leads_shown = partial(_leads_shown, contest, overlapping)
    arms = len(contest.share)
    if len(beaten := leads_shown(choice, rivals)) == allowed:
        return Claim("rule_helps", choice, beaten)
    if len(leads := leads_shown(best, set(range(arms)) - {best})) == arms - 1:
        return Claim("one_arm_for_all", best, leads)
    return Claim("inconclusive", choice, beaten)


def _shares(cohort: Cohort, recommended: Ints) -> dict[str, float]:
    arms, weight = cohort.design.arms, cohort.sampling.weight
    return dict(zip(arms, (np.bincount(recommended, weight, len(arms)) / weight.sum()).tolist(), strict=True))


def _why_too_small(cohort: Cohort) -> str | None:
    seen, follow_up = cohort.seen, cohort.follow_up
    fewest = np.bincount(cohort.arm[seen], minlength=len(cohort.design.arms)).min()
    rarer = cohort.design.scale.family.informative_share(cohort.outcome[seen], follow_up and follow_up.take(seen))
    if min(fewest, 2 * fewest * rarer) < FEWEST_FOR_A_CLAIM:
        return statement.TOO_FEW
    if (
        cohort.sampling.units < cohort.size
        and clusters_by_arm(cohort.sampling.cluster[seen], cohort.arm[seen]).min() < FEWEST_CLUSTERS
    ):
        return statement.TOO_FEW_CLUSTERS
    return None
