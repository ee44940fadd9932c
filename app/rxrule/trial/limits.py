"""How large a table may be. Each limit is read from the environment, so the service and its workers agree."""

from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Self

lazy from pydantic import PositiveInt, ValidationError, create_model
lazy from pydantic_settings import BaseSettings, SettingsConfigDict

from rxrule.errors import InputError

_PREFIX = "RXRULE_MAX_"
# A table of more cells than this must have written at least one in `EMPTIEST`.
FEW_CELLS, EMPTIEST = 1_000_000, 100


@dataclass(frozen=True)
class Limits:
    file_bytes: int = 512 * 2**20
    unpacked_bytes: int = 2**30
    rows: int = 5_000_000
    columns: int = 50_000
    cells: int = 100_000_000
    categories: int = 200
    # For the process that opens a spreadsheet, or a SAS, Stata, SPSS or R file.
    reader_bytes: int = 8 * 2**30
    reader_seconds: int = 300

    @classmethod
    def from_environment(cls) -> Self:
        """`rows` comes from RXRULE_MAX_ROWS, and so on."""
        try:
            return cls(**_settings_class()().model_dump())
        except ValidationError as error:
            fault = error.errors()[0]
            name = variable(str(fault["loc"][0]))
            raise ValueError(f'{name} must be a whole number above 0, not "{fault["input"]}".') from None

    def check(self, limit: str, amount: int) -> None:
        if amount > (most := getattr(self, limit)):
            unit = {"file_bytes": "bytes", "unpacked_bytes": "bytes once unpacked"}.get(limit, limit)
            message = f"The data have more than {most:,} {unit}. Send only the rows and columns that you need"
            raise InputError(f"{message}, or raise {variable(limit)}.", field="data")

    def check_shape(self, rows: int, columns: int) -> None:
        self.check("rows", rows)
        self.check("columns", columns)
        self.check("cells", rows * columns)

    def check_sparse(self, rows: int, columns: int, written: int) -> None:
        """JSON and empty lines can leave cells out, so a few kilobytes could otherwise take a gigabyte."""
        self.check_shape(rows, columns)
        if rows * columns > max(FEW_CELLS, EMPTIEST * written):
            raise InputError(
                f"The data would make {rows:,} rows of {columns:,} columns, but give only {written:,} cells. "
                "Give every row the same columns, and leave out empty rows.",
                field="data",
            )


def variable(limit: str) -> str:
    """The environment variable that sets a limit."""
    return _PREFIX + limit.upper()


@cache
def _settings_class() -> type[BaseSettings]:
    """`Limits` as settings. It is itself a plain dataclass, so that a file reader's process need not load pydantic."""
    config = SettingsConfigDict(env_prefix=_PREFIX, env_ignore_empty=True)
    limits: dict[str, Any] = {limit.name: (PositiveInt, limit.default) for limit in fields(Limits)}
    return create_model("LimitSettings", __base__=BaseSettings, __cls_kwargs__=dict(config), **limits)
