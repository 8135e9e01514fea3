"""The banded solver and the penalised splines, against dense transcriptions."""

import numpy as np
import pytest
from scipy.interpolate import BSpline
from support import gaussian

from blockshrink.bases.splines import DEGREE, fit_spline, place_knots, solve_banded


@pytest.mark.parametrize("width", [1, 4])
@pytest.mark.parametrize("n", [5, 64, 65, 131, 400])
def test_the_banded_solver_matches_the_dense_inverse(n, width):
    root = np.triu(np.tril(gaussian((n, n)), width))
    matrix, right = root.T @ root + np.eye(n), gaussian(n, seed=1)

    def bands(square):
        return np.array([np.pad(square.diagonal(k), (0, k)) for k in range(width + 1)])

    solution, inverse = solve_banded(bands(matrix), right)
    np.testing.assert_allclose(solution, np.linalg.solve(matrix, right), atol=1e-10)
    np.testing.assert_allclose(inverse, bands(np.linalg.inv(matrix)), atol=1e-10)


@pytest.mark.parametrize("derivative", [0, 1, 2])
def test_a_spline_is_the_penalised_least_squares_fit(derivative):
    # Every interval holds a weight of 6, which is then the penalty everywhere.
    offsets = np.sort(np.random.default_rng(0).random((80, 3)))
    positions, weights = 0.5 * (np.arange(80)[:, None] + offsets).ravel(), np.tile([1, 2, 3.0], 80)
    values, unit = gaussian(240), np.eye(80 + DEGREE)
    splines = BSpline(0.5 * np.arange(-DEGREE, 81 + DEGREE), unit, DEGREE)
    design, wanted = splines(positions), splines(positions, derivative)
    rough, slopes = np.diff(unit, DEGREE, axis=0), np.diff(unit, axis=0)
    penalty = 6 * (rough.T @ rough + 0.01 * slopes.T @ slopes)
    covariance = np.linalg.inv((design.T * weights) @ design + penalty)

    spline = fit_spline(place_knots(positions, 0.5), values, weights, slope_penalty=0.01)
    expected = wanted @ covariance @ design.T @ (weights * values)
    np.testing.assert_allclose(spline.values(derivative), expected, atol=1e-9)
    expected = np.diag(wanted @ covariance @ wanted.T)
    np.testing.assert_allclose(spline.variances(derivative), expected, atol=1e-9)


def test_a_long_gap_costs_no_knots_and_carries_nothing_across():
    knots = place_knots(np.concatenate((np.arange(50.0), 1e12 + np.arange(50))), 5)
    spline = fit_spline(knots, np.repeat([0.0, 100], 50), np.ones(100), slope_penalty=0.01)
    assert len(spline.coefficients) == 2 * (10 + DEGREE)
    np.testing.assert_allclose(spline.values(), np.repeat([0, 100], 50), atol=1e-8)
