"""From a table and a spec to a Cohort. All that can be checked about the data is checked here."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rxrule.cohort.censoring import unadjusted_mean
from rxrule.cohort.cohort import Cohort, Design
from rxrule.cohort.design_columns import allocation_within, read_clusters, read_strata, read_weights
from rxrule.cohort.encoding import Layout, lay_out
from rxrule.cohort.gaps import with_gap_flags
from rxrule.cohort.horizon import check_competing, check_horizon
from rxrule.cohort.propensity import read_propensity
from rxrule.cohort.randomisation import undeclared_strata
from rxrule.cohort.sampling import Sampling
from rxrule.cohort.summary import ArmSummary, DataSummary, check_assignment, is_within_strata
from rxrule.errors import InputError
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.encoding import VALUE
from rxrule.outcomes.family import Family, Outcome
from rxrule.outcomes.follow_up import COMPETING
from rxrule.outcomes.registry import read_outcome
from rxrule.outcomes.scale import OutcomeScale
from rxrule.trial.baseline import Baseline, describe_baseline
from rxrule.trial.cells import key, keys, quoted, slip_of
from rxrule.trial.checks.dependence import refuse_dependent_rows
from rxrule.trial.checks.leaks import refuse_leaks, refuse_repeated_rows
from rxrule.trial.disclosure import FEWEST_PATIENTS
from rxrule.trial.markers import CategoricalMarker, Marker, marker_warnings, read_markers
from rxrule.trial.notes import notes_of
from rxrule.trial.rows import Labelled, Rows, select_rows
from rxrule.trial.simulated import warn_if_simulated
from rxrule.trial.spec import TreatmentSpec
from rxrule.trial.value_labels import with_labels
from rxrule.trial.words import value_in_words

MOST_ARMS = 12
# Among three or more labels, one this rare is more likely a typing slip than an arm.
STRAY_PATIENTS, STRAY_SHARE = (5, 30), 0.03
PATIENTS_PER_SQUARE = 10
# Up to this many declared strata each get a column in the models for adjustment.
MOST_STRATA_ADJUSTED_FOR = 30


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
    # The label of each of `cohort.sampling.stratum`, if the spec has strata.
    strata: list[str]
    # As `Outcome.level`.
    level: Ints | None

    @property
    def baseline(self) -> list[Baseline]:
        """Of the patients who have an outcome."""
        cohort = self.cohort
        rows = slice(None) if cohort.observed is None else cohort.observed
        return describe_baseline(self.markers, cohort.values[rows], cohort.arm[rows])

    @property
    def data_hash(self) -> str:
        cohort = self.cohort
        times = () if cohort.follow_up is None else (cohort.follow_up.time, cohort.follow_up.status)
        outcome = cohort.design.scale.natural(cohort.outcome)
        sampling = () if cohort.sampling.is_simple else (cohort.sampling.cluster, cohort.sampling.weight)
        observed = None if cohort.observed is None else 1 * cohort.observed
        design = cohort.propensity, *sampling, observed, cohort.exposure
        return hash_of_numbers(cohort.values, cohort.arm, outcome, *times, *design)


def read_cohort(table: pd.DataFrame, spec: TreatmentSpec) -> Reading:
    spec = with_labels(spec, table)
    selected = select_rows(table, spec)
    arms, any_arm = _read_arms(selected, spec)
    family, outcome = read_outcome(selected, spec)
    has_outcome = ~np.isnan(outcome.values)
    _check_arm_sizes(selected, spec, arms, any_arm, (any_arm >= 0) & has_outcome)
    if len(arms) > 2:
        _refuse_stray_arms(selected, spec, Labelled(any_arm, arms))
    # Patients with no outcome stay: they are part of the population that the others stand in for.
    kept = any_arm >= 0
    # Comparing the arms within strata is right whether or not it was needed, so there is nothing to ask.
    noticed = undeclared_strata(selected.take(kept), spec, any_arm[kept])
    spec = spec.model_copy(update={"strata": noticed}) if noticed else spec
    strata = read_strata(selected.take(kept), spec, arms, any_arm[kept]) if spec.strata else None
    if strata:
        kept[kept] = strata.comparable
    rows, arm, observed = selected.take(kept), any_arm[kept], has_outcome[kept]
    natural = np.nan_to_num(outcome.values[kept])
    follow_up = None if outcome.follow_up is None else outcome.follow_up.take(kept).ended_at_once(~observed)
    refuse_dependent_rows(rows, spec, arm)
    sampling = replace(
        Sampling.independent(len(arm)),
        cluster=read_clusters(rows, spec, arms, arm),
        stratum=strata.code if strata else np.zeros(len(arm), np.int64),
        weight=read_weights(rows, spec),
    )
    markers, values = read_markers(rows, spec.markers, spec)
    doubts = marker_warnings(markers, values)
    doubts += [
        f'Allocation differs by "{name}", so it was taken as `strata` and arms compared within it.' for name in noticed
    ]
    adjusters: list[Marker] = []
    if further := spec.baseline_columns()[len(markers) :]:
        adjusters, more_values = read_markers(rows, further, spec, "adjust_for")
        doubts += marker_warnings(adjusters, more_values)
        values = np.hstack([values, more_values])
    as_read = values
    if strata and not noticed and 1 < len(strata.labels) <= MOST_STRATA_ADJUSTED_FOR:
        adjusters.append(CategoricalMarker(name="the stratum", levels=strata.labels))
        values = np.column_stack([values, strata.code])
    layout = lay_out(markers, spec.interactions)
    baseline_layout = lay_out(markers + adjusters, spec.interactions) if adjusters else layout
    if follow_up is not None:
        check_horizon(family, follow_up.take(observed), arm[observed], baseline_layout, values[observed])
        check_competing(follow_up.take(observed), arm[observed], sampling.weight[observed], spec)
    seen = observed if follow_up is None else ~follow_up.hidden
    scale = OutcomeScale.of(family, natural[seen], spec)
    family.check_threshold(spec.threshold)
    refuse_leaks(rows.take(observed), spec, spec.baseline_columns(), as_read if observed.all() else as_read[observed])
    cost = scale.cost(spec.threshold, len(arms))
    squared = _columns_to_square(baseline_layout, values)
    words = tuple(value_in_words(spec, spec.treatment, name) for name in arms), family.stated_unit(spec)
    design = Design(tuple(arms), scale, cost, layout, baseline_layout, squared, spec.propensity == "estimate", *words)
    if is_within_strata(spec):
        propensity: Floats | None = allocation_within(sampling.stratum, arm, sampling.weight)
    else:
        propensity = read_propensity(rows, spec, arms, arm)
    utility = scale.standard(natural) * seen
    cohort = Cohort(design, values, arm, utility, sampling, follow_up, propensity, None if observed.all() else observed)
    if outcome.exposure is not None:
        # A patient with no outcome has no weight, so any exposure will do.
        exposure = outcome.exposure[kept]
        cohort = replace(cohort, exposure=np.where(observed, exposure, exposure[observed].mean()))
    if not (spec.cluster or spec.independent):
        refuse_repeated_rows(rows, spec, as_read, arm)

    summary = DataSummary(
        rows=selected.total,
        used=int(observed.sum()),
        left_out=selected.total - int(observed.sum()),
        left_out_because={
            "not_selected": selected.total - len(kept),
            "no_arm": int((any_arm < 0).sum()),
            "no_outcome": int((~observed).sum()),
            **({"no_comparison": int((~strata.comparable).sum())} if strata else {}),
        },
        arms={name: _summarise_arm(family, outcome, kept, cohort, k) for k, name in enumerate(arms)},
        outcome=scale,
        assignment=check_assignment(cohort, spec, markers),
    )
    if any(marker.missing for marker in markers):
        markers = with_gap_flags(markers, values[observed], arm[observed], summary)
        cohort = replace(cohort, design=replace(design, layout=lay_out(markers, spec.interactions)))
    warnings = [
        *warn_if_simulated(table),
        *notes_of(table).warnings,
        *outcome.warnings,
        *doubts,
        *_warnings(summary, markers),
    ]
    id_column = spec.id or next(iter(rows.identifiers()), None)
    ids = None if id_column is None else rows.cells(id_column, "id").astype(str)
    return Reading(
        cohort,
        rows,
        markers,
        summary,
        warnings,
        natural if follow_up is None else follow_up.time,
        ids,
        strata.labels if strata else [],
        None if outcome.level is None else outcome.level[kept],
    )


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
    counts, vouched_for = arms.counts(), keys([spec.control, *filter(None, spec.where.get(spec.treatment, ()))])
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


def _summarise_arm(family: Family, outcome: Outcome, kept: Bools, cohort: Cohort, arm: int) -> ArmSummary:
    """`outcome` has an entry for each selected row, of which the cohort holds those `kept`."""
    own = cohort.arm == arm
    rows, weight = np.flatnonzero(kept)[own & cohort.recorded], cohort.sampling.weight[own & cohort.recorded]
    values = outcome.values[rows]
    events = None if (had_event := family.events(outcome)) is None else int(had_event[rows].sum())
    if outcome.exposure is not None:
        weight = weight * outcome.exposure[rows]
    censored, competing, mean = None, None, float(np.average(values, weights=weight))
    if outcome.follow_up is not None:
        follow_up = outcome.follow_up.take(rows)
        censored, mean = int(follow_up.hidden.sum()), unadjusted_mean(follow_up, values, weight)
        competing = int(((follow_up.status == COMPETING) & (follow_up.time <= follow_up.horizon)).sum())
    clustered = cohort.sampling.units < cohort.size
    return ArmSummary(
        patients=len(rows),
        events=events,
        mean=mean,
        censored=censored,
        competing=competing,
        left_out=int(own.sum()) - len(rows),
        clusters=len(np.unique(cohort.sampling.cluster[own])) if clustered else None,
    )


def _warnings(summary: DataSummary, markers: list[Marker]) -> list[str]:
    warnings = []
    if summary.left_out_because["no_arm"]:
        warnings.append(f"Rows left out for having no arm: {summary.left_out_because['no_arm']}.")
    if summary.left_out_because["no_outcome"]:
        by_arm = ", ".join(f"{arm.left_out} on {name}" for name, arm in summary.arms.items())
        warnings.append(
            f"Patients with no outcome: {by_arm}. Others of their arm with like baseline values stand in for them, "
            "which assumes that they would have fared the same."
        )
    if alone := summary.left_out_because.get("no_comparison"):
        warnings.append(f"Patients left out because their stratum lacks an arm: {alone}.")
    if summary.assignment.suspect:
        warnings.append(
            f"{summary.assignment.statement} If the arms were not randomised, set `propensity` to `estimate`."
        )
    most_gaps = summary.used - FEWEST_PATIENTS
    if gappy := [marker.name for marker in markers if 0 < marker.missing <= most_gaps and not marker.gap_flag]:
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
