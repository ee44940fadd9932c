"""What a single cell means: a number, a label, or nothing."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

import numpy as np

# Not pandas' list, which would turn an arm called "None" into a gap.
BLANKS = frozenset({"", ".", "NA", "N/A", "n/a", "#N/A"})
# In a file, and only there, NaN is how many programs write a gap.
GAPS = BLANKS | {"NaN", "nan"}
# How trials often write "unknown" in a column of numbers, with or without a minus.
USUAL_CODES = (9, 99, 999, 9999, 99999)
NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", re.ASCII)
# AA, Aa and aa differ, as do AaBb and aabb.
GENOTYPE = re.compile(r"(?:([a-z])/?\1 ?)+")
WHOLE_NUMBER = re.compile(r"([+-]?\d+)\.0*", re.ASCII)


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


def quoted(labels: Iterable[str], most: int = 12) -> str:
    """Labels for a message."""
    shown = [f'"{text if len(text) <= 60 else text[:57] + "..."}"' for text in labels]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")
