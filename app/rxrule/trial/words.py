"""Plain words for what a spec names."""

from collections.abc import Mapping, Sequence
from typing import Any

from rxrule.trial.cells import is_bare_code
from rxrule.trial.spec import BaseSpec, TreatmentSpec

TIME_UNIT = "(minutes|hours|days|weeks|months|years)"


def listed(items: Sequence[str], joiner: str = "and", most: int = 12) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1:,} more"]
    return f"{', '.join(items[:-1])} {joiner} {items[-1]}" if len(items) > 1 else "".join(items)


def condition_in_words(wanted: Sequence[str | None] | Mapping[Any, float]) -> str:
    """Of one column under `where`."""
    if isinstance(wanted, Mapping):
        signs = {">": "above", ">=": "at least", "<": "below", "<=": "at most"}
        return listed([f"{signs[sign]} {bound:.15g}" for sign, bound in wanted.items()])
    return listed(["blank" if text is None else text for text in wanted], "or")


def event_in_words(spec: BaseSpec) -> str:
    return f"{spec.outcome} = {listed(spec.event, 'or')}" if spec.event else spec.outcome


def arm_in_words(spec: TreatmentSpec, label: str) -> str:
    return f"{spec.treatment} = {label}" if is_bare_code(label) else label
