"""Each path's walk through trees, against a plain loop and against LightGBM's own predictions."""

import lightgbm
import numpy as np
import pytest

from geomml._kernels import NUMPY, compiled_paths
from geomml._kernels.active import kernels_of
from geomml._kernels.interface import Splits
from geomml._trees.growing import _Booster, _forest_of


def random_splits(rng, n_trees, width, n_outputs):
    shape = n_trees, 7
    leaves = np.where(np.arange(7) < rng.integers(8, size=(n_trees, 1)), rng.integers(np.arange(1, 8), size=shape), -1)
    whole = leaves, rng.integers(width, size=shape), rng.integers(n_outputs, size=shape)
    leaves, columns, outputs = (each.astype(np.int32) for each in whole)
    thresholds = rng.integers(-1, 2, shape).astype(np.float32)  # so that values often equal them
    return Splits(leaves, columns, thresholds, outputs, rng.integers(-(10**6), 10**6, (*shape, 2), np.int32))


@pytest.mark.parametrize("path", [NUMPY, *compiled_paths()])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("n_rows", "n_trees"), [(1, 9), (5, 0), (17, 30), (131, 12)])
def test_credits_are_those_of_a_walk_through_each_tree(path, dtype, n_rows, n_trees):
    rng = np.random.default_rng(n_rows)
    rows, splits = rng.integers(-2, 3, (n_rows, 5)).astype(dtype), random_splits(rng, n_trees, 5, 3)
    expected = np.zeros((n_rows, 3), int)
    for row, sums in zip(rows, expected, strict=True):
        for tree in zip(*splits, strict=True):
            here = 0
            for step, (leaf, column, threshold, output, credits) in enumerate(zip(*tree, strict=True)):
                if leaf == here:
                    sums[output] += credits[int(row[column] > threshold)]
                    here = step + 1 if row[column] > threshold else here
    np.testing.assert_array_equal(kernels_of(path).tree_credits(rows, splits, 3), expected)


@pytest.mark.parametrize("path", compiled_paths())
@pytest.mark.parametrize("part", ["columns", "outputs"])
@pytest.mark.parametrize("stray", [-1, 5])
def test_an_index_out_of_range_is_refused(path, part, stray):
    splits = random_splits(np.random.default_rng(0), 3, 5, 5)
    getattr(splits, part)[2, 0] = stray
    with pytest.raises(ValueError, match="out of range"):
        kernels_of(path).tree_credits(np.zeros((2, 5)), splits, 5)


@pytest.mark.parametrize(("objective", "n_trends"), [("l2", 1), ("binary", 1), ("multiclass", 3)])
@pytest.mark.parametrize("least_rows", [5, 150, 400])
def test_trends_are_what_lightgbm_predicts(objective, n_trends, least_rows):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(900, 3)), rng.integers(-1, 2, (900, 2))].astype(np.float32)
    y = (X[:, 0] * X[:, 1] > 0.2) + (X[:, 3] > 0) * (objective != "binary") * 1
    settings = {"objective": objective, "num_class": n_trends, "num_leaves": 16, "min_data_in_leaf": least_rows}
    settings |= {"verbose": -1, "num_threads": 1, "feature_pre_filter": False}
    booster = lightgbm.train(settings, lightgbm.Dataset(X[:600], y[:600]), 20)
    grown = _Booster(np.zeros(n_trends), np.zeros((n_trends, 5)), booster.model_to_string())
    trends = _forest_of([grown], np.array([0, 1, 2, 3, 3]), 16).apply(X)[:, :n_trends]
    np.testing.assert_allclose(trends, booster.predict(X, raw_score=True, num_threads=1).reshape(900, -1), atol=1e-6)
