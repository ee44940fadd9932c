"""Reversible-jump moves between sets of terms, in a normal linear model whose coefficients are integrated out.

The acceptance ratio is that of Green (1995). A proposal costs patients × terms. The coefficients' posterior is kept
up to date by rank-one changes.
"""

from typing import NamedTuple

import numpy as np

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.compiling import kernel, vector_kernel
from rxrule.kernels.terms.dictionary import (
    CHOICES,
    FIRST_RAMP,
    MARKER,
    ORDER,
    PATTERN,
    POSITION,
    POSITIONS,
    PROGNOSTIC,
    SHAPE,
    SIDE,
    TERM_FIELDS,
    WIDTH,
    Dictionary,
    MarkersByArm,
    fill_column,
    lay_ramps,
)
from rxrule.kernels.terms.ramps import MOST_RAMPS, RAMP_FIELDS

BIRTH, DEATH, GROW, PRUNE, NEW_ROLE, NEW_PATTERN, NEW_MARKER, NEW_SHAPE, SHIFT = range(9)
# A move and its reverse are tried equally often.
MOVE_SHARES = np.array([0.3, 0.3, 0.07, 0.07, 0.04, 0.03, 0.05, 0.07, 0.07])
# The uniform numbers that one move may use: seven for the term, and six for each ramp.
FOR_TERM, FOR_RAMP = 7, 6
U_MOVE, U_TERM, U_ROLE, U_PATTERN, U_ORDER, U_PRECISION, U_ACCEPT = range(FOR_TERM)
U_MARKER, U_SHAPE, U_SIDE, U_WIDTH, U_REPOSITION, U_POSITION = range(FOR_RAMP)
# These reuse numbers that their moves have no other need of.
U_DISTANCE, U_DIRECTION, U_RAMP, U_PRECISION_TOO = U_ROLE, U_PATTERN, U_ORDER, FOR_TERM + U_REPOSITION
UNIFORMS = FOR_TERM + MOST_RAMPS * FOR_RAMP


class TermPrior(NamedTuple):
    """A term's role is 0 if it is prognostic and 1 if it changes the effect."""

    # Roles by k: the logarithm of (k + 1) P(k + 1 terms) / P(k terms).
    intensity: Floats
    # Probabilities: roles by orders less 1, roles by shapes, and the patterns of an effect; and of trying each move.
    orders: Floats
    shapes: Floats
    patterns: Floats
    moves: Floats
    # The typical size of a term in each role.
    scale: Floats
    # A ramp takes an earlier ramp's marker, or with this weight against their number any marker: a Pólya urn.
    novelty: float
    # How often each marker is proposed. Only the speed of mixing depends on it.
    proposed: Floats


class ChainState(NamedTuple):
    """The terms in use come first, and the first `arms` of them are the intercepts. The next row is for a proposal."""

    terms: Ints
    # Terms by patients.
    design: Floats
    # The prior precision of a term's coefficient is `unit_precision` × `squared_size`.
    unit_precision: Floats
    squared_size: Floats
    # The coefficients' posterior.
    mean: Floats
    covariance: Floats


class SharedNoise(NamedTuple):
    """The likelihood's precision is diag(curvature) - Σ v v', with a vector v for each group at each level.

    Both parts are levels by patients. Independent patients have no level.
    """

    group: Ints
    # The patient's entry in their own group's v. It is 0 in the others.
    loading: Floats


@kernel
def _pick(probabilities: Floats, uniform: float) -> int:
    for index in range(len(probabilities) - 1):
        uniform -= probabilities[index]
        if uniform < 0:
            return index
    return len(probabilities) - 1


@kernel
def _list_markers(terms: Ints, first: int, count: int, leaving: int, urn: Ints) -> tuple[int, int]:
    """Put the markers of all terms but `leaving` in the urn. Gives their number, and how many terms are effects."""
    filled = effects = 0
    for row in range(first, count):
        if row != leaving:
            effects += terms[row, PATTERN] != PROGNOSTIC
            for place in range(terms[row, ORDER]):
                urn[filled] = terms[row, FIRST_RAMP + place * CHOICES + MARKER]
                filled += 1
    return filled, effects


