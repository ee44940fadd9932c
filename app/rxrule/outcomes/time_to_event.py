"""An event in follow-up that may be censored, judged at a horizon: by its risk, or by the mean time without it."""

from typing import override

import numpy as np

from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats
from rxrule.outcomes.binary import Binary
from rxrule.outcomes.family import Family, Outcome, Standardisation
from rxrule.outcomes.follow_up import CENSORED, COMPETING, EVENT, FollowUp
from rxrule.outcomes.labels import event_labels, other_levels, refuse_slips
from rxrule.trial.cells import quoted
from rxrule.trial.markers import mostly_numbers
from rxrule.trial.rows import FEW_LABELS, Labelled, Rows
from rxrule.trial.slips import refuse_wild_values
from rxrule.trial.spec import TreatmentSpec
from rxrule.trial.words import column_in_words, event_as_noun, horizon_in_words, unit_of_time

# The event, censoring and a few competing events.
MOST_STATUSES = 5


class Risk(Binary):
    """P(event by the horizon). With competing events it is the cumulative incidence."""

    name = "risk"
    # A stand-in would not be 0 or 1, which the logistic likelihood needs.
    imputes_censored = False
    censoring_in_words = (
        "patients whose outcome was known were weighted by the inverse of their chance of staying uncensored"
    )
    asked_as = "time"

    @override
    def read(self, rows: Rows, spec: TreatmentSpec) -> Outcome | None:
        return _read_follow_up(rows, spec, spec.time) if spec.time and spec.measure == self.name else None

    @override
    def describe(self, spec: TreatmentSpec) -> str:
        return (
            f"{super().describe(spec)} {'within' if unit_of_time(spec, spec.time) else 'by'} {horizon_in_words(spec)}"
        )

    @override
    def describe_briefly(self, spec: TreatmentSpec) -> str:
        return super().describe_briefly(spec) + (
            f" within {horizon_in_words(spec)}" if unit_of_time(spec, spec.time) else ""
        )


class RestrictedMean(Family):
    """E[min(time to the event, horizon)] (Royston and Parmar 2013)."""

    name = "restricted_mean"
    imputes_censored = True
    effect_scales = ("ratio",)
    censoring_in_words = "each patient's time was replaced by a doubly robust estimate"
    asked_as = "time"

    @override
    def read(self, rows: Rows, spec: TreatmentSpec) -> Outcome | None:
        return _read_follow_up(rows, spec, spec.time) if spec.time and spec.measure == self.name else None

    @override
    def describe(self, spec: TreatmentSpec) -> str:
        return f"mean time without {event_as_noun(spec)} up to {horizon_in_words(spec)}"

    @override
    def describe_briefly(self, spec: TreatmentSpec) -> str:
        return f"mean time without {event_as_noun(spec, briefly=True)}"

    @override
    def unit(self, spec: TreatmentSpec) -> str:
        return unit_of_time(spec, spec.time) or f"units of {column_in_words(spec, str(spec.time))}"

    @override
    def standardise(self, observed: Floats, spec: TreatmentSpec) -> Standardisation:
        # `outcome_is` describes the event, so time without a bad event is good.
        offset, slope, *_ = super().standardise(observed, spec)
        return Standardisation(offset, -slope, (0.0, spec.horizon or 0.0))

    @override
    def events(self, outcome: Outcome) -> Bools | None:
        return None if outcome.follow_up is None else outcome.follow_up.had_event

    @override
    def informative_share(self, utility: Floats, follow_up: FollowUp | None) -> float:
        assert follow_up is not None
        return float(follow_up.had_event.mean())


def _refuse_no_censoring(column: Labelled, time: Floats, spec: TreatmentSpec) -> None:
    """Every value is the event, so whoever left early counts as having had it, or is left out."""
    if not (time < (spec.horizon or 0.0)).any():
        return
    if ((column.codes < 0) & ~np.isnan(time)).any():
        remedy = "If the rows with a time but no value were censored, give them a value that is not under `missing`"
    elif spec.outcome in spec.where:
        remedy = "Keep the censored patients: take the column out of `where`"
    elif len(column.levels) > 1:
        remedy = "Take the value that means censored out of `event`"
    else:
        return
    raise InputError(
        f'Every value of column "{spec.outcome}" ({quoted(column.levels)}) is under `event`, so none is left for '
        f"patients whose follow-up ended early. {remedy}; or, if nobody was censored, set `censored` to [].",
        field="event",
        column=spec.outcome,
    )


def _refuse_swapped_columns(rows: Rows, column: Labelled, spec: TreatmentSpec, time_column: str) -> None:
    if len(column.levels) <= FEW_LABELS or not mostly_numbers(column):
        return
    if len(statuses := rows.labels(time_column, "time").levels) <= MOST_STATUSES:
        raise InputError(
            f'`outcome` and `time` look swapped: column "{spec.outcome}" holds {len(column.levels):,} numbers, '
            f'and "{time_column}" only {quoted(statuses)}. `outcome` says whether the event came, and `time` when, so '
            f'set `outcome` to "{time_column}" and `time` to "{spec.outcome}".',
            field="outcome",
            column=spec.outcome,
        )


def _read_follow_up(rows: Rows, spec: TreatmentSpec, time_column: str) -> Outcome:
    column = rows.labels(spec.outcome, "outcome")
    _refuse_swapped_columns(rows, column, spec, time_column)
    event = event_labels(rows, column, spec)
    others = other_levels(column, event)
    if spec.censored is None and len(column.levels) > 2:
        raise InputError(
            f'Column "{spec.outcome}" holds {quoted(column.levels)}. Say which are censoring with `censored`; '
            "any other that is not the event counts as a competing event.",
            field="censored",
            column=spec.outcome,
        )
    rows.require_labels(column, spec.censored or [], spec.outcome, "censored")
    censoring = others if spec.censored is None else spec.censored
    had_event, censored = column.among(event), column.among(censoring)
    if (had_event & censored).any():
        raise InputError("A value cannot be under both `event` and `censored`.", field="censored", column=spec.outcome)
    time = rows.numbers(time_column, "time")
    if (time < 0).any():
        row = rows.row_number(time < 0)
        message = f'Column "{time_column}" has a negative time in row {row}. Correct it, or list it under `missing`.'
        raise InputError(message, field="time", column=time_column, row=row)
    refuse_wild_values(rows, spec, time_column, time)
    if spec.censored is None and not others:
        _refuse_no_censoring(column, time, spec)
    # Missing a good event is bad already, and counting a death as a recovery would be absurd.
    merged = spec.competing == "bad" and spec.outcome_is == "bad"
    status = np.select([had_event, censored], [EVENT, CENSORED], EVENT if merged else COMPETING)
    follow_up = FollowUp(time, status, spec.horizon or 0.0, spec.measure == "restricted_mean")
    competing = other_levels(column, [*event, *censoring])
    if competing:
        known = [*event, *censoring]
        refuse_slips(rows, column, spec.outcome, competing, known, "a competing event, since `censored` lacks it")
    warning = (
        f"A patient with a competing event ({quoted(competing)}) counts as never having the event, so an arm that "
        "causes competing events has fewer events. If both are harms, set `competing` to bad."
    )
    values = np.where(np.isnan(time) | (column.codes < 0), np.nan, follow_up.outcome)
    return Outcome(values, follow_up, (warning,) if competing and not merged and spec.outcome_is == "bad" else ())
