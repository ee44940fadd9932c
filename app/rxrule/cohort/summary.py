"""Who was analysed, who was left out, and how patients came to their arms."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import stdtr

from rxrule.cohort.cohort import Cohort, learn
from rxrule.cohort.design_columns import allocation_within
from rxrule.cohort.propensity import LEAST_CHANCE, poor_chance, refuse_poor_overlap
from rxrule.cohort.randomisation import column_that_predicts_arm, imbalance_in_standard_errors
from rxrule.cohort.support import Unsupported, find_unsupported
from rxrule.errors import InputError
from rxrule.kernels.arrays import Floats
from rxrule.outcomes.scale import OutcomeScale
from rxrule.trial.cells import arm_in_a_sentence
from rxrule.trial.markers import Marker
from rxrule.trial.spec import TreatmentSpec
from rxrule.trial.words import term_in_words

MOST_BALANCE_ROWS = 50
NOTABLE_GAP = 0.25
# A harm is a bad event.
HARM_SCALE = OutcomeScale(type="binary", offset=1.0, slope=-1.0, limits=(0, 1))
LeftOutBecause = Literal["not_selected", "no_arm", "no_outcome", "no_comparison"]


class ArmSummary(BaseModel):
    patients: int
    events: int | None = Field(description="With follow-up time, those by the horizon. Null for a continuous outcome.")
    mean: float = Field(description="The unadjusted mean outcome; with follow-up time, by Kaplan-Meier.")
    censored: int | None = Field(description="Censored before the horizon.")
    competing: int | None = Field(None, description="Competing events by the horizon. Null without follow-up time.")
    left_out: int = Field(description="Rows of this arm that have no outcome. Like patients stand in for them.")
    clusters: int | None = Field(None, description="The clusters with a row in this arm, if the spec has a `cluster`.")
    total_count: int | None = Field(None, description="For a count, its sum over these patients.")
    total_exposure: float | None = Field(None, description="The sum of their `exposure`, if the spec has one.")


class HarmInArm(BaseModel):
    known: int = Field(description="The patients for whom it is known whether they had the harm.")
    events: int


class Balance(BaseModel):
    """The largest gap between two arms' means, in standard deviations."""

    column: str
    unweighted: float
    weighted: float


class Assignment(BaseModel):
    source: Literal["assumed_randomised", "given", "estimated", "within_strata"]
    statement: str
    overlap: dict[str, list[float]] | None = Field(
        None, description="For each arm, the 0th, 5th, 50th, 95th and 100th percentiles of the chance of getting it."
    )
    poor_overlap: float | None = Field(None, description="The share of patients with almost no chance of some arm.")
    balance: list[Balance] | None = Field(None, description="The least balanced columns first.")
    balance_limit: float | None = Field(None, description="A weighted gap above this gets a warning.")
    unsupported: list[Unsupported] = Field([], description="The kinds of patient who almost never had an arm.")
    suspect: bool = Field(
        False, description="Whether arms taken to be randomised differ more than chance usually gives."
    )


class DataSummary(BaseModel):
    rows: int
    used: int
    left_out: int
    left_out_because: dict[LeftOutBecause, int]
    arms: dict[str, ArmSummary] = Field(description="Control first.")
    outcome: OutcomeScale
    assignment: Assignment
    harm: dict[str, HarmInArm] | None = Field(None, description="In each arm, if the spec has a `harm`.")


def check_assignment(cohort: Cohort, spec: TreatmentSpec, markers: list[Marker]) -> Assignment:
    """Refuse data in which the arms cannot fairly be compared, and describe the rest."""
    design, plain = cohort.design, replace(cohort, follow_up=None, observed=None)
    whole = learn(plain, nonlinear=False)
    baseline, names = whole.baseline(cohort), design.baseline_layout.names
    propensity = whole.propensity(cohort)
    if not design.estimate_propensity and (is_within_strata(spec) or (propensity == propensity[0]).all()):
        return _randomised(cohort, spec, baseline, whole.share)
    if design.estimate_propensity:
        # A group that only a step or a product sets apart is not cause to refuse: `unsupported` looks after it.
        coarse, propensity = np.empty((2, *propensity.shape))
        for training, held_out in cohort.sampling.folds(cohort.arm, 5, np.random.default_rng(spec.seed)):
            coarse[held_out] = learn(plain.take(training), nonlinear=False).propensity(plain.take(held_out))
            propensity[held_out] = learn(cohort.take(training)).propensity(plain.take(held_out))
    refuse_poor_overlap(coarse if design.estimate_propensity else propensity, whole.share, cohort.arm)
    weight = (
        cohort.sampling.weight / np.maximum(propensity, LEAST_CHANCE * whole.share)[np.arange(cohort.size), cohort.arm]
    )
    before, after = (_gaps(baseline[:, : len(names)], cohort, weights) for weights in (cohort.sampling.weight, weight))
    return Assignment(
        source="estimated" if design.estimate_propensity else "given",
        statement="The chance of each arm was estimated from the baseline columns. A confounder that is not among "
        "them biases every figure."
        if design.estimate_propensity
        else "Each patient's chance of each arm was given.",
        overlap=dict(zip(design.arms, np.percentile(propensity, [0, 5, 50, 95, 100], axis=0).T.tolist(), strict=True)),
        poor_overlap=poor_chance(propensity, whole.share).any(axis=1).mean(),
        unsupported=find_unsupported(markers, cohort.values, cohort.arm, design.arms),
        balance=[
            Balance(column=names[index], unweighted=before[index], weighted=after[index])
            for index in np.argsort(-after, kind="stable")[:MOST_BALANCE_ROWS]
        ],
        balance_limit=max(NOTABLE_GAP, _largest_gap_by_chance(len(names), cohort, weight)),
    )


