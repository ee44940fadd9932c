import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from rxrule.diagnostic import auc_boost, pauc_boost
from rxrule.diagnostic.pauc_boost import ScoreOptions, scores_of
from rxrule.diagnostic.study import Study
from rxrule.diagnostic.terms import Levels, Spline, Stumps
from rxrule.kernels.pauc.path import boost_path
from rxrule.kernels.pauc.roc import partial_auc

METHODS = [pauc_boost.METHOD, auc_boost.METHOD]
WINDOW = (0, 0.1)


def make_study(markers, case, categorical=()):
    names = tuple(f"x{index}" for index in range(markers.shape[1]))
    return Study.of(markers, case, names, np.isin(np.arange(len(names)), categorical))


def draw(size, rng, markers=3):
    """Cases are shifted on the first marker and more spread out on the second."""
    case, values = np.arange(size) % 2 == 1, rng.normal(size=(size, markers))
    values[case, 0] += 1
    values[case, 1] *= 2.5
    return values, case


@pytest.mark.parametrize("method", METHODS)
def test_the_score_beats_logistic_regression_and_nears_the_likelihood_ratio(method):
    rng = np.random.default_rng(0)
    (values, case), (new, new_case) = draw(1000, rng), draw(20_000, rng)
    score = method.fit(make_study(values, case), ScoreOptions(), 0).score
    ours = partial_auc(scores_of(score, make_study(new, new_case)), new_case, WINDOW)
    logistic = partial_auc(LogisticRegression().fit(values, case).decision_function(new), new_case, WINDOW)
    best = partial_auc(new[:, 0] + 0.5 * (1 - 1 / 2.5**2) * new[:, 1] ** 2, new_case, WINDOW)
    assert ours > 1.5 * logistic
    assert ours > 0.9 * best


@pytest.mark.slow
def test_the_cut_off_holds_its_rate_on_new_controls_where_the_training_quantile_does_not():
    rng = np.random.default_rng(0)
    new = make_study(*draw(4000, rng, markers=8))
    ours, plain = [], []
    for seed in range(30):
        study = make_study(*draw(100, rng, markers=8))
        score = pauc_boost.METHOD.fit(study, ScoreOptions(), seed).score
        controls = scores_of(score, new)[~new.case]
        ours.append((controls > score.cut_off).mean())
        plain.append((controls > np.sort(scores_of(score, study)[~study.case])[-5]).mean())
    assert 0.05 < np.mean(ours) < 0.1 < np.mean(plain)


def test_the_filter_finds_markers_in_either_direction_and_of_either_kind():
    rng = np.random.default_rng(0)
    case, values = np.arange(120) % 2 == 1, rng.normal(size=(120, 2000))
    values[case, 17] += 2.5
    values[case, 1500] -= 2.5
    values[:, 900] = np.where(case & (rng.random(120) < 0.8), 1, rng.choice([0, 2], 120))
    values[:2, 1000:] = np.nan
    for window in (WINDOW, (0.0, 1.0)):
        assert make_study(values, case, [900]).best_markers(3, window).tolist() == [17, 900, 1500]


@pytest.mark.parametrize("method", METHODS)
def test_nothing_is_learned_from_patients_outside_the_training_rows(method):
    values, case = draw(100, np.random.default_rng(0), markers=40)
    values[::7, :20] = np.nan
    within = method.fit(make_study(values, case).take(np.arange(60)), ScoreOptions(), 0).score
    alone = method.fit(make_study(values[:60], case[:60]), ScoreOptions(), 0).score
    everyone = make_study(values, case)
    assert (scores_of(within, everyone) == scores_of(alone, everyone)).all()
    assert within.cut_off == alone.cut_off


def test_few_values_get_stumps_and_many_a_spline_unless_the_options_say_otherwise():
    rng = np.random.default_rng(0)
    values = np.c_[rng.normal(size=200), rng.integers(0, 10, 200), rng.integers(0, 4, 200)]
    study = make_study(values, np.arange(200) % 2 == 1, [2])

    def shapes(**options):
        return [
            type(term.shape) for term in pauc_boost.WeakLearners.set_up(study, ScoreOptions(**options), WINDOW).terms
        ]

    assert shapes() == [Spline, Stumps, Levels]
    assert shapes(discrete=["x0"], continuous=["x1"]) == [Stumps, Spline, Levels]


