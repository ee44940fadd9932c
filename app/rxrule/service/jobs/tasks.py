"""What a child process can be asked to do, and how it runs. It has no connection to the database."""

import os
import resource
import select
import sys
import threading
import warnings
from collections.abc import Callable, Mapping
from multiprocessing.connection import Connection
from typing import Any

from rxrule.errors import InputError
from rxrule.fitting import sharing
from rxrule.fitting.analysis import Analysis, prepare
from rxrule.fitting.specs import parse_spec
from rxrule.model.file import pack, to_bytes
from rxrule.service.logs import describe_fault
from rxrule.service.upload import Upload

OnProgress = Callable[[float], None]
_MEMORY_CHECK_MILLISECONDS = 50


def nothing(*, progress: OnProgress) -> None:
    """Returns at once, which shows that the template is warm."""


def call(*, function: Callable[[], Any], progress: OnProgress) -> Any:
    """Any function that pickles, for an API process."""
    return function()


def run_chunk(*, upload: Upload, spec: Mapping[str, Any], number: int, threads: int, progress: OnProgress) -> bytes:
    analysis = prepare(upload.table(), parse_spec(spec))
    assert isinstance(analysis, Analysis), "only a treatment rule is evaluated in chunks"
    return sharing.run_chunk(analysis, number, progress, threads)


def finish(
    *, upload: Upload, spec: Mapping[str, Any], chunks: list[bytes], threads: int, progress: OnProgress
) -> tuple[str, bytes, bytes | None]:
    """Fit the model, using any finished `chunks`. Returns the card, the model file and any per-patient scores."""
    model = sharing.finish(prepare(upload.table(), parse_spec(spec)), chunks, progress, threads)
    held_out = getattr(model, "held_out", None)
    return model.card.model_dump_json(), to_bytes(model), None if held_out is None else pack(held_out)


def run_task(pipe: Connection) -> None:
    """Be told a task and then its arguments, and send back its progress and its end."""
    # A low priority, so that the API's answers to single patients come first.
    os.nice(10)
    # A library's warning may quote a patient's value.
    warnings.simplefilter("ignore")
    sending = threading.Lock()

    def send(*message: object) -> None:
        with sending:
            pipe.send(message)

    task, most_bytes = pipe.recv()
    pipe.send(os.getpid())
    threading.Thread(target=_watch, args=(pipe, most_bytes, send), daemon=True).start()
    try:
        send("answer", _TASKS[task](**pipe.recv(), progress=lambda share: send("progress", float(share))))
    except InputError as error:
        send("refusal", error)
    except MemoryError:
        send("refusal", InputError("The work ran out of memory. Give the service more, or use fewer rows or markers."))
    except Exception as error:
        reason = (
            f"The fit met a fault in rxrule itself ({type(error).__name__}), not in your request. Try another method, "
            "and report the fault with the worker's log, which says where it happened."
        )
        send("failure", reason, describe_fault(error))


def _peak_bytes() -> int:
    """Peak resident memory. It is watched, since a cap on address space also counts what is reserved and never used."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _watch(pipe: Connection, most_bytes: float, send: Callable[..., None]) -> None:
    """End this process when whoever asked for it has gone, or when it has taken too much memory."""
    hang_up = select.poll()
    hang_up.register(pipe, select.POLLHUP)
    try:
        while _peak_bytes() <= most_bytes:
            if hang_up.poll(_MEMORY_CHECK_MILLISECONDS):
                return
        remedy = "Use fewer rows or markers, or raise RXRULE_MAX_FIT_BYTES."
        send("refusal", InputError(f"The work needed more than {most_bytes:,} bytes of memory. {remedy}", field="data"))
    finally:
        os._exit(1)


_TASKS: frozendict[str, Callable[..., Any]] = frozendict(nothing=nothing, call=call, run_chunk=run_chunk, finish=finish)
