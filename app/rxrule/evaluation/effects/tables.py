"""Effects in the subgroups that were named in advance, and in quarters of baseline risk."""

from dataclasses import replace

import numpy as np
from pydantic import Field
from scipy.special import fdtrc

from rxrule.cohort.cohort import Cohort, learn
from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.sampling import Sampling
from rxrule.evaluation.cross_fit import folds_of, standing
from rxrule.evaluation.effects.effect import Effect, Effects
from rxrule.evaluation.effects.groups import Groups
from rxrule.evaluation.estimates import FEWEST_IN_GROUP, Result
from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.threads import in_threads, threads_for

QUARTERS = 4
UNKNOWN = "unknown"


class Subgroup(Result):
    label: str
    patients: int
    effect: dict[str, Effect] | None = Field(description="For each arm but control. Null if an arm has too few.")


class SubgroupTable(Result):
    groups: list[Subgroup]
    interaction_p: float | None = Field(
        description="Against the same `difference` in every group. Not adjusted for multiplicity."
    )
    ratio_interaction_p: float | None = Field(description="Against the same `ratio` in every group.")


class RiskGroup(Result):
    patients: int
    risk: float = Field(description="The mean of the group's predicted outcomes, blind to arm, on the outcome's scale.")
    effect: dict[str, Effect] | None


class ByRisk(Result):
    groups: list[RiskGroup] = Field(description="Quarters of held-out baseline risk, from the lowest.")
    trend_p: float | None = Field(description="Two-sided, against a `difference` that does not change with risk.")


def held_out_prognosis(cohort: Cohort, seed: int) -> Floats:
    """Each patient's expected outcome from a ridge model that sees neither them nor anyone's arm. Costs five fits.

    The PATH statement (Kent et al. 2020) asks for blindness: a model of the control arm alone would overfit that arm,
    and so invent a trend in benefit.
    """
    prognosis = np.empty(cohort.size)

    def predict(fold: tuple[int, Ints, Ints]) -> None:
        training, held_out = cohort.take(fold[1]), cohort.take(fold[2])
        preparation = learn(training)
        trial = preparation.trial(training)
        blind = replace(trial.blind(), markers=preparation.baseline(training))
        prognosis[fold[2]] = fit_outcome_model(blind).predict(preparation.baseline(held_out))[:, 0]

    cells = cohort.values.size
    list(in_threads(predict, folds_of(cohort, 1, seed), threads_for(cells), cells=cells))
    return prognosis


def subgroup_table(effects: Effects, groups: Groups) -> SubgroupTable:
    """Patients with a gap are shown, but take no part in the tests."""
    members = {code: np.flatnonzero(groups.code == code) for code in (*range(len(groups.labels)), -1)}
    within = {code: _among(effects, own) for code, own in members.items() if len(own)}
    rows = [
        Subgroup(label=[*groups.labels, UNKNOWN][code], patients=len(members[code]), effect=_by_arm(among))
        for code, among in within.items()
    ]
    tested = {code: among for code, among in within.items() if code >= 0 and among}
    patients, arms = [members[code] for code in tested], range(1, len(effects.cohort.design.arms))
    differences: list[list[Floats | None]] = [
        [among.contest.gain_terms(arm, 0).mean(axis=0) for arm in arms] for among in tested.values()
    ]
    has_ratio = "ratio" in effects.cohort.design.scale.family.effect_scales
    ratios = [[among.log_ratio(arm, "ratio") for arm in arms] for among in tested.values() if has_ratio]
    return SubgroupTable(
        groups=rows,
        interaction_p=_interaction_p(differences, patients, effects.cohort.sampling),
        ratio_interaction_p=_interaction_p(ratios, patients, effects.cohort.sampling),
    )


def by_risk(effects: Effects) -> ByRisk:
    cohort, sampling = effects.cohort, effects.cohort.sampling
    risk = cohort.design.scale.natural(effects.prognosis)
    below, through = standing(np.column_stack([0 * risk, risk / cohort.design.scale.unit]), sampling.weight)
    place = (below + through)[:, 0] / 2
    members = (np.flatnonzero((place * QUARTERS).astype(int) == quarter) for quarter in range(QUARTERS))
    groups = [
        RiskGroup(patients=len(own), risk=sampling.take(own).mean(risk[own]), effect=_by_arm(_among(effects, own)))
        for own in members
        if len(own)
    ]
    scores = effects.contest.scores.mean(axis=0).T
    benefit = scores[1:] - scores[0]
    # The covariance of each arm's benefit with the rank of risk. Ranks keep a few extreme risks from deciding it.
    terms = (benefit - sampling.mean(benefit)[:, None]) * (place - sampling.mean(place))
    trend_p = _wald_p(sampling.mean(terms), sampling.covariance_of_means(terms), sampling.degrees_of_freedom)
    return ByRisk(groups=groups, trend_p=trend_p)


def _among(effects: Effects, rows: Ints) -> Effects | None:
    """None if an arm has too few outcomes there, or has them from one cluster, whose own luck cannot be told apart."""
    cohort = effects.cohort
    for arm in range(len(cohort.design.arms)):
        clusters = cohort.sampling.cluster[rows[(cohort.arm[rows] == arm) & cohort.seen[rows]]]
        if len(clusters) < FEWEST_IN_GROUP or not np.ptp(clusters):
            return None
    return effects.among(rows)


def _by_arm(effects: Effects | None) -> dict[str, Effect] | None:
    if effects is None:
        return None
    return {name: effects.of(arm) for arm, name in enumerate(effects.cohort.design.arms) if arm}


def _interaction_p(terms: list[list[Floats | None]], members: list[Ints], sampling: Sampling) -> float | None:
    """Wald's test that each arm's mean term is the same in every group. `terms` are by group, then by arm."""
    if len(terms) < 2 or any(own is None for group in terms for own in group):
        return None
    means = np.array([sampling.take(rows).mean(np.array(group)) for group, rows in zip(terms, members, strict=True)])
    influence = np.zeros((*means.shape, len(sampling.weight)))
    for place, (group, rows) in enumerate(zip(terms, members, strict=True)):
        # The jackknife's factor, for a mean of this group alone.
        units = sampling.take(rows).units
        scale = sampling.weight.sum() / sampling.weight[rows].sum() * np.sqrt(units / (units - 1))
        influence[place][:, rows] = (np.array(group) - means[place][:, None]) * scale
    covariance = sampling.covariance_of_means((influence[1:] - influence[0]).reshape(-1, influence.shape[2]))
    # As in Welch's test, the smallest groups decide how well the variances are known.
    degrees = len(members) / np.mean([1 / sampling.take(rows).degrees_of_freedom for rows in members])
    return _wald_p((means[1:] - means[0]).ravel(), covariance, min(float(degrees), sampling.degrees_of_freedom))


def _wald_p(estimates: Floats, covariance: Floats, degrees: float) -> float | None:
    """By Hotelling's F, which allows for a covariance that was estimated on `degrees` of freedom."""
    rank = int(np.linalg.matrix_rank(covariance, hermitian=True))
    if rank == 0 or degrees < rank:
        return None
    statistic = estimates @ np.linalg.pinv(covariance, hermitian=True) @ estimates
    return float(fdtrc(rank, degrees - rank + 1, statistic * (degrees - rank + 1) / (degrees * rank)))
