"""The report's tables, as plain text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from pydantic_core import to_json

from rxrule.diagnostic.model import DiagnosticCard
from rxrule.evaluation.estimates import Estimate
from rxrule.model.card import Card
from rxrule.report import wording
from rxrule.report.marker_text import with_scale
from rxrule.report.wording import AnyCard, number, percent
from rxrule.trial import words
from rxrule.trial.baseline import Baseline

NOTHING = "–"
MOST_BALANCE_ROWS = 12
REASONS = frozendict(
    {
        "not_selected": "outside the selection",
        "no_arm": "with no arm",
        "no_outcome": "with no outcome",
        "no_comparison": "in a stratum that lacks an arm",
    }
)


@dataclass(frozen=True)
class Cell:
    text: str
    # An interval, a spread or a share, which is set in brackets and may drop to a second line.
    aside: str = ""


@dataclass(frozen=True)
class TableRow:
    label: str
    cells: list[Cell]
    indented: bool = False


@dataclass(frozen=True)
class Table:
    headings: list[Cell]
    rows: list[TableRow]
    note: str = ""


def estimate(figure: Estimate | None, write: Callable[[float], str]) -> Cell:
    return Cell(write(figure.estimate), wording.interval(figure, write)) if figure else Cell(NOTHING)


def _count(count: int, among: int) -> Cell:
    return Cell(f"{count:,}", percent(count / among) if among else "")


def _headings(*texts: str) -> list[Cell]:
    return [Cell(text) for text in texts]


def policies(card: Card) -> Table | None:
    found = card.evaluation
    if not (found and found.gain and found.value_by_arm):
        return None
    level, difference = partial(wording.level, card), partial(wording.difference, card)
    net_by_arm = found.net_value_by_arm or {}

    def values(value: Estimate | None, net_value: Estimate | None) -> list[Cell]:
        return [estimate(value, level), *([estimate(net_value, level)] if net_value else [])]

    rows = [TableRow("Follow the rule", [*values(found.value, found.net_value), Cell(NOTHING)])]
    for arm, value in found.value_by_arm.items():
        cells = [*values(value, net_by_arm.get(arm)), estimate(found.gain[arm], difference)]
        rows.append(TableRow(f"Everyone gets {wording.arm(card, arm)}", cells))
    headings = [
        Cell("Policy"),
        Cell(wording.capitalised(wording.short_outcome(card)), wording.direction(card)),
        *([Cell("The same, with the threshold charged")] if found.net_value else []),
        Cell(f"The rule's gain over it{wording.net(card)}", wording.unit(card)),
    ]
    note = "Brackets hold 95% intervals. A gain above zero favours the rule."
    if card.spec.threshold:
        note += (
            f" Gains are net of the threshold of {wording.amount(card, card.spec.threshold)} for each patient treated."
        )
    return Table(headings, rows, note)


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
    rows = [TableRow("Analysed", [Cell(f"{arm.patients:,}") for arm in groups])]
    counts: dict[str, list[int | None]] = {
        "Left out for having no outcome": [arm.left_out for arm in groups],
        "Events by the horizon" if timed else "Events": [arm.events for arm in groups],
        "Competing events by the horizon": [arm.competing for arm in groups],
        "Censored before the horizon": [arm.censored for arm in groups],
    }
    rows += [TableRow(label, [Cell(f"{n or 0:,}") for n in found]) for label, found in counts.items() if any(found)]
    means = [Cell(wording.level(card, arm.mean)) for arm in groups]
    rows.append(TableRow(f"{wording.capitalised(wording.short_outcome(card))}, unadjusted", means))
    headings = [Cell(wording.arm(card, arm), "" if place else "control") for place, arm in enumerate(card.data.arms)]
    return Table([Cell("Arm"), *headings], rows)


def balance(card: Card) -> Table | None:
    gaps = card.data.assignment.balance
    if not gaps:
        return None
    rows = [
        TableRow(
            words.term_in_words(card.spec, gap.column), [Cell(number(gap.unweighted, 2)), Cell(number(gap.weighted, 2))]
        )
        for gap in gaps
    ]
    note = "The largest gap between two arms' means, in standard deviations. Those least balanced after weighting are "
    note += "shown first; under 0.1 is usually taken as balanced."
    if poor := card.data.assignment.poor_overlap:
        note += f" {percent(poor)} of patients had almost no chance of some arm."
    return Table(_headings("Column", "Before weighting", "After weighting"), rows[:MOST_BALANCE_ROWS], note)


def baseline(card: AnyCard) -> Table | None:
    if not card.baseline:
        return None
    if isinstance(card, DiagnosticCard):
        groups = [("Controls", card.data.controls), ("Cases", card.data.cases)]
    else:
        groups = [(wording.arm(card, name), arm.patients) for name, arm in card.data.arms.items()]
    sizes = [size for _, size in groups]
    rows = [row for marker in card.baseline for row in _baseline_rows(card, marker, sizes)]
    note = "Mean (standard deviation), or number (share of those with a value). Those of under five are withheld."
    if len(card.baseline) < len(card.spec.markers):
        note += f" These are {len(card.baseline)} of the {len(card.spec.markers):,} markers."
    return Table([Cell("Marker"), *(Cell(name, f"n = {size:,}") for name, size in groups)], rows, note)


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
        cells = [Cell(NOTHING if mean is None else write(mean), "" if sd is None else write(sd)) for mean, sd in pairs]
        yield TableRow(with_scale(card, marker.marker), cells)
    elif not marker.counts:
        yield TableRow(name, [Cell(NOTHING)] * len(sizes))
    elif len(marker.counts) == 1:
        [(level, counts)] = marker.counts.items()
        yield TableRow(f"{name}{' =' if levels[level] == level else ':'} {levels[level]}", counted(counts))
    else:
        yield TableRow(name, [Cell("")] * len(sizes))
        yield from (TableRow(text, counted(marker.counts[level]), indented=True) for level, text in levels.items())
        rest = [known - sum(shown) for known, *shown in zip(marker.known, *marker.counts.values(), strict=True)]
        if any(rest):
            yield TableRow("All other levels", counted(rest), indented=True)
    if marker.known != sizes:
        gaps = [Cell(f"{size - known:,}") for size, known in zip(sizes, marker.known, strict=True)]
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
    write = partial(wording.difference, card)
    rows = [
        TableRow(label, [estimate(found.apparent[name], write), estimate(found.corrected.get(name), write)])
        for name, label in measures.items()
        if found.apparent.get(name)
    ]
    note = f"In {wording.unit(card)}, with 95% intervals{', and not net of the threshold' * bool(card.spec.threshold)}."
    return Table(_headings("Measure", "Apparent", "Corrected for optimism"), rows, note) if rows else None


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
        rows.append(TableRow(label, [*held_out, Cell(write(getattr(found.apparent, name)))]))
    headings = [Cell("Measure"), *([Cell("Held out", "95% interval")] if found.auc else []), Cell("Apparent")]
    note = (
        f"By chance the pAUC would be {found.chance_pauc:.3g} and the AUC 0.5; a perfect score has {high - low:.3g} "
        "and 1. Apparent figures are from the patients that the score was fitted to, and tend to flatter it."
    )
    return Table(headings, rows, note)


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
