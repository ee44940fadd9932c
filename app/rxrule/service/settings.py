"""What an operator can set, each from an environment variable such as RXRULE_DATABASE_URL."""

import ipaddress
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from rxrule.kernels.threads import cores as usable_cores


@lru_cache(maxsize=64)
def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RXRULE_", env_ignore_empty=True, frozen=True)

    database_url: str = Field(default="sqlite:///rxrule.db", repr=False)
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    # Both are for a proxy on the same machine. Nothing lifts the need for a key on an address other than loopback.
    require_key: bool | None = None
    allowed_hosts: Annotated[tuple[str, ...], NoDecode] = ()
    workers: int = Field(default_factory=lambda: min(usable_cores(), 4), ge=0, le=256)
    # The cores that the fits on one machine share between them.
    cores: int = Field(default_factory=usable_cores, ge=1)
    max_body_bytes: int = Field(default=512 * 2**20, ge=1)
    max_batch_rows: int = Field(default=1_000_000, ge=1)
    max_queued_fits: int = Field(default=1000, ge=1)
    # Heavy requests that may wait for their turn in one API process.
    max_waiting_requests: int = Field(default=100, ge=0)
    stall_seconds: float = Field(default=30, gt=0)
    # Summed over a fit's jobs, and without the time that they wait in the queue.
    max_fit_seconds: float = Field(default=24 * 3600, gt=0)
    max_fit_bytes: int = Field(default=16 * 2**30, ge=1)
    cached_models: int = Field(default=64, ge=1)
    # A worker that is silent for this long is taken for dead.
    takeover_seconds: float = Field(default=10, ge=1, le=3600)
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] = "json"

    @property
    def needs_key(self) -> bool:
        asked_for = bool(self.allowed_hosts) if self.require_key is None else self.require_key
        return asked_for or not is_loopback(self.host)

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _split_names(cls, names: str | tuple[str, ...]) -> list[str]:
        hosts = [name.strip().lower() for name in (names.split(",") if isinstance(names, str) else names)]
        if any(host.count(":") == 1 or "/" in host or "*" in host for host in hosts):
            raise ValueError("write whole names without a scheme or port, as in rx.example.org,rx.internal")
        return [host.strip("[]") for host in hosts if host]

    @field_validator("database_url")
    @classmethod
    def _name_the_driver(cls, text: str) -> str:
        try:
            url = make_url(text)
        except ArgumentError:
            url = None
        if url and url.get_backend_name() in ("postgres", "postgresql"):
            return url.set(drivername="postgresql+psycopg").render_as_string(hide_password=False)
        # The API and the workers are separate processes, so they cannot share a database in memory.
        if url and url.drivername == "sqlite" and url.database not in (None, "", ":memory:"):
            return text
        raise ValueError("write it as sqlite:///PATH or postgresql://USER:PASSWORD@HOST/NAME")
