import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from rxrule.service.errors import NotFoundError
from rxrule.service.jobs import queue
from rxrule.service.jobs.fits import Fits
from rxrule.service.store import datasets, models, tables, workers
from rxrule.service.store.database import connect
from rxrule.service.store.models import FitResult
from rxrule.service.upload import Upload
from tests.service.support import jobs_table

RESULT = FitResult("{}", b"model", b"scores")


@pytest.fixture
def engine(database_url):
    engine = connect(database_url)
    queue.migrate(engine)
    yield engine
    engine.dispose()


@pytest.fixture
def connection(engine):
    with engine.begin() as connection:
        yield connection


def add_fit(connection, *names, kept=True, chunk_count=0):
    datasets.add(connection, "trial", Upload(b"a\n1", "a\0.csv"), rows=1, columns=["a"], warnings=[], kept=kept)
    for name in names:
        models.add_queued(connection, name, dataset="trial", method="tree", card="{}", chunk_count=chunk_count)


def test_the_migrations_make_exactly_the_tables_in_the_code_and_can_run_twice(engine):
    queue.migrate(engine)
    with engine.connect() as connection:
        context = MigrationContext.configure(connection, opts={"include_name": tables.is_ours})
        assert compare_metadata(context, tables.metadata) == []


def test_the_first_ending_of_a_fit_stands(connection):
    add_fit(connection, "cancelled", "ready")
    assert models.stop(connection, "cancelled", "cancelled", None)
    assert not models.complete(connection, "cancelled", RESULT)
    assert models.complete(connection, "ready", RESULT)
    assert not models.complete(connection, "ready", FitResult("{}", b"again", b"again"))
    assert not models.stop(connection, "ready", "failed", "late")
    assert not models.advance(connection, "ready")
    assert models.content_of(connection, "ready") == b"model"
    assert models.held_out_of(connection, "cancelled") is None


def test_a_model_outlives_its_dataset_but_its_patients_scores_do_not(connection):
    add_fit(connection, "model")
    models.complete(connection, "model", RESULT)
    assert models.held_out_of(connection, "model") == b"scores"
    datasets.delete(connection, "trial")
    assert models.held_out_of(connection, "model") is None
    assert models.content_of(connection, "model") == b"model"
    assert models.summary(connection, "model")["dataset"] is None


@pytest.mark.parametrize("kept", [True, False])
def test_only_data_that_came_with_a_fit_goes_with_its_last_model(connection, kept):
    add_fit(connection, "first", "second", kept=kept)
    models.complete(connection, "first", RESULT)
    models.delete(connection, "first")
    assert models.held_out_of(connection, "first") is None
    assert datasets.upload_of(connection, "trial").content == b"a\n1"
    models.delete(connection, "second")
    assert datasets.page(connection, limit=1, offset=0)[1] == int(kept)


def test_chunks_that_end_together_or_twice_complete_the_set_exactly_once(engine):
    with engine.begin() as connection:
        add_fit(connection, "model", chunk_count=12)

    def add(number):
        with engine.begin() as connection:
            return models.add_chunk(connection, "model", number, bytes([number]))

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(add, [*range(11, -1, -1), *range(12)])) == 1
    with engine.connect() as connection:
        assert models.chunks_of(connection, "model") == [bytes([number]) for number in range(12)]


def test_a_model_and_its_jobs_are_stored_together_or_not_at_all(engine):
    fits = Fits(engine, queue.Queue(engine))
    jobs = sa.text(f"SELECT count(*) FROM {jobs_table(engine)}")
    with engine.connect() as connection:
        add_fit(connection)
        fits.submit(connection, "model", dataset="trial", method="tree", card="{}", chunks=3)
        assert connection.scalar(jobs) == 3
        connection.rollback()
        assert connection.scalar(jobs) == 0
        with pytest.raises(NotFoundError):
            models.summary(connection, "model")


def test_a_worker_is_forgotten_once_it_falls_silent(connection):
    workers.beat(connection, "worker")
    workers.forget_silent(connection, 3600)
    assert workers.alive(connection, 3600) == {"worker"}
    time.sleep(0.05)
    workers.forget_silent(connection, 0.01)
    assert workers.alive(connection) == set()


def test_a_new_sqlite_database_and_its_logs_are_for_their_owner_alone(tmp_path):
    engine = connect(f"sqlite:///{tmp_path / 'new.sqlite'}")
    queue.migrate(engine)
    modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.glob("new.sqlite*")}
    engine.dispose()
    assert modes == dict.fromkeys(["new.sqlite", "new.sqlite-wal", "new.sqlite-shm"], 0o600)
