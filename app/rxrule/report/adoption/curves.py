"""The rule's gain under other budgets, and at other thresholds."""

from collections.abc import Sequence
from functools import partial

from rxrule.evaluation.weighing.results import Budget, ThresholdPoint
from rxrule.model.card import Card
from rxrule.report import wording
from rxrule.report.marks import PREDICTED, THRESHOLD, band, difference_ticks, gain_axis
from rxrule.report.panel import ACCENT, MUTED, Chart, Panel, arm_style, number_ticks


def budget_charts(card: Card) -> list[Chart]:
    if not (card.evaluation and card.evaluation.budget):
        return []
    caption = (
        f"The gain over giving everyone {wording.arms(card)[0]}, had the same rule been given another budget. The "
        "dashed line treats as many patients at random. The band is a pointwise 95% interval."
    )
    return [Chart("gain-by-budget", "Gain by budget", caption, partial(_by_budget, card, card.evaluation.budget))]


def decision_charts(card: Card) -> list[Chart]:
    if not (card.evaluation and (points := card.evaluation.decision_curve) and len(points) > 1):
        return []
    caption = (
        "The threshold is the benefit that you would need to make treatment worth its burden. At yours, the rule is "
        "the best policy if every curve is above zero. Bands are pointwise 95% intervals."
    )
    if len(set(card.spec.thresholds(card.data.arms)[1:])) > 1:
        caption += " The axis shows the lowest of the arms' thresholds; the others stay as far above it."
    return [Chart("decision-curve", "Decision curve", caption, partial(_by_threshold, card, points))]


def _by_budget(card: Card, found: Budget, panel: Panel) -> None:
    line, budgets = {"color": ACCENT}, [point.budget for point in found.curve]
    key = [("By the rule", line), ("At random", PREDICTED), ("This budget", THRESHOLD)]
    axes = panel.plot_area(gain_axis(card), "Most patients who may be treated", key)
    axes.axhline(0, color=MUTED, linewidth=0.9)
    axes.axvline(found.budget, **THRESHOLD)
    band(axes, budgets, [point.gain for point in found.curve], line)
    axes.plot(budgets, [point.gain.estimate - point.gain_over_random.estimate for point in found.curve], **PREDICTED)
    axes.set_xlim(0, 1)
    number_ticks(axes.xaxis, 100, "%")
    difference_ticks(card, axes.yaxis)


def _by_threshold(card: Card, points: Sequence[ThresholdPoint], panel: Panel) -> None:
    styles = {arm: arm_style(place) for place, arm in enumerate(card.data.arms) if arm in points[0].gain}
    own, unit = min(card.spec.thresholds(card.data.arms)[1:]), wording.unit(card)
    key = [(f"Over {wording.arm(card, arm)}", style) for arm, style in styles.items()]
    key += [("This threshold", THRESHOLD)] * bool(own)
    axes = panel.plot_area(f"The rule's net gain, in {unit}", f"Threshold, in {unit}", key)
    axes.axhline(0, color=MUTED, linewidth=0.9)
    if own:
        axes.axvline(own, **THRESHOLD)
    for arm, style in styles.items():
        band(axes, [point.threshold for point in points], [point.gain[arm] for point in points], style)
    number_ticks(axes.xaxis, card.data.outcome.family.notation.factor)
    difference_ticks(card, axes.yaxis)
