"""The tables of a harm and of a budget."""

from rxrule.cohort.summary import HARM_SCALE
from rxrule.model.card import Card
from rxrule.report import wording
from rxrule.report.cells import NOTHING, Cell, Table, TableRow, difference, estimate, level, plain, rounding_note


def harm(card: Card) -> Table | None:
    """Both outcomes under each policy."""
    found, counts = card.evaluation, card.data.harm
    if not (found and found.harm and found.value_by_arm and counts):
        return None
    both = [level(card, found.value), estimate(found.harm.value, wording.risk)]
    rows = [TableRow("Follow the rule", [*both, Cell(NOTHING), Cell(NOTHING)])]
    for arm, risk in found.harm.value_by_arm.items():
        cells = [
            level(card, found.value_by_arm[arm]),
            estimate(risk, wording.risk),
            estimate(found.harm.added.get(arm), wording.points, 100),
            Cell(f"{counts[arm].events:,} of {counts[arm].known:,}", numbers=dict(counts[arm])),
        ]
        rows.append(TableRow(f"Everyone gets {wording.arm(card, arm)}", cells))
    columns = [
        Cell("Policy"),
        Cell(wording.capitalised(wording.outcome(card)), wording.direction(card)),
        Cell(f"Risk of {wording.harm(card)}"),
        Cell(f"Added to {wording.arms(card)[0]}'s", "percentage points"),
        Cell("Harms seen in that arm"),
    ]
    usual, *others = found.harm.value_by_arm.values()
    return Table(columns, rows, f"Brackets hold 95% intervals.{rounding_note(HARM_SCALE, usual, others)}")


def budget(card: Card) -> Table | None:
    if not (found := card.evaluation and card.evaluation.budget):
        return None
    rows = [
        TableRow(
            f"{100 * point.budget:g}%{' (this model)' * (point.budget == found.budget)}",
            [
                plain(point.share_treated, wording.percent),
                difference(card, point.gain),
                difference(card, point.gain_over_random),
            ],
        )
        for point in found.curve
    ]
    columns = [
        Cell("Budget"),
        Cell("Patients treated"),
        Cell(f"Gain over {wording.arms(card)[0]} for everyone", wording.unit(card)),
        Cell("Gain over the same share at random", wording.unit(card)),
    ]
    note = f"In held-out patients{wording.net(card)}, with 95% intervals. Places given by lot are not counted."
    return Table(columns, rows, note)
