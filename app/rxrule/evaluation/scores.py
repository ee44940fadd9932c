"""The matrix of doubly robust scores, patients by arms, on which every evaluation rests.

The mean of any choice of one score for each patient estimates the outcome of choosing so. Outcome type, censoring and
confounding change how the matrix is made and nothing else, and the method plays no part in it.
"""

from dataclasses import replace

from rxrule.cohort.cohort import Cohort, Preparation
from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.trial import Trial, doubly_robust
from rxrule.kernels.arrays import Floats


def held_out_scores(preparation: Preparation, training: Cohort, trial: Trial, held_out: Cohort) -> Floats:
    """Scores for `held_out` in the units of `Trial.outcome`, from models of `training` (as a Trial, `trial`) alone."""
    if held_out.follow_up is None:
        model = fit_outcome_model(replace(trial, markers=preparation.baseline(training)))
        expected, outcome = model.predict(preparation.baseline(held_out)), held_out.outcome
    else:
        expected, outcome = preparation.through_censoring(held_out, held_out.follow_up)
    return doubly_robust(expected, held_out.arm, outcome, preparation.inverse_chance(held_out))
