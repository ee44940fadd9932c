"""The second outcome, `harm`: the same patients as a Cohort of their own, so that it is modelled like the first."""

from dataclasses import replace

import numpy as np

from rxrule.cohort.cohort import Cohort
from rxrule.cohort.reading.columns import BaselineColumns
from rxrule.cohort.reading.selection import Selection
from rxrule.cohort.summary import HARM_SCALE, HarmInArm
from rxrule.errors import InputError
from rxrule.outcomes.labels import read_events
from rxrule.trial.cells import quoted
from rxrule.trial.checks.leaks import refuse_leaks
from rxrule.trial.value_labels import with_labels


def read_harm(
    patients: Selection, columns: BaselineColumns, cohort: Cohort
) -> tuple[Cohort, dict[str, HarmInArm], list[str]]:
    """`cohort` with its `harm`; the events in each arm; and warnings. Like patients stand in for those with a gap."""
    rows, spec = patients.rows, with_labels(patients.spec.for_harm(), patients.rows.table)
    try:
        outcome = read_events(rows, spec)
        known = ~np.isnan(outcome.values)
        refuse_leaks(rows.take(known), spec, spec.baseline_columns(), columns.as_read[known])
    except InputError as error:
        raise _about_harm(error) from None
    happened = np.nan_to_num(outcome.values)
    counts, events = (np.bincount(cohort.arm, each, len(patients.arms)).astype(int) for each in (known, happened))
    if unknown := [arm for arm, count in zip(patients.arms, counts, strict=True) if count < 2]:
        message = f'Column "{spec.outcome}" is empty in arm {quoted(unknown)}, and `harm` must be known in every arm.'
        raise InputError(message, field="harm", column=spec.outcome)
    if events.sum() in (0, counts.sum()):
        message = f'Every patient has the same outcome in column "{spec.outcome}". Check `harm`, or leave it out.'
        raise InputError(message, field="harm", column=spec.outcome)
    harm = replace(
        cohort,
        design=replace(cohort.design, scale=HARM_SCALE, cost=0 * cohort.design.cost, budget=None, harm_weight=0.0),
        outcome=HARM_SCALE.standard(happened) * known + 0.0,
        observed=None if known.all() else known,
        follow_up=None,
        exposure=None,
    )
    summary = {
        arm: HarmInArm(known=count, events=own) for arm, count, own in zip(patients.arms, counts, events, strict=True)
    }
    warnings = list(outcome.warnings)
    if gaps := int((~known).sum()):
        warnings.append(f'"{spec.outcome}" is unknown for {gaps:,} of the patients. Like patients stand in for them.')
    return replace(cohort, harm=harm), summary, warnings


def _about_harm(error: InputError) -> InputError:
    message = str(error).replace("`outcome`", "`harm.outcome`").replace("`event`", "`harm.event`")
    field = "harm" if error.field in ("outcome", "event") else error.field
    return InputError(message, field=field, column=error.column, row=error.row)
