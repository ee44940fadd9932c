"""The one error that a user can put right."""


class InputError(ValueError):
    """Bad input. The message says where, what, and what to do; the attributes say where for programs."""

    def __init__(self, message: str, *, field: str | None = None, column: str | None = None, row: int | None = None):
        super().__init__(message)
        self.field = field
        self.column = column
        self.row = row
