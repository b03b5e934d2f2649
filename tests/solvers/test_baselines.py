"""LMNN, ITML, SDML and MMC reach the optima of their stated objectives."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from sklearn.covariance import graphical_lasso
from sklearn.preprocessing import scale

from benchmarks.exact import scaled_error
from benchmarks.objectives import itml_value, lmnn_targets, lmnn_value
from geomml import ITML, LMNN, MMC, SDML
from geomml._core.runtime.deadline import OutOfTime, time_limit
from geomml._learners.solvers.itml import itml_objective
from geomml._learners.solvers.lmnn import lmnn_objective
from geomml._learners.solvers.mmc import mmc_objective
from geomml._learners.supervision.pairs import PairSet
from geomml.pairs import PairITML, PairMMC
from tests.support import assert_same_metric, blobs, index_pairs, random_spd, scatters_by_loop

X, Y = blobs(60, 3, seed=3)
X = scale(X)
INDEX, SIGNS = index_pairs(Y, 80)
PAIRS = X[INDEX]
NEAR, FAR = (PAIRS[sign == SIGNS, 0] - PAIRS[sign == SIGNS, 1] for sign in (1, -1))
SETS = [PairSet(X, INDEX[sign == SIGNS], np.linspace(0.5, 2, 40)) for sign in (1, -1)]


@pytest.mark.parametrize(
    ("objective", "shape"),
    [
        (lmnn_objective(X, lmnn_targets(X, Y), np.flatnonzero(Y[:, None] != Y), 0.3, 0.05), (3, 3)),
        (itml_objective(*SETS, (0.7, 6), 2), (3, 3)),
        (mmc_objective(SETS[1], diagonal=False), (3, 3)),
        (mmc_objective(SETS[1], diagonal=True), (3,)),
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_gradients_against_finite_differences(objective, shape, seed):
    L = np.random.default_rng(seed).normal(size=shape)
    numeric = approx_fprime(L.ravel(), lambda values: objective(values.reshape(shape))[0])
    np.testing.assert_allclose(objective(L)[1].ravel(), numeric, atol=1e-5 * np.abs(numeric).max())


@pytest.mark.parametrize("pull", [0.5, 0.2])
def test_lmnn_against_a_search_without_gradients(pull):
    targets, model = lmnn_targets(X, Y), LMNN(regularization=pull).fit(X, Y)
    best = minimize(
        lambda L: lmnn_value(L.reshape(3, 3), X, Y, targets, pull), model.components_.ravel(), method="Powell"
    )
    assert model.objective_ == pytest.approx(lmnn_value(model.components_, X, Y, targets, pull), rel=1e-5)
    assert model.objective_ < 1.003 * best.fun


def test_lmnn_does_not_stop_early_on_unscaled_columns(wine):
    L = LMNN(standardize=False).fit(*wine).components_
    assert lmnn_value(L, *wine, lmnn_targets(*wine)) < 1.01 * 262


@pytest.mark.parametrize("seed", range(20))
def test_lmnn_on_one_column_does_not_stop_at_zero(seed):
    rows, y = blobs(60, 1, seed=seed)
    targets = lmnn_targets(rows, y)
    values = [lmnn_value(np.array([[L]]), rows, y, targets) for L in np.linspace(0, 3, 300)]
    assert LMNN().fit(rows, y).objective_ < 1.003 * min(values)


def test_itml_against_a_general_solver():
    model = PairITML(gamma=2, standardize=False).fit(PAIRS, SIGNS)
    np.testing.assert_allclose(model.bounds_, np.percentile(np.sum(np.r_[NEAR, FAR] ** 2, axis=1), [5, 95]))
    best = minimize(lambda L: itml_value(L.reshape(3, 3), PAIRS, SIGNS, model.bounds_, 2), np.eye(3).ravel())
    assert itml_value(model.components_, PAIRS, SIGNS, model.bounds_, 2) == pytest.approx(best.fun, rel=1e-5)
    assert model.objective_ == pytest.approx(best.fun, rel=1e-5)


def test_itml_keeps_a_prior_that_breaks_no_bound():
    prior = random_spd(3, np.random.default_rng(0))
    assert scaled_error(ITML(prior=prior, bounds=(1e6, 1e-6)).fit(3 * X, Y).get_mahalanobis_matrix(), prior) < 1e-8


def test_sdml_is_optimal_and_zeros_grow_with_the_penalty(wine):
    rows, y = scale(wine[0]), wine[1]
    S, D = scatters_by_loop(rows, y)
    off_diagonal, zeros = 1 - np.eye(13), []
    for alpha in (0, 0.01, 0.05, 0.1, 1):
        model = SDML(sparsity_param=alpha).fit(rows, y)
        A, C = model.get_mahalanobis_matrix(), np.eye(13) + model.balance_param_ * (S - D)
        gap = np.linalg.inv(A) - C
        np.testing.assert_allclose(gap[A != 0], (alpha * np.sign(A) * off_diagonal)[A != 0], atol=1e-6)
        assert (np.abs(gap[A == 0]) <= alpha + 1e-6).all()
        assert scaled_error(A, graphical_lasso(C, alpha, tol=1e-8, enet_tol=1e-10)[1]) < 1e-4
        zeros.append(int((A == 0).sum()))
    assert model.balance_param_ == pytest.approx(0.9 / np.linalg.eigvalsh(D - S)[-1])
    assert zeros[0] == 0 < zeros[1] < zeros[2] < zeros[3] < zeros[4] == 13 * 12


def test_full_mmc_against_a_constrained_solver():
    def spread(L):
        return np.linalg.norm(FAR @ L.reshape(3, 3).T, axis=1).sum()

    def slack(L):
        return 1 - np.sum((NEAR @ L.reshape(3, 3).T) ** 2)

    best = minimize(
        lambda L: -spread(L), 0.05 * np.eye(3).ravel(), constraints={"type": "ineq", "fun": slack}, tol=1e-12
    )
    L = PairMMC().fit(PAIRS, SIGNS).components_
    assert slack(L) == pytest.approx(0, abs=1e-9)
    assert spread(L) == pytest.approx(-best.fun, rel=1e-5)


@pytest.mark.filterwarnings("ignore:Values in x were outside bounds")  # in the reference solver of an old SciPy
def test_diagonal_mmc_against_a_bounded_solver():
    def value(weights):
        return np.sum(NEAR**2 @ weights) - np.log(np.sqrt(FAR**2 @ weights).sum())

    best = minimize(value, np.full(3, 0.01), bounds=[(1e-12, None)] * 3, method="SLSQP", tol=1e-14)
    A = PairMMC(diagonal=True).fit(PAIRS, SIGNS).get_mahalanobis_matrix()
    np.testing.assert_array_equal(A, np.diag(np.diag(A)))
    assert value(np.diag(A)) == pytest.approx(best.fun, abs=1e-6)


def test_mmc_from_labels_equals_mmc_on_every_pair():
    index = np.column_stack(np.triu_indices(len(Y), 1))
    on_pairs = PairMMC(tol=1e-13).fit(index, Y[index[:, 0]] == Y[index[:, 1]], points=X)
    assert_same_metric(MMC(tol=1e-13, shrinkage=0).fit(X, Y), on_pairs, 1e-5)
    same, default = Y[index[:, 0]] == Y[index[:, 1]], MMC().fit(X, Y)
    found, best = (model.pair_distance(X[index]) for model in (default, on_pairs))
    assert np.sum(found[same] ** 2) == pytest.approx(1)
    assert 1 - 2.6e-4 < found[~same].sum() / best[~same].sum() < 1
    assert np.linalg.cond(default.components_) < 1e3


@pytest.mark.parametrize("kind", [LMNN, ITML, SDML, MMC])
def test_progress_and_the_time_limit(kind, capsys):
    kind().fit(X, Y)
    assert capsys.readouterr().out == ""
    model = kind(verbose=True).fit(X, Y)
    shown = capsys.readouterr().out
    assert "iteration 1: objective" in shown
    assert f"converged after {model.n_iter_} iterations" in shown
    with pytest.raises(OutOfTime), time_limit(-1):
        kind().fit(X, Y)
