"""Writes app/rxrule/keywords.py from the spec: `python -m tests.python.write_keywords`."""

import subprocess
import sys
import textwrap
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, TypeAliasType, Union, get_args, get_origin

from pydantic import BaseModel, BeforeValidator

from rxrule.diagnostic.spec import DiagnosticSpec
from rxrule.trial.spec import TreatmentSpec

TARGET = Path(__file__).parents[2] / "app/rxrule/keywords.py"
HEAD = '''"""The spec's fields as editors, type checkers and scikit-learn need them.

Do not edit: `python -m tests.python.write_keywords` writes this from the spec.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Required

from rxrule.trial.formats.options import FileOptions

# An arm, a level or a code, as the data have it.
type Label = str | float
'''
# What the spec's converters take, beyond the type that they give.
ALSO_TAKEN = {
    "_as_label": "Label",
    "_as_labels": "Label",
    "_as_pairs": "Iterable[str]",
    "_as_subgroups": "Iterable[str]",
}
ESTIMATOR_ONLY = ["threads: int | None = None", "extrapolate: bool = False", "allow_missing: bool = False"]


def written(kind, metadata=()):
    """A type as source text."""
    origin, parts = get_origin(kind), get_args(kind)
    if isinstance(kind, TypeAliasType):
        return written(kind.__value__, metadata)
    if origin is Annotated:
        return written(parts[0], [*parts[1:], *metadata])
    if origin is Union:
        choices = [written(part) for part in parts]
    elif origin is Literal:
        choices = [f"Literal{list(parts)}"]
    elif origin in (list, tuple):
        choices = [f"Iterable[{written(parts[0])}]"]
    elif origin is dict or (isinstance(kind, type) and issubclass(kind, BaseModel)):
        choices = ["Mapping[Any, Any]"]
    else:
        choices = [{NoneType: "None", Any: "Any"}.get(kind) or kind.__name__]
    choices += [ALSO_TAKEN.get(each.func.__name__) for each in metadata if isinstance(each, BeforeValidator)]
    if choices == ["str", "Label"]:
        return "Label"
    choices = dict.fromkeys(part for choice in choices if choice for part in choice.split(" | "))
    return " | ".join(sorted(choices, key="None".__eq__))


def or_none(text):
    return text if text.endswith("None") else f"{text} | None"


def keywords(name, summary, spec, *, required=True):
    yield f'class {name}(FileOptions, total=False):\n    """{summary}"""\n'
    for keyword, field in spec.model_fields.items():
        kind = written(field.annotation, field.metadata)
        yield f"    {keyword}: {f'Required[{kind}]' if required and field.is_required() else kind}"
        if required:
            yield textwrap.fill(f'"""{field.description} """', 116, initial_indent="    ", subsequent_indent="    ")


def parameters(name, spec, **defaults):
    """X gives the markers and `fit` the treatment. scikit-learn allows no list or dict as a default."""
    yield f"@dataclass(kw_only=True, repr=False, eq=False)\nclass {name}:"
    for keyword, field in spec.model_fields.items():
        kind, default = written(field.annotation, field.metadata), defaults.get(keyword, field.default)
        if keyword not in ("markers", "treatment"):
            plain = isinstance(default, str | int | float)
            yield f"    {keyword}: {kind} = {default!r}" if plain else f"    {keyword}: {or_none(kind)} = None"
    yield from (f"    {line}" for line in ESTIMATOR_ONLY)


def source():
    lines = [
        HEAD,
        *keywords("TreatmentKeywords", "Those of `rxrule.fit`, for a treatment rule.", TreatmentSpec),
        *keywords("DiagnosticKeywords", "Those of `rxrule.fit`, for a diagnostic score.", DiagnosticSpec),
        *keywords("Changes", "`TreatmentKeywords`, with none required.", TreatmentSpec, required=False),
        *parameters("RuleParameters", TreatmentSpec),
        *parameters("ClassifierParameters", DiagnosticSpec, method="pauc_boost"),
    ]
    command = [sys.executable, "-m", "ruff", "format", "--stdin-filename", TARGET]
    return subprocess.run(command, input="\n".join(lines), capture_output=True, encoding="utf-8", check=True).stdout


if __name__ == "__main__":
    TARGET.write_text(source(), encoding="utf-8")
