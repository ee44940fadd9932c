"""Natural cubic splines in the basis of Komori and Eguchi (2010), and their roughness."""

import numpy as np

from rxrule.kernels.arrays import Floats
from rxrule.kernels.compiling import kernel


@kernel
def natural_basis(values: Floats, knots: Floats) -> Floats:
    """Learners by values (the paper's N_l / Z_l, less the constant). Each rises by 1 across the increasing knots."""
    basis = np.empty((len(knots) - 1, len(values)))
    for i, value in enumerate(values):
        basis[0, i] = value / (knots[-1] - knots[0])
        for knot in range(len(knots) - 2):
            cubics = _cubic(value, knots[knot], knots[-1]) - _cubic(value, knots[-2], knots[-1])
            basis[knot + 1, i] = cubics / _rise(knots[knot], knots[-2], knots[-1])
    return basis


def roughness(knots: Floats) -> Floats:
    """Ω, such that θ'Ωθ is the integral of the squared second derivative of θ'`natural_basis`."""
    inner = knots[:-1, None]
    bends = 6 * np.maximum(knots - inner, 0) / (knots[-1] - inner)
    rise = np.array([_rise(knot, knots[-2], knots[-1]) for knot in knots[:-2]])[:, None]
    at_knots = np.vstack([np.zeros(len(knots)), (bends[:-1] - bends[-1]) / rise])
    # Second derivatives are linear between knots, so each interval integrates exactly.
    left, right, width = at_knots[:, :-1], at_knots[:, 1:], np.diff(knots)
    omega: Floats = ((left * width) @ (2 * left + right).T + (right * width) @ (left + 2 * right).T) / 6
    return omega


@kernel
def _cubic(value: float, knot: float, last: float) -> float:
    return (max(value - knot, 0.0) ** 3 - max(value - last, 0.0) ** 3) / (last - knot)


@kernel
def _rise(knot: float, last_but_one: float, last: float) -> float:
    return (last - knot) ** 2 - (last - last_but_one) ** 2
