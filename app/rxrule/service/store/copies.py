"""Finding a file that is stored already."""

import sqlalchemy as sa

from rxrule.service.store.datasets import upload_of
from rxrule.service.store.tables import datasets
from rxrule.service.upload import Upload


def find_copy(connection: sa.Connection, upload: Upload) -> str | None:
    """The id of a kept dataset with the same name, bytes and options."""
    alike = sa.select(datasets.c.id).filter_by(filename=upload.filename, size=len(upload.content), kept=True)
    return next((each for each in connection.scalars(alike).all() if upload_of(connection, each) == upload), None)
