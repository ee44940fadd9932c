"""How kernels are compiled: cached on disk, without the GIL, and with NumPy's rules for division.

Each is forced inline into its callers. Otherwise a process that has just compiled a kernel and one that loads it from
the cache call differently optimised copies, whose last digits differ, and boosting magnifies that.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numba import njit

from rxrule.kernels.arrays import Floats
from rxrule.kernels.cache import caching

REORDERED = {"reassoc", "contract", "nsz", "arcp"}


def _cached[Function: Callable[..., Any]](function: Function, **options: Any) -> Function:
    with caching():
        return cast(Function, njit(cache=True, nogil=True, forceinline=True, error_model="numpy", **options)(function))


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with strict floating-point order, for code whose ties and comparisons must be exact."""
    return _cached(function)


def vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile with sums free to be reordered, so that loops vectorise. NaN and infinity keep their meaning."""
    return _cached(function, fastmath=REORDERED)


def uncounted_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """As `kernel`, for one that makes no array; if it did, it would fail to compile.

    numba counts references, atomically, to every array of a tuple each time that the tuple is passed on. For a small
    node of a tree that costs more than the search itself.
    """
    return _cached(function, _nrt=False)


def uncounted_vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    return _cached(function, _nrt=False, fastmath=REORDERED)


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """Paste into each calling kernel, which keeps that kernel cacheable even when it passes another as an argument."""
    return cast(Function, njit(inline="always", nogil=True, error_model="numpy")(function))


@kernel
def aligned(size: int) -> Floats:
    """Zeros that start on a cache line. Elsewhere each of the widest loads would straddle two."""
    room = np.zeros(size + 8)
    start = (-np.int64(room.ctypes.data) % 64) // 8
    return room[start : start + size]
