"""The patients before anything is learned from them, and what is learned to turn them into a Trial.

Resampling works on a Cohort, so that imputation, scaling, propensities and censoring are learned afresh each time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rxrule.cohort.censoring import augmented_outcome, censoring_weights, fit_censoring, fit_events, outlook
from rxrule.cohort.encoding import Layout, Scaling
from rxrule.cohort.hazards import Hazard
from rxrule.cohort.outcome_model import OutcomeModel
from rxrule.cohort.propensity import LEAST_CHANCE, fit_propensity, predict_propensity
from rxrule.cohort.sampling import Sampling
from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.outcomes.follow_up import FollowUp
from rxrule.outcomes.scale import OutcomeScale

# How far out, in standard deviations, a value can pull an adjustment model.
ADJUSTMENT_REACH = 5.0


@dataclass(frozen=True)
class Design:
    """What every resample of a cohort shares."""

    arms: tuple[str, ...]
    scale: OutcomeScale
    cost: Floats
    layout: Layout
    # The markers and `adjust_for`, and which of those columns also enter adjustment models squared.
    baseline_layout: Layout
    squared: Ints
    estimate_propensity: bool


@dataclass(frozen=True)
class Cohort:
    design: Design
    # Raw values of the markers, then of `adjust_for`.
    values: Floats
    arm: Ints
    outcome: Floats
    sampling: Sampling
    follow_up: FollowUp | None = None
    # Patients by arms, where the spec gives it.
    propensity: Floats | None = None

    @property
    def size(self) -> int:
        return len(self.arm)

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            values=self.values[rows],
            arm=self.arm[rows],
            outcome=self.outcome[rows],
            sampling=self.sampling.take(rows),
            follow_up=None if self.follow_up is None else self.follow_up.take(rows),
            propensity=None if self.propensity is None else self.propensity[rows],
        )


class AugmentedTrial(Trial):
    """Its outcomes stand in for censored ones: right on average, but of unequal variance and with no likelihood."""


@dataclass(frozen=True)
class Preparation:
    """All that is learned from the training rows before a method sees them. It applies to any rows."""

    design: Design
    scaling: Scaling
    baseline_scaling: Scaling
    share: Floats
    propensity_models: Sequence[OutcomeModel] = ()
    # For each arm.
    censoring: Sequence[Hazard] = ()
    events: Sequence[tuple[Hazard, Hazard]] = ()

    def markers(self, cohort: Cohort) -> Floats:
        return self.design.layout.encode(cohort.values, self.scaling)

    def baseline(self, cohort: Cohort) -> Floats:
        """The columns of the models for propensity, censoring and outcome adjustment."""
        columns = self.design.baseline_layout.encode(cohort.values, self.baseline_scaling)
        np.clip(columns, -ADJUSTMENT_REACH, ADJUSTMENT_REACH, out=columns)
        # Halving shrinks curvature harder than slope.
        return np.hstack([columns, (columns[:, self.design.squared] ** 2 - 1) / 2])

    def propensity(self, cohort: Cohort) -> Floats:
        if self.propensity_models:
            return predict_propensity(self.propensity_models, self.baseline(cohort))
        if cohort.propensity is not None:
            return cohort.propensity
        return np.broadcast_to(self.share, (cohort.size, len(self.share)))

    def chance_of_own_arm(self, cohort: Cohort) -> Floats:
        chance = self.propensity(cohort)[np.arange(cohort.size), cohort.arm]
        return np.maximum(chance, LEAST_CHANCE * self.share[cohort.arm])

    def through_censoring(self, cohort: Cohort, follow_up: FollowUp) -> tuple[Floats, Floats]:
        """The outcome expected at baseline under each arm, and each patient's doubly robust outcome on their own."""
        baseline, scale = self.baseline(cohort), self.design.scale
        at_baseline, outcome = np.empty((cohort.size, len(self.share))), np.empty(cohort.size)
        for arm, (censoring, events) in enumerate(zip(self.censoring, self.events, strict=True)):
            expected, own = outlook(follow_up, baseline, events), cohort.arm == arm
            at_baseline[:, arm] = expected[:, 0]
            outcome[own] = augmented_outcome(follow_up.take(own), baseline[own], censoring, expected[own])
        return scale.standard(at_baseline), scale.standard(outcome)

    def trial(self, cohort: Cohort) -> Trial:
        """The rows as a method sees them, weighted by one over their chance of their arm and of staying uncensored."""
        scale, follow_up, outcome = self.design.scale, cohort.follow_up, cohort.outcome
        weight, kind = self.share[cohort.arm] / self.chance_of_own_arm(cohort), Trial
        if follow_up is not None and not scale.family.imputes_censored:
            baseline = self.baseline(cohort)
            for arm, censoring in enumerate(self.censoring):
                rows = cohort.arm == arm
                weight[rows] *= censoring_weights(follow_up.take(rows), baseline[rows], censoring)
        elif follow_up is not None:
            outcome, kind = self.through_censoring(cohort, follow_up)[1], AugmentedTrial
        return kind(
            markers=self.markers(cohort),
            columns=self.design.layout.columns(self.scaling),
            arm=cohort.arm,
            outcome=_on_grid(outcome),
            link=scale.family.link,
            adjustment=weight,
            share=self.share,
            cost=_on_grid(self.design.cost),
            sampling=cohort.sampling,
            origin=scale.family.origin(scale.offset, scale.slope),
            unit=scale.unit,
            direction=float(np.sign(scale.slope)),
            labels=self.design.arms,
        )


def _on_grid(amounts: Floats) -> Floats:
    """Boosting magnifies the last digits, which depend on the outcome's units. So they are dropped."""
    return np.round(amounts * 2.0**32) / 2.0**32


def learn(cohort: Cohort) -> Preparation:
    design, arms = cohort.design, len(cohort.design.arms)
    scaling = design.layout.learn(cohort.values)
    same_columns = design.baseline_layout is design.layout
    baseline_scaling = scaling if same_columns else design.baseline_layout.learn(cohort.values)
    share = np.bincount(cohort.arm, minlength=arms) / cohort.size
    if cohort.propensity is not None and (cohort.propensity == cohort.propensity[0]).all():
        share = cohort.propensity[0]
    plain = Preparation(design, scaling, baseline_scaling, share)
    if cohort.follow_up is None and not design.estimate_propensity:
        return plain
    baseline = plain.baseline(cohort)
    models = fit_propensity(baseline, cohort.arm, arms) if design.estimate_propensity else []
    censoring, events = [], []
    if cohort.follow_up is not None:
        for rows in (cohort.arm == arm for arm in range(arms)):
            censoring.append(fit_censoring(cohort.follow_up.take(rows), baseline[rows]))
            events.append(fit_events(cohort.follow_up.take(rows), baseline[rows]))
    return replace(plain, propensity_models=models, censoring=censoring, events=events)
