"""The verdict in a sentence or two."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rxrule.evaluation.estimates import Estimate
from rxrule.trial.cells import arm_in_a_sentence
from rxrule.trial.words import listed

NOT_EVALUATED = "This rule has not been evaluated, so nothing shows that it beats giving everyone the same arm."
TOO_FEW = "There are too few patients or events to show whether this rule, or any one arm, is best"
TOO_FEW_CLUSTERS = "There are too few clusters to show whether this rule, or any one arm, is best"


class Amounts(NamedTuple):
    """How a gain is written: times `factor`, and then its unit."""

    factor: float
    unit: str | None

    def figure(self, gain: float) -> str:
        return f"{float(f'{gain * self.factor:.3g}'):g}"

    def in_full(self, gain: float) -> str:
        return f"{self.figure(gain)} {self.unit or ''}".rstrip()

    def with_interval(self, gain: Estimate) -> str:
        return f"{self.in_full(gain.estimate)} (95% interval {self.figure(gain.lower)} to {self.figure(gain.upper)})"


def rule_helps(best: str, gain: Estimate, amounts: Amounts, *, new_patients: bool) -> str:
    """`new_patients` is false where nothing could check that the rule was fitted to others."""
    patients = "patients that it was not fitted to" if new_patients else "these patients"
    return (
        f"In {patients}, this rule beat giving everyone any one arm, and beat the best of them, "
        f"{arm_in_a_sentence(best)}, by {amounts.with_interval(gain)}"
    )


def one_arm_for_all(best: str) -> str:
    return f"The best arm overall is {arm_in_a_sentence(best)}, and choosing by patient was not shown to add to it"


def inconclusive(beaten: Sequence[str]) -> str:
    statement = "These data show neither that this rule helps nor that one arm is best on average"
    return f"{statement}, although the rule does beat giving everyone {_either(beaten)}" if beaten else statement


def within_budget(budget: float, control: str, gain: Estimate, amounts: Amounts, *, shown: bool) -> str:
    """In place of `rule_helps` and `inconclusive`: a budget allows only control for everyone."""
    claim = "this rule beat" if shown else "this rule was not shown to beat"
    return (
        f"Within a budget of {100 * budget:g}%, {claim} giving everyone {arm_in_a_sentence(control)}: its gain was "
        f"{amounts.with_interval(gain)}"
    )


def against_random(gain: Estimate, amounts: Amounts) -> str:
    """To follow the verdict's own sentence."""
    if gain.lower == gain.upper:
        return ""
    claim = "It beat" if gain.lower > 0 else "It did worse than" if gain.upper < 0 else "It was not shown to beat"
    doubt = "" if gain.lower > 0 else ", so nothing shows that the markers help"
    return f" {claim} treating the same share at random{doubt}: the difference was {amounts.with_interval(gain)}."


def worth_spending(arm: str, control: str) -> str:
    """To follow the verdict's own sentence."""
    return f" On average {arm_in_a_sentence(arm)} beat {arm_in_a_sentence(control)}, so the budget is worth spending."


def by_lot(places: float, tied: float) -> str:
    """Both are shares of all the patients."""
    return (
        f"The budget has places left for {100 * places:.2g}% of the patients. The rule gives control to "
        f"{100 * tied:.3g}% who are expected to gain, because it cannot tell them apart and the budget cannot cover "
        f"them all. Give those places among them by lot, each with a chance of {100 * places / tied:.2g}%."
    )


def charged(thresholds: Sequence[float], amounts: Amounts, *, harm: bool) -> str:
    """`thresholds` are those of the arms other than control."""
    each = "its own threshold" if len(set(thresholds)) > 1 else f"the threshold of {amounts.in_full(thresholds[0])}"
    charges = [f"each treatment is charged {each}"] * any(thresholds) + ["the harm is counted"] * harm
    return f", once {' and '.join(charges)}" if charges else ""


def did_worse(arms: Sequence[str]) -> str:
    """To follow the verdict's own sentence."""
    return f" The rule did worse than giving everyone {_either(arms)}: do not use it." if arms else ""


def uneven_loss(lost: Mapping[str, float], tipping: float | None, amounts: Amounts, *, survives: bool) -> str:
    """`tipping` is how far the missing outcomes must fall short to undo the claim that the others support, if any."""
    shares = listed([f"{share:.0%} on {arm_in_a_sentence(arm)}" for arm, share in lost.items()])
    words = (
        f" The arms lost different shares of their outcomes ({shares}), so every interval allows for the worst case."
    )
    if tipping is None:
        return words
    amount = amounts.in_full(tipping)
    fate = "The finding survives that" if survives else "The lead seen among the rest does not survive that"
    return f"{words} {fate}: it would be lost if the missing outcomes told against it by {amount} on average."


def confounder(e_value: float) -> str:
    return (
        f" A confounder that was not measured could undo this with a risk ratio of {e_value:.2f} for both the arm and "
        "the outcome."
    )


def _either(arms: Sequence[str]) -> str:
    return listed([arm_in_a_sentence(arm) for arm in arms], "or")
