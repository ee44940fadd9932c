"""The one error that a user can put right."""

from collections.abc import Sequence


class InputError(ValueError):
    """Bad input. The message says where, what, and what to do; the attributes say where for programs."""

    def __init__(
        self,
        message: str,
        *,
        field: str | None = None,
        column: str | None = None,
        row: int | None = None,
        choices: Sequence[str] = (),
    ):
        super().__init__(message)
        self.field = field
        self.column = column
        self.row = row
        # The values that `field` may take, where the input itself lists them.
        self.choices = choices
