"""Checking a request's fields against a pydantic model, with the errors in our own form."""

from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import BaseModel, ValidationError

from rxrule.errors import InputError

_MOST_ERRORS_SHOWN = 5


def validated[Shape: BaseModel](shape: type[Shape], fields: Mapping[str, Any]) -> Shape:
    """The fields as a `shape`. Raises InputError, which names the first field at fault."""
    try:
        return shape.model_validate(fields)
    except ValidationError as error:
        raise as_input_error([(fault["loc"], fault["msg"]) for fault in error.errors()]) from None


def as_input_error(faults: Sequence[tuple[Sequence[str | int], str]]) -> InputError:
    """One error from pydantic's, each given as the path to a field and a message."""
    shown = [(".".join(map(str, path)), message) for path, message in faults[:_MOST_ERRORS_SHOWN]]
    return InputError(" ".join(f'"{field}": {message}.' for field, message in shown), field=shown[0][0])
