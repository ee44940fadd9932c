import numpy as np
import pytest

from rxrule.methods import tree
from tests.kernels.tree_problems import crossing, fit, products, weighted_problem
from tests.support import make_trial

# For each seed of `weighted_problem`: rpart's number of nodes, and the weighted sum of its squared fitted outcomes.
# fmt: off
RPART = [
    (7, 367.574635), (45, 2193.282362), (13, 357.355634), (7, 142.203268), (35, 199.394302),
    (23, 204.508108), (7, 191.165974), (19, 199.885738), (9, 194.059507), (11, 1528.954885),
    (37, 801.444952), (7, 268.484006), (13, 386.068369), (83, 2574.586521), (5, 23.287808),
    (17, 496.765433), (31, 447.766047), (15, 366.663833), (21, 188.618886), (9, 94.644498),
    (81, 109.940678), (15, 322.412178), (9, 127.003483), (7, 48.05717), (19, 333.442089),
    (9, 309.085442), (5, 121.808271), (7, 12.602375), (11, 66.359403), (7, 364.579456),
    (17, 33.652524), (11, 100.087494), (11, 164.464545), (15, 8546.942387), (5, 24.129084),
    (5, 47.532914), (3, 63.659099), (9, 555.143062), (7, 62.746899), (3, 90.847929),
    (19, 286.847889), (51, 770.116373), (9, 32.209491), (13, 252.790303), (7, 480.324583),
    (13, 6541.002887), (35, 412.433751), (3, 23.260623), (7, 52.070172), (7, 542.580947),
    (9, 83.115335), (9, 109.490577), (11, 92.635215), (143, 883.253275), (7, 103.434701),
    (7, 122.071775), (7, 66.292587), (11, 423.568781), (13, 234.595135), (5, 247.135299),
]
# fmt: on


def fitted_outcomes(rule, trial):
    return trial.origin + trial.unit * rule.predict(trial.markers)[np.arange(trial.size), trial.arm]


@pytest.mark.parametrize("seed", range(len(RPART)))
def test_tree_matches_rpart_on_weighted_data(seed):
    """rpart(1 - outcome ~ products, weights = 1000 * w, method = "class" or "anova", cp, ...), rpart 4.1.27."""
    markers, arm, outcome, weight, options = weighted_problem(seed)
    trial = make_trial(markers, arm, outcome, weight=weight)
    rule = fit(tree, trial, literal=True, **options)
    assert (len(rule.split), weight @ fitted_outcomes(rule, trial) ** 2) == pytest.approx(RPART[seed], abs=1e-5)


@pytest.mark.parametrize("arms", [1, 2, 4])
def test_an_unpruned_regression_tree_matches_scikit_learn(arms):
    from sklearn.tree import DecisionTreeRegressor

    markers, _, outcome = crossing(arms, continuous=True)
    arm, weight = np.arange(400) % arms, np.random.default_rng(0).exponential(size=400)
    trial, predictors = make_trial(markers, arm, outcome, weight=weight), products(markers, arm, arms)
    theirs = DecisionTreeRegressor(min_samples_split=20, min_samples_leaf=7).fit(predictors, outcome, weight)
    assert fitted_outcomes(fit(tree, trial, literal=True, cp=0), trial) == pytest.approx(theirs.predict(predictors))


@pytest.mark.parametrize("scale", [1, 1000, 1 / 40])
def test_leaves_are_weighted_proportions_at_any_scale_of_the_weights(scale):
    """rpart gives 0.06667 with weights of 1, but 0.02970 with weights that sum to 1."""
    event = np.repeat([0, 1, 0, 1], [18, 2, 10, 10])
    trial = make_trial(np.arange(1, 41), np.zeros(40), 1 - event, weight=np.full(40, scale))
    risk = 1 - fitted_outcomes(fit(tree, trial, literal=True), trial)
    assert risk == pytest.approx(np.repeat([1 / 15, 1], [30, 10]))


def test_a_tie_goes_to_the_earliest_marker_and_the_smallest_cut():
    marker = np.arange(30.0)
    trial = make_trial(np.c_[marker, marker], np.zeros(30), np.repeat([1, 0, 1], 10), weight=np.full(30, 0.1))
    rule = fit(tree, trial, max_depth=1, cp=0)
    assert rule.split[0] == 0
    assert trial.columns.centre[0] + trial.columns.scale[0] * rule.number[0] == pytest.approx(9.5)


@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (0.1, 0), (1.8, 32), (1 / 3, 1e6), (88.42, -7), (1e-9, 0)])
@pytest.mark.parametrize("last_low", range(10, 30, 3))
def test_a_patient_on_a_midpoint_goes_high_in_any_units(unit, origin, last_low):
    marker = np.arange(40.0)
    trial = make_trial(origin + unit * marker, np.zeros(40), marker > last_low)
    new = origin + unit * (last_low + np.array([[0.499], [0.5]]))
    predicted = fit(tree, trial, smoothing=0).predict((new - trial.columns.centre) / trial.columns.scale)
    assert predicted[:, 0].tolist() == [0, 1]


def test_smoothing_leans_a_leaf_on_its_parent_but_not_an_arm_on_the_other():
    marker = np.tile(np.arange(40.0), 2)
    trial = make_trial(marker, np.repeat([0, 1], 40), np.r_[np.arange(40) >= 30, np.ones(40)])
    predicted = fit(tree, trial, smoothing=10).predict(trial.markers[[0, 39]])
    assert predicted == pytest.approx(np.array([[10 * 0.25 / 40, 1], [(10 + 10 * 0.25) / 20, 1]]))
