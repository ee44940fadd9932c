"""Where compiled kernels are kept between runs.

numba checks only a kernel's own file for changes, but a kernel also holds the code and constants that it takes from
other files. So the cache is a folder named by a hash of all the sources, and an upgrade starts an empty one.
"""

import fcntl
import hashlib
import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, Self

from numba import config
from numba.core import event
from numba.core.caching import InTreeCacheLocator
from platformdirs import user_cache_path

logger = logging.getLogger(__name__)

# Every kernel is declared in this package, which imports nothing from the rest.
SOURCES = Path(__file__).parent


def hash_of_sources(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*.py")):
        digest.update(f"{path.relative_to(folder)}\0".encode() + path.read_bytes())
    return digest.hexdigest()[:16]


@cache
def cache_folder() -> Path:
    """Under NUMBA_CACHE_DIR or the user's cache folder. If that is not writable, in a private temporary folder."""
    name = f"kernels-{hash_of_sources(SOURCES)}"
    for parent in (_chosen_cache, _private_temporary_folder):
        with suppress(RuntimeError, OSError):
            folder = parent() / name
            folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            return folder
    return Path(tempfile.mkdtemp(prefix="rxrule-"))


def _chosen_cache() -> Path:
    # A container's uid may have no home. `expanduser` then raises, where the path alone would make a folder called ~.
    return Path(config.CACHE_DIR or user_cache_path("rxrule")).expanduser()


def _private_temporary_folder() -> Path:
    folder = Path(tempfile.gettempdir()) / f"rxrule-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    # What is loaded from the cache is run, so nobody else may have put it there.
    if found.st_uid != os.getuid() or found.st_mode & 0o077:
        raise PermissionError(folder)
    return folder


class Locator(InTreeCacheLocator):  # type: ignore[misc]
    """Tells numba where a kernel's files go. Two installations of the same sources share them."""

    module: str

    @classmethod
    def from_function(cls, function: Any, source: str) -> Self:
        locator = cls(function, source)
        locator.module = function.__module__
        return locator

    def get_cache_path(self) -> str:
        return str(cache_folder() / self.module)


@contextmanager
def caching() -> Iterator[None]:
    """Kernels declared inside use our folder. numba's setting is put back, since other libraries share it."""
    before, config.CACHE_LOCATOR_CLASSES = config.CACHE_LOCATOR_CLASSES, f"{__name__}.{Locator.__name__}"
    try:
        yield
    finally:
        config.CACHE_LOCATOR_CLASSES = before


@contextmanager
def taking_turns(work: str) -> Iterator[None]:
    """Of the processes that start together, one compiles for `work`, and the others then load from the cache."""
    # NFS locks only a file that is open for writing.
    with (cache_folder() / f"{work}.lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


class _CompileWatch(event.Listener):  # type: ignore[misc]
    """Counts the kernels that this process compiles, and explains the wait before the first."""

    count = 0

    def on_start(self, compiling: Any) -> None:
        if compiling.data["dispatcher"].py_func.__module__.startswith("rxrule."):
            if not self.count:
                # A warning, because Python shows those even where logging has not been set up.
                logger.warning("rxrule is compiling its numerical kernels. It does so once, in a minute or less.")
            self.count += 1

    def on_end(self, compiling: Any) -> None:
        pass


compiled = _CompileWatch()
event.register("numba:compile", compiled)
