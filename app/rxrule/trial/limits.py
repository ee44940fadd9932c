"""How large a table may be. Each limit is read from the environment, so the service and its workers agree."""

import os
from dataclasses import dataclass, fields
from typing import Self

from rxrule.errors import InputError


@dataclass(frozen=True)
class Limits:
    file_bytes: int = 512 * 2**20
    unpacked_bytes: int = 2**30
    rows: int = 5_000_000
    columns: int = 50_000
    cells: int = 100_000_000
    categories: int = 200
    # For the process that opens an Excel, SAS, Stata or SPSS file.
    reader_bytes: int = 8 * 2**30
    reader_seconds: int = 300

    @classmethod
    def from_environment(cls) -> Self:
        """`rows` comes from RXRULE_MAX_ROWS, and so on."""
        given = {}
        for limit in fields(cls):
            if text := os.environ.get(variable(limit.name), "").strip():
                if not text.isdecimal() or int(text) < 1:
                    raise ValueError(f'{variable(limit.name)} must be a whole number above 0, not "{text}".')
                given[limit.name] = int(text)
        return cls(**given)

    def check(self, limit: str, amount: int) -> None:
        if amount > (most := getattr(self, limit)):
            unit = {"file_bytes": "bytes", "unpacked_bytes": "bytes once unpacked"}.get(limit, limit)
            message = f"The data have more than {most:,} {unit}. Send only the rows and columns that you need"
            raise InputError(f"{message}, or raise {variable(limit)}.", field="data")

    def check_shape(self, rows: int, columns: int) -> None:
        self.check("rows", rows)
        self.check("columns", columns)
        self.check("cells", rows * columns)


def variable(limit: str) -> str:
    return f"RXRULE_MAX_{limit.upper()}"
