"""Dropping the markers that the chains only brushed against, so that a new patient is not asked for them.

Among many markers, most enter a few draws by chance. Where such a marker is dropped, its factor in each term becomes a
constant: in the posterior mean, that factor's mean over the patients; in the stored draws, its mean plus or minus its
standard deviation, by turns, so that the intervals keep the spread that it gave them.
"""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from rxrule.cohort.trial import Trial
from rxrule.kernels.arrays import Bools, Floats, Ints
from rxrule.kernels.terms.ramps import FLAT, SLOPE
from rxrule.methods.auto.average import distinct
from rxrule.rules.ramps import RampRule

# With no more markers than this, all are kept.
MOST_KEPT_WHOLE = 30
# The most that any checked patient's outcome or benefit may move, in posterior standard deviations. It is under a
# tenth, to leave room for patients who were not checked.
TOLERANCE = 0.07
# The patients who give the factors' means, and those who are checked.
AVERAGED_PATIENTS, CHECKED_PATIENTS = 1000, 4000


def pruned(rule: RampRule, trial: Trial) -> RampRule:
    """Without as many markers as can go, from the slightest up. Costs about log₂(markers) predictions."""
    source, _ = trial.columns.origins
    if len(np.unique(source)) <= MOST_KEPT_WHOLE:
        return rule
    heights = _heights(rule, trial.markers[:: -(-trial.size // AVERAGED_PATIENTS)])
    # A marker's columns go together. A product of two, or an added column, counts as a marker of its own.
    group = np.append(source, source.max() + 1 + np.arange(trial.markers.shape[1] - len(source)))
    markers, marker_of = _checked_patients(trial.markers, group), group[rule.column]
    varies = rule.ramps[SLOPE] != 0
    # By its range and not its spread, since a step that few patients cross still moves those few.
    size = np.abs(rule.coefficients).max(axis=0) * np.ptp(_products(heights, rule.terms), axis=1)
    part = np.bincount(marker_of[rule.terms].ravel(), (size * varies[rule.terms]).ravel())
    slightest = np.array([marker for marker in np.argsort(part, kind="stable") if marker in marker_of[varies]], int)

    def without(count: int) -> RampRule:
        return _without(rule, heights, varies & np.isin(marker_of, slightest[:count]))

    expected, (half_width, ends) = rule.predict_with_uncertainty(markers)
    allowed = TOLERANCE / rule.deviations * np.hstack([np.ptp(ends, axis=2) / 2, half_width])

    def moves_too_far(count: int) -> bool:
        moved = without(count).predict(markers) - expected
        return bool((np.abs(np.hstack([moved, moved[:, 1:] - moved[:, :1]])) > allowed).any())

    count = bisect_left(range(1, len(slightest) + 1), True, key=moves_too_far)
    return without(count) if count else rule


def _checked_patients(markers: Floats, group: Ints) -> Floats:
    """The trial's own, and where those are few, new ones who take each marker from a different patient."""
    size, width = markers.shape
    if size >= CHECKED_PATIENTS:
        return np.ascontiguousarray(markers[:: -(-size // CHECKED_PATIENTS)])
    donors = np.random.default_rng(0).integers(size, size=(CHECKED_PATIENTS - size, group.max() + 1), dtype=np.int16)
    return np.vstack([markers, markers[donors[:, group], np.arange(width)]])


def _heights(rule: RampRule, markers: Floats) -> Floats:
    """Ramps by patients: `ramp_at`, for whole arrays."""
    low, slope, bend, fold, offset = rule.ramps[:, :, None]
    rise = ((markers.T[rule.column] - low) * slope).clip(0, 1)
    rise /= rise + bend * (1 - rise)
    return np.asarray(rise * (1 + fold * (3 - 4 * rise)) - offset)


def _products(heights: Floats, terms: Ints) -> Floats:
    """Terms by patients."""
    return np.asarray(heights[terms[0]] * heights[terms[1]] * heights[terms[2]])


def _without(rule: RampRule, heights: Floats, dropped: Bools) -> RampRule:
    """`dropped` has an entry for each ramp. Terms that become alike are merged."""
    flat, gone = len(rule.column), dropped[rule.terms]
    factor = _products(np.vstack([heights, np.ones(heights.shape[1])]), np.where(gone, rule.terms, flat))
    mean, deviation = factor.mean(axis=1), factor.std(axis=1)
    terms, term_of = distinct(np.sort(np.where(gone | (rule.ramps[SLOPE] == 0)[rule.terms], flat, rule.terms).T))
    kept, places = np.unique(terms.T, return_inverse=True)
    sign = np.repeat((-1.0) ** np.arange(len(rule.draw_starts) - 1), np.diff(rule.draw_starts))
    return replace(
        rule,
        column=np.append(rule.column, 0)[kept],
        ramps=np.ascontiguousarray(np.column_stack([rule.ramps, FLAT])[:, kept]),
        terms=np.ascontiguousarray(places),
        coefficients=np.array([np.bincount(term_of, in_arm * mean) for in_arm in rule.coefficients]),
        draw_terms=term_of[rule.draw_terms],
        draw_coefficients=rule.draw_coefficients * (mean[rule.draw_terms] + sign * deviation[rule.draw_terms]),
    )