@kernel
def _draw_markers(term: Ints, first: int, urn: Ints, filled: int, prior: TermPrior, uniform: Floats) -> None:
    """Propose the markers from place `first` on. Each goes in the urn before the next is drawn."""
    for place in range(term[ORDER]):
        at = FIRST_RAMP + place * CHOICES + MARKER
        if place >= first:
            ball = uniform[FOR_TERM + place * FOR_RAMP + U_MARKER] * (filled + place + prior.novelty)
            beyond = (ball - filled - place) / prior.novelty
            term[at] = urn[int(ball)] if beyond < 0 else _pick(prior.proposed, beyond)
        urn[filled + place] = term[at]


@kernel
def _log_marker_ratio(term: Ints, first: int, urn: Ints, filled: int, prior: TermPrior) -> float:
    """log(prior / proposal) for the markers from place `first` on."""
    excess = 0.0
    for place in range(term[ORDER]):
        marker = urn[filled + place] = term[FIRST_RAMP + place * CHOICES + MARKER]
        if place >= first:
            copies = 0
            for other in range(filled + place):
                copies += urn[other] == marker
            even, proposed = prior.novelty / len(prior.proposed), prior.novelty * prior.proposed[marker]
            excess += np.log((copies + even) / (copies + proposed))
    return excess


@kernel
def _propose(move: int, old: Ints, new: Ints, urn: Ints, filled: int, prior: TermPrior, uniform: Floats) -> float:
    """Write the proposal in `new`. Gives the log ratio of priors and proposals, but for the numbers of terms."""
    order, role = old[ORDER], int(old[PATTERN] != PROGNOSTIC)
    # A birth or a death concerns all of a term's ramps, and any other move only the last.
    partial = move not in (BIRTH, DEATH)
    ratio = (
        -_log_marker_ratio(old, partial * (order - 1), urn, filled, prior)
        if move in (DEATH, PRUNE, NEW_MARKER)
        else 0.0
    )
    if move == DEATH:
        return ratio
    if (move == GROW and order == MOST_RAMPS) or (move == PRUNE and order == 1) or (move == NEW_PATTERN and not role):
        return -np.inf
    for field in range(TERM_FIELDS):
        new[field] = old[field]
    if move in (BIRTH, NEW_ROLE, NEW_PATTERN):
        was, role = role, int(uniform[U_ROLE] < 0.5) if move == BIRTH else 1 - role if move == NEW_ROLE else role
        new[PATTERN] = 1 + _pick(prior.patterns, uniform[U_PATTERN]) if role else PROGNOSTIC
        if move != BIRTH:
            for place in range(order):
                shape = old[FIRST_RAMP + place * CHOICES + SHAPE]
                ratio += np.log(prior.shapes[role, shape] / prior.shapes[was, shape])
            return float(ratio + np.log(prior.orders[role, order - 1] / prior.orders[was, order - 1]))
        new[ORDER] = 1 + _pick(prior.orders[role], uniform[U_ORDER])
    elif move in (GROW, PRUNE):
        new[ORDER] = order + 1 if move == GROW else order - 1
        ratio += np.log(prior.orders[role, new[ORDER] - 1] / prior.orders[role, order - 1])
    last = new[ORDER] - 1
    if move in (BIRTH, GROW, NEW_SHAPE):
        for place in range(partial * last, last + 1):
            at, own = FIRST_RAMP + place * CHOICES, FOR_TERM + place * FOR_RAMP
            new[at + SHAPE], new[at + SIDE] = (
                _pick(prior.shapes[role], uniform[own + U_SHAPE]),
                uniform[own + U_SIDE] < 0.5,
            )
            new[at + WIDTH] = int(uniform[own + U_WIDTH] * POSITIONS)
            if move != NEW_SHAPE or uniform[own + U_REPOSITION] < 0.5:
                new[at + POSITION] = int(uniform[own + U_POSITION] * POSITIONS)
    if move == SHIFT:
        at = FIRST_RAMP + last * CHOICES + POSITION
        new[at] += int((POSITIONS / 4) ** uniform[U_DISTANCE]) * (1 if uniform[U_DIRECTION] < 0.5 else -1)
        return 0.0 if 0 <= new[at] < POSITIONS else -np.inf
    if move in (BIRTH, GROW, NEW_MARKER):
        _draw_markers(new, partial * last, urn, filled, prior, uniform)
        ratio += _log_marker_ratio(new, partial * last, urn, filled, prior)
    return ratio


