"""Random kills of a running service, shared by a short test and by benchmarks/faults.py."""

import random
import time
from collections import Counter
from contextlib import ExitStack

import rxrule
from rxrule.simulation.demo import DEMO_SPEC, demo_trial
from tests.service.processes import Server, is_gone, kill, until
from tests.service.support import ended, submit

TRIAL = demo_trial(200)
SPEC = DEMO_SPEC | {"method": "logistic_mle", "evaluation": "bootstrap", "resamples": 100}
FIT = SPEC | {"data": TRIAL.to_dict("records")}


def undisturbed():
    return rxrule.fit(TRIAL, **SPEC).card.model_dump(mode="json")["evaluation"]


def survive(folder, url, victims, seed=0):
    """For each of `victims`, submit a fit, kill -9 at a random moment of it, and check how it ends."""
    rng, expected, seen, killed = random.Random(seed), undisturbed(), set(), Counter()
    with ExitStack() as stack:

        def start():
            return stack.enter_context(Server(folder, url, "--workers", "1", takeover_seconds=2))

        server = start()
        for victim in victims:
            model = submit(server.client, FIT)
            time.sleep(rng.uniform(0, 0.3))
            seen.update(server.process.children(recursive=True))
            alive = {"server": [server.process], "worker": server.process.children()}.get(victim)
            for process in (alive or server.fitting_children())[:1]:
                kill(process)
                killed[victim] += 1
            if victim == "server":
                server = start()
            assert ended(server.client, model)["evaluation"] == expected, victim
        assert server.client.get("/models").json()["total"] == len(victims)
    until(lambda: all(map(is_gone, seen)), seconds=10)
    return killed
