"""A comparison of models as plain tables: Tables 4 and 5 of Kang, Janes and Huang (2014)."""

from functools import partial

from rxrule.fitting.compare import Comparison, Pair
from rxrule.http.pages import labels
from rxrule.model.card import Card
from rxrule.report import wording
from rxrule.report.tables import NOTHING, Cell, Table, TableRow, estimate


def side_by_side(comparison: Comparison, card: Card, names: dict[str, str]) -> Table:
    """A column for each model. `card` may be any one's, since they share their arms and outcome."""
    models = comparison.models.values()
    level, difference = partial(wording.level, card), partial(wording.difference, card)
    measures = {
        "Verdict": [Cell(labels.VERDICTS[model.verdict]) for model in models],
        f"{wording.capitalised(wording.short_outcome(card))} under the rule": [
            estimate(model.value, level) for model in models
        ],
    }
    arms = {arm: wording.arm(card, arm) for arm in card.data.arms}
    for arm, name in arms.items():
        gains = [estimate((model.gain or {}).get(arm), difference) for model in models]
        measures[f"Gain over giving everyone {name}"] = gains
    for arm, name in arms.items():
        measures[f"Recommended {name}"] = [Cell(wording.percent(model.share[arm])) for model in models]
    measures["θ, apparent"] = [
        estimate(model.theta, difference)
        if model.theta or model.apparent_theta is None
        else Cell(difference(model.apparent_theta))
        for model in models
    ]
    measures["θ, corrected for optimism"] = [estimate(model.theta_corrected, difference) for model in models]
    note = (
        f"Gains and θ are in {wording.unit(card)}, and brackets hold 95% intervals. Gains are from held-out patients"
        f"{wording.net(card)}. θ is the gain over treating everyone, in the "
        "patients that the rule was fitted to, and so flatters it."
    )
    rows = [TableRow(label, cells) for label, cells in measures.items() if any(cell.text != NOTHING for cell in cells)]
    return Table([Cell("Measure"), *(Cell(names[model]) for model in comparison.models)], rows, note)


def finding(pair: Pair, card: Card, names: dict[str, str]) -> str:
    if pair.gain is None:
        return "They were not both evaluated, so neither can be said to do better."
    first, second, gain = names[pair.first], names[pair.second], pair.gain
    better = first if gain.lower > 0 else second if gain.upper < 0 else None
    text = f"{better} does better." if better else "Neither is shown to do better."
    text += f" The first's gain over the second is {wording.amount(card, gain.estimate, (gain.lower, gain.upper))}."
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
    note = f"Patients by the arm that each rule recommends. The two agree for {wording.percent(pair.agreement)}."
    return Table([Cell(f"By {names[pair.first]}"), *headings], rows, note)
