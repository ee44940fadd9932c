"""What a key opens, and the grant of the request in hand."""

from contextvars import ContextVar
from dataclasses import dataclass

from rxrule.service.errors import ForbiddenError
from rxrule.service.store.keys import Role

_REMEDY = "Ask under a name that it was made for, or make another key with `rxrule keys create`."


@dataclass(frozen=True)
class Grant:
    role: Role
    # The ids and aliases of models, and the CDS Hooks services, that it is limited to. None where it opens all.
    models: frozenset[str] | None = None
    services: frozenset[str] | None = None


# Set for each request, so that no route can forget to pass it on.
current_grant: ContextVar[Grant | None] = ContextVar("grant", default=None)


def require_model(name: str) -> None:
    """The same refusal whether or not the model exists."""
    grant = current_grant.get()
    if grant and grant.models is not None and name not in grant.models:
        raise ForbiddenError(f'This key does not open the model "{name[:80]}". {_REMEDY}')


def opens_service(name: str) -> bool:
    grant = current_grant.get()
    return grant is None or grant.services is None or name in grant.services


def require_service(name: str) -> None:
    if not opens_service(name):
        raise ForbiddenError(f'This key does not open the service "{name[:80]}". {_REMEDY}')
