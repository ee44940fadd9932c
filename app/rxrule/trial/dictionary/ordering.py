"""The order in which to show a column's levels. No fit uses it."""

import re
from collections.abc import Iterable, Mapping

from rxrule.trial.cells import key

# Such as II, and the III of stage IIIb.
_ROMAN = re.compile(r"(?<![^\W_])(?=[IVX])X{0,3}(?:IX|IV|V?I{0,3})(?=[A-Ca-c]?\d?(?![^\W_]))")
_ROMAN_DIGITS = frozendict({"I": 1, "V": 5, "X": 10})
_AMOUNT_OR_WORD = re.compile(
    r"(?:(?P<below>[<≤]|under|below|less than|up to)|(?P<above>[>≥]|over|above|more than))?=? ?"
    r"(?P<number>(?:(?<![\w%])-)?\d+(?:\.\d+)?)|[^\W\d_]+|\+"
)
_DEGREES = ("none", "low", "mild", "medium", "intermediate", "moderate", "high", "severe")


def in_display_order(levels: Iterable[str], values: Mapping[str, str] | None = None) -> list[str]:
    """In the order of `values` if that has them all, as codes or as words; otherwise in their natural order.

    >>> in_display_order(["IX", "V", "I"]), in_display_order([">60", "40-60", "<40"])
    (['I', 'V', 'IX'], ['<40', '40-60', '>60'])
    """
    levels = list(levels)
    for given in (_places(values or {}), {word: place for place, word in enumerate(_DEGREES)}):
        if all(key(level) in given for level in levels):
            return sorted(levels, key=lambda level: given[key(level)])
    # Alone, an X is more likely "unknown" than ten.
    roman = sum(bool(_ROMAN.search(level)) for level in levels) > 1
    return sorted(levels, key=lambda level: _natural_key(_ROMAN.sub(_in_digits, level) if roman else level))


def _places(values: Mapping[str, str]) -> dict[str, int]:
    return {key(text): place for texts in (values.values(), values) for place, text in enumerate(texts)}


def _in_digits(numeral: re.Match[str]) -> str:
    digits = [_ROMAN_DIGITS[letter] for letter in numeral[0]]
    pairs = zip(digits, [*digits[1:], 0], strict=False)
    return str(sum(-digit if digit < following else digit for digit, following in pairs)) if digits else ""


def _natural_key(level: str) -> list[tuple[str, float, int]]:
    """Numbers by value and before words, with "<40" before 40 and ">40" after it."""
    return [
        ("", float(part["number"]), bool(part["above"]) - bool(part["below"])) if part["number"] else (part[0], 0, 0)
        for part in _AMOUNT_OR_WORD.finditer(level.casefold().replace("−", "-"))
    ]
