"""The `prediction` block, from a rule's held-out predictions."""

import numpy as np

from rxrule.cohort.cohort import Cohort, Preparation
from rxrule.evaluation.cross_fit import OutOfSample
from rxrule.evaluation.estimates import FEWEST_IN_GROUP
from rxrule.evaluation.prediction.calibration import calibration_points, calibration_slope
from rxrule.evaluation.prediction.discrimination import c_for_benefit, c_statistic
from rxrule.evaluation.prediction.observed import Observed
from rxrule.evaluation.prediction.results import Prediction
from rxrule.kernels.arrays import Floats

# Further repeats hardly move these figures, and in a large trial one is enough.
MOST_REPEATS, MOST_PREDICTIONS = 4, 40_000


def accuracy(cohort: Cohort, preparation: Preparation, sample: OutOfSample) -> Prediction:
    """Each patient's outcome is held against the prediction for the arm that they got."""
    observed, scale = Observed.of(cohort, preparation), cohort.design.scale
    nothing = Prediction(c_statistic=None, calibration_slope=None, c_for_benefit=None, calibration=[])
    if observed.informative < FEWEST_IN_GROUP:
        return nothing
    repeats = min(max(MOST_PREDICTIONS // cohort.size, 1), MOST_REPEATS) if sample.refitted else 1
    seen = observed.adjustment > 0
    folds = [
        [np.flatnonzero(seen & (fold == number)) for number in np.flatnonzero(np.bincount(fold[seen]))]
        for fold in sample.fold[:repeats]
    ]
    utility = sample.utility[: max(repeats, 2)]
    # Rounding keeps equal predictions from being ranked by floating-point noise.
    benefit = (utility[:, :, 1:] - utility[:, :, :1]).round(9)
    for_benefit = c_for_benefit(benefit, folds, observed, _inflation(benefit, sample))
    if not sample.gives_outcomes:
        return nothing.model_copy(update={"c_for_benefit": for_benefit})
    own = (utility[:, np.arange(cohort.size), cohort.arm] + cohort.design.cost[cohort.arm]).round(9)
    inflation = _inflation(own, sample)
    return Prediction(
        c_statistic=c_statistic(own, folds, observed, inflation),
        calibration_slope=calibration_slope(own, folds, observed, scale.link, inflation),
        c_for_benefit=for_benefit,
        calibration=calibration_points(own, folds, observed, scale),
    )


def _inflation(predicted: Floats, sample: OutOfSample) -> float:
    """What a variance is multiplied by because each patient's outcome also shaped the others' predictions.

    For predictions that are all noise it is 2, as in `ranking_error`, and for ones with none it is 1. With five folds,
    two refits share four fifths of their patients, so a fifth of the noise shows as variance between repeats.
    """
    if not sample.refitted:
        return 1.0
    total = predicted.var(axis=1).mean()
    if len(predicted) < 2 or total <= 0:
        return 2.0
    return 1 + min(float(sample.folds * predicted.var(axis=0, ddof=1).mean() / total), 1.0)
