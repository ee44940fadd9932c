"""Who may call /cds-services: a caller with a role, or a client with a valid JWT; and from which origins."""

from typing import Annotated, Any

import jwt
from fastapi import Depends, Request
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from rxrule.http.cds.settings import CdsSettings
from rxrule.http.dependencies import TheService
from rxrule.service.operations import callers
from rxrule.service.state import Service

PREFIX = "/cds-services"
_CLOCK_SKEW_SECONDS = 60


class _Claims(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    iss: str
    exp: float
    iat: float
    nbf: float = 0
    jti: str = Field(min_length=1)


async def _settings_of(request: Request) -> CdsSettings:
    settings: CdsSettings = request.app.state.cds_settings
    return settings


TheSettings = Annotated[CdsSettings, Depends(_settings_of)]


def _refusal(detail: str) -> HTTPException:
    return HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})


def require_client(request: Request, service: TheService, settings: TheSettings) -> None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    token = token.strip()
    try:
        unverified = jwt.decode_complete(token, options={"verify_signature": False})
    except jwt.PyJWTError:
        unverified = None
    # A JWT is checked even where none is needed, so that a trial on loopback shows what a deployment will do.
    if unverified and scheme.lower() == "bearer" and settings.issuers:
        _verify(token, unverified, f"{settings.base_url}{request.scope['path']}", settings, service)
    elif getattr(request.state, "role", None) is None:
        raise _refusal('Send "Authorization: Bearer" with a key, or with a JWT from an issuer in RXRULE_CDS_ISSUERS.')


def _verify(token: str, unverified: dict[str, Any], audience: str, settings: CdsSettings, service: Service) -> None:
    """Raise unless the JWT is valid and new. Keys come from the settings alone, never from `jku` or the token."""
    header = unverified["header"]
    try:
        claims = _Claims.model_validate(unverified["payload"])
    except ValidationError:
        raise _refusal("The JWT needs `iss` and `jti` as text, and `exp`, `iat` and any `nbf` as numbers.") from None
    keys = settings.issuers[claims.iss].keys if claims.iss in settings.issuers else []
    key = next((key for key in keys if key.kid == header.get("kid")), None)
    if key is None:
        raise _refusal("The JWT's `iss` and `kid` name no key in RXRULE_CDS_ISSUERS. Ask the operator to add it.")
    if header.get("typ") != "JWT" or header.get("alg") not in key.algorithms:
        raise _refusal(f"The JWT's `typ` must be JWT, and its `alg` one of {', '.join(key.algorithms)}.")
    try:
        verifier = jwt.Key.load(key.load(), header["alg"])
        jwt.decode(token, verifier, [header["alg"]], audience=audience, leeway=_CLOCK_SKEW_SECONDS)
    except jwt.InvalidAudienceError, jwt.MissingRequiredClaimError:
        raise _refusal(f"The JWT's `aud` must be {audience}.") from None
    except jwt.ExpiredSignatureError, jwt.ImmatureSignatureError:
        raise _refusal("The JWT has expired or is not valid yet. Send a new one, and check the clock.") from None
    except jwt.PyJWTError:
        raise _refusal("The JWT is not valid under its issuer's key. Check which key signed it.") from None
    if not callers.use_token(service, claims.iss, claims.jti, claims.exp):
        raise _refusal("The JWT's `jti` has been used before. Sign a new JWT for each call.")


class Cors:
    """CORS for /cds-services alone: no origin may read the rest of the API."""

    def __init__(self, app: ASGIApp, origins: list[str]):
        self._app = app
        self._shared = CORSMiddleware(app, origins, allow_methods=["GET", "POST"], allow_headers=["Authorization"])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        ours = f"{scope.get('path')}/".startswith(f"{PREFIX}/")
        await (self._shared if ours else self._app)(scope, receive, send)
