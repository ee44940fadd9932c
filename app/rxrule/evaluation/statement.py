"""The verdict in a sentence or two."""

from collections.abc import Sequence

from rxrule.evaluation.estimates import Estimate
from rxrule.outcomes.notation import Notation
from rxrule.trial.cells import arm_in_a_sentence
from rxrule.trial.words import listed

NOT_EVALUATED = "This rule has not been evaluated, so nothing shows that it beats giving everyone the same arm."
TOO_FEW = "There are too few patients or events to show whether this rule, or any one arm, is best"


def rule_helps(best: str, gain: Estimate, notation: Notation, *, new_patients: bool) -> str:
    """`new_patients` is false where nothing could check that the rule was fitted to others."""
    patients = "patients that it was not fitted to" if new_patients else "these patients"
    gain = gain.scaled(notation.factor)
    estimate, lower, upper = (f"{float(f'{x:.3g}'):g}" for x in (gain.estimate, gain.lower, gain.upper))
    return (
        f"In {patients}, this rule beat giving everyone any one arm, and beat the best of them, "
        f"{arm_in_a_sentence(best)}, by {estimate}{notation.brief_unit()} (95% interval {lower} to {upper})"
    )


def one_arm_for_all(best: str) -> str:
    return f"The best arm overall is {arm_in_a_sentence(best)}, and choosing by patient was not shown to add to it"


def inconclusive(beaten: Sequence[str]) -> str:
    statement = "These data show neither that this rule helps nor that one arm is best on average"
    return f"{statement}, although the rule does beat giving everyone {_either(beaten)}" if beaten else statement


def charged(threshold: float, notation: Notation) -> str:
    charge = f"{threshold * notation.factor:.3g}{notation.brief_unit()}"
    return f", once each treatment is charged the threshold of {charge}" if threshold else ""


def did_worse(arms: Sequence[str]) -> str:
    """To follow the verdict's own sentence."""
    return f" The rule did worse than giving everyone {_either(arms)}: do not use it." if arms else ""


def _either(arms: Sequence[str]) -> str:
    return listed([arm_in_a_sentence(arm) for arm in arms], "or")
