"""Kernels that make no arrays, and so need not count references to them.

numba counts, atomically, every array of a tuple each time that the tuple is passed on. For a small node of a tree that
costs more than the search itself. A kernel declared here that did make an array would fail to compile.
"""

from collections.abc import Callable
from typing import Any

from rxrule.kernels.compiling import _cached


def uncounted_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """As `kernel`."""
    return _cached(function, _nrt=False)


def uncounted_vector_kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """As `vector_kernel`."""
    return _cached(function, _nrt=False, fastmath={"reassoc", "contract", "nsz", "arcp"})
