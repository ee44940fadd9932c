import numpy as np
import pytest
from scipy.interpolate import CubicSpline

from rxrule.kernels.pauc.splines import natural_basis, roughness

KNOTS = np.array([0.0, 1, 2, 4, 7])


def test_each_learner_is_scipys_natural_spline_through_its_values_at_the_knots():
    grid = np.linspace(0, 7, 101)
    expected = CubicSpline(KNOTS, natural_basis(KNOTS, KNOTS), axis=1, bc_type="natural")(grid)
    assert natural_basis(grid, KNOTS) == pytest.approx(expected, abs=1e-12)


def test_each_learner_rises_by_one_across_the_knots_and_is_straight_beyond_them():
    values = natural_basis(np.array([0.0, 7, 8, 9]), KNOTS)
    assert values[:, 1] - values[:, 0] == pytest.approx(1)
    assert values[:, 2] == pytest.approx([8 / 7, 1.3, 4 / 3, 1.375])
    assert values[:, 3] - values[:, 2] == pytest.approx(values[:, 2] - values[:, 1])


def test_roughness_is_the_integral_of_the_products_of_second_derivatives():
    grid = (np.arange(70_000) + 0.5) / 10_000
    bends = CubicSpline(KNOTS, natural_basis(KNOTS, KNOTS), axis=1, bc_type="natural")(grid, 2)
    assert roughness(KNOTS) == pytest.approx(bends @ bends.T / 10_000, abs=1e-9)


def test_two_knots_give_one_straight_learner_with_no_roughness():
    assert natural_basis(np.array([0.0, 1, 2]), np.array([0.0, 2])).tolist() == [[0, 0.5, 1]]
    assert roughness(np.array([0.0, 2])).tolist() == [[0]]