@kernel
def _discount(column: Floats, shared: SharedNoise, totals: Floats, weighted: Floats) -> float:
    """Take Σ v v' column from `weighted`. Gives the information that the column loses to shared noise."""
    lost = 0.0
    for level in range(len(shared.group)):
        group, loading = shared.group[level], shared.loading[level]
        totals.fill(0.0)
        for i in range(len(column)):
            totals[group[i]] += loading[i] * column[i]
        for i in range(len(column)):
            part = loading[i] * totals[group[i]]
            weighted[i] -= part
            lost += part * column[i]
    return lost


@vector_kernel
def _regress(
    state: ChainState,
    count: int,
    curvature: Floats,
    response: Floats,
    shared: SharedNoise,
    totals: Floats,
    weighted: Floats,
    overlap: Floats,
    slopes: Floats,
) -> tuple[float, float]:
    """The information and the score that are left to the proposal, once it is regressed on the terms in use."""
    design = state.design
    information = score = 0.0
    for i in range(len(response)):
        weighted[i] = design[count, i] * curvature[i]
        information += design[count, i] * weighted[i]
        score += design[count, i] * response[i]
    if len(shared.group):
        information -= _discount(design[count], shared, totals, weighted)
    for row in range(count):
        total = 0.0
        for i in range(len(response)):
            total += design[row, i] * weighted[i]
        overlap[row] = total
    for row in range(count):
        total = 0.0
        for other in range(count):
            total += state.covariance[row, other] * overlap[other]
        slopes[row] = total
        information -= total * overlap[row]
        score -= state.mean[row] * overlap[row]
    return max(information, 0.0), score


@vector_kernel
def _admit(state: ChainState, count: int, slopes: Floats, precision: float, score: float) -> None:
    mean, covariance = state.mean, state.covariance
    slopes[count], mean[count] = -1.0, 0.0
    for row in range(count + 1):
        covariance[row, count] = covariance[count, row] = 0.0
    for row in range(count + 1):
        part = slopes[row] / precision
        mean[row] -= part * score
        for other in range(count + 1):
            covariance[row, other] += part * slopes[other]


@vector_kernel
def _remove(state: ChainState, count: int, leaving: int) -> None:
    """Condition on the term's coefficient being 0, and move the last term into its row."""
    terms, design, unit_precision, squared_size, mean, covariance = state
    last = count - 1
    for row in range(count):
        if row != leaving:
            part = covariance[leaving, row] / covariance[leaving, leaving]
            mean[row] -= part * mean[leaving]
            for other in range(count):
                covariance[row, other] -= part * covariance[leaving, other]
    for row in range(count):
        covariance[leaving, row] = covariance[last, row]
    for row in range(count):
        covariance[row, leaving] = covariance[row, last]
    for field in range(TERM_FIELDS):
        terms[leaving, field] = terms[last, field]
    for i in range(design.shape[1]):
        design[leaving, i] = design[last, i]
    mean[leaving], unit_precision[leaving], squared_size[leaving] = mean[last], unit_precision[last], squared_size[last]


