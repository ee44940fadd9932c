"""The files that commands read and write, with a fault in a line and not a traceback."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from rxrule.errors import InputError
lazy from rxrule.interface import DiagnosticModel, Model, load


def open_model(path: Path) -> Model | DiagnosticModel:
    try:
        return load(path)
    except OSError as error:
        raise InputError(f'"{path}" cannot be opened: {error.strerror}.') from None
    except InputError as error:
        raise InputError(f'"{path}": {error}') from None


def check_outputs(outputs: Mapping[str, Path | None], *inputs: Path | None) -> None:
    """Before the work is done, refuse a path that cannot be written or that would overwrite another of the files."""
    taken = {path.resolve() for path in inputs if path}
    for field, path in outputs.items():
        if path is None:
            continue
        if path.resolve() in taken:
            raise InputError(f'`{field}` would overwrite "{path}", which this command also uses.', field=field)
        if path.is_dir() or not path.parent.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
            raise InputError(f'`{field}` cannot be written to "{path}". Name a file in a folder of yours.', field=field)
        taken.add(path.resolve())


@contextmanager
def writing(path: Path) -> Iterator[Path]:
    try:
        yield path
    except OSError as error:
        raise InputError(f'"{path}" cannot be written: {error.strerror}.') from None
