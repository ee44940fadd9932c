"""The tables of what the arms do, overall, in subgroups and by risk, and of how accurate the predictions are."""

from collections.abc import Iterable, Mapping

from rxrule.evaluation.effects.effect import Effect
from rxrule.evaluation.effects.tables import ByRisk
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
from rxrule.trial.words import value_in_words

BLANK = Cell("")
TOO_FEW = "A group with under five patients in an arm has no figures."


def treated_arms(card: Card) -> list[str]:
    return list(card.data.arms)[1:]


def versus(card: Card, arm: str) -> str:
    return f"{wording.arm(card, arm)} against {wording.arms(card)[0]}"


def group_name(card: Card, column: str, label: str) -> str:
    """A subgroup that is one coded value takes the dictionary's words for it."""
    return value_in_words(card.spec, column, label)


def scales(card: Card, effects: Iterable[Effect]) -> dict[str, str]:
    """The relative measures that any of these effects has, by field, with their names."""
    ratio = "Risk ratio" if is_risk(card) else "Rate ratio" if card.spec.exposure else "Ratio of means"
    names = {
        "ratio": ratio,
        "odds_ratio": "Odds ratio",
        "hazard_ratio": "Hazard ratio",
        "win_probability": "Chance of faring better",
    }
    found = list(effects)
    return {field: name for field, name in names.items() if any(getattr(each, field) for each in found)}


def main_scale(card: Card, effect: Effect) -> dict[str, str]:
    """The first of them, if there is any: the one to show where there is room for only one."""
    return dict(list(scales(card, [effect]).items())[:1])


def is_risk(card: Card) -> bool:
    return card.data.outcome.family.has_nnt


def relative(effect: Effect | None, field: str) -> Cell:
    return estimate(getattr(effect, field, None), wording.percent if field == "win_probability" else wording.ratio)


def effect(card: Card) -> Table | None:
    """A column for each arm but control, so that two arms fit a phone."""
    found = card.evaluation
    if not (found and found.effect and found.value_by_arm):
        return None
    effects, (control, *others) = found.effect.values(), found.value_by_arm.values()
    rows = [
        TableRow(wording.capitalised(wording.short_outcome(card)), [level(card, value) for value in others]),
        TableRow(f"The same with {wording.arms(card)[0]}", [level(card, control)] * len(others)),
        TableRow(f"Difference ({wording.unit(card)})", [difference(card, each.difference) for each in effects]),
    ]
    measures = scales(card, effects)
    rows += [TableRow(name, [relative(each, field) for each in effects]) for field, name in measures.items()]
    note = f"Adjusted for the baseline columns, with 95% intervals.{rounding_note(card.data.outcome, control, others)}"
    if "hazard_ratio" in measures:
        note += " The hazard ratio covers all the follow-up."
        if card.data.assignment.unsupported:
            note += " Do not rely on it here: it needs patients of every kind on both arms."
    if "win_probability" in measures:
        note += " The chance of faring better than a control patient counts a tie as half; 50% is no effect."
    return Table(headings("Measure", *wording.arms(card)[1:]), rows, note)


def subgroups(card: Card, arm: str) -> Table | None:
    """One arm against control. Each column's tests stand in the row that heads its groups."""
    found = card.evaluation
    if not (found and found.subgroups and found.effect):
        return None
    measure = main_scale(card, found.effect[arm])
    rows = []
    for column, table in found.subgroups.items():
        relative_tests = [_test(table.ratio_interaction_p) if field == "ratio" else BLANK for field in measure]
        rows.append(TableRow(wording.column(card, column), [BLANK, _test(table.interaction_p), *relative_tests]))
        rows += [
            TableRow(
                group_name(card, column, group.label),
                _group(card, group.patients, group.effect, arm, measure),
                indented=True,
            )
            for group in table.groups
        ]
    note = f"{_reading(card, arm)} Each p tests whether that measure differs between the groups{_over_arms(card)}."
    if any(group.effect is None for table in found.subgroups.values() for group in table.groups):
        note += f" {TOO_FEW}"
    return Table([*headings("Subgroup", "Patients"), *_measures(card, measure)], rows, note)


def by_risk(card: Card, arm: str) -> Table | None:
    found = card.evaluation
    if not (found and found.by_risk and found.effect and any(group.effect for group in found.by_risk.groups)):
        return None
    measure = main_scale(card, found.effect[arm])
    rows = []
    for label, group in zip(quarter_names(found.by_risk), found.by_risk.groups, strict=True):
        patients, *effects = _group(card, group.patients, group.effect, arm, measure)
        rows.append(TableRow(label, [patients, plain(group.risk, lambda risk: wording.level(card, risk)), *effects]))
    note = _reading(card, arm) + f" {TOO_FEW}" * any(group.effect is None for group in found.by_risk.groups)
    first = headings("Quarter", "Patients", wording.capitalised(baseline_name(card)))
    return Table([*first, *_measures(card, measure)], rows, note)


def baseline_name(card: Card) -> str:
    """What the quarters are of. The chance of a good event is no risk."""
    if not is_risk(card):
        return "expected outcome"
    return "baseline risk" if card.spec.outcome_is == "bad" else "baseline chance"


def quarter_names(found: ByRisk) -> list[str]:
    """Tied risks can leave fewer than four groups."""
    count = len(found.groups)
    return ["Lowest", *["Second", "Third"][: count - 2], "Highest"] if count > 1 else ["All"]


def prediction(card: Card) -> Table | None:
    found = card.evaluation and card.evaluation.prediction
    if not found:
        return None
    measures = {
        "C-statistic": (found.c_statistic, "says how well patients are ranked by outcome: 0.5 is chance, 1 perfect"),
        "Calibration slope": (found.calibration_slope, "should be 1; less means that the predictions are too extreme"),
        "C-for-benefit": (found.c_for_benefit, "says how well they are ranked by benefit; over 0.6 is rare"),
    }
    shown = {name: pair for name, pair in measures.items() if pair[0]}
    rows = [TableRow(name, [estimate(figure, lambda x: wording.number(x, 2))]) for name, (figure, _) in shown.items()]
    note = " ".join(f"The {name.lower()} {meaning}." for name, (_, meaning) in shown.items())
    return Table([Cell("Measure"), Cell("Held out", "95% interval")], rows, note) if rows else None


def _group(
    card: Card, patients: int, effects: Mapping[str, Effect] | None, arm: str, measure: Iterable[str]
) -> list[Cell]:
    own = effects[arm] if effects else None
    return [plain(patients), difference(card, own.difference if own else None), *(relative(own, f) for f in measure)]


def _measures(card: Card, measure: Mapping[str, str]) -> list[Cell]:
    return [Cell("Difference", wording.unit(card)), *headings(*measure.values())]


def _test(p: float | None) -> Cell:
    return Cell(NOTHING) if p is None else Cell(wording.p_value(p), numbers={"interaction p": p})


def _reading(card: Card, arm: str) -> str:
    side = "above" if card.data.outcome.slope > 0 else "below"
    return f"Brackets hold 95% intervals. A difference {side} zero favours {wording.arm(card, arm)}."


def _over_arms(card: Card) -> str:
    return ", for all the arms together" if len(card.data.arms) > 2 else ""
