"""Asking a model about patients."""

from dataclasses import dataclass

from pydantic_core import from_json

from rxrule.errors import InputError
from rxrule.fitting.loading import AnyModel
from rxrule.model.batches import PatientBatch, check_size, patients_in
from rxrule.model.model import StoredModel
from rxrule.service.cache import LoadedModel
from rxrule.service.state import Service
from rxrule.service.upload import Upload


@dataclass(frozen=True)
class BatchQuestion:
    """Many patients and the model to ask. It pickles, so that a child process can answer it."""

    source: Upload
    model_id: str
    model: AnyModel
    intervals: bool
    follow: str | None
    switches: dict[str, bool]
    id_column: str | None
    most_rows: int


async def model_to_ask(service: Service, name: str, kind: type[AnyModel]) -> LoadedModel:
    """The ready model with this id or alias. A score is refused where `kind` asks for a rule, and the reverse."""
    loaded = await service.cache.get_async(name)
    if not isinstance(loaded.model, kind):
        what, call = ("a diagnostic score", "/score") if kind is StoredModel else ("a treatment rule", "/recommend")
        method = loaded.model.card.spec.method
        raise InputError(f'Model "{name}" is {what} ({method}). Ask {call} instead.', field="model")
    return loaded


def read_batch(question: BatchQuestion) -> PatientBatch:
    """Check the patients of a list or a file. A refused one keeps its place, with an error."""
    if question.source.filename is None:
        return _from_list(question)
    return patients_in(
        question.source.table(), question.model, question.id_column, question.most_rows, **question.switches
    )


def _from_list(question: BatchQuestion) -> PatientBatch:
    listed = from_json(question.source.content)
    check_size(len(listed), question.most_rows)
    others = [index for index, patient in enumerate(listed) if not isinstance(patient, dict)]
    for index in others:
        listed[index] = {}
    patients = question.model.patients.read(listed, **question.switches)
    patients.errors.update(dict.fromkeys(others, InputError("A patient is an object of markers.")))
    return PatientBatch(patients, range(1, len(listed) + 1))
