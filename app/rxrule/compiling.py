"""Processes that start together share the compiling: one compiles each kernel, and the rest load it from the cache."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.core.event import install_recorder

from rxrule.interface import fit
from rxrule.methods.registry import DIAGNOSTIC_METHODS, METHODS
from rxrule.simulation.demo import DEMO_SPEC, demo_trial
from rxrule.warm_up import DIAGNOSTIC_SPEC


@contextmanager
def taking_turns() -> Iterator[None]:
    """Lock a kernel's source file while numba looks for it in the cache and, failing that, compiles it.

    numba has no hook that runs before it looks, hence the wrapper. Locks on source files need nowhere to write, and
    cannot deadlock, because they nest as the files' imports do.
    """
    load_or_compile, held = Dispatcher.compile, set()

    def in_turn(kernel: Any, signature: Any) -> Any:
        source = Path(kernel.py_func.__code__.co_filename)
        with global_compiler_lock:
            # Without a cache there is nothing to share.
            if source in held or kernel.stats.cache_path is None:
                return load_or_compile(kernel, signature)
            with source.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                held.add(source)
                try:
                    return load_or_compile(kernel, signature)
                finally:
                    held.remove(source)

    Dispatcher.compile = in_turn  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        Dispatcher.compile = load_or_compile  # type: ignore[method-assign]


def compile_from_the_far_end() -> None:
    """On a first start, go through the methods backwards while a worker goes forwards, so that two cores compile."""
    trial = demo_trial(120)
    specs: list[dict[str, Any]] = [DEMO_SPEC | {"method": name} for name in reversed(METHODS)]
    specs[1:1] = [DIAGNOSTIC_SPEC | {"method": name} for name in DIAGNOSTIC_METHODS]
    with install_recorder("numba:compile") as compiled:
        fit(trial, threads=1, evaluation="none", **specs[0])
    if compiled.buffer:
        for spec in specs[1:]:
            fit(trial, threads=1, evaluation="none", **spec)
