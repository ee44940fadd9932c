"""An outcome column that holds labels, of which some are the event."""

import re

import numpy as np

from rxrule.errors import InputError
from rxrule.kernels.arrays import Floats
from rxrule.outcomes.family import Outcome
from rxrule.trial.cells import key, keys, quoted, slip_of
from rxrule.trial.markers import mostly_numbers
from rxrule.trial.rows import FEW_LABELS, Labelled, Rows
from rxrule.trial.spec import BaseSpec, TreatmentSpec

# (no event, event)
OBVIOUS_CODINGS = (("0", "1"), ("false", "true"), ("no", "yes"))
# Not `cens` or `censor`, in which many trials write 1 for the event.
CENSORING_FLAG = re.compile(r".*cnsr\d*|(is[ _.]?)?censored", re.I)


def read_events(rows: Rows, spec: BaseSpec) -> Outcome:
    """A binary outcome: 1 for the event."""
    column = rows.labels(spec.outcome, "outcome")
    event = event_labels(rows, column, spec)
    others = other_levels(column, event)
    warnings = []
    if len(others) > 1:
        refuse_slips(rows, column, spec.outcome, others, event, "no event")
        warnings.append(
            f'In column "{spec.outcome}", {quoted(others)} all count as no event. '
            "If one of them means unknown, list it under `missing`."
        )
    return Outcome(np.where(column.codes < 0, np.nan, column.among(event)), warnings=tuple(warnings))


def read_amounts(rows: Rows, spec: TreatmentSpec) -> Floats:
    """An outcome of numbers. If it holds labels instead, `outcome_type` is at fault and not the file."""
    if spec.outcome_type and rows.cells(spec.outcome, "outcome").dtype.kind not in "iuf":
        column = rows.labels(spec.outcome, "outcome")
        if len(column.levels) <= FEW_LABELS and not mostly_numbers(column):
            raise InputError(
                f'Column "{spec.outcome}" holds the labels {quoted(column.levels)}, so its `outcome_type` cannot be '
                f"`{spec.outcome_type}`. Leave that out, and say which label is the event with `event`."
                f"{if_ordered(spec, len(column.levels))}",
                field="outcome_type",
                column=spec.outcome,
            )
    return rows.numbers(spec.outcome, "outcome")


def refuse_slips(rows: Rows, column: Labelled, name: str, others: list[str], known: list[str], fate: str) -> None:
    """`others` are the levels that the spec does not name, and `fate` is what they would count as."""
    counts = column.counts()
    meant = [level for level in column.levels if key(level) in keys(known)]
    for level in others:
        if cause := slip_of(level, counts, meant):
            row = rows.row_number(column.among([level]))
            raise InputError(
                f'Column "{name}" has {quoted([level])} in row {row}, which {cause} but would count as {fate}. '
                "List it under `missing`, or change it to the label that is meant.",
                field="missing",
                column=name,
                row=row,
            )


def event_labels(rows: Rows, column: Labelled, spec: BaseSpec) -> list[str]:
    event = _named_or_obvious_event(rows, column, spec)
    _refuse_censoring_as_event(column, spec.outcome, event)
    return event


def _refuse_censoring_as_event(column: Labelled, name: str, event: list[str]) -> None:
    """ADaM's CNSR is 0 for the event, and 1 or more for censoring: the reverse of most other codings."""
    flag = CENSORING_FLAG.fullmatch(name)
    for text in event:
        is_set = key(text) in ("true", "yes", "y") or (key(text).isdigit() and key(text) != "0")
        if key(text) == "censored" or (flag and is_set):
            rest = other_levels(column, event)
            right = "0" if flag and "0" in keys(rest) else "the value that means the event"
            raise InputError(
                f'In column "{name}", {quoted([text])} marks a patient who was censored, so it cannot be the event. '
                f"Set `event` to {right}; or, if the column is coded the other way round, rename it.",
                field="event",
                column=name,
            )


def _named_or_obvious_event(rows: Rows, column: Labelled, spec: BaseSpec) -> list[str]:
    if spec.event is not None:
        rows.require_labels(column, spec.event, spec.outcome, "event")
        return spec.event
    for coding in OBVIOUS_CODINGS:
        if {key(level) for level in column.levels} <= set(coding):
            return [coding[1]]
    raise InputError(
        f'Column "{spec.outcome}" holds {quoted(column.levels)}. Say which is the event with `event`, '
        f"and list any code for unknown under `missing`.{if_ordered(spec, len(column.levels))}",
        field="event",
        column=spec.outcome,
    )


def if_ordered(spec: BaseSpec, levels: int) -> str:
    """Further advice for an outcome of several values that was given with no `event`."""
    if levels <= 2 or not isinstance(spec, TreatmentSpec) or spec.time:
        return ""
    return (
        " If they are ordered levels, set `outcome_type` to `ordinal` and list them from least to most under `order`."
    )


def other_levels(column: Labelled, labels: list[str]) -> list[str]:
    taken = {key(text) for text in labels}
    return [level for level in column.levels if key(level) not in taken]
