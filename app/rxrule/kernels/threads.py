"""Running independent pieces of numerical work on the cores that are free."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

FEWEST_CELLS_TO_SHARE = 10_000
# About 2 GB, so that a fit's memory does not grow with the machine's cores.
MOST_CELLS_AT_ONCE = 25_000_000
_allowed: ContextVar[int | None] = ContextVar("threads", default=None)
_limits: list[Any] = []
_limits_lock = threading.Lock()


def cores() -> int:
    return os.process_cpu_count() or 1


def in_threads[Piece, Answer](
    work: Callable[[Piece], Answer], pieces: Sequence[Piece], threads: int | None = None, *, cells: int = 1
) -> Iterator[Answer]:
    """Answers in order. The kernels release the GIL, so threads are enough.

    The pieces divide the threads between them, so that work within work never oversubscribes the cores. Each is
    taken to copy `cells` numbers a few times over, which limits how many run at once.
    """
    allowed = threads or _allowed.get() or cores()
    at_once = min(allowed, len(pieces), max(2, MOST_CELLS_AT_ONCE // max(cells, 1)))

    def with_its_share(piece: Piece) -> Answer:
        with _allowing(allowed // at_once):
            return work(piece)

    if at_once <= 1:
        yield from map(with_its_share, pieces)
        return
    pool = ThreadPoolExecutor(at_once)
    try:
        yield from pool.map(with_its_share, pieces)
    finally:
        pool.shutdown(cancel_futures=True)


def threads_for(cells: int) -> int | None:
    """Small pieces are mostly Python, and threads would only queue for the GIL."""
    return 1 if cells < FEWEST_CELLS_TO_SHARE else None


@contextmanager
def numerical_work(threads: int | None = None) -> Iterator[None]:
    """Bound `in_threads`, and hold BLAS to one thread: on more it sums in another order, changing the last digits."""
    with _limits_lock:
        _limits.append(_blas().limit(limits=1))
    try:
        with _allowing(threads or _allowed.get()):
            yield
    finally:
        # The setting is the whole process's, so whichever thread leaves last restores what the first one found.
        with _limits_lock:
            _limits.pop().restore_original_limits()


@contextmanager
def _allowing(threads: int | None) -> Iterator[None]:
    before = _allowed.set(threads)
    try:
        yield
    finally:
        _allowed.reset(before)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
