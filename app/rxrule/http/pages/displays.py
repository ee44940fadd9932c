"""One patient's answer, laid out for the calculator's pictures and put into words."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from rxrule.model.card import Card
from rxrule.model.drivers import Driver, Drivers
from rxrule.report import marker_text, wording
from rxrule.report.benefit_text import Answer, Benefit, benefits
from rxrule.trial.cells import NUMBER
from rxrule.trial.markers import Marker
from rxrule.trial.words import amount_in_words, event_as_noun, event_name

MOST_DRIVERS = 8


@dataclass(frozen=True)
class Axis:
    """Places along a picture, as percentages of its width."""

    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float], margin: float = 0.0) -> Axis:
        low, *_, high = sorted([0.0, 0.0, *values])
        room = margin * (high - low) if high > low else 1.0
        return cls(low - room, high + room)

    def at(self, value: float) -> str:
        return f"{100 * (value - self.low) / (self.high - self.low):.2f}%"

    def bar(self, value: float) -> dict[str, str]:
        """The attributes of a rectangle from zero to `value`."""
        return {"x": self.at(min(value, 0)), "width": self.at(self.low + abs(value))}


@dataclass(frozen=True)
class Crowd:
    """A hundred patients like this one, all given one arm."""

    arm: str
    chance: float
    # For each figure: "event", "clear", or where this arm is shown to differ from control, "added" or "averted".
    figures: list[str]
    text: str


def patient_in_words(card: wording.AnyCard, markers: Iterable[Marker], patient: Mapping[str, str | None]) -> str:
    """The values that an answer is for, unrounded. They stay with it whatever is typed or printed afterwards."""
    parts = []
    for marker in markers:
        value = patient.get(marker.name)
        if value is None or marker.type == "categorical" or not NUMBER.fullmatch(value):
            text = marker_text.value(card, marker.name, value)
        else:
            text = amount_in_words(card.spec, marker.name, float(value), "{:,.15g}".format)
        parts.append(f"{wording.column(card, marker.name)} {text}")
    return "; ".join(parts) or "any patient"


def crowds(card: Card, answer: Answer) -> list[Crowd]:
    chances = {arm: min(max(chance, 0.0), 1.0) for arm, chance in answer["expected"].items()}
    control = next(iter(chances))
    intervals = {found.arm: found.interval for found in benefits(card, answer)}
    usual, found = round(100 * chances[control]), []
    for arm, chance in chances.items():
        events, interval = round(100 * chance), intervals.get(arm)
        amount = "Fewer than 1" if events == 0 else "More than 99" if events == 100 else f"About {events}"
        text, figures = f"{amount} in 100{'' if event_name(card.spec) else ' would have the event'}", ["event"] * events
        if interval and not interval[0] <= 0 <= interval[1]:
            change = events - usual
            figures = ["event"] * min(events, usual) + ["added" if change > 0 else "averted"] * abs(change)
            # No difference is written here: that of two rounded counts can disagree with the benefit.
            text += f", against {usual} with {wording.arm(card, control)}"
        elif interval:
            text += f". The difference from {wording.arm(card, control)} may be chance"
        found.append(Crowd(arm, chance, figures + ["clear"] * (100 - len(figures)), f"{text}."))
    return found


def crowd_key(card: Card) -> dict[str, str]:
    """What each kind of figure stands for."""
    event, control = event_as_noun(card.spec, briefly=True), wording.arms(card)[0]
    return {
        "event": f"With {event}",
        "added": f"With {event}, unlike on {control}",
        "averted": f"Without {event}, unlike on {control}",
        "clear": f"Without {event}",
    }


def benefit_axis(found: list[Benefit]) -> Axis:
    ends = [end for each in found for end in (each.benefit, each.needed, *(each.interval or ()))]
    return Axis.around(ends, 0.08)


def outcome_axis(card: Card, answer: Answer) -> Axis:
    """From zero, and up to the horizon where there is one, so that a small gap looks small."""
    return Axis.around([*answer["expected"].values(), *(card.data.outcome.limits or ())])


def number_needed(patients: float) -> str:
    return f"That is one better outcome for about every {math.ceil(patients):,} such patients treated."


def leading(explained: Drivers) -> list[Driver]:
    """Without those whose effect is only rounding."""
    return [driver for driver in explained.markers[:MOST_DRIVERS] if abs(driver.effect) > 1e-12]


def effect_axis(shown: list[Driver], answer: Answer) -> Axis:
    """Centred, and at least as long as it would take to change the answer, so that a slight effect looks slight."""
    half_width = max(abs(answer["score"] - answer.get("cut_off", 0)), *(abs(driver.effect) for driver in shown))
    return Axis(-half_width, half_width)
