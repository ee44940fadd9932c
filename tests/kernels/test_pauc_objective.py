import numpy as np
import pytest
from scipy.stats import norm

from rxrule.kernels.pauc.objective import smoothed_area, work_space
from rxrule.kernels.pauc.path import boost_path
from rxrule.kernels.pauc.roc import chance_area, partial_auc

WINDOWS = [(0.0, 0.1), (0.0, 0.33), (0.07, 0.4), (0.2, 0.21), (0.5, 1.0), (0.0, 1.0)]


def double_sum(score, learner, controls, low, high):
    """The objective and its derivatives from their definition, pair by pair."""

    def overlap(value, start, end):
        above, from_here = (score[:controls] > value).mean(), (score[:controls] >= value).mean()
        if above == from_here:
            return float(above <= end + 1e-12 if end == low else low + 1e-12 < above < high - 1e-12)
        return max(min(from_here, end) - max(above, start), 0) / (from_here - above)

    whole = (low, high) == (0, 1)
    inside = np.array([1.0 if whole else overlap(value, low, high) for value in score])
    rectangle = 0 if whole else (high - low) * np.mean([overlap(value, 0, low) for value in score[controls:]])
    shares = inside[controls:, None] * inside[:controls]
    z, e = (values[controls:, None] - values[:controls] for values in (score, learner))
    density = shares * norm.pdf(z)
    return rectangle + (shares * norm.cdf(z)).mean(), (density * e).mean(), -(density * z * e * e).mean()


def area(score, learner, beta, controls, window):
    return smoothed_area(score, learner, beta, controls, *window, True, work_space(len(score)))


@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("tied", [False, True])
def test_the_series_equals_the_double_sum_over_pairs(window, tied):
    rng = np.random.default_rng(0)
    for spread in (0.01, 1, 5, 60):
        for controls, cases in ((1, 1), (7, 3), (50, 41), (300, 200)):
            score, learner = rng.normal(size=(2, controls + cases))
            score, learner = (score.round(), learner.round()) if tied else (score, learner)
            expected = double_sum(spread * score + 0.5 * learner, learner, controls, *window)
            assert area(spread * score, learner, 0.5, controls, window) == pytest.approx(expected, abs=5e-6)


@pytest.mark.parametrize("window", WINDOWS)
def test_a_constant_score_earns_chance(window):
    assert area(np.zeros(50), np.ones(50), 1.0, 23, window)[0] == pytest.approx(chance_area(window))


@pytest.mark.parametrize("window", WINDOWS)
def test_widely_spread_scores_earn_their_plain_pauc(window):
    score = 10.0 * np.random.default_rng(1).integers(0, 8, 90)
    expected = partial_auc(score, np.arange(90) >= 37, window)
    assert area(score, np.zeros(90), 0.0, 37, window)[0] == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("window", WINDOWS)
def test_no_round_lowers_the_penalised_objective(window):
    rng = np.random.default_rng(2)
    case = np.arange(120) >= 70
    learners = rng.random((6, 120)) + 0.2 * case
    root = rng.normal(size=(6, 6))
    penalty = 1e-5 * root @ root.T
    chosen, coefficients = boost_path(learners, case, penalty, window, 30)
    objectives, score, totals = [chance_area(window)], np.zeros(120), np.zeros(6)
    for index, coefficient in zip(chosen, coefficients, strict=True):
        score += coefficient * learners[index]
        totals[index] += coefficient
        objectives.append(double_sum(score, score, 70, *window)[0] - totals @ penalty @ totals)
    assert np.diff(objectives).min() > -1e-7
    assert objectives[-1] > 1.05 * objectives[0]
