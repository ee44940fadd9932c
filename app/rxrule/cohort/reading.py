"""From a table and a spec to a Cohort. All that can be checked about the data is checked here."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rxrule.cohort.censoring import censoring_weights, fit_censoring
from rxrule.cohort.cohort import Cohort, Design
from rxrule.cohort.encoding import Layout, lay_out
from rxrule.cohort.gaps import with_gap_flags
from rxrule.cohort.horizon import check_horizon
from rxrule.cohort.propensity import read_propensity
from rxrule.cohort.sampling import Sampling
from rxrule.cohort.summary import ArmSummary, DataSummary, check_assignment
from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.encoding import VALUE
from rxrule.outcomes.family import Family, Outcome
from rxrule.outcomes.follow_up import COMPETING
from rxrule.outcomes.registry import read_outcome
from rxrule.outcomes.scale import OutcomeScale
from rxrule.trial.cells import key, keys, quoted, slip_of
from rxrule.trial.leaks import refuse_leaks, refuse_repeated_rows
from rxrule.trial.markers import Marker, marker_warnings, read_markers
from rxrule.trial.rows import Labelled, Rows, select_rows
from rxrule.trial.simulated import warn_if_simulated
from rxrule.trial.spec import TreatmentSpec
from rxrule.trial.value_labels import with_labels

MOST_ARMS = 12
# Among three or more labels, one this rare is more likely a typing slip than an arm.
STRAY_PATIENTS, STRAY_SHARE = (5, 30), 0.03
PATIENTS_PER_SQUARE = 10


@dataclass(frozen=True)
class Reading:
    cohort: Cohort
    rows: Rows
    markers: list[Marker]
    summary: DataSummary
    warnings: list[str]
    # Each patient's outcome as the data have it or, with follow-up, their time.
    recorded: Floats
    # The patient column, where there is one.
    ids: pd.Series[str] | None

    @property
    def data_hash(self) -> str:
        cohort = self.cohort
        times = () if cohort.follow_up is None else (cohort.follow_up.time, cohort.follow_up.status)
        outcome = cohort.design.scale.natural(cohort.outcome)
        return hash_of_numbers(cohort.values, cohort.arm, outcome, *times, cohort.propensity)


def read_cohort(table: pd.DataFrame, spec: TreatmentSpec) -> Reading:
    spec = with_labels(spec, table)
    selected = select_rows(table, spec)
    arms, any_arm = _read_arms(selected, spec)
    family, outcome = read_outcome(selected, spec)
    used = (any_arm >= 0) & ~np.isnan(outcome.values)
    rows, arm, natural = selected.take(used), any_arm[used], outcome.values[used]
    follow_up = None if outcome.follow_up is None else outcome.follow_up.take(used)
    _check_arm_sizes(selected, spec, arms, any_arm, used)
    if len(arms) > 2:
        _refuse_stray_arms(selected, spec, Labelled(any_arm, arms))
    markers, values = read_markers(rows, spec.markers, spec)
    doubts = marker_warnings(markers, values)
    layout = baseline_layout = lay_out(markers, spec.interactions)
    if further := spec.baseline_columns()[len(markers) :]:
        adjusters, more_values = read_markers(rows, further, spec, "adjust_for")
        doubts += marker_warnings(adjusters, more_values)
        values, baseline_layout = np.hstack([values, more_values]), lay_out(markers + adjusters, spec.interactions)
    if follow_up is not None:
        check_horizon(family, follow_up, arm, baseline_layout, values)
    seen = np.ones(len(arm), bool) if follow_up is None else ~follow_up.hidden
    scale = OutcomeScale.of(family, natural[seen], spec)
    family.check_threshold(spec.threshold)
    refuse_leaks(rows, spec, spec.baseline_columns(), values)
    cost = scale.cost(spec.threshold, len(arms))
    squared = _columns_to_square(baseline_layout, values)
    design = Design(tuple(arms), scale, cost, layout, baseline_layout, squared, spec.propensity == "estimate")
    propensity = read_propensity(rows, spec, arms, arm, any_arm[any_arm >= 0])
    sampling = Sampling.independent(len(arm))
    cohort = Cohort(design, values, arm, scale.standard(natural) * seen, sampling, follow_up, propensity)
    refuse_repeated_rows(rows, spec, values, arm)

    lost = np.bincount(any_arm[~used] + 1, minlength=len(arms) + 1).tolist()
    summary = DataSummary(
        rows=selected.total,
        used=len(arm),
        left_out=selected.total - len(arm),
        left_out_because={"not_selected": selected.total - len(used), "no_arm": lost[0], "no_outcome": sum(lost[1:])},
        arms={name: _summarise_arm(family, outcome, used & (any_arm == k), lost[k + 1]) for k, name in enumerate(arms)},
        outcome=scale,
        assignment=check_assignment(cohort, spec.seed),
    )
    if any(marker.missing for marker in markers):
        markers = with_gap_flags(markers, values, arm, summary)
        cohort = replace(cohort, design=replace(design, layout=lay_out(markers, spec.interactions)))
    warnings = [*warn_if_simulated(table), *outcome.warnings, *doubts, *_warnings(summary, markers)]
    id_column = spec.id or next(iter(rows.identifiers()), None)
    ids = None if id_column is None else rows.cells(id_column, "id").astype(str)
    return Reading(cohort, rows, markers, summary, warnings, natural if follow_up is None else follow_up.time, ids)


def hash_of_numbers(*arrays: Floats | Ints | None) -> str:
    """SHA-256 of the numbers analysed, so the same in whatever format they came."""
    digest = hashlib.sha256()
    for array in arrays:
        if array is not None:
            digest.update(np.ascontiguousarray(array + 0.0).data)
    return digest.hexdigest()


def _read_arms(rows: Rows, spec: TreatmentSpec) -> tuple[list[str], Ints]:
    """The labels, control first, and each row's arm, with -1 for none."""
    column = rows.labels(spec.treatment, "treatment")
    rows.require_labels(column, [spec.control], spec.treatment, "control")
    if not 2 <= len(column.levels) <= MOST_ARMS:
        message = f'Column "{spec.treatment}" holds {quoted(column.levels)}, but a rule needs 2 to {MOST_ARMS} arms.'
        raise InputError(f"{message} Check `treatment` and `where`.", field="treatment", column=spec.treatment)
    order = sorted(range(len(column.levels)), key=lambda code: key(column.levels[code]) != key(spec.control))
    return [column.levels[code] for code in order], np.append(np.argsort(order), -1)[column.codes]


