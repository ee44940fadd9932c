"""Plain words for what a spec names. This is the one place that reads the labels, units and values of `columns`."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from rxrule.trial.cells import is_bare_code, key, label
from rxrule.trial.dictionary.ordering import in_display_order
from rxrule.trial.spec import BaseSpec, ColumnSpec, TreatmentSpec

_UNDESCRIBED = ColumnSpec()
_TIME_UNIT = "(minute|hour|day|week|month|year)"
_YES = re.compile(r"(\d[ _.-]*)?(yes|y|true|event|present)|1", re.I)
_NO = re.compile(r"(\d[ _.-]*)?(no|false|none|absent)", re.I)
_DEAD = re.compile("dead|death|died|deceased", re.I)
# A label such as "Vital status" names the column, and not what happened.
_NAMES_NO_EVENT = re.compile(r"\b(status|outcome|indicator|flag|censor\w*)\b", re.I)


def listed(items: Sequence[str], joiner: str = "and", most: int = 12) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return f"{', '.join(items[:-1])} {joiner} {items[-1]}" if len(items) > 1 else "".join(items)


def column_in_words(spec: BaseSpec, column: str) -> str:
    return _entry(spec, column).label or column


def unit_of(spec: BaseSpec, column: str) -> str | None:
    return _entry(spec, column).unit


def column_with_unit(spec: BaseSpec, column: str) -> str:
    """For a heading, an axis or a box to type in: "age (years)"."""
    name, unit = column_in_words(spec, column), unit_of(spec, column)
    return f"{name} ({unit})" if unit and f"({unit})" not in name else name


def with_unit(spec: BaseSpec, column: str, amount: str) -> str:
    unit = unit_of(spec, column)
    return f"{amount} {unit}" if unit else amount


def value_in_words(spec: BaseSpec, column: str, code: str | float) -> str:
    """The code itself where it has no words."""
    text, values = label(code), _entry(spec, column).values or {}
    return values.get(text) or next((words for each, words in values.items() if key(each) == key(text)), "") or text


def amount_in_words(
    spec: BaseSpec, column: str, value: str | float, write: Callable[[float], str] = "{:g}".format
) -> str:
    """A level or a code by its words, and any other number with its unit: "woman", "52 years"."""
    words = value_in_words(spec, column, value)
    return words if isinstance(value, str) or words != label(value) else with_unit(spec, column, write(value))


def levels_in_words(spec: BaseSpec, column: str, levels: Iterable[str]) -> dict[str, str]:
    """Each level's words, in the order in which to show them."""
    return {
        level: value_in_words(spec, column, level) for level in in_display_order(levels, _entry(spec, column).values)
    }


def grades_in_words(spec: BaseSpec, column: str, low: float, high: float) -> dict[str, str]:
    """The same for a column that is read as a number. Empty unless every whole number in its range has words."""
    values = _entry(spec, column).values or {}
    if not 0 < high - low < len(values):
        return {}
    codes = [str(code) for code in range(math.ceil(low), math.floor(high) + 1)]
    return levels_in_words(spec, column, codes) if len(codes) > 1 and values.keys() >= set(codes) else {}


def term_in_words(spec: BaseSpec, term: str) -> str:
    """An encoded column, as a layout names it: "age", "sex[1]", "age is missing", or a product "age:sex[1]"."""
    if term in spec.columns or not spec.columns:
        return column_in_words(spec, term)
    if ":" in term and spec.interactions:
        return " × ".join(term_in_words(spec, factor) for factor in term.split(":"))
    if (level := re.fullmatch(r"(.+?)\[(.+)\]", term)) and level[1] in spec.columns:
        return f"{column_in_words(spec, level[1])} ({value_in_words(spec, level[1], level[2])})"
    name = term.removesuffix(" is missing")
    return column_in_words(spec, name) + term[len(name) :]


def condition_in_words(spec: BaseSpec, column: str, wanted: Sequence[str | None] | Mapping[Any, float]) -> str:
    """Of one column under `where`."""
    if isinstance(wanted, Mapping):
        signs = {">": "above", ">=": "at least", "<": "below", "<=": "at most"}
        test = listed([f"{signs[sign]} {with_unit(spec, column, f'{bound:.15g}')}" for sign, bound in wanted.items()])
    else:
        test = listed(["blank" if code is None else value_in_words(spec, column, code) for code in wanted], "or")
    return f"{column_in_words(spec, column)} is {test}"


