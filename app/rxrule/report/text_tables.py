"""The tables of who was analysed, and of how well a rule or a score does."""

from collections.abc import Callable, Iterator
from functools import partial

from pydantic_core import to_json

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.evaluation.estimates import Estimate
from rxrule.model.card import Card
from rxrule.report import wording
from rxrule.report.cells import (
    NOTHING,
    Cell,
    Table,
    TableRow,
    difference,
    estimate,
    headings,
    level,
    plain,
    rounding_note,
)
from rxrule.report.marker_text import with_scale
from rxrule.report.wording import AnyCard, number, percent
from rxrule.trial import words
from rxrule.trial.baseline import Baseline
from rxrule.trial.disclosure import FEWEST_PATIENTS

MOST_BALANCE_ROWS = 12
REASONS = frozendict(
    {
        "not_selected": "outside the selection",
        "no_arm": "with no arm",
        "no_outcome": "with no outcome",
        "no_comparison": "in a stratum that lacks an arm",
    }
)


def _count(count: int, among: int) -> Cell:
    share = count / among if among else None
    return Cell(f"{count:,}", "" if share is None else percent(share), {"count": count, "share": share})


def policies(card: Card) -> Table | None:
    found = card.evaluation
    if not (found and found.gain and found.value and found.value_by_arm):
        return None
    net_by_arm = found.net_value_by_arm or {}
    compared = (net_by_arm or found.value_by_arm).values()
    rounding = rounding_note(card.data.outcome, found.net_value or found.value, compared)

    def values(value: Estimate | None, net_value: Estimate | None) -> list[Cell]:
        return [level(card, value), *([level(card, net_value)] if net_value else [])]

    rows = [TableRow("Follow the rule", [*values(found.value, found.net_value), Cell(NOTHING)])]
    for arm, value in found.value_by_arm.items():
        gain = found.gain.get(arm)
        cells = [*values(value, net_by_arm.get(arm)), difference(card, gain) if gain else Cell("Over the budget")]
        rows.append(TableRow(f"Everyone gets {wording.arm(card, arm)}", cells))
    columns = [
        Cell("Policy"),
        Cell(wording.capitalised(wording.short_outcome(card)), wording.direction(card)),
        *([Cell(f"The same, with {wording.charges(card)} charged")] if found.net_value else []),
        Cell(f"The rule's gain over it{wording.net(card)}", wording.unit(card)),
    ]
    note = f"Brackets hold 95% intervals. A gain above zero favours the rule.{rounding}"
    if margins := wording.thresholds(card):
        note += f" Gains are net of the threshold of {margins} for each patient treated."
    return Table(columns, rows, note)


def flow(card: AnyCard) -> str:
    data = card.data
    if not data.left_out:
        return f"All {data.used:,} rows were analysed."
    reasons = [f"{count:,} {REASONS[reason]}" for reason, count in data.left_out_because.items() if count]
    return f"Of {data.rows:,} rows, {data.used:,} were analysed. Left out: {wording.listed(reasons)}."


def selection(card: AnyCard) -> str:
    conditions = [words.condition_in_words(card.spec, column, wanted) for column, wanted in card.spec.where.items()]
    return f"The selection was the rows where {wording.listed(conditions)}." if conditions else ""


def arms(card: Card) -> Table:
    groups, timed = card.data.arms.values(), bool(card.spec.time)
    rows = [TableRow("Analysed", [plain(arm.patients) for arm in groups])]
    counts: dict[str, list[int | None]] = {
        "Clusters": [arm.clusters for arm in groups],
        "Left out for having no outcome": [arm.left_out for arm in groups],
        "Events by the horizon" if timed else "Events": [arm.events for arm in groups],
        "Events in all": [arm.total_count for arm in groups],
        "Competing events by the horizon": [arm.competing for arm in groups],
        "Censored before the horizon": [arm.censored for arm in groups],
    }
    rows += [TableRow(label, [plain(n or 0) for n in found]) for label, found in counts.items() if any(found)]
    if card.spec.exposure and all(arm.total_exposure for arm in groups):
        totals = [plain(arm.total_exposure or 0.0, number) for arm in groups]
        rows.append(TableRow(f"Total {words.column_with_unit(card.spec, card.spec.exposure)}", totals))
    means = [plain(arm.mean, partial(wording.level, card)) for arm in groups]
    rows.append(TableRow(f"{wording.capitalised(wording.short_outcome(card))}, unadjusted", means))
    columns = [Cell(wording.arm(card, arm), "" if place else "control") for place, arm in enumerate(card.data.arms)]
    return Table([Cell("Arm"), *columns], rows)


