"""A table as a reader sees it, and the same table as numbers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import pandas as pd

from rxrule.evaluation.estimates import Estimate
from rxrule.model.card import Card
from rxrule.outcomes.scale import OutcomeScale
from rxrule.report import wording
from rxrule.trial.writing import write_csv

NOTHING = "–"


@dataclass(frozen=True)
class Cell:
    text: str
    # An interval, a spread or a share, which is set in brackets and may drop to a second line.
    aside: str = ""
    # What the text shows, unrounded. Each gets a column in a DataFrame; that named "" keeps the bare heading.
    numbers: Mapping[str, float | None] = frozendict()


@dataclass(frozen=True)
class TableRow:
    label: str
    cells: list[Cell]
    # Under the last row that is not.
    indented: bool = False


@dataclass(frozen=True)
class Table:
    headings: list[Cell]
    rows: list[TableRow]
    note: str = ""

    def frame(self) -> pd.DataFrame:
        """The numbers, indexed by the rows' labels. A row that only heads others lends them its label."""
        labels, records, parent = [], [], ""
        for row in self.rows:
            parent = parent if row.indented else row.label
            record = {
                (place, part): value
                for place, cell in enumerate(row.cells, 1)
                for part, value in cell.numbers.items()
                if value is not None
            }
            if record or any(cell.text for cell in row.cells):
                labels.append(f"{parent}: {row.label}" if row.indented else row.label)
                records.append(record)
        keys = sorted(dict.fromkeys(key for record in records for key in record), key=lambda key: key[0])
        names = [f"{each.text} ({each.aside})" if each.aside else each.text for each in self.headings]
        return pd.DataFrame(
            [[record.get(key, float("nan")) for key in keys] for record in records],
            index=pd.Index(labels, name=names[0]),
            columns=[f"{names[place]}: {part}" if part else names[place] for place, part in keys],
        )

    def csv(self) -> bytes:
        """`frame` as a file in which no label can start a spreadsheet's formula."""
        return write_csv(self.frame().reset_index(allow_duplicates=True))


def headings(*texts: str) -> list[Cell]:
    return [Cell(text) for text in texts]


def plain(value: float, write: Callable[[float], str] = "{:,}".format) -> Cell:
    return Cell(write(value), numbers={"": value})


def estimate(figure: Estimate | None, write: Callable[[float], str], factor: float = 1) -> Cell:
    """`factor` turns the figure into the unit that its heading names."""
    if figure is None:
        return Cell(NOTHING)
    numbers = {"": factor * figure.estimate, "lower": factor * figure.lower, "upper": factor * figure.upper}
    return Cell(write(figure.estimate), wording.interval(figure, write), numbers)


def difference(card: Card, figure: Estimate | None) -> Cell:
    """A difference between two, in `wording.unit`."""
    return estimate(figure, lambda value: wording.difference(card, value), card.data.outcome.family.notation.factor)


def level(card: Card, figure: Estimate | None) -> Cell:
    """An expected outcome."""
    return estimate(figure, lambda value: wording.level(card, value))


def rounding_note(scale: OutcomeScale, first: Estimate, others: Iterable[Estimate]) -> str:
    """For a table in which 7.4 less 6.2 reads 1.1. More digits there would disagree with the text and other tables."""
    notation = scale.family.notation
    factor, places = notation.factor, len(notation.difference(0, scale.unit).partition(".")[2])
    one, rest = factor * first.estimate, [factor * other.estimate for other in others]
    slips = (round(one, places) - round(other, places) - round(one - other, places) for other in rest)
    return " Differences were taken before rounding." if any(round(slip, places) for slip in slips) else ""
