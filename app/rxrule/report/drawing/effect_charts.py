"""The figures of what the arms do, in subgroups and by risk, and of how accurate the predictions are."""

from functools import partial

import numpy as np

from rxrule.evaluation.effects.tables import ByRisk
from rxrule.evaluation.prediction.results import CalibrationPoint
from rxrule.model.card import Card
from rxrule.report import wording
from rxrule.report.effect_tables import baseline_name, group_name, quarter_names, versus
from rxrule.report.marks import OBSERVED_MARK, PREDICTED, ForestRow, difference_ticks, forest, upright_intervals
from rxrule.report.panel import MUTED, Chart, Panel, number_ticks


def subgroup_charts(card: Card, arm: str) -> list[Chart]:
    found = card.evaluation
    if not (found and found.subgroups and found.effect):
        return []
    overall = found.effect[arm].difference
    rows = [ForestRow("All patients", overall, heads=True)]
    for column, table in found.subgroups.items():
        rows.append(ForestRow(wording.column(card, column), None, heads=True))
        rows += [
            ForestRow(group_name(card, column, each.label), each.effect[arm].difference if each.effect else None)
            for each in table.groups
        ]
    caption = (
        f"The difference in {wording.short_outcome(card)}, with 95% intervals. "
        f"{'Right' if card.data.outcome.slope > 0 else 'Left'} of zero favours {wording.arm(card, arm)}. "
        "The dashed line is the difference in all patients."
    )
    draw = partial(forest, card, rows, _measure(card), reference=overall.estimate)
    return [Chart(f"subgroups-{list(card.data.arms).index(arm)}", versus(card, arm), caption, draw)]


def by_risk_charts(card: Card, arm: str) -> list[Chart]:
    found = card.evaluation
    if not (found and found.by_risk and found.effect and any(group.effect for group in found.by_risk.groups)):
        return []
    caption = (
        f"The difference in {wording.short_outcome(card)} in each quarter, with 95% intervals. "
        f"{'Above' if card.data.outcome.slope > 0 else 'Below'} zero favours {wording.arm(card, arm)}."
    )
    draw = partial(_by_risk, card, found.by_risk, arm, found.effect[arm].difference.estimate)
    return [Chart(f"by-risk-{list(card.data.arms).index(arm)}", versus(card, arm), caption, draw)]


def prediction_charts(card: Card) -> list[Chart]:
    found = card.evaluation and card.evaluation.prediction
    if not (found and found.calibration):
        return []
    caption = (
        "Patients are grouped by the outcome predicted on the arm that they got. Where the predictions are right, "
        "the outcomes seen, with their 95% intervals, lie on the dashed line."
    )
    return [
        Chart("prediction", "Calibration of the predictions", caption, partial(_calibration, card, found.calibration))
    ]


def _measure(card: Card) -> str:
    return f"Difference, in {wording.unit(card)}"


def _by_risk(card: Card, found: ByRisk, arm: str, overall: float, panel: Panel) -> None:
    key = [("In the quarter", OBSERVED_MARK), ("In all patients", PREDICTED)]
    axes = panel.plot_area(_measure(card), f"Quarter of {baseline_name(card)}", key, height=140)
    axes.axhline(0, color=MUTED, linewidth=0.9)
    axes.axhline(overall, **PREDICTED)
    places = np.arange(len(found.groups), dtype=float)
    upright_intervals(axes, places, [group.effect[arm].difference if group.effect else None for group in found.groups])
    axes.set_xticks(places, quarter_names(found))
    axes.set_xlim(-0.5, len(places) - 0.5)
    difference_ticks(card, axes.yaxis)


def _calibration(card: Card, points: list[CalibrationPoint], panel: Panel) -> None:
    key = [("Observed", OBSERVED_MARK), ("As predicted", PREDICTED)]
    axes = panel.plot_area(wording.capitalised(wording.short_outcome(card)), "Predicted", key, height=220)
    upright_intervals(axes, np.array([point.predicted for point in points]), [point.observed for point in points])
    # One scale for both, so that right predictions lie on the diagonal.
    low, *_, high = sorted([*axes.get_xlim(), *axes.get_ylim()])
    least, most = card.data.outcome.bounds or (low, high)
    ends = max(low, least), min(high, most)
    axes.plot(ends, ends, **PREDICTED)
    axes.set(xlim=ends, ylim=ends)
    notation = card.data.outcome.family.notation
    for axis in (axes.xaxis, axes.yaxis):
        number_ticks(axis, notation.factor, notation.suffix, grid=True)
