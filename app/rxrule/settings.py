"""What an operator can set, each from an environment variable such as RXRULE_DATABASE_URL."""

from typing import Literal

from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict
from sqlalchemy import make_url
from sqlalchemy.exc import ArgumentError

from rxrule.parallel import cores as usable_cores


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="RXRULE_", env_ignore_empty=True, frozen=True)

    database_url: str = Field(default="sqlite:///rxrule.db", repr=False)
    host: str = "127.0.0.1"
    port: int = Field(default=8000, ge=0, le=65535)
    workers: int = Field(default_factory=lambda: min(usable_cores(), 4), ge=0, le=256)
    # The cores that the fits on one machine share between them.
    cores: int = Field(default_factory=usable_cores, ge=1)
    max_body_bytes: int = Field(default=512 * 2**20, ge=1)
    cached_models: int = Field(default=64, ge=1)
    # A worker that is silent for this long is taken for dead.
    takeover_seconds: float = Field(default=10, ge=1, le=3600)
    log_level: Literal["debug", "info", "warning", "error"] = "info"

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
