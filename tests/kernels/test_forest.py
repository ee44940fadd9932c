from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from rxrule.methods import tree_boosting
from rxrule.rules.forest import BLOCK, THINNED_TREES
from tests.kernels.tree_problems import crossing_trial, fit


@pytest.fixture(scope="module")
def forest():
    return fit(tree_boosting, crossing_trial(0, arms=3), rounds=4, literal=True, cp=0)


def walk(forest, patient, arm):
    """One patient's prediction, read straight from the stored format."""
    total = 0.0
    for start, share in zip(forest.starts, forest.share, strict=False):
        split, number, node = forest.split[start:], forest.number[start:], 0
        while split[node] >= 0:
            owner, marker = divmod(split[node], len(patient) + 1)
            values = patient if owner == arm else forest.zero
            goes_high = values[marker] >= number[node] if marker < len(patient) else owner == arm
            node = 2 * (split[:node] >= 0).sum() + 1 + goes_high
        total += share * number[node]
    return total


def test_a_batch_gets_what_each_patient_gets_alone(forest):
    patients = np.random.default_rng(1).normal(size=(BLOCK + 30, 3))
    predicted = forest.predict(patients)
    for row in (*range(30), *range(BLOCK - 1, BLOCK + 30)):
        assert predicted[row] == pytest.approx([walk(forest, patients[row], arm) for arm in range(3)])
        assert (predicted[row] == forest.predict(patients[[row]])).all()
    assert forest.predict(patients[:0]).shape == (0, 3)


def test_the_wrong_number_of_markers_is_refused(forest):
    with pytest.raises(ValueError, match="number of markers"):
        forest.predict(np.zeros((5, 2)))


FAULTS = {
    "a marker out of range": lambda f: {"split": np.where(f.split >= 0, 12, -1)},
    "a negative marker": lambda f: {"split": np.where(f.split >= 0, -2, -1)},
    "a split without children": lambda f: {"split": np.r_[f.split[:-1], 0]},
    "a split after its children": lambda f: {"split": f.split[::-1].copy()},
    "splits that are not whole numbers": lambda f: {"split": f.split * 1.0},
    "a table of numbers": lambda f: {"number": f.number[:, None]},
    "too few numbers": lambda f: {"number": f.number[:-1]},
    "a number that is not one": lambda f: {"number": np.r_[np.nan, f.number[1:]]},
    "values that overflow": lambda f: {"number": f.number * 1e300},
    "trees out of order": lambda f: {"starts": f.starts[[0, 2, 1, 3, 4]]},
    "a tree past the end": lambda f: {"starts": f.starts + 1},
    "no tree": lambda f: {"split": f.split[:0], "number": f.number[:0], "starts": f.starts[:1], "share": f.share[:0]},
    "too many shares": lambda f: {"share": np.r_[f.share, 1]},
    "too few markers": lambda f: {"zero": f.zero[:2]},
    "too many arms": lambda f: {"arms": 4},
    "a number for an array": lambda f: {"share": 1.0},
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_malformed_forest_fails_its_check(forest, fault):
    forest.check(3, 3)
    with pytest.raises(ValueError, match=r"tree|split"):
        replace(forest, **FAULTS[fault](forest)).check(3, 3)


def test_any_shuffled_forest_that_passes_its_check_predicts_within_its_arrays(forest):
    rng, patient, passed = np.random.default_rng(0), np.array([0.3, -1.0, 0.8]), []
    for _ in range(200):
        split, pair = forest.split.copy(), rng.integers(len(forest.split), size=2)
        split[pair] = split[pair[::-1]]
        with suppress(ValueError):
            replace(forest, split=split).check(3, 3)
            passed.append(replace(forest, split=split, binary=False))
    assert 0 < len(passed) < 200
    for changed in passed:
        assert changed.predict(patient[None])[0] == pytest.approx([walk(changed, patient, arm) for arm in range(3)])


def test_a_thinned_forest_is_a_handful_of_trees_that_predict_nearly_the_same():
    trial = crossing_trial(2)
    full = fit(tree_boosting, trial)
    thinned = full.thinned()
    thinned.check(3, 2)
    assert len(thinned.share) == THINNED_TREES
    assert thinned.share.sum() == pytest.approx(1)
    assert np.abs(thinned.predict(trial.markers) - full.predict(trial.markers)).mean() < 0.05