@kernel
def explore(
    state: ChainState,
    count: int,
    dictionary: Dictionary,
    sample: MarkersByArm,
    prior: TermPrior,
    curvature: Floats,
    response: Floats,
    shared: SharedNoise,
    uniforms: Floats,
) -> int:
    """Try one move for each row of `uniforms`, and give the new number of terms.

    A patient's log-likelihood is response × η - curvature × η² / 2, where η is the sum of the terms. As in iteratively
    reweighted least squares, `curvature` is the working weight and `response` that times the working response. With
    `shared` noise, `response` is the whole precision matrix times the working response.
    """
    terms, design, unit_precision, squared_size, mean, covariance = state
    room, arms = len(terms), len(sample.arm_starts) - 1
    weighted, overlap, slopes = np.empty(len(response)), np.empty(room), np.empty(room)
    ramps, urn = np.empty((MOST_RAMPS, RAMP_FIELDS)), np.empty(room * MOST_RAMPS, np.int64)
    totals = np.empty(len(response))
    for turn in range(len(uniforms)):
        uniform, free = uniforms[turn], count - arms
        move = _pick(prior.moves, uniform[U_MOVE])
        if (count == room - 1) if move == BIRTH else (free == 0):
            continue
        leaving = count if move == BIRTH else arms + int(uniform[U_TERM] * free)
        old, new = terms[leaving], terms[count]
        # The order of a term's ramps means nothing, and moves act on the last: so first swap any one into that place.
        if move != BIRTH:
            last, other = (old[ORDER] - 1) * CHOICES, int(uniform[U_RAMP] * old[ORDER]) * CHOICES
            for field in range(FIRST_RAMP, FIRST_RAMP + CHOICES):
                old[field + last], old[field + other] = old[field + other], old[field + last]
        filled, effects = _list_markers(terms, arms, count, leaving, urn)
        ratio = _propose(move, old, new, urn, filled, prior, uniform)
        if ratio == -np.inf:
            continue
        others = free - (move != BIRTH)
        if move in (BIRTH, DEATH):
            ratio += np.log(2 / (others + 1)) * (1 if move == BIRTH else -1)
        if move != BIRTH:
            role, variance = int(old[PATTERN] != PROGNOSTIC), covariance[leaving, leaving]
            ratio -= prior.intensity[role, effects if role else others - effects]
            ratio -= (
                np.log(unit_precision[leaving] * squared_size[leaving] * variance) + mean[leaving] ** 2 / variance
            ) / 2
        precision = score = 0.0
        if move != DEATH:
            role = int(new[PATTERN] != PROGNOSTIC)
            ratio += prior.intensity[role, effects if role else others - effects]
            # A gamma precision with shape 2 gives the coefficient a t prior on 4 degrees of freedom.
            drawn = -np.log(uniform[U_PRECISION] * uniform[U_PRECISION_TOO] + 1e-9) / (2 * prior.scale[role] ** 2)
            unit_precision[count] = max(drawn, 1e-3) if move in (BIRTH, NEW_ROLE) else unit_precision[leaving]
            lay_ramps(new, dictionary, ramps)
            squared_size[count] = fill_column(new, ramps, sample, design[count])[1]
            information, score = _regress(state, count, curvature, response, shared, totals, weighted, overlap, slopes)
            precision = information + unit_precision[count] * squared_size[count]
            freed = 0.0 if move == BIRTH else slopes[leaving] / covariance[leaving, leaving]
            without = precision + (0.0 if move == BIRTH else freed * slopes[leaving])
            left = score + (0.0 if move == BIRTH else freed * mean[leaving])
            ratio += (np.log(unit_precision[count] * squared_size[count] / without) + left**2 / without) / 2
        if np.log(uniform[U_ACCEPT]) < ratio:
            if move != DEATH:
                _admit(state, count, slopes, precision, score)
                count += 1
            if move != BIRTH:
                _remove(state, count, leaving)
                count -= 1
    return count


@kernel
def lay_terms(
    state: ChainState, count: int, dictionary: Dictionary, sample: MarkersByArm, ramps: Floats, centres: Floats
) -> None:
    """Work out the design afresh, with each term's ramps and its mean before centring."""
    for row in range(len(sample.arm_starts) - 1, count):
        lay_ramps(state.terms[row], dictionary, ramps[row])
        centres[row], state.squared_size[row] = fill_column(state.terms[row], ramps[row], sample, state.design[row])
