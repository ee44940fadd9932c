"""A worker: it takes jobs, shows that it is alive, and takes over from workers that are not."""

import logging
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import NoReturn

import sqlalchemy as sa

from rxrule.service.jobs import queue
from rxrule.service.jobs.child import await_template
from rxrule.service.jobs.fits import KEEPS_DYING, Fits
from rxrule.service.jobs.local import NEW_FIT
from rxrule.service.settings import Settings
from rxrule.service.store import workers
from rxrule.service.store.database import UNAVAILABLE

logger = logging.getLogger(__name__)

_STOPPING_SECONDS = 25


def run_worker(settings: Settings, engine: sa.Engine, worker: str, *, local: bool) -> NoReturn:
    """Work until SIGTERM or SIGINT. Jobs in hand are then left to the next worker, which starts them again.

    A `local` worker answers to its server through stdin, as `local.py` describes.
    """
    announced = threading.Event() if local else None
    if announced:
        if not os.read(sys.stdin.fileno(), 1):
            sys.exit()
        threading.Thread(target=_answer_server, args=(announced,), daemon=True).start()
    fits = Fits(engine, queue.Queue(engine))

    def threads() -> int:
        jobs_here = sum(owner.startswith(workers.MACHINE) for owner in fits.queue.busy_workers())
        return max(1, settings.cores // max(1, jobs_here))

    status = 0
    try:
        await_template()
        signals = note_stop_signals()
        with engine.begin() as connection:
            workers.beat(connection, worker)
        running = queue.consume(engine, worker, partial(fits.run, settings=settings, threads=threads), announced)
        logger.info("Worker %s is taking jobs", worker)
        _keep_watch(fits, worker, running, settings.takeover_seconds, signals)
        logger.info("Worker %s is stopping", worker)
    except Exception:
        logger.exception("Worker %s cannot go on", worker)
        status = 1
    try:
        if status == 0:
            # Or a long fit would fail after a few restarts of the service, as if it had caused them.
            fits.queue.requeue(fits.queue.jobs_of(worker))
        with engine.begin() as connection:
            workers.forget(connection, worker)
    finally:
        # An ordinary exit would wait for the running jobs. The children exit when this process does.
        os._exit(status)


def note_stop_signals() -> SimpleQueue[int]:
    """A handler that raised could land in a finaliser and be dropped. Unlike an Event, this queue is safe in one."""
    signals = SimpleQueue[int]()

    def note(received: int, _: object) -> None:
        signals.put(received)
        # The system ends a worker that is stuck on the database. Another then takes over its jobs.
        signal.alarm(_STOPPING_SECONDS)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, note)
    return signals


def _answer_server(announced: threading.Event) -> None:
    with suppress(OSError):
        while calls := os.read(sys.stdin.fileno(), 4096):
            if NEW_FIT in calls:
                announced.set()
            os.write(sys.stdin.fileno(), calls)
    os.kill(os.getpid(), signal.SIGTERM)


def _keep_watch(fits: Fits, worker: str, running: set[str], takeover_seconds: float, signals: SimpleQueue[int]) -> None:
    """Send heartbeats, requeue the jobs of dead workers, and clear ended jobs, until a signal comes."""
    pause = min(2, takeover_seconds / 5)
    last_beat = time.monotonic()
    trust_silence_from = last_beat + pause
    dropped: set[str] = set()
    while True:
        try:
            # Read before the list of live workers, or one that started in between would look dead.
            idle = fits.queue.is_empty()
            owners = set() if idle else set(fits.queue.busy_workers())
            with fits.engine.begin() as connection:
                workers.beat(connection, worker)
                previous_beat, last_beat = last_beat, time.monotonic()
                # What held this beat up, such as a long lock or an absent database, held up the others' too.
                if last_beat - previous_beat > takeover_seconds / 2:
                    trust_silence_from = last_beat + takeover_seconds
                if last_beat >= trust_silence_from:
                    workers.forget_silent(connection, takeover_seconds)
                dead = owners - workers.alive(connection) if owners else set()
            if dead:
                logger.warning("Taking over the jobs of %s", ", ".join(sorted(dead)))
                queue.take_over(dead)
            if not idle:
                # DBOS drops a job whose start or end it cannot record, as on a full disk. A job that is ours but is
                # not running in two checks in a row has been dropped, and is not merely about to start or end.
                earlier, dropped = dropped, fits.queue.jobs_of(worker) - running
                fits.queue.requeue(earlier & dropped)
                fits.queue.clear_ended(give_up=lambda model: fits.stop(model, "failed", KEEPS_DYING))
        except UNAVAILABLE:
            logger.warning("Worker %s is waiting for the database", worker)
        with suppress(Empty):
            signals.get(timeout=pause)
            return
