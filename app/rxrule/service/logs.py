"""Logging that holds no patient value."""

import json
import logging
import re
import traceback
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Any

request_id: ContextVar[str | None] = ContextVar("request_id", default=None)
# How `warnings.formatwarning` begins.
_WARNING = re.compile(r"(?P<place>.*?:\d+): (?P<category>\w+): ")


def describe_fault(error: BaseException) -> str:
    """Where an exception was raised, without its message: libraries quote the values that they choke on."""
    cause = f"{describe_fault(error.__cause__)}\nwhich caused\n" if error.__cause__ else ""
    return cause + "".join(traceback.format_tb(error.__traceback__)) + type(error).__qualname__


class _TextFormatter(logging.Formatter):
    def formatException(self, exc_info: Any) -> str:
        return describe_fault(exc_info[1]) if exc_info[1] else ""


class _JsonFormatter(_TextFormatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "process": record.process,
            "request_id": request_id.get(),
            "message": record.getMessage(),
            **getattr(record, "facts", {}),
            "fault": self.formatException(record.exc_info) if record.exc_info else None,
        }
        return json.dumps({name: value for name, value in line.items() if value is not None})


def _hide_warning_text(record: logging.LogRecord) -> bool:
    """Keep only a warning's category and place, since its text may quote a patient's value."""
    found = _WARNING.match(record.getMessage())
    record.msg, record.args = f"{found['category']} at {found['place']}" if found else "A warning", ()
    return True


def configure_logs(level: str, style: str) -> None:
    handler = logging.StreamHandler()
    text = _TextFormatter("%(asctime)s %(levelname)s %(name)s[%(process)d] %(message)s")
    handler.setFormatter(_JsonFormatter() if style == "json" else text)
    # The level applies to our own lines alone, since libraries log data at their lower levels.
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("rxrule").setLevel(level.upper())
    logging.captureWarnings(True)
    logging.getLogger("py.warnings").addFilter(_hide_warning_text)
    # The form parser quotes the bytes of a malformed upload.
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)
    # The job engine installs a handler of its own unless it finds one.
    logging.getLogger("dbos").addHandler(logging.NullHandler())
