"""Running independent pieces of numerical work on the cores that are free."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")
_limits: list[Any] = []
_limits_lock = threading.Lock()


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_threads(work: Callable[[Piece], Answer], pieces: Sequence[Piece], threads: int | None) -> Iterator[Answer]:
    """Answers in order. The kernels release the GIL, so threads are enough."""
    threads = min(threads or cores(), len(pieces))
    if threads <= 1:
        yield from map(work, pieces)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(work, pieces)
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS sums in another order on more threads, which would make the last digits depend on the machine."""
    with _limits_lock:
        _limits.append(_blas().limit(limits=1))
    try:
        yield
    finally:
        # The setting is the whole process's, so whichever thread leaves last restores what the first one found.
        with _limits_lock:
            _limits.pop().restore_original_limits()


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
