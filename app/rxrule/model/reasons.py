"""Why an arm is recommended, in one sentence for a clinician."""

from rxrule.cohort.support import Unsupported
from rxrule.decision.budget import arms_for_all
from rxrule.decision.evidence import Basis
from rxrule.evaluation.assessment import Evaluation
from rxrule.evaluation.policy import Policy
from rxrule.model.card import Card
from rxrule.trial.words import amount_in_words, arm_in_words, column_in_words, listed


def reason(card: Card, evaluation: Policy, basis: Basis, rule_choice: str) -> str:
    """`basis` is what was followed, which differs from the evaluation's own only under `follow=rule`."""
    chosen, best = (arm_in_words(card.spec, arm) for arm in (rule_choice, evaluation.best_overall))
    worse = listed([arm_in_words(card.spec, arm) for arm in evaluation.worse_than], "or")
    harm = f"the rule did worse than giving everyone {worse} and should not be used" if worse else ""
    on_average = "did best on average" + (f", allowing for {charged}" if (charged := charges(card)) else "")
    rivals = "any one arm"
    if is_rationed(card):
        rivals = best
        if evaluation.verdict != "one_arm_for_all":
            on_average = "is the only arm that the budget allows for everyone"
    if basis != evaluation.basis and (harm or chosen != best):
        instead = harm or f"the evidence favours giving everyone {best}"
        return f"The rule's own choice, which was asked for, is {chosen}, but {instead}."
    match evaluation.verdict, evaluation.basis:
        case "rule_helps", _ if is_rationed(card) and chosen == best:
            allowing = f", allowing for {charged}" if charged else ""
            return f"Give {chosen}: the rule does not expect this patient to gain from treatment{allowing}."
        case "rule_helps", _:
            return f"Give {chosen}: the rule chooses it for this patient, and beat giving everyone {rivals}."
        case "not_evaluated", _:
            return f"The rule chooses {chosen} for this patient, but it is unproven: it has not been evaluated."
        case "one_arm_for_all", _:
            return f"Give {best}: it {on_average}, and {harm or 'choosing by patient was not shown to do better'}."
        case _, "rule" if evaluation.worth_spending_on:
            return (
                f"The better bet is {chosen}: the rule chooses it for this patient. On average "
                f"{arm_in_words(card.spec, evaluation.worth_spending_on)} beat {best}, but it is unproven that the "
                "rule spends the budget well."
            )
        case _, "rule":
            return (
                f"The better bet is {chosen}, but it is unproven: the rule chooses it for this patient, and led "
                f"{f'{best} for everyone' if is_rationed(card) else 'every single arm'} by a margin that may be chance."
            )
    why_not = "the rule did no better" if evaluation.large_enough else "the trial is too small to judge the rule"
    doubt = "" if is_rationed(card) else ", perhaps by chance"
    return f"The better bet is {best}, but it is unproven: it {on_average}{doubt}, and {harm or why_not}."


def reason_over_budget(card: Card, evaluation: Evaluation, basis: Basis, *, tied: bool) -> str:
    """For a patient who would be treated but for the budget. One who is `tied` has a lead of exactly the cut-off."""
    assert card.spec.budget is not None
    control, budget = next(iter(card.data.arms)), f"the budget of {100 * card.spec.budget:g}%"
    if tied and (lot := evaluation.lot):
        return (
            f"Draw lots, with a chance of treatment of {100 * lot.places_left / lot.tied:.2g}%, and otherwise give "
            f"{arm_in_words(card.spec, control)}: this patient is expected to gain from treatment, but {budget} does "
            "not stretch to all who gain as much."
        )
    # Where the rule is set aside, the budget goes to nobody.
    if evaluation.worse_than or evaluation.verdict == "one_arm_for_all" or basis != "rule":
        return reason(card, evaluation, basis, control)
    whom = "goes to patients who gain more"
    if evaluation.ties and evaluation.ties.by_outlook:
        whom += ", or who gain as much and have a worse outlook"
    why = f"this patient is expected to gain from treatment, but {budget} {whom}"
    if evaluation.verdict == "rule_helps":
        return f"Give {arm_in_words(card.spec, control)}: {why}."
    return f"The better bet is {arm_in_words(card.spec, control)}, but it is unproven: {why}."


def charges(card: Card) -> str:
    """What a net figure is net of, if anything."""
    thresholds = card.spec.thresholds(card.data.arms)
    threshold = "the threshold" if len(set(thresholds[1:])) == 1 else "each arm's threshold"
    return " and ".join([threshold] * any(thresholds) + ["the harm"] * bool(card.spec.harm))


def is_rationed(card: Card) -> bool:
    """Whether a budget leaves control as the only arm that everyone could be given."""
    return len(arms_for_all(len(card.data.arms), card.spec.budget)) == 1


def unlike_anyone(card: Card, group: Unsupported) -> str:
    """Why the data cannot say how a patient of this group would fare on its arm. It has no full stop."""
    tests = [
        f"{column_in_words(card.spec, each.marker)} {each.test} {amount_in_words(card.spec, each.marker, each.value)}"
        for each in group.conditions
    ]
    had = f"only {group.received}" if group.received else "none"
    return f"{had} of the {group.patients:,} patients in whom {listed(tests)} had {arm_in_words(card.spec, group.arm)}"


def reason_without_support(card: Card, arm: str, group: Unsupported) -> str:
    """`arm` is recommended because the one that would have been has no support."""
    return (
        f"The better bet is {arm_in_words(card.spec, arm)}: {unlike_anyone(card, group)}, so the data cannot say how "
        "this patient would fare on that."
    )
