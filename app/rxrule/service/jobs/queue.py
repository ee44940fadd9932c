"""The job engine, DBOS, behind one module. A job holds ids and never data.

A fit is one job. Where it has long resampling, each chunk is a job on a second queue, so that small fits are not held
up, and the last chunk to end enqueues the fit. No job waits for another's result.
"""

import secrets
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus
from dbos._error import DBOSNonExistentWorkflowError

from rxrule.service.jobs.turns import Turns
from rxrule.service.store import database

FITS, CHUNKS = "fits", "chunks"
# How often a job is started again after the process that ran it has died.
RESTARTS = 3
# A job that has lost this many workers runs alone, so that it neither causes nor shares another job's further losses.
_LOSSES_IN_COMPANY = 2

_APPLICATION = "rxrule"
# Fixed, or an upgrade would strand the queued jobs. Change it only if a job's arguments change.
_VERSION = "1"
_TOO_MANY_DEATHS = "MAX_RECOVERY_ATTEMPTS_EXCEEDED"
_POLL_SECONDS = {FITS: 0.05, CHUNKS: 0.1}


def migrate(engine: sa.Engine) -> None:
    """Bring our tables and the job engine's up to date."""
    with database.migration_turn(engine):
        database.migrate(engine)
        DBOS.migrate(engine.url.render_as_string(hide_password=False))
        Queue(engine).declare()


class Queue:
    """Adds and withdraws jobs, from any process."""

    def __init__(self, engine: sa.Engine):
        self._engine = engine
        self._client = DBOSClient(
            system_database_engine=engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )

    def declare(self) -> None:
        for name, seconds in _POLL_SECONDS.items():
            self._client.register_queue(
                name, worker_concurrency=1, polling_interval_sec=seconds, on_conflict="always_update"
            )

    def add(self, connection: sa.Connection, model: str, chunk: int | None = None) -> None:
        """Enqueue a fit or one of its chunks, if and when the caller's transaction commits."""
        options: EnqueueOptions = {
            "workflow_name": "job",
            "queue_name": FITS if chunk is None else CHUNKS,
            "app_version": _VERSION,
            "workflow_id": f"{model}/{'' if chunk is None else chunk}/{secrets.token_hex(8)}",
        }
        self._client.enqueue_in_transaction(connection, options, model, chunk)

    def withdraw(self, model: str) -> None:
        """Drop a stopped fit's waiting jobs, which would each take a turn only to find nothing to do."""
        waiting = self._jobs(status="ENQUEUED", workflow_id_prefix=f"{model}/")
        if waiting:
            self._client.cancel_workflows([job.workflow_id for job in waiting])

    def busy_workers(self) -> list[str]:
        """The owner of each running job."""
        return [job.executor_id or "" for job in self._jobs(status="PENDING")]

    def jobs_of(self, worker: str) -> set[str]:
        return {job.workflow_id for job in self._jobs(status="PENDING", executor_id=worker)}

    def hand_back(self, jobs: Collection[str]) -> None:
        """Queue them again, without counting a death against them."""
        # Another worker may have cleared one that ended just now.
        with suppress(DBOSNonExistentWorkflowError):
            if jobs:
                self._client.resume_workflows(list(jobs))

    def clear_ended(self, give_up: Callable[[str], None]) -> None:
        """Forget the jobs that have ended, first passing on the model of each that has lost too many workers."""
        ended = self._jobs(status=[_TOO_MANY_DEATHS, "ERROR", "SUCCESS", "CANCELLED"], limit=500)
        for job in ended:
            model, chunk, _ = job.workflow_id.split("/")
            if job.status == _TOO_MANY_DEATHS:
                give_up(model)
            elif job.status == "ERROR":
                # A job deals with its own faults, so the engine's own records failed, as on a full disk.
                with self._engine.begin() as connection:
                    self.add(connection, model, int(chunk) if chunk else None)
        if ended:
            self._client.delete_workflows([job.workflow_id for job in ended])

    def _jobs(self, **filters: Any) -> list[WorkflowStatus]:
        return self._client.list_workflows(load_input=False, load_output=False, **filters)


@contextmanager
def _turn(engine: sa.Engine, turns: Turns, worker: str, job: str) -> Iterator[None]:
    """Wait until the job may run. A worker that dies meanwhile is not counted against it."""
    # The engine counts a start as soon as it hands a job out, and has no call that takes one back.
    names = "workflow_uuid", "executor_id", "status", "recovery_attempts"
    schema = None if engine.dialect.name == "sqlite" else "dbos"
    jobs = sa.table("workflow_status", *(sa.column(name) for name in names), schema=schema)
    ours = sa.and_(jobs.c.workflow_uuid == job, jobs.c.executor_id == worker, jobs.c.status == "PENDING")
    with engine.connect() as connection:
        starts = connection.scalar(sa.select(jobs.c.recovery_attempts).where(ours)) or 1

    def record(count: int) -> None:
        with engine.begin() as connection:
            connection.execute(jobs.update().where(ours).values(recovery_attempts=count))

    with turns.join(alone=starts > _LOSSES_IN_COMPANY) as place:
        if not turns.may_run(place):
            record(starts - 1)
            turns.wait(place)
            record(starts)
        yield


def consume(engine: sa.Engine, worker: str, run: Callable[[str, int | None], None]) -> set[str]:
    """Start to take jobs in background threads, one at a time from each queue. `run` must be safe to repeat.

    Returns the jobs in hand, as a set that is kept up to date.
    """
    in_hand: set[str] = set()
    turns = Turns()
    DBOS(
        config={
            "name": _APPLICATION,
            "application_version": _VERSION,
            "executor_id": worker,
            "system_database_url": engine.url.render_as_string(hide_password=False),
            "system_database_engine": engine,
            "serializer": DBOSPortableJSONSerializer(),
            "run_migrations": False,
            "use_listen_notify": False,
            "log_level": "WARNING",
        }
    )

    @DBOS.step(name="run")
    def step(model: str, chunk: int | None) -> None:
        run(model, chunk)

    @DBOS.workflow(name="job", max_recovery_attempts=RESTARTS)
    def job(model: str, chunk: int | None) -> None:
        identifier = str(DBOS.workflow_id)
        in_hand.add(identifier)
        try:
            with _turn(engine, turns, worker, identifier):
                step(model, chunk)
        finally:
            in_hand.discard(identifier)

    DBOS.launch()
    return in_hand


def take_over(dead_workers: Collection[str]) -> None:
    """Put their jobs back on the queues. Only a process that consumes can do this."""
    DBOS.recover_workflows(list(dead_workers))
