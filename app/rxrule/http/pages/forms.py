"""What was typed into a form, and what is wrong with it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends

from rxrule.errors import InputError
from rxrule.http.bodies import Fields
from rxrule.http.pages import messages
from rxrule.trial.cells import NUMBER

# Where an error goes that belongs to no one field.
WHOLE_FORM = "form"
_GROUPED = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_WITH_UNIT = re.compile(r"(-?[\d.,]*\d)\s*[^\d\s.,+-].*")


def plain_number(text: str, *, thousands: bool = True) -> str:
    """A number without the minus sign and the commas that the pages print. Raises InputError with a hint."""
    text = text.replace("−", "-")
    if NUMBER.fullmatch(text):
        return text
    if thousands and _GROUPED.fullmatch(text):
        return text.replace(",", "")
    if _DECIMAL_COMMA.fullmatch(text):
        raise InputError(f"Write decimals with a point, as {text.replace(',', '.')}.")
    if text.endswith("%"):
        raise InputError(
            "Write the number without the % sign, and check whether a percentage or a fraction is asked for."
        )
    if found := _WITH_UNIT.fullmatch(text):
        raise InputError(f"Write the number alone, as {found[1]}, and check that it is in the trial's units.")
    raise InputError("Write a number in digits, such as 24.5.")


def _unix_lines(text: str) -> str:
    """Browsers send every line break as CRLF, those inside a column's name included."""
    return text.replace("\r\n", "\n")


@dataclass
class Form:
    values: dict[str, list[str]] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    # The fields that a refusal offers as remedies.
    remedies: set[str] = field(default_factory=set)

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

    def number(self, name: str) -> str:
        """As text, for the spec to convert. A mistake is noted in `errors`."""
        return next(iter(self.numbers(name, [self.one(name)])), "")

    def numbers(self, control: str, texts: list[str]) -> list[str]:
        try:
            return [plain_number(text) for text in texts if text]
        except InputError as error:
            self.refuse(error, control)
            return texts

    def concerns(self, *names: str) -> bool:
        """Whether any of these is filled in, wrong, or a remedy, so that the part that holds it should be open."""
        return any(self.one(name) or name in self.errors or name in self.remedies for name in names)

    @property
    def refreshing(self) -> bool:
        """Whether it was sent only to bring the page up to date with the choices made so far."""
        return "refresh" in self.values

    @property
    def status(self) -> int:
        return 422 if self.errors and not self.refreshing else 200

    def refuse(self, error: InputError, control: str) -> None:
        self.errors[control] = messages.reworded(str(error))
        self.remedies |= messages.fields_named(str(error))


async def _posted(fields: Fields) -> Form:
    return Form.of(fields)


Posted = Annotated[Form, Depends(_posted)]
