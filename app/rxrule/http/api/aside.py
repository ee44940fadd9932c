"""Work on a large input goes to a child process.

In a thread it would hold the interpreter for up to a second at a time, and one patient's request would wait behind it.
"""

import threading
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from rxrule.kernels.threads import cores
from rxrule.service.jobs.child import run_in_child, start_template
from rxrule.trial.files import format_of

# A child takes some milliseconds to start, which is about what an input of this size costs.
LARGE_BYTES = 2**17

_turns = threading.Semaphore(2 * cores())


def prepare_children() -> None:
    start_template("rxrule.http.app")


def aside[Answer](content: bytes, function: Callable[..., Answer], *arguments: Any) -> Answer:
    """Call a module's function, which works on `content`. This blocks, so it is not for the event loop."""
    # A few packed bytes can hold a large table.
    if len(content) < LARGE_BYTES and format_of(content) == "text":
        return function(*arguments)
    with _turns:
        prepare_children()
        return cast(Answer, run_in_child("call", {"function": partial(function, *arguments)}))
