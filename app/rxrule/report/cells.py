"""A table as a reader sees it, and the same table as numbers."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import pandas as pd

from rxrule.evaluation.estimates import Estimate
from rxrule.model.card import Card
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


@dataclass(frozen=True)
class Digits:
    """How a table writes outcomes beside their differences, so that 7.4 less 6.2 does not read 1.1."""

    card: Card
    # None for the outcome's usual places.
    places: int | None = None
    note: str = ""

    @classmethod
    def that_subtract(cls, card: Card, first: Estimate, others: Iterable[Estimate]) -> Self:
        """The usual places, or one more, if the figures then subtract as printed. Failing that, a note says why."""
        factor = card.data.outcome.family.notation.factor
        usual = len(wording.difference(card, 0).partition(".")[2])
        one, rest = factor * first.estimate, [factor * other.estimate for other in others]
        for places in (usual, usual + 1):
            slips = (round(one, places) - round(other, places) - round(one - other, places) for other in rest)
            if all(round(slip, places) == 0 for slip in slips):
                return cls(card, None if places == usual else places)
        return cls(card, note=" Differences were taken before rounding.")

    def level(self, figure: Estimate | None) -> Cell:
        if self.places is None:
            return estimate(figure, lambda value: wording.level(self.card, value))
        notation = self.card.data.outcome.family.notation
        return estimate(figure, lambda value: wording.number(notation.factor * value, self.places) + notation.suffix)

    def difference(self, figure: Estimate) -> Cell:
        factor, places = self.card.data.outcome.family.notation.factor, self.places
        # A figure near zero keeps the further places that show which side it is on.
        if places is None or not all(round(factor * end, places) for end in (figure.lower, figure.upper)):
            return difference(self.card, figure)
        return estimate(figure, lambda value: wording.number(factor * value, places), factor)
