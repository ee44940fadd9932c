"""A comparison of models as plain tables: Tables 4 and 5 of Kang, Janes and Huang (2014)."""

from collections.abc import Sequence

from rxrule.fitting.compare import Comparison, Pair
from rxrule.http.pages import labels
from rxrule.model.card import Card
from rxrule.report import wording
from rxrule.report.cells import NOTHING, Cell, Table, TableRow, difference, level


def side_by_side(comparison: Comparison, cards: Sequence[Card], names: dict[str, str]) -> Table:
    """A column for each model. They share their arms and outcome, so any card gives the words."""
    models, card = comparison.models.values(), cards[0]
    outcome = wording.capitalised(wording.short_outcome(card))
    measures = {
        "Verdict": [Cell(labels.verdict(each)) for each in cards],
        "What the evidence says to follow": [Cell(_followed(each)) for each in cards],
        f"{outcome} under the rule": [level(card, model.value) for model in models],
        f"The same, with {wording.charges(card)} charged": [level(card, model.net_value) for model in models],
    }
    arms = {arm: wording.arm(card, arm) for arm in card.data.arms}
    for arm, name in arms.items():
        gains = [difference(card, (model.gain or {}).get(arm)) for model in models]
        measures[f"Gain over giving everyone {name}{wording.net(card)}"] = gains
    for arm, name in arms.items():
        measures[f"The rule chooses {name}"] = [Cell(wording.percent(model.share[arm])) for model in models]
    measures["θ, apparent"] = [
        difference(card, model.theta)
        if model.theta or model.apparent_theta is None
        else Cell(wording.difference(card, model.apparent_theta))
        for model in models
    ]
    measures["θ, corrected for optimism"] = [difference(card, model.theta_corrected) for model in models]
    note = (
        f"Gains and θ are in {wording.unit(card)}, and brackets hold 95% intervals. Values and gains are those of the "
        "rules refitted without each patient, on scores that all these models share, so they can differ a little from "
        "a model's own page. θ is the gain over treating everyone, in the "
        "patients that the rule was fitted to, and so flatters it."
    )
    rows = [TableRow(label, cells) for label, cells in measures.items() if any(cell.text != NOTHING for cell in cells)]
    return Table([Cell("Measure"), *(Cell(names[model]) for model in comparison.models)], rows, note)


def _followed(card: Card) -> str:
    assert card.evaluation is not None
    best = wording.arm(card, card.evaluation.best_overall)
    return "The rule" if card.evaluation.basis == "rule" else f"{best}, for everyone"


def finding(pair: Pair, card: Card, names: dict[str, str]) -> str:
    if pair.gain is None:
        return "They were not both evaluated, so neither can be said to do better."
    first, second, gain = names[pair.first], names[pair.second], pair.gain
    better = first if gain.lower > 0 else second if gain.upper < 0 else None
    text = f"{better} does better." if better else "Neither is shown to do better."
    amount = wording.amount(card, gain.estimate, (gain.lower, gain.upper))
    text += f" The first's gain over the second is {amount}{wording.net(card)}."
    for name, theta in (("apparent", pair.theta), ("corrected", pair.theta_corrected)):
        if theta:
            text += f" In {name} θ it is {wording.amount(card, theta.estimate, (theta.lower, theta.upper))}."
    return text


def agreement(pair: Pair, card: Card, names: dict[str, str]) -> Table:
    rows = [
        TableRow(wording.arm(card, arm), [Cell(f"{count:,}") for count in counts.values()])
        for arm, counts in pair.recommended.items()
    ]
    headings = [Cell(wording.arm(card, arm), f"by {names[pair.second]}") for arm in pair.recommended]
    note = f"Patients by the arm that each final rule chooses. The two agree for {wording.percent(pair.agreement)}."
    if pair.gain:
        note += " The gain is that of the rules refitted without each patient, so final rules that agree can differ."
    return Table([Cell(f"By {names[pair.first]}"), *headings], rows, note)
