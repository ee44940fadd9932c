"""Work on a large input goes to a child process.

In a thread it would hold the interpreter for up to a second at a time, and one patient's request would wait behind it.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from rxrule.errors import InputError
from rxrule.service.jobs.child import run_in_child
from rxrule.service.settings import Settings
from rxrule.trial.files import format_of

# A child takes some milliseconds to start, which is about what an input of this size costs.
LARGE_BYTES = 2**17


def offload[T](content: bytes, function: Callable[..., T], *arguments: Any) -> T:
    """Return `function(*arguments)`, computed in a child process unless `content`, its input, is small.

    The function and its arguments must pickle. This blocks, so it is not for the event loop.
    """
    # Only plain text is as small as it looks: a few compressed bytes can hold a large table.
    if len(content) < LARGE_BYTES and format_of(content) == "text":
        return function(*arguments)
    return in_child(function, *arguments)


def in_child[T](function: Callable[..., T], *arguments: Any) -> T:
    """Return `function(*arguments)` from a child process, which has a fit's limits on time and memory."""
    settings, started = Settings(), time.monotonic()

    def in_time(progress: float) -> bool:
        if time.monotonic() - started > settings.max_fit_seconds:
            remedy = "Use fewer rows or markers, or raise RXRULE_MAX_FIT_SECONDS."
            raise InputError(f"The work took more than {settings.max_fit_seconds:g} seconds. {remedy}", field="data")
        return True

    work = {"function": partial(function, *arguments)}
    return cast(T, run_in_child("call", work, in_time, settings.max_fit_bytes))