def relabelled(spec: BaseSpec, message: str) -> str:
    """A warning or a refusal that was written for programs, with each column that it quotes under its label."""
    return re.sub(r'"([^"]+)"', lambda name: f'"{column_in_words(spec, name[1])}"', message)


def arm_in_words(spec: TreatmentSpec, arm: str) -> str:
    words = value_in_words(spec, spec.treatment, arm)
    return f"{column_in_words(spec, spec.treatment)} = {words}" if is_bare_code(words) else words


def event_name(spec: BaseSpec) -> str | None:
    """What happened, such as "death", where the dictionary leaves no doubt of it."""
    entry = _entry(spec, spec.outcome)
    name = entry.label if entry.label and not _NAMES_NO_EVENT.search(entry.label) else None
    words = [value_in_words(spec, spec.outcome, code) for code in spec.event or ["1"]]
    if all(map(_YES.fullmatch, words)):
        return name
    if (entry.label or entry.values) and all(map(_DEAD.fullmatch, words)):
        return name if name and re.search("death|mortality", name, re.I) else "death"
    if name and [key(name)] == [key(each) for each in words]:
        return name
    vague = any(is_bare_code(each) or _NO.fullmatch(each) for each in words)
    return None if name or vague or not entry.values else listed(words, "or")


def event_in_words(spec: BaseSpec) -> str:
    """Its name, or else how it is coded: "status = 1"."""
    values = listed([value_in_words(spec, spec.outcome, code) for code in spec.event or ()], "or")
    return event_name(spec) or column_in_words(spec, spec.outcome) + (f" = {values}" if values else "")


def event_as_noun(spec: BaseSpec, *, briefly: bool = False) -> str:
    """What follows "risk of"."""
    name = event_name(spec)
    if name is None and briefly:
        return "the event"
    merged = isinstance(spec, TreatmentSpec) and spec.competing == spec.outcome_is == "bad"
    return (name or f"the event ({event_in_words(spec)})") + " or a competing event" * merged


def unit_of_outcome(spec: BaseSpec) -> str:
    # An outcome called "days" is in days, but one called "pain_at_six_weeks" is not in weeks.
    named = spec.outcome.lower() if re.fullmatch(f"{_TIME_UNIT}s", spec.outcome.lower()) else None
    return unit_of(spec, spec.outcome) or named or f"units of {column_in_words(spec, spec.outcome)}"


def unit_of_time(spec: BaseSpec, column: str | None) -> str | None:
    """As declared, or as the column's name or label ends: "os_days", "Follow-up (days)"."""
    if column is None:
        return None
    names = (column, column_in_words(spec, column))
    found = (re.fullmatch(rf"(?:\D*[\W_])?({_TIME_UNIT}s)\)?", name.lower()) for name in names)
    return unit_of(spec, column) or next((named[1] for named in found if named), None)


def per_unit_of(spec: BaseSpec, column: str) -> str:
    """A column in "days", or one called "person_years", gives "per day" or "per year"."""
    if named := re.fullmatch(rf"(?:\D*[\W_])?{_TIME_UNIT}s", (unit_of_time(spec, column) or "").lower()):
        return f"per {named[1]}"
    return f"per unit of {column_with_unit(spec, column)}"


def horizon_of(spec: TreatmentSpec) -> tuple[float, str | None]:
    """The horizon and its unit: in years, if it is a whole number of them."""
    horizon, unit = spec.horizon or 0.0, unit_of_time(spec, spec.time)
    singular, years = str(unit).lower().removesuffix("s"), round(horizon / 365.25)
    # Trials count a year as 365 days or as 365.25, and round either way.
    if singular == "day" and years and 365 * years <= horizon <= 365.25 * years + 1:
        return years, "years"
    return (horizon / 12, "years") if singular == "month" and horizon % 12 == 0 else (horizon, unit)


def horizon_in_words(spec: TreatmentSpec) -> str:
    """Such as "5 years" for 1826 days, or "time = 1826" where the unit is not known."""
    horizon, unit = horizon_of(spec)
    if unit is None:
        return f"{column_in_words(spec, str(spec.time))} = {horizon:.10g}"
    if known := re.fullmatch(f"{_TIME_UNIT}s?", unit.lower()):
        unit = known[1] if horizon == 1 else f"{known[1]}s"
    return f"{horizon:.10g} {unit}"


def _entry(spec: BaseSpec, column: str) -> ColumnSpec:
    return spec.columns.get(column, _UNDESCRIBED)
