"""SIGTERM ends a command quietly wherever it lands."""

import subprocess
import sys
import time

import pytest

from tests.service.processes import Command, is_gone, until

SIGNAL_IN_A_FINALISER = """
import signal
from rxrule.cli.startup import exit_at_once_on
from rxrule.service.jobs.worker import note_stop_signals

class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)

signals = note_stop_signals()
Garbage()
print(signals.get_nowait() == signal.SIGTERM, flush=True)
exit_at_once_on(signal.SIGTERM, first=lambda: print("tidied", flush=True))
Garbage()
print("ran on")
"""


def test_a_signal_that_lands_in_a_finaliser_is_not_lost():
    ended = subprocess.run([sys.executable, "-c", SIGNAL_IN_A_FINALISER], capture_output=True, text=True, check=True)
    assert (ended.stdout, ended.stderr) == ("True\ntidied\n", "")


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0, 0.5, 2, 5])
def test_a_server_stopped_while_it_starts_says_nothing_and_leaves_no_process(tmp_path, seconds):
    with Command(tmp_path, "sqlite:///rxrule.db", "serve", "--port", "0", "--workers", "1") as command:
        until(command.process.children)
        time.sleep(seconds)
        family = command.process.children(recursive=True)
        command.process.terminate()
        assert command.process.wait(60) == 0
        until(lambda: all(map(is_gone, family)))
        assert "Traceback" not in command.log
