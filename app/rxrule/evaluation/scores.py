"""The matrix of doubly robust scores, patients by arms, on which every evaluation rests.

The mean of any choice of one score for each patient estimates the outcome of choosing so. Outcome type, censoring and
confounding change how the matrix is made and nothing else, and the method plays no part in it.
"""

from dataclasses import replace

import numpy as np

from rxrule.arrays import Floats
from rxrule.learners.outcome_model import fit_outcome_model
from rxrule.trial.cohort import Cohort, Preparation
from rxrule.trial.follow_up import augmented_outcome, fit_events, outlook
from rxrule.trial.trial import Trial


def held_out_scores(preparation: Preparation, training: Cohort, trial: Trial, held_out: Cohort) -> Floats:
    """Scores for `held_out` in the units of `Trial.outcome`, from models of `training` (as a Trial, `trial`) alone."""
    known, baseline = preparation.baseline(training), preparation.baseline(held_out)
    if training.follow_up is None or held_out.follow_up is None:
        scores, outcome = fit_outcome_model(replace(trial, markers=known)).predict(baseline), held_out.outcome
    else:
        scores, outcome = np.empty((held_out.size, trial.arms)), np.empty(held_out.size)
        for arm, censoring in enumerate(preparation.censoring):
            events = fit_events(training.follow_up.take(training.arm == arm), known[training.arm == arm])
            expected, own = outlook(held_out.follow_up, baseline, events), held_out.arm == arm
            scores[:, arm] = expected[:, 0]
            outcome[own] = augmented_outcome(held_out.follow_up.take(own), baseline[own], censoring, expected[own])
        scores, outcome = training.design.scale.standard(scores), training.design.scale.standard(outcome)
    received = np.arange(held_out.size), held_out.arm
    scores[received] += (outcome - scores[received]) / preparation.chance_of_own_arm(held_out)
    return scores
