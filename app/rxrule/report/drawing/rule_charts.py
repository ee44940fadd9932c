"""The figures of a treatment rule."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
lazy from matplotlib.axes import Axes

from rxrule.evaluation.ranking import Point, Ranking
from rxrule.evaluation.survival_curves import POINTS, SurvivalCurve
from rxrule.model.card import Card
from rxrule.report import wording
from rxrule.report.marks import (
    OBSERVED,
    OBSERVED_MARK,
    PREDICTED,
    THRESHOLD,
    ForestRow,
    band,
    difference_ticks,
    forest,
    gain_axis,
    upright_intervals,
)
from rxrule.report.panel import ACCENT, INK, LINE, MARGIN, MUTED, WIDTH, Chart, Panel, Style, arm_style, number_ticks
from rxrule.trial.words import event_as_noun, horizon_of

MOST_IMPORTANT = 15
# The curves of a smaller group are noise, and show single patients' times.
FEWEST_IN_GROUP = 10
PREDICTED_MARK: Style = {"color": INK, "linestyle": "none", "marker": "D", "markerfacecolor": "white"}


def gain_charts(card: Card) -> list[Chart]:
    if not (card.evaluation and card.evaluation.gain):
        return []
    rows = [ForestRow(wording.arm(card, arm), gain) for arm, gain in card.evaluation.gain.items()]
    caption = "The rule is shown to help only if every 95% interval lies wholly to the right of zero."
    draw = partial(forest, card, rows, gain_axis(card))
    title = f"Gain over one arm{wording.net(card)}" if wording.net(card) else "Gain over giving everyone one arm"
    return [Chart("gain", title, caption, draw)]


def _net_of_threshold(card: Card, arm: str) -> str:
    return ", net of the threshold" if card.spec.threshold_of(arm) else ""


def ranking_charts(card: Card, arm: str) -> list[Chart]:
    """One arm against control. Names carry the arm's place, never its label, so they are safe in a URL."""
    if not (card.evaluation and card.evaluation.ranking and arm in card.evaluation.ranking):
        return []
    ranking, place = card.evaluation.ranking[arm], list(card.data.arms).index(arm)
    treated, control = wording.arm(card, arm), wording.arms(card)[0]
    order = _ranked_by(ranking)
    curves = any(point.observed for point in ranking.curves.benefit)
    charts = [
        curves
        and Chart(
            f"risk-curves-{place}",
            card.data.outcome.family.curves_title,
            f"The outcome seen under each arm, from the patients with the lowest {order} to those with the highest. "
            "Bands are pointwise 95% intervals.",
            partial(_risk_curves, card, ranking, place),
        ),
        curves
        and Chart(
            f"treatment-effect-{place}",
            "Treatment-effect curve",
            f"Above zero, {treated} did better than {control}. A curve that rises means that the markers find who "
            "benefits most. The band is a pointwise 95% interval.",
            partial(_effect_curve, card, ranking, arm),
        ),
        any(group.observed for group in ranking.calibration)
        and Chart(
            f"calibration-{place}",
            "Calibration of benefit" if _predicts(ranking) else "Benefit by fifth of the score",
            f"The benefit of {treated} seen in each fifth of the patients, with its 95% interval. "
            + (
                "Well-calibrated predictions lie close to it."
                if _predicts(ranking)
                else "This method predicts no amount to set beside it."
            ),
            partial(_calibration, card, ranking, arm),
        ),
        Chart(
            f"gain-by-share-{place}",
            "Gain by share treated",
            f"The gain over giving everyone {control} when those with the highest {order} get {treated}"
            f"{_net_of_threshold(card, arm)}.{' The harm is not counted here.' * bool(card.spec.harm)} The band is a "
            "pointwise 95% interval.",
            partial(_gain_by_share, card, ranking, arm),
        ),
    ]
    # A downloaded figure has no section heading to say which arm it is about.
    which = f": {treated}" if len(card.data.arms) > 2 else ""
    return [replace(chart, title=chart.title + which) for chart in charts if chart]


def importance_charts(card: Card) -> list[Chart]:
    if not (card.evaluation and card.evaluation.importance):
        return []
    rows = [
        ForestRow(wording.column(card, row.marker), row.importance)
        for row in card.evaluation.importance[:MOST_IMPORTANT]
    ]
    caption = (
        "How much worse patients are ranked by benefit (the Qini coefficient) once a marker is shuffled, with 95% "
        "intervals. A marker that foretells the outcome, but not who benefits, lies near zero."
    )
    if len(rows) < len(card.markers):
        caption += f" These are the leading {len(rows)} of {len(card.markers):,} markers."
    draw = partial(forest, card, rows, f"Fall in Qini, in {wording.unit(card)}")
    return [Chart("importance", "Marker importance", caption, draw)]


def survival_charts(card: Card) -> list[Chart]:
    every = (card.evaluation and card.evaluation.survival) or []
    charts = []
    for place, arm in enumerate(card.data.arms):
        curves = [curve for curve in every if curve.recommended == arm]
        name, patients = wording.arm(card, arm), sum(curve.patients for curve in curves)
        if patients >= FEWEST_IN_GROUP:
            caption = (
                f"Kaplan-Meier curves by arm received, with 95% bands, of the {patients:,} patients for whom rules "
                f"fitted without them usually chose {name}."
            )
            charts.append(
                Chart(f"survival-{place}", f"The rule chose {name}", caption, partial(_survival, card, curves))
            )
    return charts


def _predicts(ranking: Ranking) -> bool:
    return any(part.predicted is not None for part in ranking.curves.benefit)


