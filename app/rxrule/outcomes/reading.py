"""Reading the outcome, and the scale on which more of it is always better."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats
from rxrule.outcomes.follow_up import CENSORED, COMPETING, EVENT, FollowUp
from rxrule.trial.cells import NUMBER, USUAL_CODES, key, keys, quoted, slip_of
from rxrule.trial.rows import Labelled, Rows
from rxrule.trial.spec import BaseSpec, TreatmentSpec

# (no event, event)
OBVIOUS_CODINGS = (("0", "1"), ("false", "true"), ("no", "yes"))
MOST_CODES = 4
OutcomeType = Literal["binary", "continuous", "risk", "restricted_mean"]


class OutcomeScale(BaseModel):
    """On its own scale the outcome is `offset + slope × Trial.outcome`."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    type: OutcomeType
    offset: float
    slope: float
    limits: tuple[float, float] | None = Field(description="What the outcome can be, where it is bounded.")

    @property
    def binary(self) -> bool:
        return self.type in ("binary", "risk")

    @property
    def unit(self) -> float:
        return abs(self.slope)

    def cost(self, threshold: float, arms: int) -> Floats:
        """As `Trial.cost`."""
        return np.array([0.0, *[threshold / self.unit] * (arms - 1)])

    def natural[Amount: (float, Floats)](self, outcome: Amount) -> Amount:
        return self.offset + self.slope * outcome

    def standard(self, natural: Floats) -> Floats:
        return (natural - self.offset) / self.slope


@dataclass(frozen=True)
class Outcome:
    type: OutcomeType
    # On its own scale, with NaN for a gap.
    values: Floats
    follow_up: FollowUp | None = None
    warnings: tuple[str, ...] = ()


def read_outcome(rows: Rows, spec: TreatmentSpec) -> Outcome:
    if spec.time:
        return _read_time_to_event(rows, spec, spec.time)
    if spec.event is None and (measurement := _read_measurement(rows, spec)):
        return measurement
    return read_events(rows, spec)


def read_events(rows: Rows, spec: BaseSpec) -> Outcome:
    """A binary outcome: 1 for the event."""
    column = rows.labels(spec.outcome, "outcome")
    event = _event_labels(rows, column, spec)
    others = _other_levels(column, event)
    warnings = []
    if len(others) > 1:
        _refuse_slips(rows, column, spec.outcome, others, event, "no event")
        warnings.append(
            f'In column "{spec.outcome}", {quoted(others)} all count as no event. '
            "If one of them means unknown, list it under `missing`."
        )
    return Outcome("binary", np.where(column.codes < 0, np.nan, column.among(event)), warnings=tuple(warnings))


def _refuse_slips(rows: Rows, column: Labelled, name: str, others: list[str], known: list[str], fate: str) -> None:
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


def _event_labels(rows: Rows, column: Labelled, spec: BaseSpec) -> list[str]:
    if spec.event is not None:
        rows.require_labels(column, spec.event, spec.outcome, "event")
        return spec.event
    for coding in OBVIOUS_CODINGS:
        if {key(level) for level in column.levels} <= set(coding):
            return [coding[1]]
    raise InputError(
        f'Column "{spec.outcome}" holds {quoted(column.levels)}. Say which is the event with `event`, '
        "and list any code for unknown under `missing`.",
        field="event",
        column=spec.outcome,
    )


def _other_levels(column: Labelled, labels: list[str]) -> list[str]:
    taken = {key(text) for text in labels}
    return [level for level in column.levels if key(level) not in taken]


