import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from rxrule.kernels.pauc.roc import MarkerRanks, area_variance, chance_area, partial_auc, true_positive_rates

INDEX = np.arange(1, 61)
CASE = INDEX % 3 == 0
SCORES = (INDEX * 37 % 11 + 3 * CASE).astype(float)


def test_areas_and_variance_match_proc_on_tied_scores():
    """r <- roc(case, x, direction = "<"); auc(r), with partial.auc c(1, .9) and c(.93, .66); var(r). pROC 1.19.1."""
    areas = [partial_auc(SCORES, CASE, window) for window in ((0, 1), (0, 0.1), (0.07, 0.34))]
    assert areas == pytest.approx([0.735625, 0.03, 0.12311666666667], abs=1e-12)
    assert area_variance(SCORES, CASE) == pytest.approx(0.00436984332827, abs=1e-12)


@pytest.mark.parametrize(
    ("marker", "expected"),
    [
        ("wfns", [0.8236788617886, 0.0334417344173, 0.0834010840108]),
        ("ndka", [0.6119579945799, 0.0107046070461, 0.0356368563686]),
        ("s100b", [0.7313685636856, 0.0327574525745, 0.0650406504065]),
    ],
)
def test_areas_match_proc_on_asah(data_folder, marker, expected):
    """auc(roc(outcome == "Poor", marker, direction = "<")), with partial.auc c(1, .9) and c(.95, .8). pROC 1.19.1."""
    asah = pd.read_csv(data_folder / "asah.csv")
    scores, case = asah[marker].to_numpy(float), (asah.outcome == "Poor").to_numpy()
    areas = [partial_auc(scores, case, window) for window in ((0, 1), (0, 0.1), (0.05, 0.2))]
    assert areas == pytest.approx(expected, abs=1e-12)


def test_a_subset_in_either_direction_matches_scikit_learn():
    rng = np.random.default_rng(0)
    scores, rows = rng.normal(size=(20, 60)).round(1), rng.permutation(60)[:45]
    for sign in (1, -1):
        areas = MarkerRanks.of(scores).areas(CASE, (0, 1), rows=rows, reverse=sign < 0)
        assert areas == pytest.approx([roc_auc_score(CASE[rows], sign * row[rows]) for row in scores])


def test_pairs_with_a_gap_count_as_chance():
    gappy, window = np.where(INDEX > 30, np.nan, SCORES), (0, 0.2)
    expected = partial_auc(SCORES[:30], CASE[:30], window) / 4 + chance_area(window) * 3 / 4
    assert partial_auc(gappy, CASE, window) == pytest.approx(expected)
    assert partial_auc(np.where(CASE, np.nan, SCORES), CASE, window) == chance_area(window)


def test_the_curve_encloses_the_area():
    rates = (np.arange(4000) + 0.5) / 4000
    assert true_positive_rates(SCORES, CASE, rates).mean() == pytest.approx(0.735625)


@pytest.mark.parametrize("window", [(0, 0.1), (0.1, 0.3)])
def test_the_variance_of_a_partial_area_matches_its_spread_over_samples(window):
    case = np.arange(600) < 200
    samples = np.random.default_rng(0).normal(size=(600, 600)) + case
    spread = MarkerRanks.of(samples).areas(case, window).var()
    assert np.mean([area_variance(scores, case, window) for scores in samples[:100]]) == pytest.approx(spread, rel=0.2)
