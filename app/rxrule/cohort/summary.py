"""Who was analysed, who was left out, and how patients came to their arms."""

from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import BaseModel, Field

from rxrule.cohort.cohort import Cohort, learn
from rxrule.cohort.propensity import LEAST_CHANCE, column_that_predicts_arm, share_without_overlap
from rxrule.errors import InputError
from rxrule.kernels.arrays import Floats
from rxrule.outcomes.scale import OutcomeScale

MOST_BALANCE_ROWS = 50
NOTABLE_GAP = 0.25


class ArmSummary(BaseModel):
    patients: int
    events: int | None = Field(description="With follow-up time, those by the horizon. Null for a continuous outcome.")
    mean: float = Field(description="The unadjusted mean outcome; with follow-up time, by Kaplan-Meier.")
    censored: int | None = Field(description="Censored before the horizon.")
    competing: int | None = Field(None, description="Competing events by the horizon. Null without follow-up time.")
    left_out: int = Field(description="Rows of this arm that have no outcome.")


class Balance(BaseModel):
    """The largest gap between two arms' means, in standard deviations."""

    column: str
    unweighted: float
    weighted: float


class Assignment(BaseModel):
    source: Literal["assumed_randomised", "given", "estimated"]
    statement: str
    overlap: dict[str, list[float]] | None = Field(
        None, description="For each arm, the 0th, 5th, 50th, 95th and 100th percentiles of the chance of getting it."
    )
    poor_overlap: float | None = Field(None, description="The share of patients with almost no chance of some arm.")
    balance: list[Balance] | None = Field(None, description="The least balanced columns first.")
    balance_limit: float | None = Field(None, description="A weighted gap above this gets a warning.")


class DataSummary(BaseModel):
    rows: int
    used: int
    left_out: int
    left_out_because: dict[Literal["not_selected", "no_arm", "no_outcome"], int]
    arms: dict[str, ArmSummary] = Field(description="Control first.")
    outcome: OutcomeScale
    assignment: Assignment


def check_assignment(cohort: Cohort, seed: int) -> Assignment:
    """Refuse data in which the arms cannot fairly be compared, and describe the rest."""
    design, plain = cohort.design, replace(cohort, follow_up=None)
    whole = learn(plain)
    baseline, names = whole.baseline(cohort), design.baseline_layout.names
    propensity = whole.propensity(cohort)
    if not design.estimate_propensity and (propensity == propensity[0]).all():
        # Giving the probability vouches for the randomisation, and is the way past a chance refusal.
        assumed = cohort.propensity is None
        column = column_that_predicts_arm(baseline, cohort.arm, len(design.arms)) if assumed else None
        if column is not None:
            name = [*names, *(names[index] for index in design.squared)][column]
            raise InputError(
                f'The baseline columns predict the arm ("{name}" most of all), so these data do not look randomised '
                "and a rule fitted to them would be confounded. Set `propensity` to `estimate` and list the "
                "confounders under `adjust_for`, or give each patient's probability as a column. If that column was "
                "measured after treatment began, remove it. If the trial really was randomised, `estimate` also "
                "corrects for uneven drop-out; to vouch for it instead, give the allocation, such as 0.5.",
                field="propensity",
            )
        shares = ", ".join(f"{arm} {share:.0%}" for arm, share in zip(design.arms, whole.share, strict=True))
        if assumed:
            statement = f"Randomisation was assumed ({shares}). The baseline columns agree, but cannot prove it."
            return Assignment(source="assumed_randomised", statement=statement)
        return Assignment(source="given", statement=f"The chance of each arm was given: {shares}.")
    if design.estimate_propensity:
        propensity = np.empty_like(propensity)
        for training, held_out in cohort.sampling.folds(cohort.arm, 5, np.random.default_rng(seed)):
            propensity[held_out] = learn(plain.take(training)).propensity(plain.take(held_out))
    weight = 1 / np.maximum(propensity, LEAST_CHANCE * whole.share)[np.arange(cohort.size), cohort.arm]
    before, after = (_gaps(baseline[:, : len(names)], cohort, weights) for weights in (np.ones(cohort.size), weight))
    return Assignment(
        source="estimated" if design.estimate_propensity else "given",
        statement="The chance of each arm was estimated from the baseline columns. A confounder that is not among "
        "them biases every figure."
        if design.estimate_propensity
        else "Each patient's chance of each arm was given.",
        overlap=dict(zip(design.arms, np.percentile(propensity, [0, 5, 50, 95, 100], axis=0).T.tolist(), strict=True)),
        poor_overlap=share_without_overlap(propensity, whole.share, cohort.arm),
        balance=[
            Balance(column=names[index], unweighted=before[index], weighted=after[index])
            for index in np.argsort(-after, kind="stable")[:MOST_BALANCE_ROWS]
        ],
        balance_limit=max(NOTABLE_GAP, _largest_gap_by_chance(len(names), cohort, weight)),
    )


def _largest_gap_by_chance(columns: int, cohort: Cohort, weight: Floats) -> float:
    """Among many columns, the worst is about √(2 log p) standard errors out even under the true propensity."""
    variances = np.bincount(cohort.arm, weight**2) / np.bincount(cohort.arm, weight) ** 2
    return float(np.sqrt(2 * np.log(columns) * np.sort(variances)[-2:].sum()))


def _gaps(columns: Floats, cohort: Cohort, weight: Floats) -> Floats:
    by_arm = (cohort.arm == np.arange(len(cohort.design.arms))[:, None]) * weight
    return np.asarray(np.ptp(by_arm @ columns / by_arm.sum(axis=1, keepdims=True), axis=0))
