import numpy as np
import pytest
from sklearn.svm import SVC

from rxrule.kernels.hinge.interior_point import interior_point
from rxrule.kernels.hinge.problem import HingeProblem


def objective(features, gains, lam, intercept, slopes):
    shortfall = np.maximum(0, 1 - np.sign(gains) * (intercept + features @ slopes))
    return np.average(shortfall, weights=np.abs(gains)) + lam * slopes @ slopes


def test_the_eight_row_example_has_its_exact_solution():
    """Patients 4 and 8 lie on the margin, which gives (137, -20) / 41."""
    marker = np.array([[1.2, 2.4, 3.1, 4.8, 5.3, 6.7, 7.1, 8.9]]).T
    solution = HingeProblem.of(marker, np.array([-2.9, 5.1, -6.8, 9.4, 11.2, -13.1, 15.0, -17.6])).solve(0.01)
    assert solution.coefficients == pytest.approx([137 / 41, -20 / 41], abs=1e-6)
    assert solution.objective == pytest.approx(0.7884611576, abs=1e-9)


@pytest.mark.parametrize("lam", [1.0, 0.01, 0.001])
@pytest.mark.parametrize(("patients", "columns"), [(300, 3), (200, 30), (40, 150), (90, 70), (1600, 4)])
def test_the_solution_is_that_of_scikit_learns_svc(patients, columns, lam):
    rng = np.random.default_rng(columns)
    features = rng.normal(size=(patients, columns))
    gains = 0.6 * features[:, 0] + 0.1 + rng.normal(size=patients)
    solution = HingeProblem.of(features, gains).solve(lam)
    svc = SVC(kernel="linear", C=1 / (2 * lam), tol=1e-7).fit(features, gains > 0, np.abs(gains) / np.abs(gains).sum())
    ours = objective(features, gains, lam, solution.coefficients[0], solution.coefficients[1:])
    assert ours == pytest.approx(solution.objective)
    assert ours <= objective(features, gains, lam, svc.intercept_[0], svc.coef_[0]) * (1 + 1e-8)
    assert solution.coefficients[1:] == pytest.approx(svc.coef_[0], abs=1e-3)


def test_the_duality_gap_closes_on_tied_collinear_and_lopsided_problems():
    for seed in range(400):
        rng = np.random.default_rng(seed)
        patients, columns = rng.integers(1, 120), rng.integers(1, 30)
        features = rng.integers(0, rng.integers(1, 4), (patients, columns)).astype(float)
        features = np.c_[features, features[:, 0]][rng.integers(patients, size=patients)]
        gains = (rng.normal(size=patients) + rng.normal()) ** 3 * (rng.random(patients) < 0.9)
        lam = 10.0 ** rng.integers(-6, 7)
        solution = HingeProblem.of(features, gains).solve(lam)
        assert solution.gap < 1e-7, seed
        if gains.any():
            attained = objective(features, gains, lam, solution.coefficients[0], solution.coefficients[1:])
            assert attained == pytest.approx(solution.objective, abs=1e-8), seed


@pytest.mark.parametrize(("gains", "intercept"), [([1, 2, 0], 1), ([-1, -2, 0], -1), ([0, 0, 0], -1)])
def test_with_patients_on_one_side_only_everyone_gets_that_arm(gains, intercept):
    solution = HingeProblem.of(np.eye(3)[:, :2], np.array(gains, float)).solve(0.1)
    assert solution.coefficients.tolist() == [intercept, 0, 0]


@pytest.mark.parametrize("lam", [10.0, 0.05, 1e-4])
@pytest.mark.parametrize("effect", [0.0, 0.3, 3.0])
@pytest.mark.parametrize("kind", ["normal", "tied", "skewed"])
def test_shortlisting_a_large_trial_does_not_change_the_optimum(kind, effect, lam):
    rng = np.random.default_rng(1)
    normal = rng.normal(size=(20_000, 3))
    features = {"normal": normal, "tied": np.sign(normal), "skewed": np.exp(2 * normal) / 10}[kind]
    gains = effect * normal[:, 0] + 0.1 + rng.normal(size=len(normal))
    problem = HingeProblem.of(features, gains)
    solution, whole = problem.solve(lam), interior_point(problem.sided, problem.weight, lam, 1e-9)
    assert whole.gap < 1e-8
    attained = objective(features, gains, lam, solution.coefficients[0], solution.coefficients[1:])
    assert attained == pytest.approx(whole.objective, abs=1e-8)


@pytest.mark.slow
def test_wide_problems_reach_the_interior_point_optimum_however_lopsided_and_penalised():
    for seed in range(300):
        rng = np.random.default_rng(seed)
        features = rng.normal(size=[(4, 4), (20, 60), (60, 45), (30, 300)][seed % 4])
        features = [features, 1.0 * (features > 1), 0 * features][seed % 3]
        gains = rng.normal(size=len(features)) + rng.choice([0, 1, 3]) + features[:, 0] * rng.choice([0, 1, 10])
        problem, lam = HingeProblem.of(features, gains), 10 ** rng.uniform(-6, 3)
        found, best = problem.solve(lam), interior_point(np.ascontiguousarray(problem.sided), problem.weight, lam, 1e-9)
        attained = objective(features, gains, lam, found.coefficients[0], found.coefficients[1:])
        assert attained == pytest.approx(best.objective, abs=1e-7), seed