def _ranked_by(ranking: Ranking) -> str:
    return "predicted benefit" if _predicts(ranking) else "score"


def _by_percentile(axes: Axes, points: Sequence[Point], style: Style) -> None:
    band(axes, [point.percentile for point in points], [point.observed for point in points], style)
    axes.set_xlim(0, 100)


def _benefit_area(card: Card, arm: str, panel: Panel, x_label: str, key: list[tuple[str, Style]]) -> Axes:
    threshold = card.spec.threshold_of(arm)
    key = [*key, ("Threshold", THRESHOLD)] if threshold else key
    axes = panel.plot_area(f"Benefit, in {wording.unit(card)}", x_label, key)
    axes.axhline(0, color=MUTED, linewidth=0.9)
    if threshold:
        axes.axhline(threshold, **THRESHOLD)
    difference_ticks(card, axes.yaxis)
    return axes


def _risk_curves(card: Card, ranking: Ranking, place: int, panel: Panel) -> None:
    arms = list(card.data.arms)
    key = [(wording.arm(card, arms[index]), arm_style(index)) for index in (0, place)]
    measure = f"{wording.capitalised(wording.short_outcome(card))}; {wording.direction(card)}"
    axes = panel.plot_area(measure, f"Percentile of {_ranked_by(ranking)}", key)
    for points, (_, style) in zip((ranking.curves.control, ranking.curves.treated), key, strict=True):
        _by_percentile(axes, points, style)
    scale = card.data.outcome
    if scale.family.notation.axis_from_zero and scale.limits:
        axes.set_ylim(0, min(scale.limits[1], axes.get_ylim()[1]))
    number_ticks(axes.yaxis, scale.family.notation.factor, scale.family.notation.suffix, grid=True, most=6)


def _effect_curve(card: Card, ranking: Ranking, arm: str, panel: Panel) -> None:
    points = ranking.curves.benefit
    key = [("Observed", OBSERVED), ("Predicted", PREDICTED)][: 1 + _predicts(ranking)]
    axes = _benefit_area(card, arm, panel, f"Percentile of {_ranked_by(ranking)}", key)
    _by_percentile(axes, points, OBSERVED)
    predicted = np.array([point.predicted for point in points], float)
    axes.plot([point.percentile for point in points], predicted, **PREDICTED)


def _calibration(card: Card, ranking: Ranking, arm: str, panel: Panel) -> None:
    groups = ranking.calibration
    key = [("Observed", OBSERVED_MARK), ("Predicted", PREDICTED_MARK)][: 1 + _predicts(ranking)]
    axes = _benefit_area(card, arm, panel, f"Fifth of {_ranked_by(ranking)}", key)
    places = np.arange(len(groups), dtype=float)
    upright_intervals(axes, places, [group.observed for group in groups])
    axes.plot(places + 0.16, np.array([group.predicted for group in groups], float), **PREDICTED_MARK)
    axes.set_xticks(places, ["Lowest", *map(str, range(2, len(groups))), "Highest"])
    axes.set_xlim(-0.5, len(groups) - 0.5)


def _gain_by_share(card: Card, ranking: Ranking, arm: str, panel: Panel) -> None:
    points, line = ranking.curves.gain, {"color": ACCENT}
    key = [(f"By {_ranked_by(ranking)}", line), ("At random", PREDICTED)]
    axes = panel.plot_area(
        f"Gain{_net_of_threshold(card, arm)}, in {wording.unit(card)}", "Share of patients treated", key
    )
    axes.axhline(0, color=MUTED, linewidth=0.9)
    band(axes, [point.share_treated for point in points], [point.gain for point in points], line)
    axes.plot([0, 1], [0, points[-1].gain.estimate], **PREDICTED)
    axes.set_xlim(0, 1)
    number_ticks(axes.xaxis, 100, "%")
    difference_ticks(card, axes.yaxis)


def _survival(card: Card, curves: Sequence[SurvivalCurve], panel: Panel) -> None:
    arms, left, footer = list(card.data.arms), 48, LINE * (len(curves) + 1)
    key = [(wording.arm(card, curve.arm), arm_style(arms.index(curve.arm))) for curve in curves]
    measure = f"Free of {event_as_noun(card.spec)}"
    # The horizon may be said in a larger unit than the column's, as 5 years for 1826 days.
    end, unit = horizon_of(card.spec)
    unit = unit or wording.column(card, str(card.spec.time))
    axes = panel.plot_area(measure, f"Follow-up ({unit})", key, left=left, footer=footer)
    steps = range(0, POINTS, (POINTS - 1) // 5)
    times = np.linspace(0, card.spec.horizon or 1, POINTS)[steps]
    panel.write("Number at risk", 0, footer - 11, WIDTH, color=MUTED)
    for row, (curve, (_, style)) in enumerate(zip(curves, key, strict=True)):
        axes.fill_between(
            curve.time, curve.lower, curve.upper, step="post", color=style["color"], alpha=0.12, linewidth=0
        )
        axes.step(curve.time, curve.event_free, where="post", **style)
        y = footer - 11 - LINE * (row + 1)
        panel.sample(style, 0, y)
        for step in steps:
            count = curve.at_risk[step] if step < len(curve.at_risk) else 0
            x = left + (WIDTH - left - MARGIN) * step / (POINTS - 1)
            panel.write(str(count), x, y, WIDTH, "center", color=style["color"])
    axes.set(xlim=(0, times[-1]), ylim=(0, 1.02))
    ticks = times * end / times[-1]
    axes.set_xticks(times, [wording.number(tick, 0 if ticks[1] >= 20 else None) for tick in ticks])
    number_ticks(axes.yaxis, 100, "%", grid=True, most=6)
