"""The `evaluation` block of a model, and how it is put together from out-of-sample predictions."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pydantic import Field

from rxrule.cohort.cohort import Preparation, learn
from rxrule.cohort.propensity import poor_chance
from rxrule.cohort.reading import Reading
from rxrule.cohort.support import members
from rxrule.cohort.trial import Trial
from rxrule.evaluation.bootstrap import Bootstrap
from rxrule.evaluation.contest import Contest
from rxrule.evaluation.cross_fit import Learner, OutOfSample, cross_fit_scores
from rxrule.evaluation.effects.effect import Effect, Effects
from rxrule.evaluation.effects.groups import Groups
from rxrule.evaluation.effects.next_trial import patients_needed
from rxrule.evaluation.effects.tables import ByRisk, SubgroupTable, by_risk, held_out_prognosis, subgroup_table
from rxrule.evaluation.importance import Importance
from rxrule.evaluation.in_words import InWords
from rxrule.evaluation.measures import Apparent
from rxrule.evaluation.policy import Policy, judge
from rxrule.evaluation.prediction.accuracy import accuracy
from rxrule.evaluation.prediction.results import Prediction
from rxrule.evaluation.ranking import Ranking, rank
from rxrule.evaluation.sensitivity import UnevenLoss
from rxrule.evaluation.strata import StratumLeftOut, leave_each_stratum_out
from rxrule.evaluation.survival_curves import SurvivalCurve, survival_curves
from rxrule.evaluation.weighing.results import (
    Budget,
    Harm,
    ThresholdPoint,
    Ties,
    decision_curve,
    harm_done,
    within_budget,
)
from rxrule.kernels.arrays import Ints
from rxrule.trial.spec import TreatmentSpec


class Evaluation(Policy):
    method: Literal["cross_fit", "bootstrap", "double_bootstrap", "none", "external"]
    folds: int | None = Field(None, description="Of the cross-fit. Null in format 1, where it was 5.")
    repeats: int | None = Field(None, description="Of the cross-fit. Null in format 1, where it was the spec's.")
    apparent: Apparent
    effect: dict[str, Effect] | None = Field(None, description="Each arm against control, for everyone.")
    subgroups: dict[str, SubgroupTable] | None = Field(
        None, description="For each column under the spec's `subgroups`."
    )
    by_risk: ByRisk | None = None
    patients_needed: int | None = Field(
        None,
        description="For an unproven rule that looks useful: the size of a trial that would confirm it, at 80% power.",
    )
    ranking: dict[str, Ranking] | None = Field(None, description="For each arm other than control.")
    prediction: Prediction | None = None
    importance: list[Importance] | None = None
    in_words: InWords | None = None
    survival: list[SurvivalCurve] | None = None
    strata: list[StratumLeftOut] | None = Field(
        None, description="With up to 20 strata: each large one left out in turn."
    )
    bootstrap: Bootstrap | None = None
    cut_off: float | None = Field(
        None, description="Under a `budget`: what a benefit, net of `threshold` and `harm`, must exceed; or a score."
    )
    budget: Budget | None = Field(None, description="Under a `budget`: the gain over random, and at other budgets.")
    ties: Ties | None = Field(None, description="Under a `budget`, if it runs out among many who gain alike.")
    harm: Harm | None = None
    decision_curve: list[ThresholdPoint] | None = Field(None, description="The rule's gain at other thresholds.")

    @property
    def lot(self) -> Ties | None:
        """The `ties`, if places are left and the evidence does not say to leave them."""
        if not (self.ties and self.ties.places_left) or self.verdict == "one_arm_for_all" or self.worse_than:
            return None
        # A rule that treats nobody cannot lead, so its being set aside says nothing against the treatment.
        treats_nobody = not any(share for arm, share in self.share.items() if arm != self.best_overall)
        return self.ties if self.basis == "rule" or (treats_nobody and self.large_enough) else None


def assess(
    reading: Reading,
    preparation: Preparation,
    contest: Contest,
    sample: OutOfSample,
    recommended: Ints,
    *,
    subgroups: Mapping[str, Groups],
    seed: int,
    learner: Learner | None = None,
    new_patients: bool = True,
) -> dict[str, Any]:
    """The fields of an Evaluation that are the same for a cross-fit, which has a `learner`, and for a second trial."""
    cohort, assignment = reading.cohort, reading.summary.assignment
    arms, choice = cohort.design.arms, sample.choice
    overlapping = np.asarray(~poor_chance(preparation.propensity(cohort), preparation.share).any(axis=1))
    for group in assignment.unsupported:
        overlapping &= ~members(group.conditions, reading.markers, cohort.values)
    observational = assignment.overlap is not None
    fields = dict(
        judge(cohort, contest, choice, recommended, overlapping, new_patients=new_patients, observational=observational)
    )
    if sample.refitted:
        fields |= {"folds": sample.folds, "repeats": len(sample.scores)}
    fields["ranking"] = {arms[arm]: rank(sample, arm, contest) for arm in range(1, len(arms))}
    fields["budget"] = within_budget(cohort.design, contest, sample.choices)
    fields["harm"] = harm_done(cohort.design, contest, choice)
    fields["decision_curve"] = decision_curve(cohort.design, contest, sample)
    fields["prediction"] = accuracy(cohort, preparation, sample)
    fields["strata"] = leave_each_stratum_out(cohort, reading.strata, learner, contest, choice)
    if fields["verdict"] != "rule_helps" and recommended.min() < recommended.max():
        fields["patients_needed"] = patients_needed(contest, choice, cohort.design.budget)
    inverse_chance = preparation.inverse_chance(cohort)
    prognosis = held_out_prognosis(cohort, seed)
    effects = Effects(cohort, contest.plain, inverse_chance, prognosis, overlapping)
    fields["effect"] = {arms[arm]: effects.of(arm) for arm in range(1, len(arms))}
    fields["subgroups"] = {name: subgroup_table(effects, groups) for name, groups in subgroups.items()} or None
    fields["by_risk"] = by_risk(effects)
    if cohort.follow_up is not None:
        usual_choice = np.argmax([(choice == arm).sum(axis=0) for arm in range(len(arms))], axis=0)
        weight = cohort.sampling.weight * inverse_chance
        fields["survival"] = survival_curves(cohort, cohort.follow_up, usual_choice, weight)
    return fields


def contest_of(
    reading: Reading, preparation: Preparation, trial: Trial, sample: OutOfSample, spec: TreatmentSpec
) -> Contest:
    cohort = reading.cohort
    loss = UnevenLoss.of(cohort, trial, preparation.chance_of_own_arm(cohort))
    contest = Contest.of(sample.scores, reading.summary, cohort.design.cost, cohort.sampling, loss)
    if spec.harm and cohort.harm and trial.harm:
        loss = UnevenLoss.of(cohort.harm, trial.harm, learn(cohort.harm).chance_of_own_arm(cohort.harm))
        scores = cross_fit_scores(cohort.harm, len(sample.scores), spec.seed)
        contest = contest.with_harm(scores, reading.summary, spec.harm.weight, loss)
    return replace(contest, small_folds=sample.folds if sample.from_one_fit else 0, rationed=bool(spec.budget))
