"""What the arms do, in sentences: overall, in subgroups and by risk; and what trial would settle the rule."""

import math
from collections.abc import Mapping

from rxrule.evaluation.estimates import Estimate
from rxrule.model.card import Card
from rxrule.report import wording
from rxrule.report.effect_tables import baseline_name, is_risk, main_scale, relative, treated_arms
from rxrule.trial.words import per_unit_of

SIGNIFICANT = 0.05
SMALL_RATE = 0.1


def effects(card: Card) -> list[str]:
    """A paragraph for each arm but control. Empty for a model that was stored without its effects."""
    found = card.evaluation
    if not (found and found.effect and found.value_by_arm):
        return []
    control, usual = wording.arms(card)[0], wording.level(card, next(iter(found.value_by_arm.values())).estimate)
    # Beside a harm, "the event" would not say which one.
    outcome, paragraphs = wording.outcome(card) if card.spec.harm else wording.short_outcome(card), []
    for arm, effect in found.effect.items():
        name, change = wording.arm(card, arm), effect.difference
        measures = [(label, relative(effect, field)) for field, label in main_scale(card, effect).items()]
        ratio = "".join(f" {label}: {cell.text} ({cell.aside})." for label, cell in measures)
        paragraphs.append(
            f"With {name}, the {outcome} was {_change(card, change)} than the {usual} with "
            f"{control} (95% interval {_limits(card, change)}).{_in_a_thousand(card, change)}"
            f"{_in_whole_events(card, found.value_by_arm, arm)}{ratio} "
            f"{_meaning(card, arm, change)}"
        )
    return paragraphs


def _side(value: float) -> str:
    return "lower" if value < 0 else "higher"


def _change(card: Card, change: Estimate) -> str:
    return f"{wording.amount(card, abs(change.estimate))} {_side(change.estimate)}"


def _limits(card: Card, change: Estimate) -> str:
    """With words for signs, since "lower by −2" is easily misread."""
    near, far = sorted(abs(end) for end in (change.lower, change.upper))
    if change.lower * change.upper > 0:
        return f"{wording.difference(card, near)} to {wording.difference(card, far)} {_side(change.lower)}"
    return f"{wording.difference(card, -change.lower)} lower to {wording.difference(card, change.upper)} higher"


def _in_a_thousand(card: Card, change: Estimate) -> str:
    """A thousand, and not a hundred, so that the count has the very digits of the percentage points beside it."""
    patients = round(10 * round(100 * abs(change.estimate), 1))
    if not (is_risk(card) and patients and _is_shown(card, change)):
        return ""
    return f" That is {patients} {'fewer' if change.estimate < 0 else 'more'} in every 1,000 patients."


def _in_whole_events(card: Card, rates: Mapping[str, Estimate], arm: str) -> str:
    """A rate such as 0.003 a day is hard to picture, so it is said again for enough exposure to hold an event."""
    usual = next(iter(rates.values())).estimate
    if not (card.spec.exposure and 0 < usual < SMALL_RATE):
        return ""
    exposure = 10 ** -math.floor(math.log10(usual))
    unit, _, rest = per_unit_of(card.spec, card.spec.exposure).removeprefix("per ").partition(" ")
    own, other = (wording.number(exposure * rate, 2) for rate in (rates[arm].estimate, usual))
    return f" That is {own} events against {other} in every {exposure:,} {unit}s {rest or 'observed'}."


def _is_shown(card: Card, change: Estimate) -> bool:
    return change.lower * change.upper > 0 and card.evaluation is not None and card.evaluation.large_enough


def _meaning(card: Card, arm: str, change: Estimate) -> str:
    if change.lower * change.upper <= 0:
        return "The difference may be chance."
    if not _is_shown(card, change):
        return "The trial is too small for that interval to be trusted."
    better = wording.arm(card, arm) if change.estimate * card.data.outcome.slope > 0 else wording.arms(card)[0]
    doubt = ", if nothing unmeasured explains it" if wording.confounding(card) else ""
    guess = " It rests partly on a guess for patients who almost never had one of the arms."
    return f"This favours {better}{doubt}.{guess if card.data.assignment.unsupported else ''}"


def multiplicity(card: Card) -> str:
    """How often chance alone gives one of so many columns a small p, were their tests independent."""
    tables = (card.evaluation and card.evaluation.subgroups) or {}
    tests = {name: table.interaction_p for name, table in tables.items() if table.interaction_p is not None}
    if not tests:
        return "The groups are too small to test whether the effect differs between them."
    small = [f"{wording.column(card, name)} ({wording.p_value(p)})" for name, p in tests.items() if p < SIGNIFICANT]
    seen = f"varied with {wording.listed(small)}" if small else "was not shown to vary between these subgroups"
    chance = (
        f"The tests are not adjusted for being many: among {len(tests)} characteristics, chance alone gives at least "
        f"one a p under 0.05 in about {1 - (1 - SIGNIFICANT) ** len(tests):.0%} of trials."
        if len(tests) > 1
        else "Chance alone gives a p under 0.05 in 5% of trials, and more often if other subgroups were tried too."
    )
    return (
        f"The difference between the arms {seen}. {chance} Judge a subgroup by that test, and not by whether its own "
        "interval crosses zero."
    )


def trend(card: Card) -> str:
    """The test is of all the arms at once, so it is the table that shows which way each one goes."""
    found = card.evaluation and card.evaluation.by_risk
    if not found or found.trend_p is None:
        return ""
    changed = "changed" if found.trend_p < SIGNIFICANT else "was not shown to change"
    return f"The difference between the arms {changed} with {baseline_name(card)} ({wording.p_value(found.trend_p)})."


def notable_trend(card: Card) -> str:
    """The trend with its two ends, where it is clear enough for the first page."""
    found = card.evaluation
    if not (found and found.large_enough and found.by_risk):
        return ""
    p, low, high = found.by_risk.trend_p, found.by_risk.groups[0].effect, found.by_risk.groups[-1].effect
    if p is None or p >= SIGNIFICANT or not (low and high):
        return ""
    ends = [
        f"With {wording.arm(card, arm)}, the {wording.short_outcome(card)} was {_change(card, low[arm].difference)} in "
        f"the lowest quarter ({_limits(card, low[arm].difference)}), and {_change(card, high[arm].difference)} in the "
        f"highest ({_limits(card, high[arm].difference)})."
        for arm in treated_arms(card)
    ]
    return " ".join([trend(card), *ends])


def next_trial(card: Card) -> str:
    needed = card.evaluation and card.evaluation.patients_needed
    if not needed:
        return ""
    return (
        f"A new trial of about {float(f'{needed:.2g}'):,.0f} patients would have an 80% chance of confirming the rule, "
        "if its gain is as estimated here. Half that gain would need four times as many."
    )
