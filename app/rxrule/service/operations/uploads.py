"""Storing a file for a person, who may send it twice, or learn only afterwards how it should be read."""

from collections.abc import Sequence
from dataclasses import replace

from rxrule.errors import InputError
from rxrule.service.operations.datasets import add, apply, columns, delete
from rxrule.service.state import Service
from rxrule.service.store import copies, datasets
from rxrule.service.store.tables import new_id
from rxrule.service.upload import Upload
from rxrule.trial.formats.options import MEANINGS, FileOptions


def add_once(service: Service, upload: Upload) -> str:
    """The id of this very file, stored now unless it is stored already.

    A file that lacks only an option, such as its worksheet, is kept unread: with no columns, and the refusal as its
    one warning. Any other unreadable file is refused.
    """
    try:
        return _stored(service, upload) or add(service, upload)
    except InputError as error:
        if error.field not in MEANINGS:
            raise
        dataset = new_id()
        with service.engine.begin() as connection:
            datasets.add(connection, dataset, upload, rows=0, columns=[], warnings=[str(error)], kept=True)
        return dataset


def sheets_to_choose(service: Service, dataset: str) -> Sequence[str]:
    """The tables of a file that was kept unread for want of a `sheet`."""
    try:
        apply(service, dataset, len)
    except InputError as error:
        return error.choices
    return ()


def read_again(service: Service, dataset: str, options: FileOptions) -> str:
    """The id of a stored file as read with other options. The first reading stays for its models, if it was read."""
    with service.engine.connect() as connection:
        upload = replace(datasets.upload_of(connection, dataset), options=options)
    again = _stored(service, upload)
    if again is None or not columns(service, again):
        again = add(service, upload)
    if not columns(service, dataset):
        delete(service, dataset)
    return again


def _stored(service: Service, upload: Upload) -> str | None:
    with service.engine.connect() as connection:
        return copies.find_copy(connection, upload)
