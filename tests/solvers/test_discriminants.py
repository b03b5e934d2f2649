"""LFDA and RCA against their papers' definitions, written as loops and given to SciPy's generalised eigensolver."""

from itertools import combinations

import numpy as np
import pytest
import scipy.linalg
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_classification

from benchmarks.protocol import score, splits
from geomml import LFDA, RCA
from tests.support import assert_same_metric, blobs


def lfda_by_loop(X, y, k, embedding, count):
    n, distances, sizes = len(y), cdist(X, X), np.bincount(y)
    scales = [np.sort(distances[i, y == y[i]])[min(k, sizes[y[i]] - 1)] for i in range(n)]
    within, between = np.zeros((2, X.shape[1], X.shape[1]))
    for i, j in combinations(range(n), 2):
        outer = np.outer(X[i] - X[j], X[i] - X[j])
        if y[i] == y[j]:
            affinity = np.exp(-(distances[i, j] ** 2) / (scales[i] * scales[j]))
            within += affinity / sizes[y[i]] * outer
            between += affinity * (1 / n - 1 / sizes[y[i]]) * outer
        else:
            between += outer / n
    values, vectors = scipy.linalg.eigh(between, within)
    values, vectors = values[::-1][:count], vectors[:, ::-1][:, :count]
    return {"weighted": vectors * values**0.5, "plain": vectors, "orthonormalized": np.linalg.qr(vectors)[0]}[embedding]


@pytest.mark.parametrize("embedding", ["weighted", "plain", "orthonormalized"])
@pytest.mark.parametrize(("k", "count"), [(7, None), (2, 2), (15, 3)])
def test_lfda_is_the_sum_over_pairs(embedding, k, count):
    X, y = blobs(50)
    model = LFDA(k, embedding=embedding, n_components=count, standardize=False).fit(X, y)
    np.testing.assert_allclose(pdist(model.transform(X)), pdist(X @ lfda_by_loop(X, y, k, embedding, count)), rtol=1e-8)


def test_lfda_does_not_depend_on_the_order_of_the_rows():
    X, y = blobs()
    assert_same_metric(LFDA().fit(X[::-1], y[::-1]), LFDA().fit(X, y))


def test_lfda_parts_a_class_of_two_clusters_from_one_between_them():
    X, side = np.random.default_rng(0).normal(size=(300, 4)), np.arange(300) % 3 - 1
    X[:, 0] += 8 * side
    assert score(LFDA(n_components=1), next(splits(X, np.abs(side)))) > 97


def test_redundant_columns_change_nothing_that_they_need_not():
    X, y = make_classification(n_features=8, shuffle=False, random_state=0)
    own = np.delete(X, [2, 3], axis=1)
    np.testing.assert_allclose(pdist(RCA().fit_transform(X, y)), pdist(RCA().fit_transform(own, y)), rtol=1e-7)
    turned = X @ np.linalg.svd(X, full_matrices=False)[2][:6].T
    found, expected = (pdist(LFDA(standardize=False).fit_transform(rows, y)) for rows in (X, turned))
    np.testing.assert_allclose(found, expected, rtol=1e-7)


@pytest.mark.parametrize("count", [None, 2])
def test_rca_whitens_the_chunks_and_ignores_other_rows(count):
    X, chunks = blobs(90)[0], np.r_[np.full(9, -1), np.arange(80) % 20 * 3, 100]
    rows, names = X[9:], chunks[9:]
    offsets = rows - [rows[names == name].mean(axis=0) for name in names]
    vectors = scipy.linalg.eigh(np.cov(rows.T), offsets.T @ offsets / len(rows))[1][:, ::-1][:, :count]
    np.testing.assert_allclose(pdist(RCA(n_components=count).fit_transform(X, chunks)), pdist(X @ vectors), rtol=1e-8)


def test_chunks_may_be_named_but_one_must_hold_two_rows():
    X, y = blobs()
    assert_same_metric(RCA().fit(X, np.array(["a", "-1", "c"])[y]), RCA().fit(X, y))
    with pytest.raises(ValueError, match="one chunk needs 2 rows"):
        RCA().fit(X, np.arange(120) - 60)
