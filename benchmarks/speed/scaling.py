"""A bootstrap on one worker and on two, and how many jobs a second the queue passes when they do no work.

python -m benchmarks.speed.scaling [--resamples 100] [--database EMPTY_POSTGRESQL_URL]
"""

import argparse
import os
import tempfile
import time
from multiprocessing import get_context

from benchmarks.wide.measure import rxrule_serve
from rxrule.service.jobs import queue
from rxrule.service.settings import Settings
from rxrule.service.store.database import connect
from rxrule.simulation.demo import DEMO_SPEC, demo_trial


def bootstrap(url, resamples):
    spec = DEMO_SPEC | {"method": "logistic_mle", "evaluation": "double_bootstrap", "resamples": resamples}
    for count in (1, 2):
        with rxrule_serve(database_url=url, workers=count, cores=count) as server:
            dataset = server.upload(demo_trial(500).to_csv(index=False).encode())
            while server.call("GET", "/health").json()["workers"] < count:
                time.sleep(0.1)
            started = time.perf_counter()
            server.fit(dataset, spec)
            print(f"{count} worker(s): {time.perf_counter() - started:.1f} s", flush=True)


def consume(url, ready, done):
    def count(model, chunk):
        with done.get_lock():
            done.value += 1

    queue.consume(connect(url), f"idle-{os.getpid()}", count)
    ready.release()
    time.sleep(3600)


def ceiling(url, seconds=4):
    """Once the rate stops rising, it is the ceiling. Times a job's seconds, it is the workers that can be fed."""
    engine, context, consumers = connect(url), get_context("spawn"), []
    jobs, ready, done = queue.Queue(engine), context.Semaphore(0), context.Value("i", 0)
    with engine.begin() as connection:
        for number in range(3000):
            jobs.add(connection, "nothing", number if number % 2 else None)
    for count in (1, 2, 4, 8):
        while len(consumers) < count:
            consumers.append(context.Process(target=consume, args=(url, ready, done), daemon=True))
            consumers[-1].start()
            assert ready.acquire(timeout=120), "a consumer did not start"
        before = done.value
        time.sleep(seconds)
        print(f"{count} consumer(s): {(done.value - before) / seconds:.0f} jobs/s", flush=True)
    for consumer in consumers:
        consumer.kill()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--resamples", type=int, default=100)
    parser.add_argument("--database")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        url = Settings(database_url=arguments.database or f"sqlite:///{folder}/rxrule.db").database_url
        bootstrap(url, arguments.resamples)
        ceiling(url)
