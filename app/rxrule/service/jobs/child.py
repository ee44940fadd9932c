"""Numerical work in a child process, which can be killed where a thread cannot.

Each worker and API keeps one warm template process and forks a child from it for every job. So a child starts in
milliseconds with every kernel loaded, even straight after a cancel, and a trial's rows leave memory when its job ends.

The template is multiprocessing's fork server. No library does the rest: pebble can cancel a child, but cannot report
its progress, limit its memory, or end it when its parent is killed.
"""

import logging
import math
import multiprocessing.forkserver
import os
import resource
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any

from rxrule.errors import InputError
from rxrule.service.logs import describe_fault

# Only a child uses it, so that a worker never loads the numerical libraries. The template has imported it.
lazy from rxrule.service.jobs import tasks

logger = logging.getLogger(__name__)

OUT_OF_MEMORY = "Give the workers more memory, or fit fewer rows or markers."
_CHECK_SECONDS = 0.2
_MEMORY_CHECK_SECONDS = 0.05
_context = multiprocessing.get_context("forkserver")
# multiprocessing polls every child when it starts one, which is not safe from two threads.
_children_lock = threading.Lock()
_preloaded = ["rxrule.service.jobs.template"]


class TaskFailedError(Exception):
    """The task raised. The message is for the user."""


class ChildDiedError(Exception):
    """The child ended without an answer."""


class FitStoppedError(Exception):
    """The fit was cancelled or deleted, or ended elsewhere."""


def start_template(*further_modules: str) -> None:
    """Begin to warm the template unless it is running, without waiting for it. It also imports `further_modules`."""
    _preloaded.extend(further_modules)
    _context.set_forkserver_preload(_preloaded, on_error="fail")
    multiprocessing.forkserver.ensure_running()


def await_template() -> None:
    run_in_child("nothing", {})


def run_in_child(
    task: str,
    arguments: dict[str, Any],
    still_wanted: Callable[[float], bool] = lambda progress: True,
    most_bytes: float = math.inf,
) -> Any:
    """Call a function of `rxrule.service.jobs.tasks`, passing its progress to `still_wanted` a few times a second."""
    ours, theirs = _context.Pipe()
    child = _context.Process(target=_run_task, args=(theirs, task, most_bytes), name=f"rxrule-{task}")
    with _children_lock, theirs:
        try:
            child.start()
        except (EOFError, OSError) as error:
            raise ChildDiedError from error
    try:
        return _await_answer(ours, arguments, still_wanted)
    finally:
        ours.close()
        with _children_lock:
            if child.is_alive():
                child.kill()
            child.join()
            child.close()


def _await_answer(pipe: Connection, arguments: dict[str, Any], still_wanted: Callable[[float], bool]) -> Any:
    progress, checked_at = 0.0, time.monotonic()
    try:
        # A child that is over its limit at once has said so, and gone, before it read these.
        with suppress(BrokenPipeError):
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
                        if fault:
                            logger.error("A child process raised an exception\n%s", fault)
                        raise TaskFailedError(reason)
            if time.monotonic() - checked_at >= _CHECK_SECONDS:
                if not still_wanted(progress):
                    raise FitStoppedError
                checked_at = time.monotonic()
    except (EOFError, OSError) as error:
        raise ChildDiedError from error


def _peak_bytes() -> int:
    """Peak resident memory. It is watched, since a cap on address space also counts what is reserved and never used."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _watch(most_bytes: float, send: Callable[..., None]) -> None:
    """End this process when its worker ends, or when it has taken too much memory."""
    worker = multiprocessing.parent_process()
    assert worker is not None
    try:
        while _peak_bytes() <= most_bytes:
            if wait([worker.sentinel], _MEMORY_CHECK_SECONDS):
                return
        remedy = "Fit fewer rows or markers, or raise RXRULE_MAX_FIT_BYTES."
        send("failure", f"The fit needed more than {most_bytes:,} bytes of memory. {remedy}", None)
    finally:
        os._exit(1)


def _run_task(pipe: Connection, task: str, most_bytes: float) -> None:
    # Ctrl-C reaches the whole process group, and it is the worker's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A low priority, so that the API's answers to single patients come first.
    os.nice(10)
    # A library's warning may quote a patient's value.
    warnings.simplefilter("ignore")
    sending = threading.Lock()

    def send(*message: object) -> None:
        with sending:
            pipe.send(message)

    threading.Thread(target=_watch, args=(most_bytes, send), daemon=True).start()
    try:
        send("answer", getattr(tasks, task)(**pipe.recv(), progress=lambda share: send("progress", float(share))))
    except InputError as error:
        send("refusal", error)
    except MemoryError:
        send("refusal", InputError("The work ran out of memory. Give the service more, or use fewer rows or markers."))
    except Exception as error:
        reason = (
            f"The fit met a fault in rxrule itself ({type(error).__name__}), not in your request. Try another method, "
            "and report the fault with the worker's log, which says where it happened."
        )
        send("failure", reason, describe_fault(error))