def balance(card: Card) -> Table | None:
    gaps = card.data.assignment.balance
    if not gaps:
        return None
    rows = [
        TableRow(
            wording.unbracketed(card, words.term_in_words(card.spec, gap.column)),
            [plain(size, partial(number, decimals=2)) for size in (gap.unweighted, gap.weighted)],
        )
        for gap in gaps
    ]
    note = "The largest gap between two arms' means, in standard deviations. Those least balanced after weighting are "
    note += "shown first; under 0.1 is usually taken as balanced."
    if poor := card.data.assignment.poor_overlap:
        note += f" {percent(poor)} of patients had almost no chance of some arm."
    return Table(headings("Column", "Before weighting", "After weighting"), rows[:MOST_BALANCE_ROWS], note)


def baseline(card: AnyCard) -> Table | None:
    if not card.baseline:
        return None
    if isinstance(card, DiagnosticCard):
        cases, others = wording.group_labels(card)
        groups = [(wording.capitalised(others), card.data.controls), (wording.capitalised(cases), card.data.cases)]
    else:
        groups = [(wording.arm(card, name), arm.patients) for name, arm in card.data.arms.items()]
    sizes = [size for _, size in groups]
    rows = [row for marker in card.baseline for row in _baseline_rows(card, _with_codes_counted(card, marker), sizes)]
    note = "Mean (standard deviation), or number (share of those with a value). "
    note += "A level that under five patients have in all is withheld, and so is a mean that would reveal so few."
    if len(card.baseline) < len(card.spec.markers):
        note += f" These are {len(card.baseline)} of the {len(card.spec.markers):,} markers."
    return Table([Cell("Marker"), *(Cell(name, f"n = {size:,}") for name, size in groups)], rows, note)


def _with_codes_counted(card: AnyCard, row: Baseline) -> Baseline:
    """A card has the mean of a marker that is coded 1 and 2, such as sex. A reader needs the number of 2s."""
    coded = (each.name for each in card.markers if each.type == "numeric" and each.two_codes and each.range == (1, 2))
    if row.marker not in coded:
        return row
    twos = [round(((mean or 1) - 1) * known) for mean, known in zip(row.mean or (), row.known, strict=True)]
    shown = row.overall_mean is not None and min(sum(twos), sum(row.known) - sum(twos)) >= FEWEST_PATIENTS
    return Baseline(marker=row.marker, known=row.known, counts={"2": twos} if shown else {})


def _baseline_rows(card: AnyCard, marker: Baseline, sizes: list[int]) -> Iterator[TableRow]:
    name, levels = (
        words.column_with_unit(card.spec, marker.marker),
        words.levels_in_words(card.spec, marker.marker, marker.counts or ()),
    )

    def counted(counts: list[int]) -> list[Cell]:
        return [_count(count, known) for count, known in zip(counts, marker.known, strict=True)]

    if marker.counts is None:
        means, spreads = marker.mean or [], marker.sd or []
        widest = max(spread or 0.0 for spread in spreads)
        write = partial(number, decimals=wording.decimals_for(3 * widest) if widest else None)
        pairs = zip(means, spreads, strict=True)
        cells = [
            Cell(NOTHING if mean is None else write(mean), "" if sd is None else write(sd), {"mean": mean, "sd": sd})
            for mean, sd in pairs
        ]
        yield TableRow(with_scale(card, marker.marker), cells)
    elif not marker.counts:
        yield TableRow(name, [Cell(NOTHING)] * len(sizes))
    elif len(marker.counts) == 1:
        [(code, counts)] = marker.counts.items()
        yield TableRow(f"{name}{' =' if levels[code] == code else ':'} {levels[code]}", counted(counts))
    else:
        yield TableRow(name, [Cell("")] * len(sizes))
        yield from (TableRow(text, counted(marker.counts[code]), indented=True) for code, text in levels.items())
        rest = [known - sum(shown) for known, *shown in zip(marker.known, *marker.counts.values(), strict=True)]
        if any(rest):
            yield TableRow("All other levels", counted(rest), indented=True)
    if marker.known != sizes:
        gaps = [
            Cell(f"{size - known:,}", numbers={"count": size - known})
            for size, known in zip(sizes, marker.known, strict=True)
        ]
        yield TableRow("Missing", gaps, indented=True)


