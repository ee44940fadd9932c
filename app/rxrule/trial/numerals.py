"""Numbers as people typed them: with decimal commas, with their thousands grouped, or kept in single precision."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rxrule.kernels.arrays import Floats

_GROUP = r"[ '’\u00a0\u202f\u2009]"
_STYLE = (
    r"[+\-−]?((\d+|(?={mark}\d))({mark}\d*)?([eE][+-]?\d+)?|"
    r"[1-9]\d{{0,2}}(({other}\d{{3}})+|({group}\d{{3}})+)({mark}\d*)?)"
)
# Added to a worksheet's true numbers among typed text: they have one reading, and say nothing of how text was typed.
EXACT = "e0"
# By decimal mark.
STYLES = frozendict(
    {
        ".": re.compile(_STYLE.format(mark=r"\.", other=",", group=_GROUP), re.ASCII),
        ",": re.compile(_STYLE.format(mark=",", other=r"\.", group=_GROUP), re.ASCII),
    }
)
OTHER_MARK = frozendict({".": ",", ",": "."})
# For each exponent e of a float32, whose steps are 2^(e - 150): ten to the number of decimals that it keeps.
_DECIMAL_SCALES = 10.0 ** np.clip(np.floor((150 - np.arange(256)) * np.log10(2)), 0, 22)
THREE_DIGITS = re.compile(r"[1-9]\d\d")
_NUMBER_THEN_UNIT = re.compile(
    rf"(?P<number>[+\-−]?[\d.,]+({_GROUP}[\d.,]+)*) ?(?P<unit>(?![eE][+-]?\d)([^\W\d_]|[%°/]).{{0,20}})?"
)


def readings(text: str) -> dict[str, str]:
    """The plain number that a cell is under each decimal mark that fits it."""
    return {
        mark: re.sub(_GROUP, "", text.removesuffix(EXACT))
        .replace(OTHER_MARK[mark], "")
        .replace(",", ".")
        .replace("−", "-")
        for mark, style in STYLES.items()
        if style.fullmatch(text)
    }


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks of the cells that can be read in only one way, such as 1,5 or 0.123."""
    marks = set()
    for text in cells:
        if ("," in text or ("." in text and "." not in marks)) and not text.endswith(EXACT):
            fitting = [mark for mark, style in STYLES.items() if style.fullmatch(text.strip())]
            if len(fitting) == 1:
                marks.add(fitting[0])
    return marks


@dataclass(frozen=True)
class Marks:
    """What is known of a file's decimal mark."""

    # Those of its cells that can be read in only one way.
    shown: frozenset[str] = frozenset()
    # Empty for a worksheet.
    delimiter: str = ""
    # The user's `decimal`, which settles every cell.
    given: str | None = None

    def plain_numbers(self, cells: Sequence[str], in_column: set[str]) -> list[str | None]:
        """A column's cells with any number written plainly. None for one that could be either of two."""
        # 3.737 beside 961 is more likely a count in its thousands.
        grouped = not self.shown and any(map(THREE_DIGITS.fullmatch, cells))
        marks = {mark: None if grouped else self._decimal(mark, in_column) for mark in STYLES}
        return [self._plain(text, marks) for text in cells]

    def _plain(self, text: str, marks: dict[str, str | None]) -> str | None:
        options = readings(text)
        if self.given and not text.endswith(EXACT):
            # A cell that contradicts the user is no number, although 2.5 would pass for one.
            return options.get(self.given, None if options else text)
        # Among decimal points and separating commas, "1,2" is more likely a list than a number.
        if not options or (set(options) == {","} and self.delimiter == "," and "." in self.shown):
            return text
        if len(set(options.values())) == 1:
            return next(iter(options.values()))
        mark = marks["." if "." in text else ","]
        return options[mark] if mark else None

    def _decimal(self, written: str, in_column: set[str]) -> str | None:
        """The decimal mark for a cell such as 1.234 or 1,234, whose one mark is `written`. None if it is in doubt."""
        # Between separating commas, a "1,2" in another column may be a list, and so shows nothing.
        if in_column == {written} or (self.shown == {written} and written != self.delimiter):
            return written
        points_are_usual = self.delimiter == "," or (not self.shown and self.delimiter != ";")
        if written == "." and "," not in in_column and points_are_usual:
            return written
        if self.shown == {OTHER_MARK[written]} and (written, self.delimiter) != (".", ","):
            return OTHER_MARK[written]
        return None


def as_typed(singles: Any) -> Floats:
    """Single-precision numbers as the short decimals that they stand for, if any: 99.9, and not 99.90000153."""
    scale = _DECIMAL_SCALES[(singles.view(np.uint32) >> 23).astype(np.uint8)]
    with np.errstate(invalid="ignore"):
        rounded = np.multiply(singles, scale)
        np.divide(np.rint(rounded, out=rounded), scale, out=rounded)
        return np.asarray(np.where(rounded.astype(np.float32) == singles, rounded, singles))


def hint_for(text: str) -> str:
    """To follow the refusal of a number such as "24,5" or "24 mm": how to write it. Empty if there is no telling."""
    if not (found := _NUMBER_THEN_UNIT.fullmatch(text.strip())):
        return ""
    numbers = list(dict.fromkeys(readings(found["number"]).values()))
    if not numbers or numbers == [text.strip()]:
        return ""
    if found["unit"]:
        return f" Write only the number, {' or '.join(numbers)}, after checking that the trial used the same unit."
    return f" Write {' or '.join(numbers)}, with a point for decimals and no mark for thousands."


def doubt_about(text: str) -> str:
    """Why a cell that `plain_numbers` left in doubt is refused, and what to do."""
    if len(numbers := list(readings(text).values())) == 1:
        return "which does not have the mark that `decimal` gives. Correct the one or the other."
    return (
        f"which could be {' or '.join(numbers)}: the file does not show whether the mark is for decimals or for "
        'thousands. Give the decimal mark, "." or ",", under `decimal` with the file.'
    )
