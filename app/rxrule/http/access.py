"""Who is calling, and what they may do."""

import asyncio
import base64
import re
import time
from collections.abc import Mapping
from functools import lru_cache

from starlette.exceptions import HTTPException

from rxrule.service.grants import Grant, current_grant, require_service
from rxrule.service.operations import callers
from rxrule.service.settings import is_loopback
from rxrule.service.state import Service
from rxrule.service.store import keys
from rxrule.service.store.keys import Role

RawHeaders = Mapping[bytes, bytes]

HEALTH = ("/health", "/health/live")
# These check their callers themselves, since a health record signs a token of its own.
_CDS_HOOKS = re.compile(r"/cds-services(?:/(?P<service>[^/]*).*)?")
_FOR_RECOMMENDING = re.compile(r"/recommend|/score|/models/[^/]+/schema|/ui/static/.+|/ui/models/[^/]+/calculator")
_LOCAL_USER = Grant("admin")
_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d*)?")
_FORWARDED = (b"forwarded", b"via", b"x-forwarded-for", b"x-forwarded-host", b"x-forwarded-proto", b"x-real-ip")
_CHALLENGE = {"WWW-Authenticate": 'Basic realm="rxrule: give your key as the password", Bearer realm="rxrule"'}


class Access:
    def __init__(self, service: Service):
        self._service, settings = service, service.settings
        self._needs_key = settings.needs_key
        self._trusts_proxy = settings.require_key is False
        self._hosts = frozenset(settings.allowed_hosts)
        self._grants: tuple[float, dict[str, Grant]] = 0.0, {}

    async def admit(self, method: str, path: str, version: str, headers: RawHeaders) -> Role | None:
        """The caller's role, or None on a path that needs none. Raises HTTPException if they may not make this call."""
        if self._needs_key and path in HEALTH:
            return None
        self._check_host(headers)
        cross_site, for_hooks = _is_cross_site(method, headers), _CDS_HOOKS.fullmatch(path)
        if cross_site and not for_hooks:
            raise HTTPException(403, "A page on another site may not call rxrule. Call it from a program instead.")
        # A browser adds a password that it remembers to any site's request, but never a bearer token.
        key = _key_in(headers, basic=not cross_site)
        grant = await self._grant_of(key) if key else None if cross_site else self._grant_without_key(version, headers)
        current_grant.set(grant)
        role = grant.role if grant else None
        if for_hooks and for_hooks["service"]:
            require_service(for_hooks["service"])
        if for_hooks or path in HEALTH:
            return role
        if role is None:
            fault = "This key is unknown or revoked." if key else "This call needs a key."
            remedy = 'Make one with `rxrule keys create`, and send it as "Authorization: Bearer KEY".'
            raise HTTPException(401, f"{fault} {remedy}", _CHALLENGE)
        if role != "admin" and not _FOR_RECOMMENDING.fullmatch(path):
            raise HTTPException(403, "This key may only ask about patients. Use a key with the role admin.")
        return role

    def _check_host(self, headers: RawHeaders) -> None:
        """Stop DNS rebinding: any site can point its own name at 127.0.0.1, and would then count as the same origin."""
        if self._needs_key and not self._hosts:
            return
        name = _host_name(headers.get(b"host", b""))
        if name not in self._hosts and not is_loopback(name):
            raise HTTPException(403, "The Host is not this service's. Use localhost, or set RXRULE_ALLOWED_HOSTS.")

    def _grant_without_key(self, version: str, headers: RawHeaders) -> Grant | None:
        # What a local proxy passes on comes from loopback, but its sender may be anywhere. A bare `proxy_pass` of nginx
        # adds no header and rewrites Host, but before 1.29.7 it speaks HTTP/1.0, as no client of today does.
        proxied = not self._trusts_proxy and (version == "1.0" or not headers.keys().isdisjoint(_FORWARDED))
        return None if self._needs_key or proxied else _LOCAL_USER

    async def _grant_of(self, key: str) -> Grant | None:
        now, (expiry, grants) = time.monotonic(), self._grants
        if now >= expiry:
            grants = await asyncio.to_thread(callers.grants, self._service)
            self._grants = now + keys.LEASE_SECONDS, grants
        return grants.get(keys.digest(key))


@lru_cache(maxsize=64)
def _host_name(header: bytes) -> str:
    found = _HOST.fullmatch(header.decode("latin-1").lower())
    return found[1] or found[2] if found else ""


def _is_cross_site(method: str, headers: RawHeaders) -> bool:
    """Following a link is allowed. Another port of the same host counts as another site."""
    if site := headers.get(b"sec-fetch-site"):
        followed_link = method == "GET" and headers.get(b"sec-fetch-dest") == b"document"
        return site not in (b"same-origin", b"none") and not followed_link
    # Browsers send only this to a plain-HTTP address that is not loopback.
    origin = headers.get(b"origin")
    return origin is not None and origin.partition(b"://")[2].lower() != headers.get(b"host", b"").lower()


def _key_in(headers: RawHeaders, *, basic: bool) -> str | None:
    scheme, _, credential = headers.get(b"authorization", b"").partition(b" ")
    if scheme.lower() == b"basic" and basic:
        try:
            credential = base64.b64decode(credential).partition(b":")[2]
        except ValueError:
            return None
    elif scheme.lower() != b"bearer":
        return None
    key = credential.strip().decode("latin-1")
    return key if key.startswith(keys.PREFIX) else None
