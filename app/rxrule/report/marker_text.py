"""A model's markers and their values, as a reader sees them."""

from typing import Any

from rxrule.outcomes.notation import number
from rxrule.report.wording import AnyCard
from rxrule.trial import words
from rxrule.trial.cells import label
from rxrule.trial.markers import CategoricalMarker, Marker


def choices(card: AnyCard, marker: Marker) -> dict[str, str]:
    """The values to choose from, in order, each with its words; none for a marker that is typed as a number."""
    if isinstance(marker, CategoricalMarker):
        return words.levels_in_words(card.spec, marker.name, marker.levels)
    if marker.two_codes:
        return words.levels_in_words(card.spec, marker.name, map(label, marker.range))
    return words.grades_in_words(card.spec, marker.name, *marker.range)


def value(card: AnyCard, marker: str, given: float | str | None) -> str:
    """One patient's, or a typical one: "woman", "52 years"."""
    return "unknown" if given is None else words.amount_in_words(card.spec, marker, given, number)


def with_scale(card: AnyCard, name: str) -> str:
    """What a mean of the marker is in: "age (years)", "grade (1 = well to 3 = poor)"."""
    ranges = (marker.range for marker in card.markers if marker.name == name and marker.type == "numeric")
    grades = words.grades_in_words(card.spec, name, *next(ranges, (0, 0)))
    if not grades:
        return words.column_with_unit(card.spec, name)
    ends = " to ".join(f"{code} = {grades[code]}" for code in (min(grades, key=float), max(grades, key=float)))
    return f"{words.column_in_words(card.spec, name)} ({ends})"


def how_read(card: AnyCard) -> str:
    """Which markers were fitted as amounts. Codes for sites or regions that were taken for amounts show up here."""
    kinds: dict[str, list[str]] = {"numbers": [], "categories": []}
    for marker in card.markers:
        kind = "categories" if isinstance(marker, CategoricalMarker) else "numbers"
        kinds[kind].append(words.column_in_words(card.spec, marker.name))
    return " ".join(f"Read as {kind}: {words.listed(names, most=30)}." for kind, names in kinds.items() if names)


def described_schema(card: AnyCard, schema: dict[str, Any]) -> dict[str, Any]:
    """A patient's JSON Schema, with the dictionary's words and order. What it accepts is unchanged."""
    properties = {}
    for marker in (marker for marker in card.markers if marker.name in schema["properties"]):
        levels, field = choices(card, marker), dict(schema["properties"][marker.name])
        field["title"] = words.column_in_words(card.spec, marker.name)
        if unit := words.unit_of(card.spec, marker.name):
            field["x-unit"] = unit
        if any(code != text for code, text in levels.items()):
            field["x-values"] = levels
        if isinstance(marker, CategoricalMarker):
            for part in (field, *field.get("anyOf", ())):
                if "enum" in part:
                    part["enum"] = list(levels)
        properties[marker.name] = field
    return schema | {"title": card.spec.title or schema["title"], "properties": properties}
