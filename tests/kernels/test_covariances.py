"""Each path's fused kernel matrices and sums, against the formulas in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from geomml._kernels import NUMPY, compiled_paths
from geomml._kernels.active import kernels_of
from geomml._kernels.interface import CUSP, as_columns


@pytest.mark.parametrize("path", [NUMPY, *compiled_paths()])
@pytest.mark.parametrize(("n_rows", "n_points", "width"), [(1, 1, 1), (4, 64, 3), (7, 37, 20), (33, 130, 5)])
@pytest.mark.parametrize("offset", [0, 1000])
def test_covariances_are_those_of_the_formulas(path, n_rows, n_points, width, offset):
    rng, kernels = np.random.default_rng(n_rows), kernels_of(path)
    rows, points = (np.float32(offset + rng.normal(0, 0.6, (count, width))) for count in (n_rows, n_points))
    rows[0], rows[1:2] = points[0], 1e30
    r, coefficients = cdist(rows, points), rng.normal(size=(n_points, 3))
    smooth, rough = 1.3 * (1 + r) * np.exp(-r), 0.4 * np.exp(-3 * r)

    total, parts = np.ones((n_rows, n_points), np.float32), np.ones((3, n_rows, n_points), np.float32)
    kernels.add_covariances(rows, as_columns(points), 1.3, 0.4, total, parts)
    assert_allclose(total, 1 + smooth + rough, 1e-6)
    assert_allclose(parts, [smooth, rough, 1.3 * np.exp(-r) + 3 * rough / (r + CUSP)], 1e-5, 1e-12)
    sums = kernels.covariance_sums(rows, as_columns(points), 1.3, 0.4, as_columns(coefficients, float))
    assert_allclose(sums, (smooth + rough) @ coefficients, atol=1e-5)
    # A row's answer does not depend on the rows that come with it.
    alone = kernels.covariance_sums(rows[:1], as_columns(points), 1.3, 0.4, as_columns(coefficients, float))
    assert_allclose(alone, sums[:1], atol=1e-12)


@pytest.mark.parametrize("path", compiled_paths())
def test_arrays_that_do_not_fit_are_refused(path):
    kernels, rows = kernels_of(path), np.zeros((5, 3), np.float32)
    for columns, count in [(as_columns(rows[:, :2]), 5), (rows.T.copy(), 5), (as_columns(rows), 65)]:
        with pytest.raises(ValueError, match="points"):
            kernels.add_covariances(rows, columns, 1, 1, np.zeros((5, count), np.float32))
    with pytest.raises(ValueError, match="wrong type or size"):
        kernels.covariance_sums(rows, as_columns(rows), 1, 1, np.zeros((1, 5)))
