"""The job engine, DBOS, behind one module. A job holds ids and never data.

A fit is one job. Where it has a long evaluation, each chunk of that is a job too, and the last chunk to end enqueues
the fit. No job waits for another's result. Each of the `lanes` is a queue.
"""

import math
import secrets
import threading
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions, WorkflowStatus, error
lazy from dbos._migration import ensure_dbos_schema, run_dbos_migrations, should_migrate

from rxrule.service.jobs.lanes import LANES, lane_of, priority_of
from rxrule.service.jobs.turns import FairLock
from rxrule.service.store import database

# How often a job is started again after the process that ran it has died.
RESTARTS = 3
# A job that has lost this many workers runs alone, so that it neither causes nor shares another job's further losses.
_LOSSES_BEFORE_RUNNING_ALONE = 2
# The count of starts that marks a job as having lost too many workers.
_GIVEN_UP = RESTARTS + 2

_APPLICATION, _SCHEMA = "rxrule", "dbos"
# Fixed, or an upgrade would strand the queued jobs. Change it only if a job's arguments change.
_VERSION = "1"
_TOO_MANY_DEATHS = "MAX_RECOVERY_ATTEMPTS_EXCEEDED"
# How often a worker looks for jobs, when none was waiting at its last look and when some were.
_IDLE_SECONDS, _BUSY_SECONDS = 0.2, 0.05
# And when it has no job, and is told of new fits. It must still find those of another server or a dead worker.
_TOLD_SECONDS = 1
# DBOS's own polls cost many times as much as those, so they are only a safety net.
_POLL_SECONDS = 60


def migrate(engine: sa.Engine) -> None:
    """Bring our tables and the job engine's up to date."""
    with database.migration_lock(engine):
        database.migrate(engine)
        if engine.dialect.name == "sqlite":
            DBOS.migrate(engine.url.render_as_string(hide_password=False))
        elif should_migrate(engine, _SCHEMA, use_listen_notify=True):
            # The steps of `DBOS.migrate`, which are private. It and `DBOS.launch` both take a session lock, with no
            # way to turn it off, and behind PgBouncer that lock is never released. `dbos migrate --print-migrations`
            # needs psql to run its script. A test holds these steps to the schema that the public call makes.
            ensure_dbos_schema(engine, _SCHEMA)
            run_dbos_migrations(engine, _SCHEMA, use_listen_notify=True)
        Queue(engine).declare()


class Queue:
    """Adds and withdraws jobs, from any process."""

    def __init__(self, engine: sa.Engine):
        self._engine = engine
        # DBOS documents this table. It is used directly only where the client's calls would be too slow, or race.
        columns = [sa.column(name, sa.Text) for name in ("workflow_uuid", "status")]
        self._table = sa.table("workflow_status", *columns, schema=None if engine.dialect.name == "sqlite" else _SCHEMA)
        self._client = DBOSClient(
            system_database_engine=engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=_APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )

    def declare(self) -> None:
        for lane in LANES:
            self._client.register_queue(
                lane, worker_concurrency=1, polling_interval_sec=_POLL_SECONDS, on_conflict="always_update"
            )

    def add(self, connection: sa.Connection, model: str, chunk: int | None = None, cost: float = math.inf) -> None:
        """Enqueue a fit or one of its chunks, if and when the caller's transaction commits."""
        self._enqueue(connection, model, chunk, lane_of(cost, chunk=chunk is not None), priority_of(cost))

    def _enqueue(self, connection: sa.Connection, model: str, chunk: int | None, lane: str, priority: int) -> None:
        options: EnqueueOptions = {
            "workflow_name": "job",
            "queue_name": lane,
            "priority": priority,
            "app_version": _VERSION,
            "workflow_id": f"{model}/{'' if chunk is None else chunk}/{secrets.token_hex(8)}",
        }
        self._client.enqueue_in_transaction(connection, options, model, chunk)

    def withdraw(self, connection: sa.Connection, model: str) -> None:
        """Drop a stopped fit's waiting jobs, which would each take a turn only to find nothing to do.

        DBOS's own call would also cancel one that a worker has just taken, and that worker would log an error.
        """
        jobs = self._table.c
        waiting = self._table.update().where(jobs.status == "ENQUEUED", jobs.workflow_uuid.startswith(f"{model}/"))
        connection.execute(waiting.values(status="CANCELLED"))

    def waiting_lanes(self) -> list[str]:
        query = f"SELECT DISTINCT queue_name FROM {self._table.fullname} WHERE status = 'ENQUEUED'"
        with self._engine.connect() as connection:
            return list(connection.exec_driver_sql(query).scalars())

    def is_empty(self) -> bool:
        with self._engine.connect() as connection:
            return connection.exec_driver_sql(f"SELECT 1 FROM {self._table.fullname} LIMIT 1").first() is None

    def busy_workers(self) -> list[str]:
        """The owner of each running job."""
        return [job.executor_id or "" for job in self._jobs(status="PENDING")]

    def jobs_of(self, worker: str) -> set[str]:
        return {job.workflow_id for job in self._jobs(status="PENDING", executor_id=worker)}

    def requeue(self, jobs: Collection[str]) -> None:
        """Queue them again, without counting a death against them."""
        for job in jobs:
            # Another worker may have cleared one that ended just now.
            with suppress(error.DBOSNonExistentWorkflowError):
                self.set_starts(job, 0)
                self._client.resume_workflow(job)

    def starts(self, job: str) -> int:
        """How often the job has begun to run.

        DBOS's own count will not do: it includes the times that a worker died while the job only waited for its turn.
        """
        return sum(map(_starts, self._jobs(workflow_ids=[job])))

    def set_starts(self, job: str, count: int) -> None:
        self._client.update_workflow_attributes(job, {"starts": count})

    def clear_ended(self, give_up: Callable[[str], None]) -> None:
        """Forget the jobs that have ended, first passing on the model of each that has lost too many workers."""
        ended = self._jobs(status=[_TOO_MANY_DEATHS, "ERROR", "SUCCESS", "CANCELLED"], limit=500)
        for job in ended:
            model, chunk, _ = job.workflow_id.split("/")
            if job.status == _TOO_MANY_DEATHS or _starts(job) >= _GIVEN_UP:
                give_up(model)
            elif job.status == "ERROR":
                # A job deals with its own faults, so the engine's own records failed, as on a full disk.
                with self._engine.begin() as connection:
                    lane, priority = job.queue_name or LANES[0], job.priority or 1
                    self._enqueue(connection, model, int(chunk) if chunk else None, lane, priority)
        if ended:
            self._client.delete_workflows([job.workflow_id for job in ended])

    def _jobs(self, **filters: Any) -> list[WorkflowStatus]:
        return self._client.list_workflows(load_input=False, load_output=False, **filters)


