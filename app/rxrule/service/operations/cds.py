"""Publishing a model as a CDS Hooks service, and answering a health record's calls to it."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from rxrule.errors import InputError
from rxrule.service.cds.binding import Binding
from rxrule.service.cds.cards import HookCard, cards_for
from rxrule.service.cds.record import read_record
from rxrule.service.errors import ConflictError, NotFoundError
from rxrule.service.grants import opens_service
from rxrule.service.state import Service
from rxrule.service.store import aliases, cds, models
from rxrule.service.store.database import begin_exclusive

NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"


def check_name(name: str) -> None:
    if not re.fullmatch(NAME, name):
        raise InputError("Give a name of up to 64 letters, digits, dots and dashes, such as chemo-2.", field="id")


def publish(service: Service, name: str, binding: Binding) -> tuple[sa.RowMapping, bool]:
    """Check a binding against its model's markers and store it. Returns its row, and whether the name is new."""
    check_name(name)
    binding.check_for_publishing()
    binding.for_model(service.cache.get(binding.model).model)
    with begin_exclusive(service.engine) as connection:
        # Again, where no deletion can come between the check and the write.
        models.require_ready(connection, aliases.resolve(connection, binding.model))
        with suppress(NotFoundError):
            binding.check_for_replacing(Binding.model_validate(cds.read(connection, name)["binding"]))
        is_new = cds.publish(connection, name, binding.model_dump(mode="json"))
        return cds.read(connection, name), is_new


def describe(service: Service, name: str) -> sa.RowMapping:
    """A published binding, and when it was first published."""
    with service.engine.connect() as connection:
        return cds.read(connection, name)


def page(service: Service, *, limit: int, offset: int) -> tuple[list[sa.RowMapping], int]:
    """Some bindings, newest first, and how many there are in all."""
    with service.engine.connect() as connection:
        return cds.page(connection, limit=limit, offset=offset)


def withdraw(service: Service, name: str) -> None:
    """Delete a binding and its feedback. The model stays."""
    with service.engine.begin() as connection:
        cds.delete(connection, name)


def discover(service: Service) -> dict[str, Binding]:
    """The binding of every published service that the caller may use, by name."""
    with service.engine.connect() as connection:
        rows = cds.every(connection)
    return {row["id"]: Binding.model_validate(row["binding"]) for row in rows if opens_service(row["id"])}


def binding_of(service: Service, name: str) -> Binding:
    """The binding of the service that a health record has called."""
    with service.engine.connect() as connection:
        return Binding.model_validate(cds.read(connection, name, "cds-service")["binding"])


def cards(
    service: Service,
    name: str,
    published: Binding,
    prefetch: Mapping[str, Any],
    *,
    patient_id: str,
    fhir_server: str | None,
    base_url: str,
) -> list[HookCard]:
    """The card for the patient whose record is in `prefetch`, or none if the model is not for them.

    A card's links start with `base_url`. Raises PrefetchError if part of the record is absent.
    """
    # The alias may have moved to a model with other markers.
    try:
        model_id, model = service.cache.get(published.model)
        binding = published.for_model(model)
    except (NotFoundError, InputError) as error:
        raise ConflictError(f"This service no longer fits its model. {error} Then publish it again.") from None
    now = datetime.now().astimezone()
    record = read_record(
        prefetch,
        binding.queries,
        patient_id=patient_id,
        server=fhir_server,
        now=now,
        newest_page_first=binding.newest_page_first,
        harmless_warnings=binding.harmless_warnings,
    )
    return cards_for(record, binding, model, service_id=name, model_id=model_id, base_url=base_url)


def add_feedback(service: Service, name: str, outcomes: Iterable[tuple[str, str]]) -> None:
    """Record what clinicians did. Each of `outcomes` is a card's id and its outcome, and a repeat counts once."""
    with service.engine.begin() as connection:
        cds.read(connection, name, "cds-service")
        cds.add_feedback(connection, name, outcomes)


def count_feedback(service: Service, name: str) -> dict[str, int]:
    """How many of the service's cards had each outcome."""
    with service.engine.connect() as connection:
        cds.read(connection, name)
        return cds.feedback_counts(connection, name)
