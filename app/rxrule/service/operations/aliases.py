"""Stable names for models, so that a client need not change when its model is replaced."""

import re
import time

import sqlalchemy as sa

from rxrule.errors import InputError
from rxrule.service import demo
from rxrule.service.cache import LEASE_SECONDS
from rxrule.service.errors import ConflictError
from rxrule.service.operations.models import card_in, require_unpublished
from rxrule.service.state import Service
from rxrule.service.store import aliases, cds, keys, models
from rxrule.service.store.database import begin_exclusive
from rxrule.trial.cells import quoted
from rxrule.trial.words import unit_of

NAME = r"[a-z0-9][a-z0-9._-]{0,63}"
_MODEL_ID = re.compile(r"[0-9a-f]{16}")
# A key that is limited to an alias follows it too.
_FOLLOWED_SECONDS = max(LEASE_SECONDS, keys.LEASE_SECONDS)


def point(service: Service, alias: str, model: str) -> sa.RowMapping:
    """Make an alias for a ready model, or move it there. On return, every API process follows it."""
    if not re.fullmatch(NAME, alias):
        raise InputError("Give a name of up to 64 small letters, digits, dots and dashes, such as chemo-2.", field="id")
    if _MODEL_ID.fullmatch(alias) or alias in (demo.MODEL, demo.OTHER_MODEL, demo.SCORE_MODEL):
        raise InputError(f'"{alias}" could be taken for a model\'s id. Choose another name.', field="id")
    with begin_exclusive(service.engine) as connection:
        models.require_ready(connection, model)
        _require_same_units(connection, alias, model)
        aliases.point(connection, alias, model)
        row = aliases.read(connection, alias)
    time.sleep(_FOLLOWED_SECONDS)
    return row


def _require_same_units(connection: sa.Connection, alias: str, model: str) -> None:
    """A binding converts to the units of the model that it was written for, and would go on doing so."""
    services, current = cds.services_on(connection, alias), aliases.resolve(connection, alias)
    # An earlier release let an alias be deleted from under its service.
    if not services or current == alias:
        return
    old, new = (card_in(models.describe(connection, each)) for each in (current, model))
    for marker in new.markers:
        before, after = unit_of(old.spec, marker.name), unit_of(new.spec, marker.name)
        if before and after and before != after:
            raise ConflictError(
                f'"{marker.name}" is in {after} in this model, but the CDS Hooks service {quoted(services)} gives it '
                f"in {before}. Publish each with this model's id and units first."
            )


def describe(service: Service, alias: str) -> sa.RowMapping:
    """The model that an alias points to, and when the alias was made."""
    with service.engine.connect() as connection:
        return aliases.read(connection, alias)


def page(service: Service, *, limit: int, offset: int) -> tuple[list[sa.RowMapping], int]:
    """Some aliases, newest first, and how many there are in all."""
    with service.engine.connect() as connection:
        return aliases.page(connection, limit=limit, offset=offset)


def delete(service: Service, alias: str) -> None:
    """Delete the name, unless a service asks it, and keep its model. On return, no API process knows the name."""
    with begin_exclusive(service.engine) as connection:
        require_unpublished(connection, aliases.read(connection, alias)["id"])
        aliases.delete(connection, alias)
    time.sleep(_FOLLOWED_SECONDS)
