"""Find the linear rule with the largest total gain over the patients whom it treats."""

from collections.abc import Sequence
from itertools import combinations
from math import comb

import numpy as np
lazy from scipy.optimize import nnls

from rxrule.kernels.arrays import Floats, Ints
from rxrule.kernels.lines.sweep import anneal

COLUMNS_PER_DIRECTION = 4
SWEEPS_PER_COLUMN = 40
MOST_SWEEPS = 2500
# Unless told, run this many chains, or as many as fit in `WORK` patients times sweeps.
CHAINS, WORK = 6, 200_000_000
# The share of a chain's sweeps that only accept a better rule.
GREEDY_SHARE = 0.25
# In units of the gains' spread times the cube root of the patients, which is the height of the criterion's noise.
HOTTEST, COLDEST = 0.2, 0.03
# A patient is on the cut when their score is below this, with coefficients of length 1.
ON_THE_CUT = 1e-11
MOST_CORNERS = 2000


def search(
    markers: Floats, gains: Floats, starts: Sequence[Floats], chains: int | None, rng: np.random.Generator
) -> Floats:
    """Coefficients of length 1, intercept first, that are no worse than any start or either arm for all.

    Each start is climbed greedily, `chains` annealed chains explore, and the best rule is climbed once more.
    """
    design, merged = _patients_who_count(markers, gains)
    one_arm = np.zeros(len(design))
    one_arm[0] = 1.0 if merged.sum() > 1e-9 else -1.0
    if (merged > 0).all() or (merged < 0).all():
        return one_arm
    length = min(SWEEPS_PER_COLUMN * len(design), MOST_SWEEPS)
    chains = chains or min(max(WORK // (length * len(merged)), 1), CHAINS)
    greedy = np.zeros(int(GREEDY_SHARE * length))
    noise = len(merged) ** (1 / 3)
    cooling = np.r_[noise * np.geomspace(HOTTEST, COLDEST, length - len(greedy)), greedy]
    best, record = one_arm, _total(design, merged, one_arm)

    def explore(start: Floats, temperatures: Floats) -> None:
        nonlocal best, record
        picks, loadings = _directions(len(design), len(temperatures), rng)
        found = anneal(design, merged, start, picks, loadings, temperatures, rng.random(len(temperatures)))
        # Recounted from the coefficients, so that no rounding error in the sweeps can claim a total.
        total = _total(design, merged, found)
        if total > record + 1e-9:
            best, record = found / np.linalg.norm(found), total

    if 2 < len(design) <= len(merged) and comb(len(merged), len(design) - 1) <= MOST_CORNERS:
        starts = [_best_corner(design, merged, rng), *starts]
    for start in starts:
        if np.any(start @ design):
            explore(start / np.linalg.norm(start), greedy)
    for chain in range(chains):
        explore(rng.standard_normal(len(design)) if chain % 2 else best, cooling)
    explore(best, np.zeros(length))
    return best if best is one_arm else _clear_of_patients(markers, _most_central(design, best))


def _patients_who_count(markers: Floats, gains: Floats) -> tuple[Floats, Floats]:
    """Columns by distinct patients with a gain or a loss, the intercept first, and their gains scaled to order 1."""
    # Equal rows have equal fingerprints, and sorting numbers is far quicker than sorting rows.
    fingerprint = np.einsum("ij,j->i", markers, np.random.default_rng(0).standard_normal(markers.shape[1]))
    _, first, copy_of = np.unique(fingerprint, return_index=True, return_inverse=True)
    merged = np.bincount(copy_of, gains)
    counts = np.abs(merged) > 1e-12 * np.abs(gains).max()
    design = np.ones((1 + markers.shape[1], counts.sum()))
    design[1:] = markers[first[counts]].T
    merged = merged[counts]
    return design, merged / np.sqrt(np.mean(merged**2)) if counts.any() else merged


def _best_corner(design: Floats, gains: Floats, rng: np.random.Generator) -> Floats:
    """Try every cut through as many patients as there are markers, nudged so that each of them gets their better arm.

    With patients in general position, this finds the optimum however thin its cell, which random lines can miss.
    """
    corners = np.array(list(combinations(range(len(gains)), len(design) - 1)))
    rows, anywhere = design.T[corners], rng.standard_normal(len(design))
    inverse = np.linalg.pinv(rows)
    cuts = anywhere - np.einsum("cij,cj->ci", inverse, rows @ anywhere)
    cuts /= np.linalg.norm(cuts, axis=1, keepdims=True)
    nudges = 1e-7 * np.einsum("cij,cj->ci", inverse, np.sign(gains[corners]))
    rules = np.vstack([nudges + cuts, nudges - cuts])
    best: Floats = rules[np.argmax((rules @ design > 0) @ gains)]
    return best


def _directions(columns: int, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Random directions in a few columns each, so that a sweep's cost does not grow with the number of markers."""
    picks = rng.integers(columns, size=(count, COLUMNS_PER_DIRECTION))
    loadings = rng.standard_normal(picks.shape)
    # The first line moves the cut alone, which is all that a start may lack.
    picks[0] = 0
    return picks, loadings


def _total(design: Floats, gains: Floats, coefficients: Floats) -> float:
    score = coefficients @ design
    clear = np.abs(score).min() > ON_THE_CUT * np.linalg.norm(coefficients)
    return float(gains @ (score > 0)) if clear else -np.inf


def _most_central(design: Floats, coefficients: Floats) -> Floats:
    """Of the rules that treat the same patients, the one with the widest margin (least-distance programming)."""
    sided = design * np.sign(coefficients @ design)
    margin = (coefficients @ sided).min()
    target = np.r_[np.zeros(len(design)), 1.0]
    try:
        # Asking for the present margin keeps the solution's length near 1, however thin that margin is.
        multipliers, _ = nnls(np.vstack([sided, np.full(sided.shape[1], margin)]), target)
    except RuntimeError:
        return coefficients
    central: Floats = sided @ multipliers
    length = np.linalg.norm(central)
    return central / length if (central @ sided).min() > margin * length else coefficients


def _clear_of_patients(markers: Floats, coefficients: Floats) -> Floats:
    """Put the cut midway between its neighbours, counting the patients whom the criterion ignores."""
    score = coefficients[0] + markers @ coefficients[1:]
    treated = score > ON_THE_CUT
    moved = coefficients.copy()
    if treated.any() and not treated.all():
        moved[0] -= (score[treated].min() + score[~treated].max()) / 2
    return moved / np.linalg.norm(moved)
