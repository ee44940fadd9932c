"""The prior over sums of terms, and how the terms in use change it. Sizes are on the scale of log-odds.

The constants were tuned for regret on the `tuning` and `paper` suites of benchmarks/shapes.py, never on `held_out`.
The odds of a first effect, and the chance of a tilt, were also chosen for the error on draws from benchtm.
"""

import math

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import kernel
from rxrule.kernels.terms.dictionary import CHOICES, FIRST_RAMP, MARKER, ORDER, PATTERN, PROGNOSTIC, SHAPE, SHAPES
from rxrule.kernels.terms.moves import MOVE_SHARES, ChainState, TermPrior
from rxrule.kernels.terms.ramps import MOST_RAMPS

# The intercept's prior is normal. The arms' average effects, like all terms, have t priors on 4 degrees of freedom.
INTERCEPT_SD, ARM_SCALE = 4.0, 0.4
# The odds of one effect term against none. Later terms come ever more easily: see `_intensity`.
FIRST_EFFECT_ODDS = 0.8
TAILS = (1.0, 0.8)
# Shares of the orders, and of the shapes, with how many terms' worth of belief they hold before the trial changes them.
ORDER_SHARES, ORDER_BELIEF = np.array([0.78, 0.19, 0.03]), 5.0
SHAPE_SHARES, SHAPE_BELIEF = np.array([0.38, 0.1, 0.07, 0.08, 0.23, 0.07, 0.07]), 6.0
# The typical size of a prognostic term and of an effect term is log-normal.
TYPICAL_SCALE, SCALE_SPREAD = np.array([0.27, 0.4]), 0.5
SCALE_GRID = np.linspace(-4, 4, 33)
NOVELTIES = 2.0 ** np.arange(1, 8)
PATTERN_BELIEF = 3.0
# Where the orders, the shapes and the patterns start in one list of shares. The first two are listed for each role.
FIRST_SHAPE = 2 * MOST_RAMPS
FIRST_PATTERN = FIRST_SHAPE + 2 * SHAPES
BELIEFS = np.append(np.tile(ORDER_BELIEF * ORDER_SHARES, 2), np.tile(SHAPE_BELIEF * SHAPE_SHARES, 2))


def first_prior(room: int, pattern_shares: Floats, proposed: Floats) -> TermPrior:
    shares = np.tile(ORDER_SHARES, (2, 1)), np.tile(SHAPE_SHARES, (2, 1)), pattern_shares, MOVE_SHARES
    return TermPrior(_intensity(room), *shares, TYPICAL_SCALE, NOVELTIES[3], proposed)


def _intensity(room: int) -> Floats:
    """The number of terms in each role falls off as a power, so a trial that needs many can have them."""
    count = np.arange(room)
    odds = ((count + 2) / (count + 3)) ** np.array(TAILS)[:, None] * 0.95
    odds[1, 0] = FIRST_EFFECT_ODDS
    return np.asarray(np.log((count + 1) * odds))


def next_prior(
    prior: TermPrior,
    state: ChainState,
    coefficients: Floats,
    pattern_shares: Floats,
    arms: int,
    rng: np.random.Generator,
) -> TermPrior:
    """Let the terms in use say which sizes, shapes and markers are likely in this trial. Redraws the precisions."""
    count = len(coefficients)
    gammas, for_scale = rng.standard_gamma(2.5, count - 1), rng.gumbel(size=(2, len(SCALE_GRID)))
    scale = _draw_scales(state, coefficients, arms, prior.scale, gammas, for_scale)
    beliefs, uses = np.concatenate([BELIEFS, PATTERN_BELIEF * pattern_shares]), np.zeros(len(prior.proposed), np.int64)
    _count_uses(state.terms[arms:count], beliefs, uses)
    drawn = rng.standard_gamma(beliefs) + 1e-9
    orders, shapes = drawn[:FIRST_SHAPE].reshape(2, -1), drawn[FIRST_SHAPE:FIRST_PATTERN].reshape(2, -1)
    for shares in (orders, shapes, drawn[None, FIRST_PATTERN:]):
        _normalise(shares)
    novelty = _draw_novelty(uses, rng.gumbel(size=len(NOVELTIES)))
    return TermPrior(
        prior.intensity, orders, shapes, drawn[FIRST_PATTERN:], prior.moves, scale, novelty, prior.proposed
    )


@kernel
def _draw_scales(
    state: ChainState, coefficients: Floats, arms: int, scale: Floats, gammas: Floats, gumbel: Floats
) -> Floats:
    """Draw each coefficient's precision, then each role's scale: the best on the grid once Gumbel noise is added."""
    counts, unit_precision, drawn = np.zeros(2), np.zeros(2), np.empty(2)
    for row in range(1, len(coefficients)):
        role = int(state.terms[row, PATTERN] != PROGNOSTIC)
        size, square = ARM_SCALE if row < arms else scale[role], coefficients[row] ** 2 * state.squared_size[row]
        state.unit_precision[row] = gammas[row - 1] / (2 * size**2 + square / 2)
        if row >= arms:
            counts[role] += 1
            unit_precision[role] += state.unit_precision[row]
    for role in range(2):
        best = -np.inf
        for place, step in enumerate(SCALE_GRID):
            size = TYPICAL_SCALE[role] * math.exp(SCALE_SPREAD * step)
            fit = (
                4 * counts[role] * math.log(size)
                - 2 * unit_precision[role] * size**2
                - step**2 / 2
                + gumbel[role, place]
            )
            if fit > best:
                best, drawn[role] = fit, size
    return drawn


@kernel
def _count_uses(terms: Ints, beliefs: Floats, markers: Ints) -> None:
    for term in terms:
        role = int(term[PATTERN] != PROGNOSTIC)
        beliefs[role * MOST_RAMPS + term[ORDER] - 1] += 1
        if role:
            beliefs[FIRST_PATTERN + term[PATTERN] - 1] += 1
        for place in range(term[ORDER]):
            beliefs[FIRST_SHAPE + role * SHAPES + term[FIRST_RAMP + place * CHOICES + SHAPE]] += 1
            markers[term[FIRST_RAMP + place * CHOICES + MARKER]] += 1


@kernel
def _normalise(rows: Floats) -> None:
    for row in range(len(rows)):
        total = rows[row].sum()
        for column in range(rows.shape[1]):
            rows[row, column] /= total


@kernel
def _draw_novelty(uses: Ints, gumbel: Floats) -> float:
    best, drawn, total = -np.inf, 0.0, uses.sum()
    for place, novelty in enumerate(NOVELTIES):
        fit, each = math.lgamma(novelty) - math.lgamma(novelty + total) + gumbel[place], novelty / len(uses)
        for used in uses:
            if used:
                fit += math.lgamma(each + used) - math.lgamma(each)
        if fit > best:
            best, drawn = fit, novelty
    return drawn
