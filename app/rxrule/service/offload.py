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

_free_children = threading.Semaphore(2 * cores())


def offload[T](content: bytes, function: Callable[..., T], *arguments: Any) -> T:
    """Return `function(*arguments)`, computed in a child process unless `content`, its input, is small.

    The function and its arguments must pickle. This blocks, so it is not for the event loop.
    """
    # Only plain text is as small as it looks: a few compressed bytes can hold a large table.
    if len(content) < LARGE_BYTES and format_of(content) == "text":
        return function(*arguments)
    with _free_children:
        start_template()
        return cast(T, run_in_child("call", {"function": partial(function, *arguments)}))
