"""Numbers written with decimal commas or with their thousands grouped."""

import re
from collections.abc import Iterable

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


def decimal_mark(written: str, in_column: set[str], in_file: set[str], delimiter: str) -> str | None:
    """The decimal mark for a cell such as 1.234 or 1,234, whose one mark is `written`. None if it is in doubt."""
    # Between separating commas, a "1,2" in another column may be a list, and so shows nothing.
    if in_column == {written} or (in_file == {written} and written != delimiter):
        return written
    if written == "." and "," not in in_column and (delimiter == "," or (not in_file and delimiter != ";")):
        return written
    if in_file == {OTHER_MARK[written]} and (written, delimiter) != (".", ","):
        return OTHER_MARK[written]
    return None


def plain_number(text: str, in_column: set[str], in_file: set[str], delimiter: str) -> str | None:
    """The cell with any number in it written plainly. None if it could be either of two."""
    options = readings(text)
    # Among decimal points and separating commas, "1,2" is more likely a list than a number.
    if not options or (set(options) == {","} and delimiter == "," and "." in in_file):
        return text
    if len(set(options.values())) == 1:
        return next(iter(options.values()))
    mark = decimal_mark("." if "." in text else ",", in_column, in_file, delimiter)
    return options[mark] if mark else None
