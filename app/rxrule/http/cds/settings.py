"""What an operator sets for CDS Hooks, each from an environment variable such as RXRULE_CDS_BASE_URL."""

from typing import Annotated, Any, Self

from jwt import PyJWK, PyJWTError
from pydantic import BaseModel, ConfigDict, StringConstraints, ValidationError, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from rxrule.errors import InputError

# By type of key. The specification forbids `none` and HMAC.
_ALGORITHMS = frozendict(
    {
        "RSA": ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512"],
        "EC": ["ES256", "ES384", "ES512"],
        "OKP": ["EdDSA"],
    }
)
_FEWEST_RSA_BITS = 2048
_ORIGIN = r"https?://[^\s/?#*@]+"


class PublicKey(BaseModel):
    """A JSON Web Key (RFC 7517)."""

    model_config = ConfigDict(extra="allow", frozen=True)

    kid: str
    kty: str
    alg: str | None = None

    @property
    def algorithms(self) -> list[str]:
        return [name for name in _ALGORITHMS.get(self.kty, []) if self.alg in (None, name)]

    def load(self) -> Any:
        return PyJWK(self.model_dump(exclude_none=True)).key

    @model_validator(mode="after")
    def _can_verify(self) -> Self:
        if not self.algorithms or "d" in (self.model_extra or {}):
            raise ValueError("give the public half of an RSA, EC or OKP signing key")
        try:
            key = self.load()
        except PyJWTError, TypeError:
            raise ValueError("this is not a valid JSON Web Key") from None
        if self.kty == "RSA" and key.key_size < _FEWEST_RSA_BITS:
            raise ValueError(f"an RSA key needs at least {_FEWEST_RSA_BITS} bits")
        return self


def _only_encrypts(key: Any) -> bool:
    """By RFC 7517, sections 4.2 to 4.4. A private key is not passed over, so that the operator hears of it."""
    if not isinstance(key, dict) or key.keys() & {"d", "k"}:
        return False
    operations = key.get("key_ops")
    return (
        key.get("use") == "enc"
        or (isinstance(operations, list) and "verify" not in operations)
        or str(key.get("alg")).startswith(("RSA-OAEP", "RSA1_5", "ECDH-"))
        or key.get("crv") in ("X25519", "X448")
    )


class KeySet(BaseModel):
    keys: list[PublicKey]

    @field_validator("keys", mode="before")
    @classmethod
    def _for_signatures(cls, keys: Any) -> Any:
        if not isinstance(keys, list):
            return keys
        signing = [key for key in keys if not _only_encrypts(key)]
        if keys and not signing:
            raise ValueError("every key is for encryption. Add the issuer's signing key")
        return signing


class CdsSettings(BaseSettings):
    # The input is hidden because a private key may have been given by mistake.
    model_config = SettingsConfigDict(
        env_prefix="RXRULE_CDS_", env_ignore_empty=True, frozen=True, hide_input_in_errors=True
    )

    # The address at which clients reach the service, before /cds-services.
    base_url: Annotated[str, StringConstraints(pattern=rf"^{_ORIGIN}(/[^\s?#]*)?$")] | None = None
    issuers: dict[str, KeySet] = {}
    origins: Annotated[list[Annotated[str, StringConstraints(pattern=f"^{_ORIGIN}$")]], NoDecode] = []

    @field_validator("base_url")
    @classmethod
    def _without_a_last_slash(cls, url: str | None) -> str | None:
        return url and url.rstrip("/")

    @field_validator("origins", mode="before")
    @classmethod
    def _split(cls, origins: Any) -> Any:
        return origins.replace(",", " ").split() if isinstance(origins, str) else origins

    @model_validator(mode="after")
    def _has_an_audience(self) -> Self:
        # The Host header will not do: with it, a token meant for another service could be used here.
        if self.issuers and not self.base_url:
            raise ValueError("RXRULE_CDS_ISSUERS needs RXRULE_CDS_BASE_URL, the address that tokens name in `aud`")
        return self


def from_environment() -> CdsSettings:
    try:
        return CdsSettings()
    except SettingsError:
        raise InputError('RXRULE_CDS_ISSUERS is not JSON. Write it as {"ISSUER": {"keys": [...]}}.') from None
    except ValidationError as error:
        fault = error.errors()[0]
        name, *within = map(str, fault["loc"] or ["issuers"])
        raise InputError(f"bad setting {' '.join([f'RXRULE_CDS_{name.upper()}', *within])}: {fault['msg']}") from None
