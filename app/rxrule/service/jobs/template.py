"""For a worker's template process: the import is what warms it."""

import gc
import os
import signal
import threading
from importlib import import_module

lazy from rxrule.service.warm_up import warm_up


def _warm() -> None:
    worker, warm = os.getppid(), threading.Event()

    def exit_with_worker() -> None:
        while not warm.wait(0.2):
            if os.getppid() != worker:
                os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    # A first compile is long, and the process watches its worker by itself only afterwards.
    watch = threading.Thread(target=exit_with_worker, daemon=True)
    watch.start()

    gc.disable()
    for module in ("rxrule.service.jobs.child", "rxrule.service.jobs.tasks"):
        import_module(module)
    warm_up()
    warm.set()
    watch.join()
    # The collector would otherwise touch, and so copy, every page in every child.
    gc.freeze()
    gc.enable()


_warm()
