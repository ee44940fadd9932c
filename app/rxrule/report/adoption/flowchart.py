"""A policy tree as a figure. Each answer is indented under its question, so three levels still fit a phone."""

import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

lazy from matplotlib.patches import Rectangle

from rxrule.evaluation.in_words.flowchart import Branch, Fork
from rxrule.model.card import Card
from rxrule.report import wording
from rxrule.report.panel import INK, LINE, MUTED, WIDTH, Chart, Panel, arm_style, shortened

# In points.
INDENT, PADDING, GAP, HEAD = 18, 6, 8, 24


@dataclass(frozen=True)
class _Box:
    depth: int
    # The first `bold` lines are the answer that leads here, with the next question or the arm.
    lines: list[str]
    bold: int
    # A leaf has its arm's.
    colour: str | None

    @property
    def height(self) -> float:
        return LINE * len(self.lines) + PADDING


def flowchart_charts(card: Card) -> list[Chart]:
    """None unless the rule is itself a flowchart."""
    found = card.evaluation
    if not (found and found.in_words and found.in_words.exact and isinstance(found.in_words.flowchart, Fork)):
        return []
    caption = "Answer each question in turn, from the top."
    if any(leaf.benefit for leaf in found.in_words.branches):
        charged = wording.charges(card)
        caption += (
            f" A benefit is over {wording.arms(card)[0]}, in {wording.unit(card)}, with its 95% interval. It is "
            f"measured on held-out patients{f', and is not net of {charged}' if charged else ''}."
        )
    # A figure is passed on without its report, so its title says how far it is proven.
    standing = "" if wording.is_trusted(card) else ", unproven" if found.basis == "rule" else ", which is not advised"
    return [Chart("flowchart", f"The rule{standing}", caption, partial(_draw, card, found.in_words.flowchart))]


def _boxes(card: Card, node: Fork | Branch, answer: str = "", depth: int = 0) -> Iterator[_Box]:
    wrap = partial(_wrapped, room=WIDTH - INDENT * depth - 3 * PADDING)
    if isinstance(node, Branch):
        head = wrap(f"{answer}{wording.arm(card, node.recommendation)}", bold=True)
        lines = [line for fact in _facts(card, node) for line in wrap(fact)]
        colour = arm_style(list(card.data.arms).index(node.recommendation))["color"]
        yield _Box(depth, head + lines, len(head), colour)
        return
    head = wrap(f"{answer}{node.question}?", bold=True)
    yield _Box(depth, head, len(head), None)
    # A marker that the trial always had is never left unknown, unless a caller insists.
    gaps = any(marker.name == node.marker and marker.missing for marker in card.markers)
    unknown = node.if_unknown if gaps and (node.cut is not None or node.levels) else None
    for side, branch in (("yes", node.yes), ("no", node.no)):
        yield from _boxes(card, branch, f"{side.title()}{', or unknown' * (side == unknown)} → ", depth + 1)


def _facts(card: Card, leaf: Branch) -> Iterator[str]:
    yield f"{f'{leaf.patients:,}' if leaf.patients else 'Few'} patients ({wording.percent(leaf.share)})"
    write = partial(wording.difference, card)
    for arm, gain in (leaf.benefit or {}).items():
        yield f"Benefit of {wording.arm(card, arm)}: {write(gain.estimate)} ({wording.interval(gain, write)})"


def _wrapped(text: str, room: float, *, bold: bool = False) -> list[str]:
    """On as many lines as it needs, since a question that was cut short could not be followed."""
    room, text = room / 1.1 if bold else room, " ".join(wording.printable(text).split())
    attempts = (textwrap.wrap(text, width) for width in range(80, 0, -4))
    return next(lines for lines in attempts if all(shortened(line, room) == line for line in lines))


def _draw(card: Card, flowchart: Fork, panel: Panel) -> None:
    boxes = list(_boxes(card, flowchart))
    axes = panel.canvas(HEAD + sum(box.height + GAP for box in boxes))
    top, bottoms = panel.height - HEAD, dict[int, float]()
    for box in boxes:
        left, bottom = 1 + INDENT * box.depth, top - box.height
        corner, size = (left, bottom), (WIDTH - left - 1, box.height)
        axes.add_patch(Rectangle(corner, *size, fill=False, edgecolor=box.colour or MUTED, linewidth=0.9))
        if box.colour:
            axes.add_patch(Rectangle(corner, *size, facecolor=box.colour, alpha=0.1, linewidth=0))
        if box.depth:
            stem, level = left - INDENT / 2, top - LINE / 2 - PADDING / 2
            axes.plot([stem, stem, left], [bottoms[box.depth - 1], level, level], color=MUTED, linewidth=0.9)
        for row, line in enumerate(box.lines):
            style = {"fontweight": "bold", "color": box.colour or INK} if row < box.bold else {}
            panel.write(line, left + PADDING, top - LINE * (row + 1) + 1, WIDTH, "left", **style)
        bottoms[box.depth], top = bottom, bottom - GAP
