"""Coordinate ascent on the dual of the hinge problem (Hsieh et al. 2008), with the intercept as a multiplier.

A pass costs only patients * columns. With about as many columns as patients, or more, the duality gap usually closes in
tens or hundreds of passes. With few columns it crawls.

scikit-learn's SVC could stand in its place. With its duality gap checked likewise, a fit takes 1.5 to 2.8 times as
long, so this earns its place only narrowly: see benchmarks/speed/libraries.py.
"""

import numpy as np

from rxrule.kernels.arrays import Floats
from rxrule.kernels.compiling import inlined, vector_kernel
from rxrule.kernels.counter_random import uniform
from rxrule.kernels.hinge.interior_point import Solution

PASSES_BETWEEN_CHECKS = 4


def dual_ascent(sided: Floats, weight: Floats, lam: float, tolerance: float) -> Solution | None:
    """As `interior_point`, but None once it has spent about half of what that would."""
    coefficients, most_passes = np.zeros(len(sided)), 60 + min(sided.shape) // 2
    objective, gap = _ascend(np.ascontiguousarray(sided.T), weight, lam, tolerance, most_passes, coefficients)
    return Solution(coefficients, objective, max(gap, 0.0)) if gap <= tolerance * objective else None


@inlined
def _margin(sided: Floats, patient: int, coefficients: Floats) -> float:
    total = 0.0
    for column in range(len(coefficients)):
        total += sided[patient, column] * coefficients[column]
    return total


@inlined
def _lower_bound(sided: Floats, alpha: Floats, imbalance: float, lam: float) -> float:
    """The dual objective, which is a bound only once the heavier side is scaled down to balance the other."""
    total, combined = alpha.sum(), np.zeros(sided.shape[1])
    shrink = (total - abs(imbalance)) / max(total + abs(imbalance), 1e-300)
    for patient in range(len(alpha)):
        balanced = alpha[patient] * (shrink if sided[patient, 0] * imbalance > 0 else 1.0)
        for column in range(1, len(combined)):
            combined[column] += balanced * sided[patient, column]
    return float(total - abs(imbalance) - (combined**2).sum() / (4 * lam))


@vector_kernel
def _ascend(
    sided: Floats, weight: Floats, lam: float, tolerance: float, most_passes: int, coefficients: Floats
) -> tuple[float, float]:
    """The objective and the gap. A patient's `alpha` is their multiplier, from 0 to their weight."""
    size, columns = sided.shape
    alpha, squared_norm, order = np.zeros(size), np.empty(size), np.arange(size)
    for patient in range(size):
        squared_norm[patient] = _margin(sided, patient, sided[patient]) - 1.0
    # The intercept moves as one more column would, if that column were as strong as the others and the penalty.
    strength = max(squared_norm.mean() / min(size, columns), 4 * lam, 1e-3)
    imbalance, objective, gap = 0.0, 1.0, 1.0
    for done in range(1, most_passes + 1):
        for place in range(size):
            other = place + int(uniform(np.uint64(done * size + place)) * (size - place))
            patient, order[other] = order[other], order[place]
            order[place] = patient
            wanted = 2 * lam * (1.0 - _margin(sided, patient, coefficients)) / (squared_norm[patient] + strength)
            move = min(max(alpha[patient] + wanted, 0.0), weight[patient]) - alpha[patient]
            if move != 0.0:
                alpha[patient] += move
                imbalance += move * sided[patient, 0]
                move /= 2 * lam
                for column in range(columns):
                    coefficients[column] += move * sided[patient, column]
                coefficients[0] += move * sided[patient, 0] * (strength - 1.0)
        if done % PASSES_BETWEEN_CHECKS == 0:
            objective = lam * (coefficients[1:] ** 2).sum()
            for patient in range(size):
                objective += weight[patient] * max(1.0 - _margin(sided, patient, coefficients), 0.0)
            gap = objective - _lower_bound(sided, alpha, imbalance, lam)
            if gap <= tolerance * objective:
                break
        coefficients[0] += strength * imbalance / (2 * lam)
    return objective, gap
