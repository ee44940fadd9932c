"""One plot, narrow enough for a phone, as SVG that a strict content security policy allows."""

import io
import threading
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, override
from xml.etree import ElementTree

lazy import matplotlib
lazy from matplotlib.axes import Axes
lazy from matplotlib.backends.backend_svg import FigureCanvasSVG
lazy from matplotlib.figure import Figure
lazy from matplotlib.lines import Line2D
lazy from matplotlib.ticker import MaxNLocator
lazy from matplotlib.transforms import Affine2D

from rxrule.report.wording import printable

# Lengths are in points.
WIDTH, MARGIN, LINE, FONT_SIZE = 360, 16, 15, 10.5
INK = "#1c2733"
MUTED = "#55626f"
GRID = "#e3e8ed"
ACCENT = "#0b62a4"
COLOURS = ("#55626f", ACCENT, "#c8500a", "#00805e", "#a8478a", "#8a6d00")
DASHES = ("--", "-", "-.", ":")
SVG = "http://www.w3.org/2000/svg"
FONTS = "system-ui, 'Segoe UI', Roboto, Helvetica, Arial, sans-serif"
SETTINGS: dict[Any, Any] = {
    "svg.fonttype": "none",
    "font.size": FONT_SIZE,
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.spines.left": False,
    "axes.axisbelow": True,
    "grid.color": GRID,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "ytick.left": False,
    "ytick.major.pad": 1,
    "lines.linewidth": 1.8,
    "lines.markersize": 5,
}
# matplotlib's settings and font objects belong to the whole process.
_DRAWING = threading.Lock()

Style = dict[str, Any]


def arm_style(index: int) -> Style:
    """Dashes as well as colours tell arms apart, in print and for colour-blind readers. Twelve are distinct."""
    return {"color": COLOURS[index % len(COLOURS)], "linestyle": DASHES[index % len(DASHES)]}


def shortened(text: str, room: float) -> str:
    """Cut from the middle to fit `room`, since long labels often differ only at the end."""
    text = " ".join(printable(text).split())
    widths = [FONT_SIZE * _ems(letter) for letter in text]
    if sum(widths) <= room:
        return text

    def fitting(sizes: list[float]) -> int:
        return next(count for count in range(len(sizes) + 1) if sum(sizes[: count + 1]) > (room - FONT_SIZE) / 2)

    return f"{text[: fitting(widths)]}…{text[len(text) - fitting(widths[::-1]) :]}"


def _ems(letter: str) -> float:
    """A generous guess, since the reader's browser chooses the font."""
    if unicodedata.east_asian_width(letter) in "WF" or letter in "MWmw@%":
        return 1.0
    return 0.33 if letter in " iljtfr.,:;()'" else 0.72 if letter.isupper() else 0.6