def _read_measurement(rows: Rows, spec: TreatmentSpec) -> Outcome | None:
    """None if the column holds codes."""
    if not spec.outcome_type and rows.cells(spec.outcome, "outcome").dtype.kind not in "iuf":
        levels = rows.labels(spec.outcome, "outcome").levels
        if sum(bool(NUMBER.fullmatch(level)) for level in levels) <= 2:
            return None
    values = rows.numbers(spec.outcome, "outcome")
    distinct = np.unique(values[~np.isnan(values)])
    if spec.outcome_type:
        return Outcome("continuous", values)
    if len(distinct) <= 2:
        return None
    whole = bool((distinct == distinct.round()).all())
    found = f'Column "{spec.outcome}" holds only {quoted(f"{value:g}" for value in distinct[:12])}'
    advice = "If these are codes, name the event with `event` and any code for unknown under `missing`"
    if whole and len(distinct) <= MOST_CODES:
        message = f"{found}. {advice}. If they are amounts, set `outcome_type` to `continuous`."
        raise InputError(message, field="event", column=spec.outcome)
    if code := _code_for_unknown(values, distinct):
        raise InputError(
            f'Column "{spec.outcome}" has {code} in row {rows.row_number(values == code)}, far from its other values. '
            "If that means unknown, list it under `missing`; if it is real, set `outcome_type` to `continuous`.",
            field="missing",
            column=spec.outcome,
        )
    few = whole and len(distinct) <= 10
    return Outcome("continuous", values, warnings=(f"{found}, which are read as amounts. {advice}.",) if few else ())


def _code_for_unknown(values: Floats, distinct: Floats) -> int | None:
    """A repeated 9, 99, -999 or the like that stands well apart from the rest."""
    for end, neighbour, far_end in (distinct[[-1, -2, 0]], distinct[[0, 1, -1]]):
        apart = abs(end - neighbour) > max(1.0, abs(neighbour - far_end) / 3)
        if apart and abs(end) in USUAL_CODES and (values == end).sum() > 1:
            return int(end)
    return None


def _read_time_to_event(rows: Rows, spec: TreatmentSpec, time_column: str) -> Outcome:
    column = rows.labels(spec.outcome, "outcome")
    event = _event_labels(rows, column, spec)
    others = _other_levels(column, event)
    if spec.censored is None and len(column.levels) > 2:
        raise InputError(
            f'Column "{spec.outcome}" holds {quoted(column.levels)}. Say which are censoring with `censored`; '
            "any other that is not the event counts as a competing event.",
            field="censored",
            column=spec.outcome,
        )
    rows.require_labels(column, spec.censored or [], spec.outcome, "censored")
    had_event, censored = column.among(event), column.among(spec.censored or others)
    if (had_event & censored).any():
        raise InputError("A value cannot be under both `event` and `censored`.", field="censored", column=spec.outcome)
    time = rows.numbers(time_column, "time")
    if (time < 0).any():
        row = rows.row_number(time < 0)
        message = f'Column "{time_column}" has a negative time in row {row}. Correct it, or list it under `missing`.'
        raise InputError(message, field="time", column=time_column, row=row)
    status = np.select([had_event, censored], [EVENT, CENSORED], COMPETING)
    follow_up = FollowUp(time, status, spec.horizon or 0.0, spec.measure == "restricted_mean")
    competing = _other_levels(column, [*event, *(spec.censored or others)])
    if competing:
        known = [*event, *(spec.censored or ())]
        _refuse_slips(rows, column, spec.outcome, competing, known, "a competing event, since `censored` lacks it")
    warning = (
        f"A patient with a competing event ({quoted(competing)}) counts as never having the event, so an arm that "
        "causes competing events has fewer events. If both are harms, list both under `event`."
    )
    values = np.where(np.isnan(time) | (column.codes < 0), np.nan, follow_up.outcome)
    return Outcome(spec.measure, values, follow_up, (warning,) if competing else ())


def scale_of(kind: OutcomeType, values: Floats, seen: Bools, spec: TreatmentSpec) -> OutcomeScale:
    values = values[seen]
    if len(values) == 0 or values.min() == values.max():
        message = f'Every patient has the same outcome in column "{spec.outcome}", so there is nothing to learn.'
        remedy = "Check `event` and `horizon`." if spec.time else "Check `outcome` and `event`."
        raise InputError(f"{message} {remedy}", field="outcome", column=spec.outcome)
    # `outcome_is` describes the event, so time without a bad event is good.
    sign = 1.0 if (spec.outcome_is == "good") != (kind == "restricted_mean") else -1.0
    if kind in ("binary", "risk"):
        return OutcomeScale(type=kind, offset=float(sign < 0), slope=sign, limits=(0, 1))
    reach = float(np.abs(values).max())
    limits = (0.0, spec.horizon) if spec.horizon else None
    return OutcomeScale(type=kind, offset=values.mean(), slope=sign * reach * (values / reach).std(), limits=limits)
