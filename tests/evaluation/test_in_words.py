import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier

from rxrule.evaluation.in_words import purest_split


@pytest.mark.parametrize("seed", range(30))
def test_a_split_is_as_pure_as_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(rng.integers(12, 300), 4)).round(seed % 3)
    classes = np.digitize(columns[:, 0] * columns[:, 1] + columns[:, 2], [-0.5, 0.5][: 1 + seed % 2])
    theirs = DecisionTreeClassifier(max_depth=1, min_samples_leaf=5).fit(columns, classes).tree_
    column, low = purest_split(columns, classes, 5)
    impurity = sum(side.sum() - (np.bincount(classes[side]) ** 2).sum() / side.sum() for side in (low, ~low))
    assert impurity == pytest.approx(theirs.impurity[1:] @ theirs.n_node_samples[1:])
    assert columns[low, column].max() < columns[~low, column].min()


@pytest.mark.parametrize(
    ("values", "classes"), [([0] * 20, [0, 1] * 10), (range(20), [1] * 20), (range(9), [0] * 4 + [1] * 5)]
)
def test_there_is_no_split_without_room_or_reason(values, classes):
    assert purest_split(np.array(values, float)[:, None], np.array(classes), 5) is None
