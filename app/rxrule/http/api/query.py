"""A patient in a query string, beside the parameters that say which model to ask and how."""

from collections import Counter
from collections.abc import Collection, Mapping

from pydantic import TypeAdapter, ValidationError
from pydantic_core import Url

from rxrule.errors import InputError
from rxrule.trial.cells import quoted

SWITCHES = ("extrapolate", "allow_missing")
_RESERVED = ("model", *SWITCHES)
_PREFIX = "marker."
_BOOLEAN = TypeAdapter(bool)


def _how_to_send(marker: str) -> str:
    return f'"{marker}" is a parameter of this call, so send a marker of that name as "{_PREFIX}{marker}".'


def read_query(query: bytes) -> dict[str, str]:
    """Every parameter by name. One that is repeated is refused, and so is a query with no model."""
    # Pydantic's parser is compiled, and takes a third of the time of `parse_qsl`.
    pairs = Url(f"query:?{query.decode(errors='replace')}").query_params()
    values = dict(pairs)
    if len(values) < len(pairs):
        [(name, _)] = Counter(name for name, _ in pairs).most_common(1)
        remedy = _how_to_send(name) if name in _RESERVED else "Give one value, or POST several patients."
        raise InputError(f'"{name}" is given twice. {remedy}', field=name)
    if not values.get("model"):
        raise InputError('"model" is required: the id that POST /fit gave. GET /models lists them.', field="model")
    return values


def take_follow(values: dict[str, str], markers: Collection[str]) -> str | None:
    """Remove the parameter `follow`. A marker of that name keeps the name, unless it is sent with the prefix."""
    if "follow" in markers and f"{_PREFIX}follow" not in values:
        return None
    return values.pop("follow", None) or None


def switches_in(values: dict[str, str]) -> dict[str, bool]:
    switches = {}
    for name in SWITCHES:
        if values.get(name):
            try:
                switches[name] = _BOOLEAN.validate_python(values[name])
            except ValidationError:
                raise InputError(f'"{name}" should be true or false. {_how_to_send(name)}', field=name) from None
    return switches


def patient_in(
    values: dict[str, str], markers: Mapping[str, Collection[str]], known: Collection[str] = ()
) -> dict[str, str | None]:
    """The parameters that are markers, with None for an empty one.

    `markers` gives the levels of each that is needed, and `known` names those that may be sent besides.
    """
    patient: dict[str, str | None] = {}
    for name, value in values.items():
        if name not in _RESERVED:
            marker = bare if (bare := name.removeprefix(_PREFIX)) in markers or bare in known else name
            if marker in patient:
                raise InputError(f'"{marker}" is given twice. Give one value.', field=marker)
            # A level such as "2+", typed as it stands, arrives as "2 ", which would pass for another or for a gap.
            if " " in value and value not in (levels := markers.get(marker, ())) and value.replace(" ", "+") in levels:
                message = f'"{marker}" arrived as {quoted([value])}, since a + in a query is a space. Write + as %2B.'
                raise InputError(message, field=marker)
            patient[marker] = value or None
    for name in _RESERVED:
        # Even where markers may be missing: a value meant for the marker would be taken for the parameter.
        if name in markers and name not in patient:
            raise InputError(f'This model has a marker named "{name}". {_how_to_send(name)}', field=name)
    return patient
