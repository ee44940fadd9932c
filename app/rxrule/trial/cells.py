"""What a single cell means: a number, a label, or nothing."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from itertools import zip_longest
from typing import Any

lazy import numpy as np

# Not pandas' list, which would turn an arm called "None" into a gap.
BLANKS = frozenset({"", ".", "NA", "N/A", "n/a", "#N/A"})
# In a file, and only there, NaN is how many programs write a gap.
GAPS = BLANKS | {"NaN", "nan"}
# R writes a gap so, but it is also North America.
NA = "NA"
# How trials often write "unknown" in a column of numbers, with or without a minus.
USUAL_CODES = (9, 99, 999, 9999, 99999)
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
# AA, Aa and aa differ, as do AaBb and aabb.
GENOTYPE = re.compile(r"(?:([a-z])/?\1 ?)+")
WHOLE_NUMBER = re.compile(r"([+-]?\d+)\.0*", re.ASCII)
# Whole labels only: "No response" and "Unknown cause" are findings.
_UNKNOWN = (
    r"(unknown|unk|missing|refused|(refused|declined) to answer|don.?t know|do not know|dk|no (answer|data)|n/?a|\?+|"
    r"lost( to (follow.?up|fu))?|ltfu|"
    r"not.(known|done|applicable|available|asked|answered|assessed|measured|recorded|reported|stated))"
    r"( (data|value|status|outcome))?"
)
UNKNOWN = re.compile(rf"{_UNKNOWN}(( ?/ ?| or ){_UNKNOWN})*", re.I)
WORD = re.compile(r"[^\W\d_]+|\S")
FEWEST_LETTERS = 4
# How many times commoner a label must be than its misspelling.
COMMONER = 4


def label(value: Any) -> str:
    """A cell as text, with 1, 1.0 and "1.0" all "1"."""
    if isinstance(value, float | np.floating):
        number = float(value)
        return str(int(number)) if number.is_integer() and abs(number) < 1e18 else str(value)
    text = unicodedata.normalize("NFC", " ".join(str(value).split()))
    whole = WHOLE_NUMBER.fullmatch(text)
    return whole[1] if whole else text


def key(text: str) -> str:
    """Equal for labels that differ only in case, or in how a number is written."""
    if NUMBER.fullmatch(text):
        return str(int(text)) if text.isdigit() and len(text) < 100 else label(float(text))
    folded = text.casefold()
    return text if GENOTYPE.fullmatch(folded) else folded


def keys(labels: Iterable[str]) -> frozenset[str]:
    return frozenset(key(text) for text in labels)


def slip_of(text: str, counts: Mapping[str, int], meant: Iterable[str]) -> str | None:
    """Why a label is no real category, if it means unknown or is a rare misspelling of one of `meant`."""
    if UNKNOWN.fullmatch(text):
        return "seems to mean unknown"
    for other in meant:
        if counts[other] >= COMMONER * counts[text] and _misspells(text, other):
            return f"looks like a misspelling of {quoted([other])}"
    return None


def _misspells(text: str, other: str) -> bool:
    """Whether they differ by one edit or swap inside a word, unlike "Arm A" and "Arm B", or "Dose 1" and "Dose 2"."""
    # Full-width letters, and a full stop or the like at the end, make no other word.
    plain = [unicodedata.normalize("NFKC", each).casefold().rstrip(".,;: ") for each in (text, other)]
    if plain[0] == plain[1]:
        return text.casefold() != other.casefold()
    words = zip_longest(WORD.findall(plain[0]), WORD.findall(plain[1]), fillvalue="")
    differing = [(first, second) for first, second in words if first != second]
    if len(differing) != 1 or max(map(len, differing[0])) < FEWEST_LETTERS:
        return False
    shared = next(place for place, (left, right) in enumerate(zip_longest(*differing[0])) if left != right)
    first, second = (word[shared:] for word in differing[0])
    return first[1:] in (second, second[1:]) or first in (second[1:], second[:2][::-1] + second[2:])


def is_bare_code(text: str) -> bool:
    """Such as 1, Y or False, which means nothing in a sentence by itself."""
    return len(text) < 2 or text.casefold() in ("true", "false", "yes", "no") or bool(NUMBER.fullmatch(text))


def arm_in_a_sentence(text: str) -> str:
    return f"arm {text}" if is_bare_code(text) else text


def quoted(labels: Iterable[str], most: int = 12) -> str:
    """Labels for a message."""
    shown = [f'"{text if len(text) <= 60 else text[:57] + "..."}"' for text in labels]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")