def test_a_markers_units_do_not_change_the_score():
    values, case = draw(200, np.random.default_rng(0))
    studies = [make_study(values, case), make_study(values * [1e6, 1e-6, 3] - [5, 0, 1], case)]
    first, second = (scores_of(auc_boost.METHOD.fit(study, ScoreOptions(), 0).score, study) for study in studies)
    assert first == pytest.approx(second, abs=1e-4)


@pytest.mark.parametrize("distort", [lambda x: np.exp(3 * x), lambda x: np.r_[1e9, x[1:]]], ids=["skew", "outlier"])
def test_skew_or_a_wild_value_costs_little(distort):
    rng = np.random.default_rng(0)
    (values, case), (new, new_case) = draw(400, rng), draw(10_000, rng)

    def accuracy(change):
        study, test = (make_study(np.apply_along_axis(change, 0, x), y) for x, y in ((values, case), (new, new_case)))
        return partial_auc(scores_of(auc_boost.METHOD.fit(study, ScoreOptions(), 0).score, test), new_case)

    assert accuracy(distort) > accuracy(lambda x: x) - 0.03


def test_a_large_penalty_gives_straight_lines():
    study = make_study(*draw(300, np.random.default_rng(0)))
    score = auc_boost.METHOD.fit(study, ScoreOptions(penalty=100, tune_rounds=False), 0).score
    assert score.terms
    for term in score.terms:
        assert np.diff(term.predict(np.linspace(-1.5, 1.5, 9)), 2) == pytest.approx(0, abs=1e-3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [4, 9, 40])
def test_awkward_markers_and_tiny_samples_give_a_finite_score(method, size):
    rng = np.random.default_rng(size)
    case, noise = np.arange(size) % 2 == 1, rng.normal(size=size)
    lone = np.arange(size) == 0
    columns = [np.ones(size), np.where(lone, 1, np.nan), lone, noise, noise, noise * 1e99, noise * 1e-300, case]
    columns += [np.maximum(noise, 0), np.exp(20 * noise), 1 + 1e-15 * noise, np.exp(20 * noise) - 1]
    for values in [np.column_stack(columns), *(column[:, None].astype(float) for column in columns)]:
        study = make_study(values, case)
        score = method.fit(study, ScoreOptions(continuous=study.names, rounds=5, folds=2), 0).score
        score.check(len(study.names))
        assert np.isfinite(scores_of(score, study)).all()


@pytest.mark.parametrize(("method", "least"), [(pauc_boost.METHOD, 0.85), (auc_boost.METHOD, 0.99)])
def test_another_seed_gives_nearly_the_same_score(method, least):
    study = make_study(*draw(80, np.random.default_rng(0), markers=7))
    scores = [scores_of(method.fit(study, ScoreOptions(), seed).score, study) for seed in range(5)]
    assert np.corrcoef(scores).min() > least


def test_a_fixed_penalty_and_rounds_give_one_plain_run_of_boosting():
    study, options = make_study(*draw(80, np.random.default_rng(0))), ScoreOptions(penalty=1e-5, tune_rounds=False)
    fitted, weak = pauc_boost.METHOD.fit(study, options, 0), pauc_boost.WeakLearners.set_up(study, options, WINDOW)
    chosen, steps = boost_path(weak.learners, study.case, 1e-5 * weak.roughness, WINDOW, 50)
    assert scores_of(fitted.score, study) == pytest.approx(steps @ weak.learners[chosen])
    assert (fitted.details["penalty"], fitted.details["rounds"]) == (1e-5, 50)


@pytest.mark.slow
def test_a_huge_study_with_one_fold_nears_the_likelihood_ratio_and_holds_its_rate():
    rng = np.random.default_rng(0)
    study, (new, case) = make_study(*draw(20_000, rng, markers=4)), draw(40_000, rng, markers=4)
    score = auc_boost.METHOD.fit(study, ScoreOptions(folds=2, rounds=20), 0).score
    scores = scores_of(score, make_study(new, case))
    assert partial_auc(scores, case) > partial_auc(new[:, 0] + 0.5 * (1 - 1 / 2.5**2) * new[:, 1] ** 2, case) - 0.003
    assert 0.085 < (scores[~case] > score.cut_off).mean() < 0.105
    assert [term.marker for term in score.terms] == [0, 1]
