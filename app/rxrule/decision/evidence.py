"""Whether to follow the rule, or to give everyone the best single arm. Every interface takes its answer from here."""

from collections.abc import Iterable
from typing import Literal

Verdict = Literal["rule_helps", "one_arm_for_all", "inconclusive", "not_evaluated"]
Basis = Literal["rule", "best_overall"]


def basis_of_advice(verdict: Verdict, gains: Iterable[float], *, large_enough: bool) -> Basis:
    """What the evidence says to follow.

    Args:
        verdict: the evaluation's.
        gains: the rule's held-out gain over giving everyone each arm.
        large_enough: whether the trial has the patients and events for any claim.
    """
    match verdict:
        case "rule_helps" | "not_evaluated":
            return "rule"
        case "one_arm_for_all":
            # To withhold a proven treatment needs proof.
            return "best_overall"
        case "inconclusive":
            # Nothing is proven, so take the better bet. Waiting for proof would throw most good rules away.
            return "rule" if large_enough and min(gains) > 0 else "best_overall"
