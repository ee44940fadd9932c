"""A fit's life: submitted, run and stopped."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import sqlalchemy as sa
from pydantic_core import from_json

from rxrule.errors import InputError
from rxrule.service.errors import NotFoundError
from rxrule.service.jobs.child import OUT_OF_MEMORY, ChildDiedError, FitStoppedError, TaskFailedError, run_in_child
from rxrule.service.jobs.forecast import early_progress
from rxrule.service.jobs.queue import RESTARTS, Queue
from rxrule.service.settings import Settings
from rxrule.service.store import datasets, models
from rxrule.service.store.database import UNAVAILABLE

logger = logging.getLogger(__name__)

KEEPS_DYING = (
    f"The process that ran this fit died {RESTARTS + 1} times, most likely killed for want of memory. {OUT_OF_MEMORY}"
)
SHORTER = "Ask for fewer resamples, repeats or markers, choose a quicker method, or raise RXRULE_MAX_FIT_SECONDS."
_FAULT = "The worker met a fault in rxrule itself, not in your request. Report it with the worker's log."
_DATASET_DELETED = "The dataset was deleted before the fit ended. Upload it and fit again."


@dataclass(frozen=True)
class Fits:
    engine: sa.Engine
    queue: Queue

    def submit(
        self,
        connection: sa.Connection,
        model: str,
        *,
        dataset: str,
        method: str,
        card: str,
        chunks: int,
        cost: float = 0,
    ) -> None:
        """Store the model and its jobs in one transaction, so that neither can exist without the other."""
        models.add_queued(connection, model, dataset=dataset, method=method, card=card, chunk_count=chunks, cost=cost)
        for chunk in range(chunks) or [None]:
            self.queue.add(connection, model, chunk, cost)

    def stop(self, model: str, status: Literal["failed", "cancelled"], reason: str | None = None) -> None:
        """End a fit, unless it has ended. Workers notice within a moment and kill its children."""
        with self.engine.begin() as connection:
            if stopped := models.stop(connection, model, status, reason):
                self.queue.withdraw(connection, model)
        if stopped:
            logger.info("Model %s: %s", model, status)

    def stop_all_on(self, dataset: str) -> None:
        with self.engine.connect() as connection:
            unfinished = models.unfinished_on(connection, dataset)
        for model in unfinished:
            self.stop(model, "cancelled", _DATASET_DELETED)

    def run(self, model: str, chunk: int | None, *, settings: Settings, threads: Callable[[], int]) -> None:
        """Do one job to its end, through a killed child or a lost database."""
        deaths = 0
        while True:
            try:
                try:
                    return self._attempt(model, chunk, settings, threads())
                except FitStoppedError:
                    return None
                except NotFoundError:
                    return self.stop(model, "cancelled", _DATASET_DELETED)
                except (TaskFailedError, InputError) as failure:
                    return self.stop(model, "failed", str(failure))
                except ChildDiedError:
                    logger.warning("Model %s: the child process died", model)
                    deaths += 1
                    if deaths > RESTARTS:
                        return self.stop(model, "failed", KEEPS_DYING)
                except UNAVAILABLE:
                    raise
                except Exception:
                    logger.exception("Model %s: the job raised an exception", model)
                    return self.stop(model, "failed", _FAULT)
            except UNAVAILABLE:
                logger.warning("Model %s: waiting for the database", model)
                time.sleep(1)

    def _attempt(self, model: str, chunk: int | None, settings: Settings, threads: int) -> None:
        with self.engine.begin() as connection:
            if not models.advance(connection, model):
                raise FitStoppedError
        with self.engine.connect() as connection:
            summary = models.summary(connection, model)
            if summary["seconds"] > settings.max_fit_seconds:
                raise _too_long(settings.max_fit_seconds)
            row = models.describe(connection, model)
            upload = datasets.upload_of(connection, row["dataset"] or "")
            finished_chunks = models.chunks_of(connection, model) if chunk is None else []
            done = len(models.finished_chunks(connection, model))
        arguments: dict[str, Any] = {"upload": upload, "spec": from_json(row["card"])["spec"], "threads": threads}
        started = time.monotonic()

        def still_wanted(progress: float) -> bool:
            return self._still_wanted(model, progress, time.monotonic() - started, settings.max_fit_seconds)

        if chunk is not None:
            content = run_in_child(
                "run_chunk",
                arguments | {"number": chunk},
                lambda share: still_wanted(models.CHUNKS_SHARE * (done + share) / summary["chunks"]),
                settings.max_fit_bytes,
            )
            seconds = time.monotonic() - started
            with self.engine.begin() as connection:
                if models.add_chunk(connection, model, chunk, content, seconds):
                    self.queue.add(connection, model, None, summary["cost"] / summary["chunks"])
            return

        start = models.CHUNKS_SHARE if finished_chunks else 0
        result = run_in_child(
            "finish",
            arguments | {"chunks": finished_chunks},
            lambda share: still_wanted(start + (0.99 - start) * share),
            settings.max_fit_bytes,
        )
        with self.engine.begin() as connection:
            if models.complete(connection, model, models.FitResult(*result)):
                logger.info("Model %s: ready", model)

    def _still_wanted(self, model: str, progress: float, seconds: float, most_seconds: float) -> bool:
        try:
            with self.engine.begin() as connection:
                row = models.summary(connection, model)
                progress = max(round(progress, 2), round(early_progress(seconds, row["cost"]), 3))
                if progress > row["progress"]:
                    models.advance(connection, model, progress)
        except NotFoundError:
            return False
        except UNAVAILABLE:
            # The work so far is worth keeping until the database is back.
            return True
        if row["seconds"] + seconds > most_seconds:
            raise _too_long(most_seconds)
        return row["status"] in models.UNFINISHED


def _too_long(most_seconds: float) -> TaskFailedError:
    return TaskFailedError(f"The fit took more than {most_seconds:g} seconds of work. {SHORTER}")
