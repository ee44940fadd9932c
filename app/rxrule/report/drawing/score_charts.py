"""The figures of a diagnostic score."""

from functools import partial

import numpy as np

from rxrule.diagnostic.evaluation import DiagnosticEvaluation
from rxrule.diagnostic.model import DiagnosticCard, ScorePlot
from rxrule.report.panel import ACCENT, INK, MUTED, Chart, Panel, Style, number_ticks
from rxrule.trial import words
from rxrule.trial.markers import NumericMarker
from rxrule.trial.spec import BaseSpec

MOST_PLOTS = 24
HELD_OUT: Style = {"color": ACCENT}
APPARENT: Style = {"color": MUTED, "linestyle": "--", "linewidth": 1.3}
CHANCE: Style = {"color": MUTED, "linestyle": ":", "linewidth": 1}
WINDOW: Style = {"color": "#fbeccb", "linewidth": 9, "solid_capstyle": "butt"}
CUT_OFF: Style = {"color": "#c8500a", "marker": "o", "linestyle": "none", "markersize": 6}


def roc_charts(card: DiagnosticCard) -> list[Chart]:
    if card.evaluation is None:
        return []
    low, high = card.evaluation.window
    caption = (
        f"The shaded window holds the false-positive rates from {low:g} to {high:g}; the partial area (pAUC) is that "
        "under the curve within it. The apparent curve is from the patients that the score was fitted to, and "
        "tends to flatter it."
    )
    return [Chart("roc", "ROC curve", caption, partial(_roc, card.evaluation))]


def score_charts(card: DiagnosticCard) -> list[Chart]:
    """The markers that move the score most come first, and all share one scale."""
    plots = sorted(card.score_plots, key=lambda plot: -max(plot.score))[:MOST_PLOTS]
    top = max((max(plot.score) for plot in plots), default=0.0) or 1.0
    ranges = {marker.name: marker.range for marker in card.markers if isinstance(marker, NumericMarker)}
    return [
        Chart(
            f"score-{place}",
            words.column_in_words(card.spec, plot.marker),
            "What this marker adds to the score, above its lowest part.",
            partial(_score_plot, card.spec, plot, top, ranges.get(plot.marker)),
        )
        for place, plot in enumerate(plots, 1)
    ]


def _roc(evaluation: DiagnosticEvaluation, panel: Panel) -> None:
    roc = evaluation.roc
    key = [("Held out", HELD_OUT), ("Cut-off, held out", CUT_OFF)] if roc.held_out else []
    key += [("Apparent", APPARENT), ("Chance", CHANCE), ("Window", WINDOW)]
    axes = panel.plot_area("Sensitivity", "False-positive rate", key, height=250)
    axes.axvspan(*evaluation.window, color=WINDOW["color"], linewidth=0, zorder=0)
    axes.plot([0, 1], [0, 1], **CHANCE)
    for heights, style in ((roc.apparent, APPARENT), (roc.held_out, HELD_OUT)):
        if heights:
            axes.plot([0, *roc.false_positive_rate], [0, *heights], clip_on=False, **style)
    if evaluation.sensitivity and evaluation.false_positive_rate:
        axes.plot(evaluation.false_positive_rate.estimate, evaluation.sensitivity.estimate, clip_on=False, **CUT_OFF)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    for axis in (axes.xaxis, axes.yaxis):
        number_ticks(axis, 100, "%", grid=True)


def _score_plot(spec: BaseSpec, plot: ScorePlot, top: float, span: tuple[float, float] | None, panel: Panel) -> None:
    limits = (-0.04 * top, 1.06 * top)
    if plot.levels is not None:
        axes = panel.plot_area("", "Part of the score", height=max(105, 15 * len(plot.levels)), left=110)
        places = np.arange(len(plot.levels))
        levels = words.levels_in_words(spec, plot.marker, plot.levels)
        scores = [plot.score[plot.levels.index(level)] for level in levels]
        axes.hlines(places, 0, scores, color=ACCENT)
        axes.plot(scores, places, "o", color=ACCENT)
        axes.set_yticks(places, [panel.slot(level, 104) for level in levels.values()], color=INK)
        axes.set(xlim=limits, ylim=(len(places) - 0.5, -0.5))
        number_ticks(axes.xaxis, grid=True, most=4)
        return
    axes = panel.plot_area("Part of the score", words.column_with_unit(spec, plot.marker), height=90)
    if plot.values is not None:
        axes.plot(plot.values, plot.score, color=ACCENT)
    else:
        cuts = plot.cuts or [0.0]
        reach = (cuts[-1] - cuts[0]) / 4 or 0.5
        low, high = span or (cuts[0] - reach, cuts[-1] + reach)
        axes.step([low, *(plot.cuts or []), high], [*plot.score, plot.score[-1]], where="post", color=ACCENT)
    axes.set_ylim(*limits)
    number_ticks(axes.xaxis)
    number_ticks(axes.yaxis, grid=True, most=4)