def _check_arm_sizes(rows: Rows, spec: TreatmentSpec, arms: list[str], arm: Ints, used: Bools) -> None:
    counts = np.bincount(arm[used], minlength=len(arms))
    fewest = 2 if len(arms) == 2 else np.clip(STRAY_SHARE * counts.max(), *STRAY_PATIENTS)
    if counts.min() < fewest:
        row = rows.row_number(arm == counts.argmin())
        raise InputError(
            f'Arm {quoted([arms[counts.argmin()]])} in column "{spec.treatment}" (first in row {row}) has only '
            f"{counts.min()} of the {counts.sum()} patients with an outcome: too few for an arm. Correct the label, "
            "list it under `missing`, or choose the arms with `where`.",
            field="treatment",
            column=spec.treatment,
            row=row,
        )


def _refuse_stray_arms(rows: Rows, spec: TreatmentSpec, arms: Labelled) -> None:
    counts, vouched_for = arms.counts(), keys([spec.control, *spec.where.get(spec.treatment, ())])
    for name in arms.levels:
        if key(name) not in vouched_for and (cause := slip_of(name, counts, arms.levels)):
            row = rows.row_number(arms.among([name]))
            raise InputError(
                f'Arm {quoted([name])} in column "{spec.treatment}" (first in row {row}) {cause}. Correct it, or list '
                "it under `missing`; or, if it is a real arm, list every arm under `where`.",
                field="treatment",
                column=spec.treatment,
                row=row,
            )


def _columns_to_square(layout: Layout, values: Floats) -> Ints:
    numeric = np.flatnonzero(layout.shows == VALUE)
    if len(numeric) * PATIENTS_PER_SQUARE > len(values):
        return numeric[:0]
    raw = np.ascontiguousarray(values.T[layout.source[numeric]])
    inside = (raw > np.fmin.reduce(raw, axis=1)[:, None]) & (raw < np.fmax.reduce(raw, axis=1)[:, None])
    return np.asarray(numeric[inside.any(axis=1)])


def _summarise_arm(family: Family, outcome: Outcome, rows: Bools, left_out: int) -> ArmSummary:
    values = outcome.values[rows]
    events = None if (had_event := family.events(outcome)) is None else int(had_event[rows].sum())
    censored, competing, mean = None, None, float(values.mean())
    if outcome.follow_up is not None:
        follow_up, no_columns = outcome.follow_up.take(rows), np.empty((len(values), 0))
        censored = int(follow_up.hidden.sum())
        competing = int(((follow_up.status == COMPETING) & (follow_up.time <= follow_up.horizon)).sum())
        mean = float(np.mean(values * censoring_weights(follow_up, no_columns, fit_censoring(follow_up, no_columns))))
    return ArmSummary(
        patients=len(values), events=events, mean=mean, censored=censored, competing=competing, left_out=left_out
    )


def _warnings(summary: DataSummary, markers: list[Marker]) -> list[str]:
    warnings = []
    if summary.left_out_because["no_arm"]:
        warnings.append(f"Rows left out for having no arm: {summary.left_out_because['no_arm']}.")
    if summary.left_out_because["no_outcome"]:
        by_arm = ", ".join(f"{arm.left_out} on {name}" for name, arm in summary.arms.items())
        warnings.append(f"Rows left out for having no outcome: {by_arm}. This assumes that they are like the rest.")
    if gappy := [marker.name for marker in markers if marker.missing and not marker.gap_flag]:
        warnings.append(f"Gaps in {quoted(gappy)} take the trial's mean.")
    if flagged := [marker.name for marker in markers if marker.gap_flag]:
        warnings.append(
            f"The rule uses the fact of a gap in {quoted(flagged)}. That is sound only if the gaps arose before "
            "treatment, and will arise for the same reasons in new patients."
        )
    constant = [
        marker.name for marker in markers if len(set(marker.range if marker.type == "numeric" else marker.levels)) == 1
    ]
    if constant:
        warnings.append(f"Every patient has the same {quoted(constant)}, which so plays no part in the rule.")
    if (poor := summary.assignment.poor_overlap or 0) > 0.01:
        warnings.append(
            f"{poor:.0%} of patients had almost no chance of some arm. For such patients the rule is a guess."
        )
    limit = summary.assignment.balance_limit or 0.0
    if unbalanced := [row.column for row in summary.assignment.balance or () if row.weighted > limit]:
        warnings.append(f"After weighting, the arms still differ in {quoted(unbalanced)}.")
    return warnings
