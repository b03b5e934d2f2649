import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize

from benchmarks.objectives import mlkr_value
from geomml import MLKR, MetricRegressor
from geomml._learners.solvers import mlkr
from tests.support import assert_same_metric


def wave(n=80, d=3, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d))
    return X, np.sin(2 * X[:, 0]) + 0.2 * rng.normal(size=n)


@pytest.mark.parametrize("size", [0.1, 1, 6, 60])
def test_the_value_and_the_gradient_in_blocks(size, monkeypatch):
    monkeypatch.setattr(mlkr, "CACHED_CELLS", 1)
    X, y = wave()
    X[0] *= 30
    L = size * np.random.default_rng(1).normal(size=(2, 3))
    value, gradient = mlkr.mlkr_objective(X, y, np.arange(80))(L)
    slopes = approx_fprime(L.ravel(), lambda flat: mlkr_value(flat.reshape(2, 3), X, y) / 80, 1e-7 * size)
    assert value == pytest.approx(mlkr_value(L, X, y) / 80, rel=1e-4)
    np.testing.assert_allclose(gradient.ravel(), slopes, atol=1e-5 + 2e-3 * np.abs(slopes).max())


def test_a_general_solver_cannot_improve_on_the_result():
    X, y = wave()
    model = MLKR(tol=1e-7).fit(X, y)
    found = mlkr_value(model.components_, X, y)
    assert model.objective_ == pytest.approx(found / 80 / y.var(), rel=1e-4)
    assert (
        minimize(lambda L: mlkr_value(L.reshape(3, 3), X, y), model.components_.ravel(), tol=1e-2).fun > 0.995 * found
    )


@pytest.mark.parametrize("settings", [{}, {"n_components": 1}, {"max_scored_rows": 100}, {"standardize": False}])
def test_it_finds_the_column_that_matters_in_any_unit(settings):
    X, y = wave(300, 4)
    X[:, 1] = 1e4 * (X[:, 1] + X[:, 0])
    assert MLKR(**settings).fit(X, 1e9 + 1e6 * y).feature_importances_[0] > 0.9


def test_init_is_where_it_starts():
    X, y = wave()
    X *= [1, 50, 0.01]
    first = MLKR(tol=1e-8).fit(X, y)
    again = MLKR(init=first.components_).fit(X, y)
    assert again.n_iter_ < 8 < first.n_iter_
    assert_same_metric(again, first, 0.02)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.ones(80), "at least 2 values"),
        (np.full(80, np.nan), "NaN"),
        (["a"] * 80, "real numbers"),
        ([1, 2], "80 rows"),
    ],
)
def test_unusable_targets(y, message):
    with pytest.raises(ValueError, match=message):
        MLKR().fit(wave()[0], y)


def test_the_regressor_can_use_it():
    assert MetricRegressor(metric=MLKR()).fit(*wave(120)).score(*wave(seed=1)) > 0.75