class Panel:
    """Text reaches matplotlib only as numbered slots, which are filled in the finished SVG. So no label is ever read
    as mathematics or markup, and none needs a font on this machine."""

    def __init__(self, title: str):
        self.figure = Figure(dpi=72)
        self.title = title
        self.texts: dict[str, tuple[str, str]] = {}
        self.height = 0.0

    def plot_area(
        self,
        measure: str,
        x_label: str,
        key: Sequence[tuple[str, Style]] = (),
        *,
        height: float = 170,
        left: float = 48,
        footer: float = 0,
    ) -> Axes:
        """Lay out, from the top: the title, what is measured, the key, the plot, its x label and room for a footer."""
        across = 3 if len(key) > 2 and all(shortened(label, WIDTH / 3 - 32) == label for label, _ in key) else 2
        top = LINE * (1 + bool(measure) + -(-len(key) // across)) + 14
        bottom = footer + 2 * LINE + 8
        self._begin(top + height + bottom)
        self.write(measure, 0, self.height - 12 - LINE, WIDTH, color=MUTED)
        for index, (label, style) in enumerate(key):
            x, y = index % across * WIDTH / across, self.height - 14 - LINE * (1 + bool(measure) + index // across)
            self.sample(style, x, y)
            self.write(label, x + 28, y, WIDTH / across - 32)
        width = WIDTH - left - MARGIN
        self.write(x_label, left + width / 2, footer + 5, width + MARGIN, "center", color=MUTED)
        return self.figure.add_axes((left / WIDTH, bottom / self.height, width / WIDTH, height / self.height))

    def canvas(self, height: float) -> Axes:
        """For a drawing under the title that is not a plot: bare axes over the whole figure, measured in points."""
        self._begin(height)
        axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH), ylim=(0, height))
        axes.set_axis_off()
        return axes

    def sample(self, style: Style, x: float, y: float) -> None:
        """A short stretch of line, level with text at `y`."""
        line = Line2D([x + 2, x + 12, x + 22], [y + 3.5] * 3, markevery=[1], transform=self._points, **style)
        self.figure.add_artist(line)

    def write(
        self, text: str, x: float, y: float, room: float, align: Literal["left", "center"] = "left", **style: Any
    ) -> None:
        if text:
            self.figure.text(x, y, self.slot(text, room), ha=align, transform=self._points, **style)

    def slot(self, text: str, room: float) -> str:
        name = f"slot{len(self.texts)}"
        self.texts[name] = shortened(text, room), printable(text)
        return name

    def _begin(self, height: float) -> None:
        self.height = height
        self.figure.set_size_inches(WIDTH / 72, height / 72)
        self.write(self.title, 0, height - 12, WIDTH / 1.2, fontsize=11.5, fontweight="bold")

    @property
    def _points(self) -> Any:
        return Affine2D().scale(1 / 72) + self.figure.dpi_scale_trans


class PlainPanel(Panel):
    """For a Figure that a user keeps, which has no SVG to fill: it takes the text itself."""

    @override
    def slot(self, text: str, room: float) -> str:
        return shortened(text, room).replace("$", r"\$")


def number_ticks(axis: Any, factor: float = 1, suffix: str = "", *, grid: bool = False, most: int = 5) -> None:
    def write(value: float, _: int) -> str:
        return f"{value * factor:z,.6g}{suffix}".replace("-", "−")

    axis.set_major_locator(MaxNLocator(most, steps=[1, 2, 5, 10]))
    axis.set_major_formatter(write)
    axis.grid(grid)


@dataclass(frozen=True)
class Chart:
    """A figure that has not been drawn yet."""

    name: str
    title: str
    caption: str
    draw: Callable[[Panel], None]

    def svg(self) -> str:
        buffer = io.StringIO()
        with self._own_settings():
            panel = Panel(self.title)
            self.draw(panel)
            FigureCanvasSVG(panel.figure).print_svg(buffer)  # type: ignore[no-untyped-call]
        return _finish(ElementTree.fromstring(buffer.getvalue()), panel, self.caption)

    def figure(self) -> Figure:
        with self._own_settings():
            panel = PlainPanel(self.title)
            self.draw(panel)
            # Ticks are made when first asked for, with the settings of that moment.
            for axes in panel.figure.axes:
                axes.xaxis.get_major_ticks()
                axes.yaxis.get_major_ticks()
        panel.figure.set_dpi(110)
        return panel.figure

    @contextmanager
    def _own_settings(self) -> Iterator[None]:
        # Starting from the defaults keeps a caller's own style out. The salt keeps ids apart within one page.
        defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
        with _DRAWING, matplotlib.rc_context(defaults | SETTINGS | {"svg.hashsalt": self.name}):
            yield


def _finish(root: ElementTree.Element, panel: Panel, description: str) -> str:
    """Turn styles into attributes, which need no permission from the policy, and fill the slots."""
    for parent in list(root.iter()):
        parent.tag = parent.tag.removeprefix(f"{{{SVG}}}")
        parent[:] = [child for child in parent if not child.tag.endswith(("}style", "}metadata"))]
    for element in list(root.iter()):
        attributes = {name.rpartition("}")[2]: " ".join(value.split()) for name, value in element.items()}
        for declaration in filter(None, attributes.pop("style", "").split(";")):
            name, _, value = declaration.partition(":")
            attributes[name.strip()] = value.strip()
        attributes.pop("font-family", None)
        if element.tag == "g":
            attributes.pop("id", None)
        element.attrib, element.tail = attributes, None
        element.text = element.text if element.tag == "text" else None
        if element.text in panel.texts:
            element.text, whole = panel.texts[element.text]
            if whole != element.text:
                ElementTree.SubElement(element, "title").text = whole
    root.attrib |= {"xmlns": SVG, "role": "img", "font-family": FONTS, "stroke-linejoin": "round"}
    for tag, text in (("desc", description), ("title", panel.title)):
        root.insert(0, ElementTree.Element(tag))
        root[0].text = printable(text)
    return ElementTree.tostring(root, encoding="unicode")
