"""Workers, one after another, on a real queue with a job that kills its worker and a longer one that does no harm.

python -m tests.service.fatal_job URL prints each event. The workers are forked, since importing takes seconds.
"""

import multiprocessing
import os
import signal
import sys
import time

from rxrule.service.jobs import queue
from rxrule.service.store.database import connect


def say(*words):
    os.write(sys.stdout.fileno(), f"{' '.join(words)}\n".encode())


def work(url, number):
    engine = connect(url)
    jobs = queue.Queue(engine)

    def run(model, chunk):
        say(model, "began")
        if model == "fatal":
            if number == 0:
                with engine.begin() as connection:
                    jobs.add(connection, "harmless", 0)
            while len(in_hand) < len(jobs._jobs(status=["ENQUEUED", "PENDING"])):
                time.sleep(0.02)
            time.sleep(0.3)
            os.kill(os.getpid(), signal.SIGKILL)
        while len(jobs._jobs(status="ENQUEUED")) > 0:
            time.sleep(0.02)
        time.sleep(1.5)
        say(model, "ended")

    in_hand = queue.consume(engine, str(number), run)
    if number == 0:
        with engine.begin() as connection:
            jobs.add(connection, "fatal")
    queue.take_over([str(number - 1)])
    while jobs._jobs(status=["ENQUEUED", "PENDING"]):
        time.sleep(0.05)
    jobs.clear_ended(give_up=lambda model: say(model, "failed"))
    os._exit(0)


if __name__ == "__main__":
    engine = connect(sys.argv[1])
    queue.migrate(engine)
    engine.dispose()
    for number in range(10):
        worker = multiprocessing.get_context("fork").Process(target=work, args=(sys.argv[1], number))
        worker.start()
        worker.join(60)
        worker.kill()
        if worker.exitcode == 0:
            break
