"""Weights that let a count's doubly robust score lean on each patient as much as they were observed.

With t the exposure, τ its expected value given the arm and the baseline columns, π the chance of the arm and m the
expected rate, the score is m + (count - t m) / (π τ). Its mean is the rate, E[count] / E[t] among like patients,
if either m or τ is right. Dividing by t itself would let one event in one day of follow-up outweigh a whole arm.
"""

from dataclasses import replace

import numpy as np

from rxrule.cohort.outcome_model import fit_outcome_model
from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Floats, Ints
from rxrule.outcomes.link import LOG


def exposure_weights(training: Trial, markers: Floats, arm: Ints, exposure: Floats) -> Floats:
    """t / τ for held-out patients, from a log-linear model of the `training` patients' exposure."""
    assert training.exposure is not None
    usual = training.exposure.mean()
    model = fit_outcome_model(replace(training, outcome=training.exposure / usual, link=LOG, exposure=None))
    expected = usual * model.predict(markers)[np.arange(len(arm)), arm]
    return np.asarray(exposure / np.maximum(expected, training.exposure.min()))
