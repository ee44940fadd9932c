"""The weak learners of a diagnostic score, evaluated for patients."""

import math

import numpy as np

from rxrule.kernels.arrays import Floats
from rxrule.kernels.compiling import kernel
from rxrule.kernels.pauc.splines import natural_basis


@kernel
def to_unit_range(values: Floats, knots: Floats, offset: float) -> Floats:
    """The outer knots become 0 and 1, so that one penalty treats all markers alike."""
    unit = np.empty(len(values))
    low, high = _scaled(knots[0], offset), _scaled(knots[-1], offset)
    for i, value in enumerate(values):
        unit[i] = (_scaled(min(max(value, knots[0]), knots[-1]), offset) - low) / (high - low)
    return unit


@kernel
def _scaled(value: float, offset: float) -> float:
    return math.log(value + offset) if offset > 0 else value


@kernel
def with_bowl(rows: Floats, bowl: Floats) -> Floats:
    count = len(rows)
    widened = np.empty((count + (count > 1), rows.shape[1]))
    for row in range(len(widened)):
        for i in range(rows.shape[1]):
            widened[row, i] = rows[row, i] if row < count else bowl[0] * rows[0, i] + bowl[1] * rows[1, i]
    return widened


@kernel
def spline_learners(values: Floats, knots: Floats, offset: float, bowl: Floats) -> Floats:
    return with_bowl(natural_basis(to_unit_range(values, knots, offset), to_unit_range(knots, knots, offset)), bowl)


@kernel
def add_learners(learners: Floats, values: Floats, fill: Floats, coefficients: Floats) -> Floats:
    # No matrix product: equal patients must get equal scores to the last bit, in a batch of any size.
    total = np.zeros(len(values))
    for row, coefficient in enumerate(coefficients):
        for i, value in enumerate(values):
            total[i] += coefficient * (fill[row] if math.isnan(value) else learners[row, i])
    return total
