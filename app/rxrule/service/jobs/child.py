"""Numerical work in a child process, which can be killed where a thread cannot.

No library does this: pebble can cancel a child, but cannot report its progress, limit its memory, or end it when its
parent is killed. `template` starts the child, and `tasks` is the child's side.
"""

import logging
import math
import os
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from typing import Any

from rxrule.service.jobs.template import Template

logger = logging.getLogger(__name__)

OUT_OF_MEMORY = "Give the workers more memory, or fit fewer rows or markers."
_CHECK_SECONDS = 0.2
_template: Template | None = None
_template_lock = threading.Lock()


class TaskFailedError(Exception):
    """The task raised. The message is for the user."""


class ChildDiedError(Exception):
    """The child ended without an answer."""


class FitStoppedError(Exception):
    """The fit was cancelled or deleted, or ended elsewhere."""


def the_template(door: int | None = None) -> Template:
    """This process's one template. A local worker first calls this with the `door` of its server's."""
    global _template
    with _template_lock:
        _template = _template or Template(door)
        return _template


def start_template(*further_modules: str) -> None:
    """Begin to warm the template unless it is running, without waiting for it. It also imports `further_modules`."""
    the_template().start(*further_modules)


def await_template() -> None:
    run_in_child("nothing", {})


def run_in_child(
    task: str,
    arguments: dict[str, Any],
    still_wanted: Callable[[float], bool] = lambda progress: True,
    most_bytes: float = math.inf,
) -> Any:
    """Call a function of `rxrule.service.jobs.tasks`, passing its progress to `still_wanted` a few times a second."""
    try:
        with the_template().connect() as pipe:
            pipe.send((task, most_bytes))
            process = pipe.recv()
            try:
                return _await_answer(pipe, arguments, still_wanted)
            finally:
                _kill(process, pipe)
    except (EOFError, OSError) as error:
        raise ChildDiedError from error


def _kill(process: int, pipe: Connection) -> None:
    """Unless it has closed its end, as it does on dying: its process id might then be another's."""
    with suppress(EOFError, OSError):
        while pipe.poll():
            pipe.recv_bytes()
        os.kill(process, signal.SIGKILL)


def _await_answer(pipe: Connection, arguments: dict[str, Any], still_wanted: Callable[[float], bool]) -> Any:
    progress, checked_at = 0.0, time.monotonic()
    # A child that is over its limit at once has said so, and gone, before it read these.
    with suppress(ConnectionError):
        pipe.send(arguments)
    while True:
        if pipe.poll(_CHECK_SECONDS):
            match pipe.recv():
                case "progress", share:
                    progress = share
                case "answer", answer:
                    return answer
                case "refusal", refusal:
                    raise refusal
                case "failure", reason, fault:
                    logger.error("A child process raised an exception\n%s", fault)
                    raise TaskFailedError(reason)
        if time.monotonic() - checked_at >= _CHECK_SECONDS:
            if not still_wanted(progress):
                raise FitStoppedError
            checked_at = time.monotonic()
