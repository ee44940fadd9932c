"""The matrix of doubly robust scores, patients by arms, on which every evaluation rests.

The mean of any choice of one score for each patient estimates the outcome of choosing so. Outcome type, censoring and
confounding change how the matrix is made and nothing else.
"""

from dataclasses import replace

import numpy as np

from rxrule.cohort.cohort import Cohort, Preparation
from rxrule.cohort.exposure import exposure_weights
from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.trial import Trial, doubly_robust
from rxrule.kernels.arrays import Floats


def held_out_scores(
    preparation: Preparation, training: Cohort, trial: Trial, held_out: Cohort, expected: Floats | None = None
) -> Floats:
    """Scores for `held_out` in the units of `Trial.outcome`, from models of `training` (as a Trial, `trial`) alone.

    `expected` takes the place of the ridge outcome model. It too must not have seen these patients' outcomes.
    """
    if held_out.follow_up is None:
        trial, baseline = replace(trial, markers=preparation.baseline(training)), preparation.baseline(held_out)
        outcome = held_out.outcome
        if expected is None:
            expected = fit_outcome_model(trial).predict(baseline)
        if held_out.exposure is not None:
            own = expected[np.arange(held_out.size), held_out.arm]
            outcome = own + (outcome - own) * exposure_weights(trial, baseline, held_out.arm, held_out.exposure)
    else:
        from_hazards, outcome = preparation.through_censoring(held_out, held_out.follow_up)
        expected = from_hazards if expected is None else expected
    return doubly_robust(expected, held_out.arm, outcome, preparation.inverse_chance(held_out))
