"""Importing this module warms a template process. Nothing else may import it."""

import os
import signal
import threading
from importlib import import_module

lazy from rxrule.service.warm_up import warm_up


def _warm() -> None:
    parent, warm = os.getppid(), threading.Event()

    def exit_with_parent() -> None:
        while not warm.wait(0.2):
            if os.getppid() != parent:
                os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A first compile is long, and the fork server only starts to watch its parent afterwards.
    watch = threading.Thread(target=exit_with_parent, daemon=True)
    watch.start()

    # Loaded now, or every child would load them again.
    for module in ("rxrule.service.jobs.child", "rxrule.service.jobs.tasks"):
        import_module(module)
    warm_up()
    warm.set()
    watch.join()


_warm()
