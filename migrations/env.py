"""Run by `rxrule migrate` on its own connection, or by `alembic` on the database that the settings name."""

from alembic import context

import rxrule.service.store.cds  # noqa: F401  Its tables join the metadata.
from rxrule.service.settings import Settings
from rxrule.service.store.database import connect
from rxrule.service.store.tables import is_ours, metadata


def run(connection):
    context.configure(connection=connection, target_metadata=metadata, include_name=is_ours, render_as_batch=True)
    with context.begin_transaction():
        context.run_migrations()


if "connection" in context.config.attributes:
    run(context.config.attributes["connection"])
else:
    with connect(Settings().database_url).begin() as own_connection:
        run(own_connection)
