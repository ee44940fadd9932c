"""What was typed into a form, and what is wrong with it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends

from rxrule.errors import InputError
from rxrule.http.bodies import Fields
from rxrule.http.pages import labels

# Where an error goes that belongs to no one field.
WHOLE_FORM = "form"


def _unix_lines(text: str) -> str:
    """Browsers send every line break as CRLF, those inside a column's name included."""
    return text.replace("\r\n", "\n")


@dataclass
class Form:
    values: dict[str, list[str]] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, fields: Mapping[str, Any]) -> Form:
        lists = {name: given if isinstance(given, list) else [given] for name, given in fields.items()}
        texts = {name: [value for value in given if isinstance(value, str)] for name, given in lists.items()}
        return cls({_unix_lines(name): list(map(_unix_lines, given)) for name, given in texts.items()})

    def all(self, name: str) -> list[str]:
        return self.values.get(name, [])

    def one(self, name: str, default: str = "") -> str:
        return next(iter(self.all(name)), "").strip() or default

    def split(self, name: str) -> list[str]:
        """A box of comma-separated values."""
        return [part.strip() for part in self.one(name).split(",") if part.strip()]

    def lines(self, name: str) -> list[str]:
        return [line.strip() for line in self.one(name).splitlines() if line.strip()]

    @property
    def refreshing(self) -> bool:
        """Whether it was sent only to bring the page up to date with the choices made so far."""
        return "refresh" in self.values

    @property
    def status(self) -> int:
        return 422 if self.errors and not self.refreshing else 200

    def refuse(self, error: InputError, control: str) -> None:
        self.errors[control] = labels.message(str(error))


async def _posted(fields: Fields) -> Form:
    return Form.of(fields)


Posted = Annotated[Form, Depends(_posted)]