def bootstrap(card: Card) -> Table | None:
    found = card.evaluation and card.evaluation.bootstrap
    if not found:
        return None
    control, *others = wording.arms(card)
    treated = others[0] if len(others) == 1 else "the best arm other than control"
    measures = {
        "theta": f"Gain over giving everyone {treated} (θ)",
        "theta_over_control": f"Gain over giving everyone {control}",
        "benefit_negative": f"Benefit of {control} to those recommended it",
        "benefit_positive": f"Benefit of {treated} to those recommended it",
    }
    rows = [
        TableRow(label, [difference(card, found.apparent[name]), difference(card, found.corrected.get(name))])
        for name, label in measures.items()
        if found.apparent.get(name)
    ]
    charged = wording.charges(card)
    note = f"In {wording.unit(card)}, with 95% intervals{f', and not net of {charged}' if charged else ''}."
    return Table(headings("Measure", "Apparent", "Corrected for optimism"), rows, note) if rows else None


def accuracy(card: DiagnosticCard) -> Table:
    assert card.evaluation is not None
    found, (low, high) = card.evaluation, card.evaluation.window
    area, partial_area = partial(number, decimals=3), partial(number, decimals=wording.decimals_for(high - low) + 1)
    measures: dict[str, tuple[str, Callable[[float], str]]] = {
        "pauc": (f"Partial area (pAUC), {low:g} to {high:g}", partial_area),
        "auc": ("Whole area (AUC)", area),
        "sensitivity": ("Sensitivity at the cut-off", percent),
        "false_positive_rate": ("False-positive rate at the cut-off", percent),
    }
    rows = []
    for name, (label, write) in measures.items():
        held_out = [estimate(getattr(found, name), write)] if found.auc else []
        rows.append(TableRow(label, [*held_out, plain(getattr(found.apparent, name), write)]))
    columns = [Cell("Measure"), *([Cell("Held out", "95% interval")] if found.auc else []), Cell("Apparent")]
    note = (
        f"By chance the pAUC would be {found.chance_pauc:.3g} and the AUC 0.5; a perfect score has {high - low:.3g} "
        "and 1. Apparent figures are from the patients that the score was fitted to, and tend to flatter it."
    )
    return Table(columns, rows, note)


def provenance(card: AnyCard, model_id: str | None) -> dict[str, str]:
    options = [
        f"{name} = {to_json(value).decode()}" for name, value in card.spec.options.items() if value not in (None, [])
    ]
    codes = [f"{column}: {wording.listed(values)}" for column, values in card.spec.missing.items()]
    coded = f"{card.spec.outcome} = {wording.listed(card.spec.event or [], 'or')}"
    facts = {
        "Model": model_id or "",
        "Method": card.spec.method,
        "Options": ", ".join(options),
        "Event as coded": coded if card.spec.event and card.spec.outcome in card.spec.columns else "",
        "Codes read as unknown": "; ".join(codes),
        "Seed": str(card.provenance.seed),
        "Data hash (SHA-256)": card.provenance.data_hash,
        "Versions": ", ".join(f"{name} {version}" for name, version in card.provenance.versions.items()),
    }
    return {label: text for label, text in facts.items() if text}
