import threading
import time

import pytest

import rxrule
from rxrule.kernels.threads import FEWEST_CELLS_TO_SHARE, MOST_CELLS_AT_ONCE, in_threads, numerical_work
from rxrule.model.file import to_bytes
from rxrule.simulation.demo import DEMO_SPEC, demo_trial


@pytest.mark.parametrize(("threads", "pieces", "at_once"), [(1, 3, 1), (2, 4, 2), (6, 2, 6), (7, 3, 6)])
def test_work_within_work_uses_the_threads_allowed_and_no_more(threads, pieces, at_once):
    together, used = threading.Barrier(at_once), set()

    def inner(_):
        used.add(threading.current_thread())
        together.wait(30)

    with numerical_work(threads):
        list(in_threads(lambda _: list(in_threads(inner, range(6))), range(pieces)))
    assert len(used) == at_once


@pytest.mark.parametrize(("method", "options"), [("auto", {}), ("owl", {}), ("logistic_boosting", {"tune": True})])
@pytest.mark.usefixtures("threads_at_any_size")
def test_a_fit_that_is_shared_among_threads_is_the_same_fit(method, options):
    trial = demo_trial(FEWEST_CELLS_TO_SHARE // 4)
    spec = DEMO_SPEC | {"method": method, "options": options, "evaluation": "none"}
    assert to_bytes(rxrule.fit(trial, threads=3, **spec)) == to_bytes(rxrule.fit(trial, threads=1, **spec))


def test_only_two_huge_pieces_are_in_memory_at_once():
    with numerical_work(8):
        used = set(
            in_threads(lambda _: (time.sleep(0.01), threading.current_thread()), range(16), cells=MOST_CELLS_AT_ONCE)
        )
    assert len(used) == 2
