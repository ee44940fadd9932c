"""A patient unlike anyone who had an arm is not recommended it, and is told why."""

import numpy as np

from rxrule.cohort.support import members
from rxrule.decision.evidence import Basis
from rxrule.kernels.arrays import Ints
from rxrule.model.card import Card
from rxrule.model.patients import Patients
from rxrule.model.reasons import is_rationed, reason_without_support, unlike_anyone


def overrule_unsupported(
    card: Card, patients: Patients, rule_choice: Ints, basis: Basis, *, literal: bool
) -> dict[int, dict[str, str]]:
    """The fields of the answer that change, by the patient's place. Every patient of such a group gets a warning.

    Such a patient gets the best arm overall among those that like patients did have. Under a `literal` rule, which
    `follow=rule` asks for, only the warnings are added.
    """
    groups, arms = card.data.assignment.unsupported, list(card.data.arms)
    inside = np.column_stack([members(group.conditions, card.markers, patients.values) for group in groups])
    doubts = [f"Any figure for this patient would be a guess: {unlike_anyone(card, group)}." for group in groups]
    best_first, changes = _best_first(card), {}
    for index in np.flatnonzero(inside.any(axis=1)).tolist():
        own = np.flatnonzero(inside[index]).tolist()
        patients.warnings.setdefault(index, []).extend(doubts[place] for place in own)
        barred = {groups[place].arm: groups[place] for place in own}
        advised = arms[rule_choice[index]] if basis == "rule" else best_first[0]
        # The budget has no room for a patient whom the rule does not treat.
        held = literal or (advised == arms[0] and is_rationed(card))
        if advised in barred and not held and (arm := next((arm for arm in best_first if arm not in barred), None)):
            reason = reason_without_support(card, arm, barred[advised])
            changes[index] = {"recommendation": arm, "basis": "best_overall", "reason": reason}
    return changes


def _best_first(card: Card) -> list[str]:
    evaluation = card.evaluation
    assert evaluation is not None
    gain = {arm: found.estimate for arm, found in (evaluation.gain or {}).items()}
    # The less that the rule gains over an arm, the better that arm is. With no evaluation, control comes next.
    return sorted(card.data.arms, key=lambda arm: (arm != evaluation.best_overall, gain.get(arm, 0)))
