"""The answers for many patients, written as JSON or CSV."""

import pandas as pd
from pydantic_core import to_json

from rxrule.http.problems import problem_of
from rxrule.service.operations.patients import BatchQuestion, read_batch
from rxrule.trial.writing import write_csv


def as_json(question: BatchQuestion, key: str) -> bytes:
    batch, named = read_batch(question), {"model": question.model_id}
    answers = question.model.as_objects(batch.patients, question.intervals, question.follow)
    for index, error in batch.patients.errors.items():
        answers[index] = {"error": problem_of(error).model_dump(exclude_none=True) | {"row": batch.rows[index]}}
    if question.source.filename is None:
        answers = [named | answer for answer in answers]
    elif batch.ids is None:
        answers = [{"row": row, **named, **answer} for row, answer in zip(batch.rows, answers, strict=True)]
    else:
        echoed = zip(batch.rows, batch.ids, answers, strict=True)
        answers = [{"row": row, "id": name, **named, **answer} for row, name, answer in echoed]
    return to_json({key: answers}, inf_nan_mode="null")


def as_csv(question: BatchQuestion) -> bytes:
    batch = read_batch(question)
    errors = pd.Series({index: str(error) for index, error in batch.patients.errors.items()}, dtype=object)
    figures = pd.DataFrame(question.model.as_columns(batch.patients, question.intervals, question.follow))
    # So that a refused row is a gap among truth values, and does not turn them into text.
    figures = figures.astype(dict.fromkeys(figures.select_dtypes(bool), "boolean"))
    echoes = pd.DataFrame({"row": batch.rows, "id": batch.ids, "model": question.model_id})
    return write_csv(echoes.join(figures.drop(errors.index)).assign(error=errors))
