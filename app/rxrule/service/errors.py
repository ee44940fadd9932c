"""Why an operation may be refused although its input is well formed. Bad input raises `rxrule.InputError`."""


class NotFoundError(Exception):
    """There is no such model, dataset, alias or the like. `kind` says which was looked for."""

    def __init__(self, message: str, kind: str | None = None):
        super().__init__(message)
        self.kind = kind


class ForbiddenError(Exception):
    """The caller's key is limited to other aliases or services."""


class ConflictError(Exception):
    """What is stored does not allow this, as when a model that is to be deleted has an alias."""


class NotReadyError(ConflictError):
    """The model's fit has not ended, so the same call may succeed later."""


class QueueFullError(Exception):
    """As many fits are unfinished, or as many heavy requests are waiting, as the settings allow."""
