"""What a `harm` or a `budget` adds to an answer."""

from typing import Any

import numpy as np

from rxrule.decision.evidence import Basis
from rxrule.model.advice import Advice
from rxrule.model.card import Card
from rxrule.model.reasons import reason_over_budget


def columns(card: Card, advice: Advice) -> dict[str, Any]:
    # Not "expected_...": programs find the arms by that prefix.
    risks = () if advice.harm is None else zip(card.data.arms, advice.harm.T, strict=True)
    return {f"harm_{arm}": risk for arm, risk in risks} | _figures(card, advice)


def add_to(answers: list[dict[str, Any]], card: Card, advice: Advice) -> None:
    fields = {name: column.tolist() for name, column in _figures(card, advice).items()}
    if advice.harm is not None:
        fields["harm"] = [dict(zip(card.data.arms, risks, strict=True)) for risks in advice.harm.tolist()]
    for name, values in fields.items():
        for answer, value in zip(answers, values, strict=True):
            answer[name] = value


def reasons(card: Card, advice: Advice, basis: Basis) -> dict[int, dict[str, str]]:
    """By the patient's place, for those whom only the budget keeps from treatment."""
    if advice.wanted is None or card.evaluation is None:
        return {}
    below, tied = ({"reason": reason_over_budget(card, card.evaluation, basis, tied=each)} for each in (False, True))
    places = np.flatnonzero(_figures(card, advice)["over_budget"]).tolist()
    return {place: below if advice.score[place] else tied for place in places}


def _figures(card: Card, advice: Advice) -> dict[str, Any]:
    found: dict[str, Any] = {}
    if card.spec.harm and advice.harm is not None and advice.benefit is not None:
        net = advice.benefit - card.spec.harm.weight * (advice.harm[:, 1:] - advice.harm[:, :1])
        found["net_benefit"] = net[np.arange(len(net)), advice.rival]
    if advice.wanted is not None:
        found["over_budget"] = advice.wanted & (advice.rule_choice == 0)
    return found
