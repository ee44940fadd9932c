"""Describing a cohort: each arm's patients and outcomes, and what the user should be warned of."""

import numpy as np

from rxrule.cohort.censoring import unadjusted_mean
from rxrule.cohort.cohort import Cohort
from rxrule.cohort.reading.selection import Selection
from rxrule.cohort.summary import ArmSummary, DataSummary, check_assignment
from rxrule.outcomes.family import Family, Outcome
from rxrule.outcomes.follow_up import COMPETING
from rxrule.trial.cells import arm_in_a_sentence, quoted
from rxrule.trial.disclosure import FEWEST_PATIENTS
from rxrule.trial.markers import Marker


def summarise(patients: Selection, cohort: Cohort, markers: list[Marker]) -> DataSummary:
    used = int(cohort.recorded.sum())
    return DataSummary(
        rows=patients.rows.total,
        used=used,
        left_out=patients.rows.total - used,
        left_out_because={**patients.left_out, "no_outcome": cohort.size - used},
        arms={
            name: _summarise_arm(patients.family, patients.outcome, cohort, k) for k, name in enumerate(patients.arms)
        },
        outcome=cohort.design.scale,
        assignment=check_assignment(cohort, patients.spec, markers),
    )


def _summarise_arm(family: Family, outcome: Outcome, cohort: Cohort, arm: int) -> ArmSummary:
    own = cohort.arm == arm
    rows = np.flatnonzero(own & cohort.recorded)
    values, weight = outcome.values[rows], cohort.sampling.weight[rows]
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
        total_count=None if (counts := family.counts(outcome)) is None else round(counts[rows].sum()),
        total_exposure=None if outcome.exposure is None else float(outcome.exposure[rows].sum()),
    )


def data_warnings(summary: DataSummary, markers: list[Marker]) -> list[str]:
    warnings = []
    if summary.left_out_because["no_arm"]:
        warnings.append(f"Rows left out for having no arm: {summary.left_out_because['no_arm']}.")
    if summary.left_out_because["no_outcome"]:
        by_arm = ", ".join(f"{arm.left_out} on {arm_in_a_sentence(name)}" for name, arm in summary.arms.items())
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
