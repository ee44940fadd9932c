"""Encoding markers, and their moments."""

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import kernel

# What a column shows of its marker, unless it is the index of a level.
VALUE, GAP = -1, -2


@kernel
def encode(
    values: Floats,
    source: Ints,
    shows: Ints,
    fill: Floats,
    left: Ints,
    right: Ints,
    centre: Floats,
    scale: Floats,
    encoded: Floats,
) -> None:
    """Write raw values, standardised, in the first columns of `encoded`. The rest are of `Layout` and `Scaling`."""
    for i in range(len(values)):
        row = encoded[i]
        for column in range(len(source)):
            row[column] = values[i, np.uint64(source[column])]
        # Apart from the gathering, and with no branch, so that it vectorises.
        for column in range(len(source)):
            value, shown = row[column], shows[column]
            known = value if shown == VALUE else 1.0 * (value == shown)
            row[column] = 1.0 * np.isnan(value) if shown == GAP else fill[column] if np.isnan(value) else known
        for pair in range(len(left)):
            row[len(source) + pair] = (row[left[pair]] - centre[left[pair]]) * (row[right[pair]] - centre[right[pair]])
        for column in range(len(centre)):
            row[column] = (row[column] - centre[column]) / scale[column]


@kernel
def moments(raw: Floats, centre: Floats, scale: Floats) -> None:
    """Means and standard deviations that cannot overflow. A column constant but for rounding gets scale 1."""
    size, columns = raw.shape
    mean, farthest, squares = np.zeros(columns), np.full(columns, 1e-300), np.zeros(columns)
    for i in range(size):
        for column in range(columns):
            mean[column] += raw[i, column] - raw[0, column]
            farthest[column] = max(farthest[column], abs(raw[i, column] - raw[0, column]))
    for column in range(columns):
        centre[column] = raw[0, column] + mean[column] / size
    for i in range(size):
        for column in range(columns):
            squares[column] += ((raw[i, column] - centre[column]) / farthest[column]) ** 2
    for column in range(columns):
        varies = farthest[column] > max(1e-13 * abs(centre[column]), 1e-300)
        scale[column] = farthest[column] * np.sqrt(squares[column] / size) if varies else max(1.0, abs(centre[column]))