def is_within_strata(spec: TreatmentSpec) -> bool:
    """Whether each stratum's own allocation is the chance of each arm: so, unless a column or a model gives it."""
    given = spec.propensity.values() if isinstance(spec.propensity, dict) else [spec.propensity]
    return bool(spec.strata) and not any(isinstance(source, str) for source in given)


def _randomised(cohort: Cohort, spec: TreatmentSpec, baseline: Floats, share: Floats) -> Assignment:
    design, sampling, names = cohort.design, cohort.sampling, cohort.design.baseline_layout.names
    shares = ", ".join(
        f"{part:.0%} on {arm_in_a_sentence(arm)}" for arm, part in zip(design.arm_words, share, strict=True)
    )
    within = f" within each of {sampling.stratum.max() + 1:,} strata" if spec.strata else ""
    # Giving the probability vouches for the randomisation, and is the way past a chance refusal.
    if spec.propensity is not None:
        statement = f"The chance of each arm was {f'taken{within}' if within else 'given'}: {shares}."
        return Assignment(source="within_strata" if within else "given", statement=statement)
    if (column := column_that_predicts_arm(baseline, cohort.arm, sampling)) is not None:
        name = [*names, *(names[index] for index in design.squared)][column]
        raise InputError(
            f'The baseline columns predict the arm ("{name}" most of all), so these data do not look randomised and a '
            "rule fitted to them would be confounded. Set `propensity` to `estimate` and list the confounders under "
            "`adjust_for`, or give each patient's probability as a column. If that column was measured after treatment "
            "began, remove it. If the trial really was randomised, name its `strata`, or its `cluster` if whole groups "
            "were; if it has neither, vouch for it by giving the allocation, such as 0.5.",
            field="propensity",
        )
    columns = baseline[:, : len(names)]
    scores = imbalance_in_standard_errors(columns, cohort.arm, sampling)
    worst = int(scores.argmax())
    weight = (
        sampling.weight
        / allocation_within(sampling.stratum, cohort.arm, sampling.weight)[np.arange(cohort.size), cohort.arm]
    )
    gap = float(_gaps(columns[:, [worst]], cohort, weight)[0])
    chance = 2 * stdtr(sampling.degrees_of_freedom, -scores[worst]) * len(names) * (len(design.arms) - 1)
    suspect = bool(chance < 0.05 and gap > NOTABLE_GAP)
    whole = f" of {sampling.units:,} clusters" if spec.cluster else ""
    meaning = "is more than chance usually gives" if suspect else "chance can explain. That cannot prove randomisation"
    return Assignment(
        source="within_strata" if within else "assumed_randomised",
        statement=f"Randomisation{whole} was assumed{within} ({shares}). The arms differ most clearly in "
        f"{term_in_words(spec, names[worst])}, by {gap:.2f} standard deviations, which {meaning}.",
        suspect=suspect,
    )


def _largest_gap_by_chance(columns: int, cohort: Cohort, weight: Floats) -> float:
    """Among many columns, the worst is about √(2 log p) standard errors out even under the true propensity."""
    variances = np.bincount(cohort.arm, weight**2) / np.bincount(cohort.arm, weight) ** 2
    return float(np.sqrt(2 * np.log(columns) * np.sort(variances)[-2:].sum()))


def _gaps(columns: Floats, cohort: Cohort, weight: Floats) -> Floats:
    by_arm = (cohort.arm == np.arange(len(cohort.design.arms))[:, None]) * weight
    return np.asarray(np.ptp(by_arm @ columns / by_arm.sum(axis=1, keepdims=True), axis=0))
