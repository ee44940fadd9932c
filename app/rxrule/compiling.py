"""One process compiles the kernels, and the others load them from numba's cache."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def turn_to_compile() -> Iterator[None]:
    # Locking this very file covers just the processes that share an installation, and needs nowhere to write.
    with Path(__file__).open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
