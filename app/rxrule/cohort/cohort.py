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
from rxrule.cohort.nonlinear import NonlinearTerms
from rxrule.cohort.outcome_model import OutcomeModel
from rxrule.cohort.propensity import LEAST_CHANCE, fit_chance, fit_propensity, predict_propensity
from rxrule.cohort.sampling import Sampling
from rxrule.cohort.trial import Timing, Trial
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.outcomes.follow_up import COMPETING, FollowUp
from rxrule.outcomes.scale import OutcomeScale

# How far out, in standard deviations, a value can pull an adjustment model.
ADJUSTMENT_REACH = 5.0
# So that no patient stands in for more than 20 who have no outcome.
LEAST_CHANCE_OF_STAYING = 0.05
# If more of the patients than this have their event at one time, the times are too coarse for a model of the hazard.
MOST_TIED = 0.15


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
    # For the statement: the arms as the dictionary calls them, and the unit of a gain, if it has one.
    arm_words: tuple[str, ...]
    unit_words: str | None
    # As in `Trial`.
    budget: float | None = None
    harm_weight: float = 0.0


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
    # Who has an outcome, if any patient lacks one. The others' `outcome` is 0, and their follow-up ends at once.
    observed: Bools | None = None
    # As `Trial.exposure`.
    exposure: Floats | None = None
    # The same patients, with the spec's `harm` as their outcome.
    harm: Cohort | None = None

    @property
    def size(self) -> int:
        return len(self.arm)

    @property
    def recorded(self) -> Bools:
        return np.ones(self.size, bool) if self.observed is None else self.observed

    @property
    def seen(self) -> Bools:
        """Whose outcome is neither missing nor hidden by censoring."""
        return self.recorded if self.follow_up is None else ~self.follow_up.hidden

    def take(self, rows: Ints) -> Self:
        return replace(
            self,
            values=self.values[rows],
            arm=self.arm[rows],
            outcome=self.outcome[rows],
            sampling=self.sampling.take(rows),
            follow_up=None if self.follow_up is None else self.follow_up.take(rows),
            propensity=None if self.propensity is None else self.propensity[rows],
            observed=None if self.observed is None else self.observed[rows],
            exposure=None if self.exposure is None else self.exposure[rows],
            harm=self.harm and self.harm.take(rows),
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
    nonlinear: NonlinearTerms | None = None
    # The chance of having an outcome, under each arm.
    staying: OutcomeModel | None = None
    # For each arm.
    censoring: Sequence[Hazard] = ()
    events: Sequence[tuple[Hazard, Hazard]] = ()

    def markers(self, cohort: Cohort) -> Floats:
        return self.design.layout.encode(cohort.values, self.scaling)

    def baseline(self, cohort: Cohort) -> Floats:
        """The columns of the models for propensity, censoring and outcome adjustment."""
        layout, squared = self.design.baseline_layout, self.design.squared
        whole = layout.encode(cohort.values, self.baseline_scaling, spare=len(squared))
        columns = whole[:, : layout.width]
        np.clip(columns, -ADJUSTMENT_REACH, ADJUSTMENT_REACH, out=columns)
        # Halving shrinks curvature harder than slope.
        whole[:, layout.width :] = (columns[:, squared] ** 2 - 1) / 2
        return np.hstack([whole, self.nonlinear.of(columns)]) if self.nonlinear else whole

    def propensity(self, cohort: Cohort) -> Floats:
        if self.propensity_models:
            return predict_propensity(self.propensity_models, self.baseline(cohort))
        if cohort.propensity is not None:
            return cohort.propensity
        return np.broadcast_to(self.share, (cohort.size, len(self.share)))

    def chance_of_own_arm(self, cohort: Cohort) -> Floats:
        chance = self.propensity(cohort)[np.arange(cohort.size), cohort.arm]
        return np.maximum(chance, LEAST_CHANCE * self.share[cohort.arm])

    def inverse_chance(self, cohort: Cohort, numerator: Floats | float = 1.0) -> Floats:
        """`numerator` over the chance of getting the arm and of then having an outcome; 0 for those with none."""
        chance = self.chance_of_own_arm(cohort)
        if self.staying is not None:
            staying = self.staying.predict(self.baseline(cohort))[np.arange(cohort.size), cohort.arm]
            chance = chance * np.maximum(staying, LEAST_CHANCE_OF_STAYING)
        return cohort.recorded * numerator / chance

    def through_censoring(self, cohort: Cohort, follow_up: FollowUp) -> tuple[Floats, Floats]:
        """The outcome expected at baseline under each arm, and each patient's doubly robust outcome on their own."""
        baseline, scale = self.baseline(cohort), self.design.scale
        at_baseline, outcome = np.empty((cohort.size, len(self.share))), np.empty(cohort.size)
        for arm, (censoring, events) in enumerate(zip(self.censoring, self.events, strict=True)):
            expected, own = outlook(follow_up, baseline, events), cohort.arm == arm
            at_baseline[:, arm] = expected[:, 0]
            outcome[own] = augmented_outcome(follow_up.take(own), baseline[own], censoring, expected[own])
        return scale.standard(at_baseline), scale.standard(outcome)

    def weight_of_seen(self, cohort: Cohort) -> Floats:
        """Makes the patients whose outcome is seen stand for all, as if they had been randomised; 0 for the others."""
        weight = self.inverse_chance(cohort, self.share[cohort.arm])
        if cohort.follow_up is not None:
            baseline = self.baseline(cohort)
            for arm, censoring in enumerate(self.censoring):
                rows = cohort.arm == arm
                weight[rows] *= censoring_weights(cohort.follow_up.take(rows), baseline[rows], censoring)
        return weight

    def trial(self, cohort: Cohort) -> Trial:
        """The rows as a method sees them, weighted by one over their chance of their arm and of being seen."""
        scale, follow_up, outcome = self.design.scale, cohort.follow_up, cohort.outcome
        if follow_up is None or not scale.family.imputes_censored:
            weight, kind = self.weight_of_seen(cohort), Trial
        else:
            weight = self.inverse_chance(cohort, self.share[cohort.arm])
            outcome, kind = self.through_censoring(cohort, follow_up)[1], AugmentedTrial
        return kind(
            markers=self.markers(cohort),
            columns=self.design.layout.columns(self.scaling),
            arm=cohort.arm,
            outcome=_on_grid(outcome),
            link=scale.link,
            adjustment=weight,
            share=self.share,
            cost=_on_grid(self.design.cost),
            sampling=cohort.sampling,
            origin=scale.family.origin(scale.offset, scale.slope),
            unit=scale.unit,
            direction=float(np.sign(scale.slope)),
            labels=self.design.arms,
            exposure=cohort.exposure,
            adjusters=self._adjusters(cohort),
            timing=None if follow_up is None else self._timing(cohort, follow_up),
            harm=None if cohort.harm is None else learn(cohort.harm).trial(cohort.harm),
            harm_weight=self.design.harm_weight,
            budget=self.design.budget,
        )

    def _adjusters(self, cohort: Cohort) -> Floats | None:
        layout, markers = self.design.baseline_layout, self.design.layout.source.max(initial=-1) + 1
        if not len(own := np.flatnonzero(layout.source >= markers)):
            return None
        squares = layout.width + np.flatnonzero(np.isin(self.design.squared, own))
        return self.baseline(cohort)[:, np.append(own, squares)]

    def _timing(self, cohort: Cohort, follow_up: FollowUp) -> Timing | None:
        """None where one hazard would not give the risk: with competing events, or times from only a few visits."""
        if follow_up.restricted_mean or (follow_up.status[follow_up.time <= follow_up.horizon] == COMPETING).any():
            return None
        time = _on_grid(np.minimum(follow_up.time / follow_up.horizon, 1.0))
        if np.unique(time[follow_up.had_event], return_counts=True)[1].max(initial=0) > MOST_TIED * cohort.size:
            return None
        return Timing(time, follow_up.had_event, self.inverse_chance(cohort, self.share[cohort.arm]))


def _on_grid(amounts: Floats) -> Floats:
    """Boosting magnifies the last digits, which depend on the outcome's units. So they are dropped."""
    return np.round(amounts * 2.0**32) / 2.0**32


def learn(cohort: Cohort, *, nonlinear: bool = True) -> Preparation:
    """Without `nonlinear`, no steps or products are looked for in observational data."""
    design, arms, weight = cohort.design, len(cohort.design.arms), cohort.sampling.weight
    scaling = design.layout.learn(cohort.values, weight)
    same_columns = design.baseline_layout is design.layout
    baseline_scaling = scaling if same_columns else design.baseline_layout.learn(cohort.values, weight)
    share = np.bincount(cohort.arm, weight, arms) / weight.sum()
    if cohort.propensity is not None and (cohort.propensity == cohort.propensity[0]).all():
        share = cohort.propensity[0]
    learned = Preparation(design, scaling, baseline_scaling, share)
    if cohort.follow_up is None and cohort.observed is None and not design.estimate_propensity:
        return learned
    baseline = learned.baseline(cohort)
    if design.estimate_propensity:
        if nonlinear:
            simple = len(design.baseline_layout.source)
            terms = NonlinearTerms.select(baseline, simple, cohort.arm, cohort.outcome, cohort.seen)
            learned, baseline = replace(learned, nonlinear=terms), np.hstack([baseline, terms.of(baseline)])
        learned = replace(learned, propensity_models=fit_propensity(baseline, cohort.arm, arms, cohort.sampling))
    if not cohort.recorded.all():
        learned = replace(learned, staying=fit_chance(baseline, cohort.recorded, cohort.arm, cohort.sampling))
    if cohort.follow_up is None:
        return learned
    by_arm = [(cohort.arm == arm) & cohort.recorded for arm in range(arms)]
    parts = [(cohort.follow_up.take(rows), baseline[rows], weight[rows]) for rows in by_arm]
    return replace(
        learned, censoring=[fit_censoring(*part) for part in parts], events=[fit_events(*part) for part in parts]
    )
