"""What a child process can be asked to do. It has no connection to the database."""

from collections.abc import Callable, Mapping
from typing import Any

from rxrule.fitting.analysis import Analysis, prepare
from rxrule.fitting.specs import parse_spec
from rxrule.model.file import pack, to_bytes
from rxrule.service.upload import Upload

OnProgress = Callable[[float], None]


def nothing(*, progress: OnProgress) -> None:
    """Returns at once, which shows that the template is warm."""


def call(*, function: Callable[[], Any], progress: OnProgress) -> Any:
    """Any function that pickles, for an API process."""
    return function()


def run_chunk(*, upload: Upload, spec: Mapping[str, Any], number: int, progress: OnProgress) -> bytes:
    analysis = prepare(upload.table(), parse_spec(spec))
    assert isinstance(analysis, Analysis), "only a treatment rule is resampled in chunks"
    return analysis.run_chunk(number)


def finish(
    *, upload: Upload, spec: Mapping[str, Any], chunks: list[bytes], threads: int, progress: OnProgress
) -> tuple[str, bytes, bytes | None]:
    """Fit the model, using any finished `chunks`. Returns the card, the model file and any per-patient scores."""
    model = prepare(upload.table(), parse_spec(spec)).finish(chunks or None, progress, threads)
    held_out = getattr(model, "held_out", None)
    return model.card.model_dump_json(), to_bytes(model), None if held_out is None else pack(held_out)
