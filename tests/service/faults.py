"""Random kills of a running service."""

import random
import re
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import rxrule
from rxrule.service.store.models import UNFINISHED
from rxrule.simulation.demo import DEMO_SPEC, demo_trial
from tests.service.processes import Server, is_gone, kill, until
from tests.service.support import ended, submit

TRIAL = demo_trial(200)
SPEC = DEMO_SPEC | {"method": "logistic_mle", "evaluation": "bootstrap", "resamples": 100}
FIT = SPEC | {"data": TRIAL.to_dict("records")}


def undisturbed():
    return rxrule.fit(TRIAL, **SPEC).card.model_dump(mode="json")["evaluation"]


def _kill_during(server, model, victim, delay):
    """Kill `delay` seconds after a job of the fit has begun. Returns whether it landed, and the server's family."""

    def unfinished():
        return server.client.get(f"/models/{model}").json()["status"] in UNFINISHED

    until(lambda: server.fitting_children() or not unfinished())
    time.sleep(delay)
    family = server.process.children(recursive=True)
    if not unfinished():
        return False, family
    targets = {"server": lambda: [server.process], "worker": server.workers, "child": server.fitting_children}
    return any(map(kill, targets[victim]()[:1])), family


def survive(folder, url, victims, seed=0):
    """For each of `victims`, submit fits until a kill -9 lands at a random moment of one, and check how each ends."""
    rng, expected, seen, killed, fits = random.Random(seed), undisturbed(), set(), Counter(), 0
    with ExitStack() as stack:

        def start():
            return stack.enter_context(Server(folder, url, "--workers", "1", takeover_seconds=2))

        server = start()
        for victim in victims:
            landed = False
            while not landed:
                model, fits = submit(server.client, FIT), fits + 1
                landed, family = _kill_during(server, model, victim, rng.uniform(0, 0.3))
                seen.update(family)
                if landed and victim == "server":
                    server = start()
                assert ended(server.client, model)["evaluation"] == expected, victim
            killed[victim] += 1
        assert server.client.get("/models").json()["total"] == fits
    until(lambda: all(map(is_gone, seen)), seconds=10)
    endings = Counter(re.findall(r"Model (\w+): ready", "".join(log.read_text() for log in Path(folder).glob("*.log"))))
    assert set(endings.values()) == {1}
    return killed
