"""The matrix of doubly robust scores, patients by arms, on which every evaluation rests.

The mean of any choice of one score for each patient estimates the outcome of choosing so. Outcome type, censoring and
confounding change how the matrix is made and nothing else, and the method plays no part in it.
"""

from dataclasses import replace

import numpy as np

from rxrule.cohort.cohort import Cohort, Preparation
from rxrule.cohort.exposure import exposure_weights
from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.trial import Trial, doubly_robust
from rxrule.kernels.arrays import Floats


def held_out_scores(preparation: Preparation, training: Cohort, trial: Trial, held_out: Cohort) -> Floats:
    """Scores for `held_out` in the units of `Trial.outcome`, from models of `training` (as a Trial, `trial`) alone."""
    if held_out.follow_up is None:
        trial, baseline = replace(trial, markers=preparation.baseline(training)), preparation.baseline(held_out)
        expected, outcome = fit_outcome_model(trial).predict(baseline), held_out.outcome
        if held_out.exposure is not None:
            own = expected[np.arange(held_out.size), held_out.arm]
            outcome = own + (outcome - own) * exposure_weights(trial, baseline, held_out.arm, held_out.exposure)
    else:
        expected, outcome = preparation.through_censoring(held_out, held_out.follow_up)
    return doubly_robust(expected, held_out.arm, outcome, preparation.inverse_chance(held_out))
