"""An event that a patient has or has not. The utility is 1 for the good outcome: 1 - D in Kang et al. (2014)."""

import re
from typing import override

from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats
from rxrule.outcomes.family import Family, Outcome, Standardisation
from rxrule.outcomes.follow_up import FollowUp
from rxrule.outcomes.labels import other_levels, read_events
from rxrule.outcomes.link import LOGIT
from rxrule.outcomes.notation import Percentages
from rxrule.trial.cells import quoted
from rxrule.trial.rows import Rows
from rxrule.trial.spec import TreatmentSpec
from rxrule.trial.words import event_as_noun

DEATH = re.compile(r"(dead|death|died|deceased)\b", re.I)


def _chance(spec: TreatmentSpec) -> str:
    return "risk" if spec.outcome_is == "bad" else "chance"


class Binary(Family):
    name = "binary"
    link = LOGIT
    notation = Percentages()
    largest_difference = 1.0
    has_nnt = True
    curves_title = "Risk curves"
    asked_as = "event"
    effect_scales = ("ratio", "odds_ratio")

    @override
    def read(self, rows: Rows, spec: TreatmentSpec) -> Outcome | None:
        outcome = read_events(rows, spec)
        if spec.competing == "neutral" or spec.outcome_is == "good" or not spec.event:
            return outcome
        # Without follow-up times, a death is known only by its label.
        column = rows.labels(spec.outcome, "outcome")
        others = other_levels(column, spec.event)
        if not (deaths := [level for level in others if DEATH.match(level) and len(others) > 1]):
            return outcome
        if spec.competing is None:
            raise InputError(
                f'In column "{spec.outcome}", {quoted(deaths)} would count as no event, so an arm that kills could '
                "look best. Set `competing` to bad to count it with the event, or to neutral if that is meant.",
                field="competing",
                column=spec.outcome,
            )
        return read_events(rows, spec.model_copy(update={"event": [*spec.event, *deaths]}))

    @override
    def describe(self, spec: TreatmentSpec) -> str:
        return f"{_chance(spec)} of {event_as_noun(spec)}"

    @override
    def describe_briefly(self, spec: TreatmentSpec) -> str:
        return f"{_chance(spec)} of {event_as_noun(spec, briefly=True)}"

    @override
    def unit(self, spec: TreatmentSpec) -> str:
        return "percentage points"

    @override
    def standardise(self, observed: Floats, spec: TreatmentSpec) -> Standardisation:
        return Standardisation(0.0, 1.0, (0, 1)) if spec.outcome_is == "good" else Standardisation(1.0, -1.0, (0, 1))

    @override
    def origin(self, offset: float, slope: float) -> float:
        return 0.0

    @override
    def check_threshold(self, threshold: float) -> None:
        if abs(threshold) >= 1:
            message = f"`threshold` is a difference in risk, so it lies between -1 and 1: write {threshold:g}% as "
            raise InputError(f"{message}{threshold / 100:g}.", field="threshold")

    @override
    def within_limits(self, expected: Floats, limits: tuple[float, float] | None) -> Floats:
        # The link keeps a risk between 0 and 1.
        return expected

    @override
    def events(self, outcome: Outcome) -> Bools:
        return outcome.values > 0

    @override
    def informative_share(self, utility: Floats, follow_up: FollowUp | None) -> float:
        return float(min(utility.mean(), 1 - utility.mean()))

    @override
    def risk_ratio(self, one: float, other: float, spread: float) -> float:
        return max(one, other, 1e-6) / max(min(one, other), 1e-6)
