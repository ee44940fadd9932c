"""The fit spec as flags and as a TOML file. Every field of the spec has a flag, with no list to keep up here."""

import argparse
import json
import re
import tomllib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

lazy from pydantic import BaseModel, TypeAdapter

from rxrule.errors import InputError
from rxrule.trial.formats.options import MEANINGS
lazy from rxrule.trial.spec import Labels, TreatmentSpec

# NAME=VALUE, or a bound such as age>=65.
ENTRY = re.compile(r"(?P<name>[^<>=]+)(?P<sign>[<>]=?|=)(?P<value>.*)", re.S)
SYNTAX = (
    "Lists are written a,b,c. A flag that takes NAME=VALUE is repeated for each name, or is given JSON: "
    "--where rx=Obs,Lev --where 'age>=65'. An unknown --method lists the methods."
)


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


def with_flags(message: str, parser: argparse.ArgumentParser, field: str | None = None) -> str:
    """A message with each `field` that the command takes written as its flag. It names that of `field` in any case."""
    known = set(re.findall(r"^  (--[a-z-]+)", _without_colour(parser.format_help()), re.M))
    message = _respelt(message, known)
    at_fault = flag((field or "").partition(".")[0])
    return f"{message} ({at_fault})" if at_fault in known and "--" not in message else message


def _without_colour(text: str) -> str:
    return re.sub(r"\x1b\[[\d;]*m", "", text)


def _respelt(text: str, flags: Collection[str]) -> str:
    def spelt(found: re.Match[str]) -> str:
        return f"{flag(found[1])} {found[2] or ''}".strip() if flag(found[1]) in flags else found[0]

    return re.sub(r"`(\w+)(?:\.(\w+))?`", spelt, text)


def add_file_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("how to read the file; seldom needed")
    for name, meaning in MEANINGS.items():
        group.add_argument(flag(name), help=meaning)


def file_options(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: value for name in MEANINGS if (value := getattr(arguments, name)) is not None}


def add_spec_flags(parser: argparse.ArgumentParser, *, required: bool) -> None:
    """With the trial's file and how to read it. `required` sets apart the fields that a fit must have."""
    # A flag that was cut short could come to mean another field when one is added.
    parser.allow_abbrev, parser.epilog = False, SYNTAX
    parser.add_argument("data", nargs="?", type=Path, metavar="FILE", help="the trial, with a row for each patient")
    parser.add_argument(
        "--spec", type=Path, metavar="TOML", help="the fields below, and `data`, from a file; flags override it"
    )
    needed = parser.add_argument_group("required, here or in --spec; a diagnostic score needs no arm or direction")
    others = parser.add_argument_group("the spec")
    flags = {flag(name) for name in TreatmentSpec.model_fields}
    for name, field in TreatmentSpec.model_fields.items():
        text = _respelt(field.description or "", flags)
        if required and isinstance(field.default, str | int | float) and field.annotation is not bool:
            text += f" Default: {field.default}."
        group = needed if required and field.is_required() else others
        how: dict[str, Any] = {"action": "append", "metavar": _metavar(field.annotation)}
        if field.annotation is bool:
            how = {"action": argparse.BooleanOptionalAction}
        group.add_argument(flag(name), help=text.replace("%", "%%"), **how)
    add_file_flags(parser)


def _metavar(kind: Any) -> str:
    if _takes_entries(kind):
        return "NAME=VALUE" if get_origin(kind) is dict or _is_model(kind) else "[NAME=]VALUE"
    parts = list(_parts(kind))
    choices = [str(choice) for part in parts if get_origin(part) is Literal for choice in get_args(part)]
    return "|".join(choices) or ("A,B" if any(get_origin(part) is list for part in parts) else "VALUE")


def _parts(kind: Any) -> Iterable[Any]:
    yield kind
    for part in get_args(kind):
        yield from _parts(part)


def _is_model(kind: Any) -> bool:
    return isinstance(kind, type) and issubclass(kind, BaseModel)


def _takes_entries(kind: Any) -> bool:
    return any(get_origin(part) is dict or _is_model(part) for part in _parts(kind))


def read_spec(arguments: argparse.Namespace) -> tuple[Path, dict[str, Any]]:
    """The trial's file, and the keywords that the flags and the spec's file give. The spec itself checks them."""
    fields = _from_toml(arguments.spec) if arguments.spec else {}
    data, named = arguments.data, fields.pop("data", None)
    if data is None and isinstance(named, str):
        data = arguments.spec.parent / named
    if data is None:
        raise InputError('Name the trial\'s file after the command, or as data = "trial.csv" in `spec`.')
    for name, field in TreatmentSpec.model_fields.items():
        if isinstance(given := getattr(arguments, name), list):
            value, before = _value(name, given, entries=_takes_entries(field.annotation)), fields.get(name)
            # So that `--where sex=1` narrows the file's selection, and does not drop the rest of it.
            fields[name] = before | value if isinstance(before, dict) and isinstance(value, dict) else value
        elif given is not None:
            fields[name] = given
    return data, fields | file_options(arguments)


def _from_toml(path: Path) -> dict[str, Any]:
    try:
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f'"{path}" cannot be opened: {error.strerror}.', field="spec") from None
    except ValueError as error:
        raise InputError(f'"{path}" is not TOML: {error}.', field="spec") from None
    fields = {name.replace("-", "_"): value for name, value in written.items()}
    if len(fields) < len(written):
        raise InputError(f'"{path}" has one field in two spellings. Give it once.', field="spec")
    for name in fields.keys() - {"data", *TreatmentSpec.model_fields, *MEANINGS}:
        raise InputError(f'"{path}" has "{name}", which is not a field of the spec. --help lists them.', field="spec")
    return fields


def _value(field: str, texts: Sequence[str], *, entries: bool) -> Any:
    """What one flag, given once or more, stands for. Plain text is left for the spec to read, as a form's is."""
    found = [ENTRY.fullmatch(text) for text in texts if entries and not text.lstrip().startswith(("{", "["))]
    if len(matches := list(filter(None, found))) < len(texts):
        if len(texts) > 1:
            remedy = "Write each as NAME=VALUE, or give it once." if entries else "Give it once; a list is a,b,c."
            raise InputError(f"`{field}` is given more than once. {remedy}", field=field)
        return texts[0]
    mapping: dict[str, Any] = {}
    for name, sign, text in (match.groups() for match in matches):
        name, value = name.strip(), _entry_value(field, text)
        if name not in mapping:
            mapping[name] = value if sign == "=" else {sign: value}
        elif sign != "=" and isinstance(mapping[name], dict) and sign not in mapping[name]:
            mapping[name][sign] = value
        else:
            raise InputError(f'`{field}` names "{name}" twice. List its values together: NAME=a,b.', field=field)
    return mapping


def _entry_value(field: str, text: str) -> Any:
    if text.lstrip().startswith(("{", "[", '"')):
        try:
            return json.loads(text)
        except ValueError as error:
            raise InputError(f"`{field}` has a value that is not valid JSON: {error}.", field=field) from None
    if not text.strip(", "):
        raise InputError(f"`{field}` has a name with no value. For a blank cell, write NAME=null.", field=field)
    values = [_scalar(part) for part in TypeAdapter(Labels).validate_python(text)]
    return values if len(values) > 1 else values[0]


def _scalar(text: str) -> Any:
    """A number, true, false or null as JSON has them; any other text as it is."""
    return json.loads(text) if re.fullmatch(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?|true|false|null", text) else text
