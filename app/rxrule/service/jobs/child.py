"""Numerical work in a child process, which can be killed where a thread cannot.

Each worker and API keeps one warm template process and forks a child from it for every job. So a child starts in
milliseconds with every kernel loaded, even straight after a cancel, and a trial's rows leave memory when its job ends.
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

logger = logging.getLogger(__name__)

OUT_OF_MEMORY = "Give the workers more memory, or fit fewer rows or markers."
_CHECK_SECONDS = 0.2
_MEMORY_CHECK_SECONDS = 0.05
_context = multiprocessing.get_context("forkserver")
# multiprocessing polls every child when it starts one, which is not safe from two threads.
_bookkeeping = threading.Lock()


class TaskFailedError(Exception):
    """The task raised. The message is for the user."""


class ChildDiedError(Exception):
    """The child ended without an answer."""


class UnwantedError(Exception):
    """The fit was cancelled or deleted, or ended elsewhere."""


def start_template(*further_modules: str) -> None:
    """Begin to warm the template, without waiting for it."""
    # Fits run threads of their own, and the libraries' thread pools do not survive a fork.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    # Or a stray statistics.py in the working folder would be imported in place of Python's.
    os.environ["PYTHONSAFEPATH"] = "1"
    _context.set_forkserver_preload(["rxrule.service.jobs.template", *further_modules])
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
    child = _context.Process(target=_serve, args=(theirs, task, most_bytes), name=f"rxrule-{task}")
    with _bookkeeping, theirs:
        try:
            child.start()
        except (EOFError, OSError) as error:
            raise ChildDiedError from error
    try:
        return _await_answer(ours, arguments, still_wanted)
    finally:
        ours.close()
        with _bookkeeping:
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
                    raise UnwantedError
                checked_at = time.monotonic()
    except (EOFError, OSError) as error:
        raise ChildDiedError from error


def _peak_bytes() -> int:
    """Resident, since a cap on address space also counts what threads and libraries reserve and never use."""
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


def _serve(pipe: Connection, task: str, most_bytes: float) -> None:
    # Ctrl-C reaches the whole process group, and it is the worker's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # One patient's request comes first.
    os.nice(10)
    # A library's warning may quote a patient's value.
    warnings.simplefilter("ignore")
    sending = threading.Lock()

    def send(*message: object) -> None:
        with sending:
            pipe.send(message)

    threading.Thread(target=_watch, args=(most_bytes, send), daemon=True).start()
    try:
        # Already imported, unless the template met an ImportError, which multiprocessing hides.
        from rxrule.service.jobs import tasks, template  # noqa: F401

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
