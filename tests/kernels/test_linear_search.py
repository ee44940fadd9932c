from itertools import combinations, product

import numpy as np
import pytest
from scipy.optimize import linprog

from rxrule.kernels.lines.search import search
from rxrule.kernels.lines.sweep import anneal


def scores_of(markers, gains, seed=0):
    coefficients = search(markers, gains, [], None, np.random.default_rng(seed))
    return coefficients[0] + markers @ coefficients[1:]


def best_in_general_position(markers, gains):
    """Every cell has a corner: a cut through as many patients as there are markers, who may go either way."""
    design, best = np.c_[np.ones(len(gains)), markers], -np.inf
    for corner in map(list, combinations(range(len(gains)), markers.shape[1])):
        score = design @ np.linalg.svd(design[corner])[2][-1]
        score[corner] = 0
        best = max(best, max(gains @ (score > 0), gains @ (score < 0)) + np.maximum(gains[corner], 0).sum())
    return best


def separable(points, treated):
    sided = np.c_[np.ones(len(points)), points] * np.where(treated, 1, -1)[:, None]
    return linprog(np.zeros(sided.shape[1]), -sided, -np.ones(len(points)), bounds=(None, None)).success


@pytest.mark.parametrize(("patients", "columns"), [(200, 1), (40, 2), (18, 3)])
def test_the_search_finds_the_brute_force_optimum(patients, columns):
    for seed in range(15):
        rng = np.random.default_rng(seed)
        markers = rng.normal(size=(patients, columns))
        gains = 0.5 * markers[:, 0] + rng.normal(size=patients)
        assert gains @ (scores_of(markers, gains) > 0) == pytest.approx(best_in_general_position(markers, gains))


@pytest.mark.parametrize("levels", [(3, 3), (2, 2, 2)])
def test_on_a_lattice_the_search_finds_the_best_labelling_that_a_plane_can_make(levels):
    points = np.array(list(product(*map(range, levels))), float)
    labellings = np.array([each for each in product((False, True), repeat=len(points)) if separable(points, each)])
    for seed in range(30):
        rng = np.random.default_rng(seed)
        cell = rng.integers(len(points), size=60)
        gains = rng.integers(-1, 2, size=60).astype(float)
        score = scores_of(points[cell], gains)
        assert gains @ (score > 0) == (labellings @ np.bincount(cell, gains, len(points))).max()
        assert np.abs(score).min() > 1e-4


def test_one_sweep_is_exact_on_a_heavily_tied_marker():
    for seed in range(100):
        rng = np.random.default_rng(seed)
        marker, gains = rng.integers(-40, 40, 1000) / 10, rng.normal(size=1000)
        design, start = np.vstack([np.ones(1000), marker]), np.array([0.0, 1.0])
        found = anneal(design, gains, start, np.zeros((1, 1), np.int64), np.ones((1, 1)), np.zeros(1), np.zeros(1))
        above = np.array([gains @ (marker >= cut) for cut in np.unique(marker)])
        assert gains @ (found @ design > 0) == pytest.approx(max(above.max(), gains.sum() - above.min()))


def test_of_tied_rules_the_one_with_the_widest_margin_is_taken():
    markers = np.array([[-1.0, -1], [-1, 1], [1, -1], [1, 1]])
    coefficients = search(markers, np.array([-1.0, -2, 3, 1]), [], None, np.random.default_rng(0))
    assert coefficients == pytest.approx([0, 1, 0], abs=1e-9)


def test_the_cut_avoids_a_patient_whom_the_criterion_ignores():
    score = scores_of(np.array([[-1.0], [0.0], [1.0]]), np.array([-1.0, 0.0, 1.0]))
    assert score[0] < 0 < score[2]
    assert np.abs(score).min() > 0.1


@pytest.mark.parametrize(("gains", "intercept"), [([2, -1, 2], 1), ([-2, 1, -2], -1), ([0, 0, 0], -1)])
def test_when_no_cut_beats_one_arm_for_all_the_rule_ignores_the_markers(gains, intercept):
    found = search(np.array([[0.0], [1], [2]]), np.array(gains, float), [], None, np.random.default_rng(0))
    assert found.tolist() == [intercept, 0]


def test_copies_of_a_column_do_not_change_the_best_total():
    rng = np.random.default_rng(3)
    markers, gains = rng.normal(size=(30, 2)), rng.normal(size=30)
    padded = np.c_[markers, markers[:, 0], markers.sum(axis=1), np.zeros(30)]
    assert gains @ (scores_of(padded, gains) > 0) == pytest.approx(best_in_general_position(markers, gains))


def test_with_many_markers_the_search_beats_the_true_rule_on_its_own_sample():
    rng = np.random.default_rng(0)
    markers = rng.normal(size=(2000, 30))
    benefit = markers[:, :10].sum(axis=1) / 3 + 0.3
    gains = benefit + 2 * rng.normal(size=2000)
    assert gains @ (scores_of(markers, gains) > 0) > gains @ (benefit > 0)
