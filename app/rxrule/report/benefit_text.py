"""One patient's answer in words, the same in the calculator and on a card."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from rxrule.evaluation.estimates import Estimate
from rxrule.model.card import Card
from rxrule.report import wording
from rxrule.trial.words import value_in_words

Answer = Mapping[str, Any]
CHANCES = (
    "These chances spread each arm's expected outcome over the levels, by a proportional-odds model. They have no "
    "interval, and a small difference between the arms at one level means little."
)


@dataclass(frozen=True)
class Benefit:
    arm: str
    benefit: float
    interval: list[float] | None
    # What the benefit must exceed for this patient: the threshold, the cost of the added harm and the budget's cut-off.
    needed: float = 0.0


def standing(card: Card, answer: Answer) -> str:
    """What kind of advice the recommended arm is, in a few words to put before it."""
    found = card.evaluation
    assert found is not None
    if against_the_evidence(card, answer):
        return "The rule's own choice, against the evidence"
    if found.lot and answer.get("over_budget") and not answer["score"]:
        return "Unless a place is won by lot"
    return {
        "rule_helps": "Recommended for this patient",
        "one_arm_for_all": "Recommended, as the best arm overall",
        "inconclusive": "The better bet, but unproven",
        "not_evaluated": "The rule's choice, unproven",
    }["inconclusive" if lacks_support(card, answer) else found.verdict]


def against_the_evidence(card: Card, answer: Answer) -> bool:
    """Whether `follow=rule` has given another arm than the evidence would."""
    found = card.evaluation
    assert found is not None
    return answer["basis"] == "rule" and found.basis != "rule" and answer["recommendation"] != found.best_overall


def lacks_support(card: Card, answer: Answer) -> bool:
    """Whether the arm that would be advised was passed over, because hardly any such patient had it."""
    found = card.evaluation
    assert found is not None
    return answer["basis"] != "rule" and (found.basis == "rule" or answer["recommendation"] != found.best_overall)


def rule_set_aside(card: Card, answer: Answer) -> str:
    """Why the rule's figures for this patient are not shown, or nothing if they are.

    They would argue for an arm that is not advised, or come from a rule that was shown to do harm.
    """
    assert card.evaluation is not None
    if answer["basis"] == "rule":
        return ""
    if lacks_support(card, answer):
        return "No figures are shown for this patient, since they would be a guess."
    if card.evaluation.worse_than:
        return "The rule's own choice and figures for this patient are not shown, since it should not be used."
    if answer["rule_choice"] == answer["recommendation"]:
        return ""
    return (
        f"The rule's own choice for this patient, {wording.arm(card, answer['rule_choice'])}, is not followed and its "
        "figures are not shown, since the trial does not support them."
    )


def overall(card: Card, answer: Answer) -> dict[str, str]:
    """The outcome if everyone got each arm. Empty unless that is what the answer rests on."""
    if answer["basis"] == "rule" or lacks_support(card, answer):
        return {}
    write = partial(wording.level, card)
    return {
        wording.arm(card, arm): _with_interval(value, write)
        for arm, value in ((card.evaluation and card.evaluation.value_by_arm) or {}).items()
    }


def benefits(card: Card, answer: Answer) -> list[Benefit]:
    """Of each arm other than control."""
    by_arm = answer.get("benefit_by_arm") or {list(card.data.arms)[1]: answer}
    spec, cut_off = card.spec, (card.evaluation and card.evaluation.cut_off) or 0.0

    def needed(arm: str) -> float:
        return spec.threshold_of(arm) + cut_off + (spec.harm.weight * _added_harm(answer, arm) if spec.harm else 0)

    return [Benefit(arm, found["benefit"], found["interval"], needed(arm)) for arm, found in by_arm.items()]


def _added_harm(answer: Answer, arm: str) -> float:
    control, *_ = answer["harm"].values()
    return float(answer["harm"][arm] - control)


def harm_by_arm(card: Card, answer: Answer) -> dict[str, str]:
    """This patient's risk of the spec's `harm` under each arm. Empty without one."""
    return {wording.arm(card, arm): wording.risk(risk) for arm, risk in answer.get("harm", {}).items()}


def harm_overall(card: Card) -> dict[str, str]:
    """To go with `overall`: the risk of the harm if everyone got each arm."""
    risks = card.evaluation.harm.value_by_arm if card.evaluation and card.evaluation.harm else {}
    return {wording.arm(card, arm): _with_interval(risk, wording.risk) for arm, risk in risks.items()}


def _with_interval(figure: Estimate, write: Callable[[float], str]) -> str:
    return f"{write(figure.estimate)} (95% interval {wording.interval(figure, write)})"


def weighed(card: Card, found: Benefit) -> str:
    """Under a harm or a budget, the sum that settles the choice. It follows `in_words`."""
    causes = [wording.charges(card), "the budget" * bool(card.evaluation and card.evaluation.cut_off)]
    if not (card.spec.harm or causes[1]):
        return ""
    return (
        f"Allowing for {' and '.join(filter(None, causes))}, {wording.arm(card, found.arm)} is chosen for this patient "
        f"only if its benefit exceeds {wording.amount(card, found.needed)}. {wording.ties(card)}"
    ).rstrip()


def level_name(card: Card, level: str) -> str:
    """One level of an ordinal outcome, in the data dictionary's words if it has them."""
    return value_in_words(card.spec, card.spec.outcome, level)


def chances_by_level(card: Card, answer: Answer) -> list[str]:
    """A line for each level of an ordinal outcome."""
    return [
        f"{level_name(card, level)}: "
        + ", ".join(
            f"{wording.percent(own[level])} with {wording.arm(card, arm)}" for arm, own in answer["chances"].items()
        )
        for level in card.spec.order or ()
    ]


def in_words(card: Card, found: Benefit) -> str:
    arm, control = wording.arm(card, found.arm), wording.arms(card)[0]
    # As a gain for whichever arm is ahead, since a negative benefit is easily misread.
    if found.benefit < 0:
        limits = found.interval and [-end for end in reversed(found.interval)]
        return f"The model expects {control} to do better than {arm} by {wording.amount(card, -found.benefit, limits)}."
    if found.benefit == 0:
        return f"The model expects no difference between {arm} and {control}, and a tie goes to the control arm."
    gain = wording.amount(card, found.benefit, found.interval)
    return f"The model expects {arm} to do better than {control} by {gain}."


def could_go_either_way(card: Card, found: Benefit) -> bool:
    return found.interval is not None and found.interval[0] <= found.needed <= found.interval[1]


def doubt(card: Card, found: Benefit) -> str:
    if found.interval is None:
        return "This model gives no interval, so the figure may be far from the truth."
    if not could_go_either_way(card, found):
        return ""
    # Under any other verdict the choice rests on the whole trial, not on this interval.
    meaning = ": either could be the better choice for this patient" if wording.is_trusted(card) else ""
    bar = "the benefit that is needed" if weighed(card, found) else "the threshold" if found.needed else "zero"
    return f"The interval includes {bar}{meaning}."


def among_others(card: Card) -> str:
    if len(card.data.arms) == 2:
        return ""
    control = wording.arms(card)[0]
    return f"The arms are each compared with {control}. A small gap between two of the others may be chance."
