"""Running independent pieces of numerical work on the cores that are free."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")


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


def serial_blas() -> AbstractContextManager[Any]:
    """BLAS sums in another order on more threads, which would make the last digits depend on the machine's load."""
    limit: AbstractContextManager[Any] = _blas().limit(limits=1)
    return limit


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")
