"""Natural cubic splines in the basis of Komori and Eguchi (2010), and their roughness."""

import numpy as np

from rxrule.arrays import Floats


def natural_basis(values: Floats, knots: Floats) -> Floats:
    """Learners by values (the paper's N_l / Z_l, less the constant). Each rises by 1 across the increasing knots."""
    last, inner = knots[-1], knots[:-1, None]
    above_knot, above_last = np.maximum(values - inner, 0), np.maximum(values - last, 0)
    cubics = (above_knot * above_knot * above_knot - above_last * above_last * above_last) / (last - inner)
    return np.vstack([values / (last - knots[0]), (cubics[:-1] - cubics[-1]) / _rise(knots)[:, None]])


def roughness(knots: Floats) -> Floats:
    """Ω, such that θ'Ωθ is the integral of the squared second derivative of θ'`natural_basis`."""
    inner = knots[:-1, None]
    bends = 6 * np.maximum(knots - inner, 0) / (knots[-1] - inner)
    at_knots = np.vstack([np.zeros(len(knots)), (bends[:-1] - bends[-1]) / _rise(knots)[:, None]])
    # Second derivatives are linear between knots, so each interval integrates exactly.
    left, right, width = at_knots[:, :-1], at_knots[:, 1:], np.diff(knots)
    omega: Floats = ((left * width) @ (2 * left + right).T + (right * width) @ (left + 2 * right).T) / 6
    return omega


def _rise(knots: Floats) -> Floats:
    rise: Floats = (knots[-1] - knots[:-2]) ** 2 - (knots[-1] - knots[-2]) ** 2
    return rise
