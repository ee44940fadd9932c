"""Estimates with their intervals, as the figures of a rule draw them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from matplotlib.axes import Axes

from rxrule.evaluation.estimates import Estimate
from rxrule.kernels.arrays import Floats
from rxrule.model.card import Card
from rxrule.report import wording
from rxrule.report.panel import ACCENT, INK, MUTED, Panel, Style, number_ticks

OBSERVED: Style = {"color": ACCENT, "marker": "o"}
OBSERVED_MARK: Style = OBSERVED | {"linestyle": "none"}
PREDICTED: Style = {"color": INK, "linestyle": "--", "linewidth": 1.2}
THRESHOLD: Style = {"color": "#c8500a", "linestyle": ":", "linewidth": 1.4}


class ForestRow(NamedTuple):
    label: str
    figure: Estimate | None
    # Whether it heads the rows below it, and so is bold.
    heads: bool = False


def as_arrays(figures: Sequence[Estimate | None]) -> Floats:
    """Estimates, lower ends and upper ends, with NaN where a group was too small to measure."""
    return np.array([(part.estimate, part.lower, part.upper) if part else (np.nan,) * 3 for part in figures]).T


def difference_ticks(card: Card, axis: Any, most: int = 7) -> None:
    number_ticks(axis, card.data.outcome.family.notation.factor, grid=True, most=most)


def gain_axis(card: Card) -> str:
    return f"Gain{wording.net(card)}, in {wording.unit(card)}"


def band(axes: Axes, x: Sequence[float], figures: Sequence[Estimate | None], style: Style) -> None:
    estimate, lower, upper = as_arrays(figures)
    axes.fill_between(x, lower, upper, color=style["color"], alpha=0.14, linewidth=0)
    axes.plot(x, estimate, **style)


def upright_intervals(axes: Axes, places: Floats, figures: Sequence[Estimate | None]) -> None:
    estimate, lower, upper = as_arrays(figures)
    axes.vlines(places, lower, upper, color=ACCENT)
    axes.plot(places, estimate, **OBSERVED_MARK)


def forest(card: Card, rows: Sequence[ForestRow], x_label: str, panel: Panel, reference: float | None = None) -> None:
    left = min(130, max(48, 10 + 8 * max(len(row.label) for row in rows)))
    axes = panel.plot_area("", x_label, height=max(60, 21 * len(rows)), left=left)
    estimate, lower, upper = as_arrays([row.figure for row in rows])
    places = np.arange(len(rows))
    axes.axvline(0, color=MUTED, linewidth=0.9)
    if reference is not None:
        axes.axvline(reference, **PREDICTED)
    axes.hlines(places, lower, upper, color=ACCENT)
    axes.plot(estimate, places, **OBSERVED_MARK)
    axes.set_yticks(places, [panel.slot(row.label, left - 6) for row in rows], color=INK)
    for row, label in zip(rows, axes.get_yticklabels(), strict=True):
        label.set_fontweight("bold" if row.heads else "normal")
    axes.set_ylim(len(rows) - 0.4, -0.6)
    difference_ticks(card, axes.xaxis, most=5)
