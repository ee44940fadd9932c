"""Names for models. An alias moves only when told to, and keeps its model from being deleted."""

import sqlalchemy as sa

from rxrule.service.store.database import insert, newest_first
from rxrule.service.store.tables import aliases, not_found


def point(connection: sa.Connection, alias: str, model: str) -> None:
    adding = insert(connection, aliases).values(id=alias, model=model)
    connection.execute(adding.on_conflict_do_update(index_elements=["id"], set_={"model": model}))


def resolve(connection: sa.Connection, name: str) -> str:
    """The model that an alias points to. Any other name is taken for a model's id."""
    return str(connection.scalar(sa.select(aliases.c.model).where(aliases.c.id == name)) or name)


def of_model(connection: sa.Connection, model: str) -> list[str]:
    return list(connection.scalars(sa.select(aliases.c.id).where(aliases.c.model == model).order_by(aliases.c.id)))


def read(connection: sa.Connection, alias: str) -> sa.RowMapping:
    row = connection.execute(aliases.select().where(aliases.c.id == alias)).mappings().first()
    if row is None:
        raise not_found("alias", alias, "aliases")
    return row


def page(connection: sa.Connection, *, limit: int, offset: int) -> tuple[list[sa.RowMapping], int]:
    return newest_first(connection, aliases.select(), limit=limit, offset=offset)


def delete(connection: sa.Connection, alias: str) -> None:
    read(connection, alias)
    connection.execute(aliases.delete().where(aliases.c.id == alias))
