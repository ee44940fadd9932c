"""A trial as it was sent. The API and the workers read the same bytes in the same way."""

from dataclasses import dataclass, field

from pydantic_core import from_json
lazy from pandas import DataFrame

from rxrule.trial.formats.options import FileOptions
lazy from rxrule.trial.files import read_table, table_from_rows


@dataclass(frozen=True)
class Upload:
    content: bytes = field(repr=False)
    # None for rows that were sent as JSON.
    filename: str | None = None
    options: FileOptions = field(default_factory=FileOptions)

    def table(self) -> DataFrame:
        if self.filename is None:
            return table_from_rows(from_json(self.content))
        return read_table(self.content, self.filename, **self.options)
