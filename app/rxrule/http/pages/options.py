"""Each method's options as form fields, from its JSON Schema."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from rxrule.diagnostic.registry import DIAGNOSTIC_METHODS
from rxrule.http.pages import labels
from rxrule.http.pages.forms import Form
from rxrule.methods.registry import METHODS


@dataclass(frozen=True)
class Option:
    name: str
    # Its name in the form. Every method has its own fields, since one name can mean different things.
    field: str
    hint: str
    default: str
    choices: list[str]
    is_list: bool


def as_text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(as_text, value))
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def shown_value(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else as_text(value)


@cache
def options_by_method() -> dict[str, list[Option]]:
    found = {}
    for method, described in (METHODS | DIAGNOSTIC_METHODS).items():
        properties = described.options.model_json_schema()["properties"]
        found[method] = [_option(method, name, schema) for name, schema in properties.items()]
    return found


def _option(method: str, name: str, schema: dict[str, Any]) -> Option:
    kind = next(part for part in schema.get("anyOf", [schema]) if part.get("type") != "null")
    hint, default = labels.description(schema.get("description", "")), schema.get("default")
    low, high = kind.get("minimum", kind.get("exclusiveMinimum")), kind.get("maximum", kind.get("exclusiveMaximum"))
    if low is not None and high is not None:
        hint += f" Between {low:,.10g} and {high:,.10g}."
    is_list = kind.get("type") == "array"
    return Option(
        name=name,
        field=f"options.{method}.{name}",
        hint=f"{hint} Separate them with commas." if is_list else hint,
        default=shown_value(default),
        choices=["true", "false"] if kind.get("type") == "boolean" else list(map(as_text, kind.get("enum", []))),
        is_list=is_list,
    )


def options_in(form: Form, method: str) -> dict[str, Any]:
    """As text, for the method's own type to convert and check. A blank box leaves the default."""
    given = [option for option in options_by_method().get(method, []) if form.one(option.field)]
    return {option.name: (form.split if option.is_list else form.one)(option.field) for option in given}