def _starts(job: WorkflowStatus) -> int:
    return int((job.attributes or {}).get("starts", 0))


def consume(
    engine: sa.Engine, worker: str, run: Callable[[str, int | None], None], announced: threading.Event | None = None
) -> set[str]:
    """Start to take jobs in background threads, one at a time from each queue. `run` must be safe to repeat.

    `announced` is set for each new fit, if anything sets it.

    Returns the ids of the jobs that this process has taken, as a set that is kept up to date.
    """
    running: set[str] = set()
    queue, turns = Queue(engine), FairLock()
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
            # No job waits for a message, so there is none to look for.
            "notification_listener_polling_interval_sec": 60,
            "log_level": "WARNING",
        }
    )

    # A step, so that DBOS does not record the calls on the queue and replay their old answers after a restart.
    @DBOS.step(name="run")
    def step(model: str, chunk: int | None) -> None:
        identifier = str(DBOS.workflow_id)
        # It is here again, so each earlier start ended in the death of a worker.
        losses = queue.starts(identifier)
        if losses > RESTARTS:
            # Without running it. `clear_ended` sees the count, and fails the fit.
            queue.set_starts(identifier, _GIVEN_UP)
            return
        with turns.take(alone=losses >= _LOSSES_BEFORE_RUNNING_ALONE):
            queue.set_starts(identifier, losses + 1)
            run(model, chunk)

    @DBOS.workflow(name="job")
    def job(model: str, chunk: int | None) -> None:
        identifier = str(DBOS.workflow_id)
        running.add(identifier)
        try:
            step(model, chunk)
        finally:
            running.discard(identifier)

    DBOS.launch()
    threading.Thread(target=_wake_for_jobs, args=(queue, running, announced), daemon=True).start()
    return running


def _wake_for_jobs(queue: Queue, running: set[str], announced: threading.Event | None) -> None:
    alarm = announced or threading.Event()
    while True:
        alarm.clear()
        lanes = []
        with suppress(sa.exc.SQLAlchemyError):
            lanes = queue.waiting_lanes()
        for lane in lanes:
            DBOS.wake_queue(lane)
        alarm.wait(_BUSY_SECONDS if lanes else _TOLD_SECONDS if announced and not running else _IDLE_SECONDS)


def take_over(dead_workers: Collection[str]) -> None:
    """Put their jobs back on the queues. Only a process that consumes can do this."""
    DBOS.recover_workflows(list(dead_workers))
