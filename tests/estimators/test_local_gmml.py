import numpy as np
import pytest
from numpy.linalg import inv
from scipy import sparse
from scipy.linalg import logm

from benchmarks.protocol import score, splits
from geomml import GMML, LocalGMML
from geomml._learners.solvers.local_gmml import root
from tests.support import assert_same_metric, blobs, checkerboard, random_spd, textbook_geodesic


def test_the_step_is_the_geometric_mean():
    rng = np.random.default_rng(0)
    S, D = random_spd(6, rng), random_spd(6, rng)
    logs, vectors = root(S, D)
    np.testing.assert_allclose((vectors * logs) @ vectors.T, logm(textbook_geodesic(inv(S), D, 0.5)), atol=1e-10)


def test_it_finds_what_class_means_hide():
    split = next(splits(*checkerboard()))
    model = LocalGMML()
    assert score(model, split) > 90 > 82 > score(GMML(), split)
    assert model.feature_importances_[:2].sum() > 0.8
    assert model.n_iter_ == len(model.loss_curve_) == 5
    assert model.loss_curve_[-1] < model.loss_curve_[0] / 2
    assert score(LocalGMML(n_components=2), split) > 90


@pytest.mark.parametrize(("n", "d", "fill"), [(400, 12, 0.5), (900, 60, 0.04), (40, 300, 0.1)])
@pytest.mark.parametrize("form", [sparse.csr_array, sparse.coo_matrix])
def test_sparse_rows_are_learned_from_as_dense_ones_are(n, d, fill, form):
    rng = np.random.default_rng(0)
    X = rng.random((n, d)) * (rng.random((n, d)) < fill)
    y = X[:, : d // 2].sum(axis=1) > X[:, d // 2 :].sum(axis=1)
    model = LocalGMML().fit(form(X), y)
    assert_same_metric(model, LocalGMML().fit(X, y), 1e-3)
    np.testing.assert_allclose(model.transform(form(X)), model.transform(X), atol=1e-10)


def test_the_seed_decides_the_sample():
    X, y = checkerboard(2000)
    first, again, other = (LocalGMML(random_state=seed).fit(X, y).components_ for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_rows_past_the_pool_are_sampled():
    assert LocalGMML(n_rounds=4).fit(*checkerboard(70_000, 2)).feature_importances_[:2].sum() > 0.8


@pytest.mark.parametrize("verbose", [False, True])
def test_progress(verbose, capsys):
    LocalGMML(n_rounds=3, verbose=verbose).fit(*blobs())
    assert capsys.readouterr().out.count("[LocalGMML] round") == 3 * verbose
