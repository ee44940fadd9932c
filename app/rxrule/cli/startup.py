"""What the commands that use the database do first."""

import os
import signal
import sys
from collections.abc import Callable
from typing import Any

lazy from pydantic import ValidationError
lazy from sqlalchemy import Engine
lazy from sqlalchemy.exc import DatabaseError

lazy from rxrule.service.errors import ConflictError
lazy from rxrule.service.jobs import queue
lazy from rxrule.service.logs import configure_logs
lazy from rxrule.service.settings import Settings
lazy from rxrule.service.store.database import UNAVAILABLE, connect
lazy from rxrule.trial.limits import Limits

# Fits run threads of their own, and the numerical libraries' thread pools do not survive a fork.
_NO_THREAD_POOLS = frozendict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def restart_for_forking() -> None:
    """Start this same command again, in the same process, under `python -P` and without library thread pools.

    multiprocessing gives its fork server our interpreter's flags and environment, and has no way to set others.
    Without -P, a stray random.py or statistics.py in the working folder could be imported in place of Python's.
    """
    if not sys.flags.safe_path or any(os.environ.get(name) != value for name, value in _NO_THREAD_POOLS.items()):
        os.execve(sys.executable, [sys.executable, "-P", *sys.orig_argv[1:]], {**os.environ, **_NO_THREAD_POOLS})


def exit_at_once_on(*signals: signal.Signals, first: Callable[[], None] = lambda: None) -> None:
    """For a process that is still starting. Nothing is lost: migrations are atomic, and children end with it.

    The handler must not raise SystemExit. Python drops an exception that lands in a finaliser or a C callback, and
    imports and compiling are full of both, so the process would run on.
    """

    def end(*_: object) -> None:
        first()
        os._exit(0)

    for number in signals:
        signal.signal(number, end)


def configure(**options: Any) -> tuple[Settings, Engine]:
    """Read the settings, which any `options` that are not None override, then set up logging and the database."""
    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        sys.exit("\n".join(f"rxrule: bad setting {fault['loc'][0]}: {fault['msg']}" for fault in error.errors()))
    configure_logs(settings.log_level, settings.log_format)
    return settings, connect(settings.database_url)


def check_limits() -> None:
    """Exit if a limit on files is set wrongly. It would otherwise first be read in the middle of a request."""
    try:
        Limits.from_environment()
    except ValueError as error:
        sys.exit(f"rxrule: bad setting: {error}")


def migrate_or_exit(engine: Engine) -> None:
    try:
        queue.migrate(engine)
    except ConflictError as error:
        sys.exit(f"rxrule: cannot use the database {engine.url}. {error}")
    except (*UNAVAILABLE, DatabaseError, OSError) as error:
        sys.exit(f"rxrule: cannot use the database {engine.url}. Check RXRULE_DATABASE_URL.\n{error.args[-1]}")
    finally:
        engine.dispose()
