"""For a worker's template process: the import is what warms it."""

import gc
import os
import signal
import threading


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
    import rxrule.jobs.child
    import rxrule.jobs.tasks  # noqa: F401
    from rxrule.compiling import taking_turns
    from rxrule.warm_up import warm_up

    with taking_turns():
        warm_up()
    warm.set()
    watch.join()
    # The collector would otherwise touch, and so copy, every page in every child.
    gc.freeze()
    gc.enable()


_warm()
