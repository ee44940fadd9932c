"""Logging that holds no patient value."""

import logging
import traceback
from typing import Any


def describe_fault(error: BaseException) -> str:
    """Where an exception was raised, without its message: libraries quote the values that they choke on."""
    cause = f"{describe_fault(error.__cause__)}\nwhich caused\n" if error.__cause__ else ""
    return cause + "".join(traceback.format_tb(error.__traceback__)) + type(error).__qualname__


class _Formatter(logging.Formatter):
    def formatException(self, exc_info: Any) -> str:
        return describe_fault(exc_info[1]) if exc_info[1] else ""


def configure_logs(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter("%(asctime)s %(levelname)s %(name)s[%(process)d] %(message)s"))
    # The level applies to our own lines alone, since libraries log data at their lower levels.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("rxrule").setLevel(level.upper())
    # The form parser quotes the bytes of a malformed upload.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    # The job engine installs a handler of its own unless it finds one.
    logging.getLogger("dbos").addHandler(logging.NullHandler())
