"""The steps of reading a trial, in order. The first check that fails gives the refusal."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rxrule.cohort.cohort import Cohort, Design
from rxrule.cohort.design_columns import allocation_within, read_clusters, read_weights
from rxrule.cohort.encoding import lay_out
from rxrule.cohort.gaps import with_gap_flags
from rxrule.cohort.propensity import read_propensity
from rxrule.cohort.reading.columns import BaselineColumns, read_baseline
from rxrule.cohort.reading.description import data_warnings, summarise
from rxrule.cohort.reading.harm import read_harm
from rxrule.cohort.reading.horizon import check_competing, check_horizon, refuse_early_horizon
from rxrule.cohort.reading.result import Reading
from rxrule.cohort.reading.selection import Selection, select_patients
from rxrule.cohort.sampling import Sampling
from rxrule.cohort.summary import is_within_strata
from rxrule.errors import InputError
from rxrule.kernels.arrays import Floats
from rxrule.outcomes.scale import OutcomeScale
from rxrule.trial.cells import key, keys, quoted
from rxrule.trial.checks.dependence import refuse_dependent_rows
from rxrule.trial.checks.leaks import refuse_leaks, refuse_repeated_rows
from rxrule.trial.notes import notes_of
from rxrule.trial.simulated import warn_if_simulated
from rxrule.trial.spec import TreatmentSpec
from rxrule.trial.value_labels import with_labels
from rxrule.trial.words import value_in_words

NOTICED_STRATA = (
    'Allocation differs by "{}", so it was taken as `strata` and arms compared within it. If that column was recorded '
    "after treatment began, give the trial's allocation under `propensity` instead."
)


def read_cohort(table: pd.DataFrame, spec: TreatmentSpec) -> Reading:
    patients = select_patients(table, with_labels(spec, table))
    rows, spec, arm, observed = patients.rows, patients.spec, patients.arm, patients.observed
    refuse_dependent_rows(rows, spec, arm)
    _check_thresholds(patients)
    sampling = _read_sampling(patients)
    columns = read_baseline(patients)
    # Before the horizon and the randomisation are checked, since a leak upsets both and would be blamed on them.
    known = columns.as_read if observed.all() else columns.as_read[observed]
    refuse_leaks(rows.take(observed), spec, spec.baseline_columns(), known)
    if patients.outcome.follow_up is not None:
        follow_up = patients.outcome.follow_up.take(observed)
        refuse_early_horizon(follow_up, spec)
        layout, values = columns.baseline_layout, columns.values[observed]
        check_horizon(patients.family, follow_up, arm[observed], layout, values, spec.time)
        check_competing(follow_up, patients.arms, arm[observed], sampling.weight[observed], spec)
    cohort = _assemble(patients, columns, sampling)
    if not (spec.cluster or spec.independent):
        refuse_repeated_rows(rows, spec, columns.as_read, arm)

    markers = columns.markers
    summary = summarise(patients, cohort, markers)
    if any(marker.missing for marker in markers):
        markers = with_gap_flags(markers, columns.values[observed], arm[observed], summary)
        cohort = replace(cohort, design=replace(cohort.design, layout=lay_out(markers, spec.interactions)))
    about_harm: list[str] = []
    if spec.harm:
        cohort, summary.harm, about_harm = read_harm(patients, columns, cohort)
    id_column = spec.id or next(iter(rows.identifiers()), None)
    return Reading(
        cohort=cohort,
        rows=rows,
        markers=markers,
        summary=summary,
        warnings=[
            *warn_if_simulated(table),
            *notes_of(table).warnings,
            *patients.outcome.warnings,
            *about_harm,
            *columns.warnings,
            *map(NOTICED_STRATA.format, patients.noticed),
            *data_warnings(summary, markers),
        ],
        recorded=np.nan_to_num(patients.outcome.values) if cohort.follow_up is None else cohort.follow_up.time,
        ids=None if id_column is None else rows.cells(id_column, "id").astype(str),
        strata=patients.strata.labels if patients.strata else [],
        level=patients.outcome.level,
    )


def _check_thresholds(patients: Selection) -> None:
    spec, (control, *others) = patients.spec, patients.arms
    for name, number in spec.threshold.items() if isinstance(spec.threshold, dict) else ():
        if key(name) not in keys(others) and (number or key(name) != key(control)):
            message = f"`threshold` names {quoted([name])}, but the arms other than control are {quoted(others)}."
            raise InputError(message, field="threshold")
        if number != spec.threshold_of(name):
            raise InputError(f"`threshold` names {quoted([name])} twice. Name it once.", field="threshold")
    for number in spec.thresholds(patients.arms):
        patients.family.check_threshold(number)


def _read_sampling(patients: Selection) -> Sampling:
    rows, spec, arm = patients.rows, patients.spec, patients.arm
    return replace(
        Sampling.independent(len(arm)),
        cluster=read_clusters(rows, spec, patients.arms, arm),
        stratum=patients.strata.code if patients.strata else np.zeros(len(arm), np.int64),
        weight=read_weights(rows, spec),
    )


def _assemble(patients: Selection, columns: BaselineColumns, sampling: Sampling) -> Cohort:
    spec, outcome, observed = patients.spec, patients.outcome, patients.observed
    natural = np.nan_to_num(outcome.values)
    follow_up = None if outcome.follow_up is None else outcome.follow_up.ended_at_once(~observed)
    seen = observed if follow_up is None else ~follow_up.hidden
    design = _design(patients, columns, OutcomeScale.of(patients.family, natural[seen], spec))
    if is_within_strata(spec):
        propensity: Floats | None = allocation_within(sampling.stratum, patients.arm, sampling.weight)
    else:
        propensity = read_propensity(patients.rows, spec, patients.arms, patients.arm)
    exposure = outcome.exposure
    return Cohort(
        design=design,
        values=columns.values,
        arm=patients.arm,
        outcome=design.scale.standard(natural) * seen,
        sampling=sampling,
        follow_up=follow_up,
        propensity=propensity,
        observed=None if observed.all() else observed,
        # A patient with no outcome has no weight, so any exposure will do.
        exposure=None if exposure is None else np.where(observed, exposure, exposure[observed].mean()),
    )


def _design(patients: Selection, columns: BaselineColumns, scale: OutcomeScale) -> Design:
    spec, arms, family = patients.spec, patients.arms, patients.family
    return Design(
        arms=tuple(arms),
        scale=scale,
        cost=scale.cost(spec.thresholds(arms)),
        layout=columns.layout,
        baseline_layout=columns.baseline_layout,
        squared=columns.squared,
        estimate_propensity=spec.propensity == "estimate",
        arm_words=tuple(value_in_words(spec, spec.treatment, name) for name in arms),
        unit_words=family.stated_unit(spec),
        budget=spec.budget,
        harm_weight=spec.harm.weight / scale.unit if spec.harm else 0.0,
    )
