from functools import partial

import numpy as np
import pytest
from scipy.spatial.distance import pdist

from benchmarks.exact import scaled_error
from benchmarks.protocol import score, splits
from geomml import GMML, GMMLCV, ITML, LFDA, LMNN, MMC, SDML, LocalGMML
from geomml._learners.supervision import base
from geomml.pairs import PairGMML
from tests.support import LEARNERS, allocating_under, assert_same_metric, blobs, index_pairs


# LFDA keeps far rows of one class apart, so by design it favours a long direction.
@pytest.mark.parametrize("kind", [kind for kind in LEARNERS if kind is not LFDA])
def test_the_first_output_separates_classes_though_others_spread_more(kind):
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    X = rng.normal(size=(300, 6)) + 3 * rng.normal(size=(300, 1)) * [1, 1, 1, 1, 1, 0]
    X[:, 5] += 5 * y
    train, y_train, test, y_test = next(splits(X, y))
    assert score(kind(n_components=1), (train, y_train, test, y_test)) > 95
    first = kind(n_components=3).fit(train, y_train).components_[:1].T
    assert score(None, (train @ first, y_train, test @ first, y_test)) > 95


@pytest.mark.parametrize("kind", LEARNERS)
def test_all_outputs_keep_the_whole_metric(kind):
    X, y = blobs()
    assert_same_metric(kind(n_components=5).fit(X, y), kind().fit(X, y))


@pytest.mark.parametrize(
    ("make", "tolerance"),
    [
        (GMML, 1e-6),
        (partial(GMML, 0.2, regularization=0.1), 1e-9),
        (partial(GMML, 0.8, regularization=0.1, standardize=False), 1e-9),
        (partial(GMML, regularization=0.1, prior="covariance"), 1e-9),
        (partial(GMML, regularization=0.1, n_components=2), 1e-9),
        (partial(GMMLCV, regularizations=[0.1, 1], cv=3), 1e-9),
        (LocalGMML, 1e-4),
        (partial(ITML, tol=1e-13), 1e-5),
        (SDML, 1e-5),
        (partial(SDML, sparsity_param=0.05), 1e-5),
        (partial(MMC, diagonal=True, tol=1e-13), 1e-4),
    ],
)
def test_the_span_route_equals_the_direct_one(make, tolerance, monkeypatch):
    X, y = blobs(24, 40)
    X = np.c_[X, np.ones(24)]
    wide = make().fit(X, y)
    monkeypatch.setattr(base, "solves_in_span", lambda *_: False)
    direct = make().fit(X, y)
    assert_same_metric(wide, direct, tolerance)
    np.testing.assert_allclose(wide.feature_importances_, direct.feature_importances_, atol=tolerance)
    unseen = blobs(24, 41, seed=1)[0]
    np.testing.assert_allclose(pdist(wide.transform(unseen)), pdist(direct.transform(unseen)), rtol=tolerance)


def test_lmnn_reaches_one_objective_on_both_routes(monkeypatch):
    X, y = blobs(24, 40)
    wide = LMNN().fit(X, y).objective_
    monkeypatch.setattr(base, "solves_in_span", lambda *_: False)
    assert wide == pytest.approx(LMNN().fit(X, y).objective_, abs=1e-3)


def test_wide_pairs_equal_the_direct_route():
    X, y = blobs(24, 40)
    index, signs = index_pairs(y, 40)
    wide, direct = (
        PairGMML(0.3, regularization=0.1, prior=prior, standardize=False).fit(index, signs, points=X)
        for prior in ("identity", np.eye(40))
    )
    assert scaled_error(wide.get_mahalanobis_matrix(), direct.get_mahalanobis_matrix()) < 1e-9


@pytest.mark.parametrize("kind", [GMML, LocalGMML])
@pytest.mark.slow
def test_two_hundred_rows_by_twenty_thousand_columns(kind):
    X, y = blobs(200, 20_000)
    with allocating_under(400):
        assert kind().fit(X, y).transform(X).shape == X.shape
