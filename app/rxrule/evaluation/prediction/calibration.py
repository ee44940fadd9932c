"""Do patients have the outcomes that were predicted for them? The slope and the plot of Van Calster et al. (2019)."""

import numpy as np

from rxrule.evaluation.cross_fit import standing
from rxrule.evaluation.estimates import Estimate, group_mean
from rxrule.evaluation.prediction.discrimination import Folds
from rxrule.evaluation.prediction.observed import Observed, wilson
from rxrule.evaluation.prediction.results import CalibrationPoint
from rxrule.kernels.arrays import Floats
from rxrule.outcomes.link import Link
from rxrule.outcomes.scale import OutcomeScale

MOST_STEPS, LAST_STEP = 30, 1e-7
# With fewer events than this the plot has fifths, not tenths.
EVENTS_FOR_TENTHS = 100


def calibration_slope(
    predicted: Floats, folds: Folds, observed: Observed, link: Link, inflation: float
) -> Estimate | None:
    """b in link(E[outcome]) = a + b × link(prediction), as in Cox (1958), with a sandwich variance.

    Each refit's predictions are centred first: their mean is opposed to that of its fold's outcomes, which would
    drag the slope down. None if they do not vary, or separate the outcomes.
    """
    centred, weight = link.predictor(predicted[: len(folds)]), observed.weight * observed.exposure
    for repeat, parts in zip(centred, folds, strict=True):
        for rows in parts:
            repeat[rows] -= np.average(repeat[rows], weights=weight[rows])
    spread = np.sqrt(np.average(centred**2, axis=1, weights=weight).mean())
    if spread < 1e-6:
        return None
    design = np.stack([np.ones_like(centred), centred / spread])
    flat = design.reshape(2, -1)
    coefficients = np.append(link.predictor(np.average(observed.outcome, weights=weight, keepdims=True)), 0.0)
    # Newton's method, since statsmodels' import alone takes longer than a small fit.
    for _ in range(MOST_STEPS):
        mean = link.mean(coefficients[0] + coefficients[1] * design[1])
        scores = design * (weight * (observed.outcome - mean))
        inverse = np.linalg.pinv((flat * (weight * link.variance(mean)).ravel()) @ flat.T)
        step = inverse @ scores.sum(axis=(1, 2))
        coefficients += step / max(np.abs(step).max() / 2, 1.0)
        if np.abs(step).max() < LAST_STEP:
            break
    else:
        return None
    # HC3: a patient with an extreme prediction draws the line to their own outcome, and so hides their residual.
    leverage = len(folds) * weight * link.variance(mean) * np.einsum("irp,ij,jrp->rp", design, inverse, design)
    influence = len(folds) * np.tensordot(inverse[1], scores, 1) / np.maximum(1 - leverage, 0.1)
    variance = observed.variance(influence)
    slope, half_width = coefficients[1], observed.half_width(inflation * variance)
    return Estimate(estimate=slope, lower=slope - half_width, upper=slope + half_width).scaled(1 / spread)


def calibration_points(
    predicted: Floats, folds: Folds, observed: Observed, scale: OutcomeScale
) -> list[CalibrationPoint]:
    """Patients are ranked among those that the same refit judged, and tied ones stay together."""
    predicted, sampling, weight = predicted[: len(folds)], observed.sampling, observed.weight
    groups = 10 if observed.informative >= EVENTS_FOR_TENTHS else 5
    group = np.full(predicted.shape, -1, np.int8)
    for repeat, parts in enumerate(folds):
        for rows in parts:
            below, through = standing(np.outer(predicted[repeat, rows], [0, 1]), weight[rows])
            group[repeat, rows] = np.minimum(groups * (below + through)[:, 0] / 2, groups - 1)
    outcome, points = np.broadcast_to(observed.outcome, predicted.shape), []
    for number in range(groups):
        member = (group == number) * observed.adjustment * observed.exposure
        if (found := group_mean(outcome, member, sampling)) is None:
            continue
        if scale.link.logistic:
            found = wilson(found.estimate, found.upper - found.estimate, np.count_nonzero(member) / len(folds))
        guess = float(sampling.mean(member * predicted).sum() / sampling.mean(member).sum())
        guess = float(scale.family.within_limits(np.array([[scale.natural(guess)]]), scale.bounds)[0, 0])
        points.append(CalibrationPoint(predicted=guess, observed=found.as_outcome(scale)))
    return sorted(points, key=lambda point: point.predicted)
