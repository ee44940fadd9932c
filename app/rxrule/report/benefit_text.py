"""One patient's benefit in words, the same in the calculator and on a card."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from rxrule.model.card import Card
from rxrule.report import wording

Answer = Mapping[str, Any]


@dataclass(frozen=True)
class Benefit:
    arm: str
    benefit: float
    interval: list[float] | None


def benefits(card: Card, answer: Answer) -> list[Benefit]:
    """Of each arm other than control."""
    by_arm = answer.get("benefit_by_arm") or {list(card.data.arms)[1]: answer}
    return [Benefit(arm, found["benefit"], found["interval"]) for arm, found in by_arm.items()]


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
    return found.interval is not None and found.interval[0] <= card.spec.threshold <= found.interval[1]


def doubt(card: Card, found: Benefit) -> str:
    if found.interval is None:
        return "This model gives no interval, so the figure may be far from the truth."
    if not could_go_either_way(card, found):
        return ""
    # Under any other verdict the choice rests on the whole trial, not on this interval.
    meaning = ": either could be the better choice for this patient" if wording.is_trusted(card) else ""
    return f"The interval includes {'the threshold' if card.spec.threshold else 'zero'}{meaning}."


def among_others(card: Card) -> str:
    if len(card.data.arms) == 2:
        return ""
    control = wording.arms(card)[0]
    return f"The arms are each compared with {control}. A small gap between two of the others may be chance."
