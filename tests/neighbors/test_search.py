from collections import Counter

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from geomml._neighbors.evidence import NeighborGraph
from geomml._neighbors.exact import ExactSearch
from geomml._neighbors.search import NEAR_MISS, NEW_PER_ROW, neighborhoods, new_impostors, vote
from tests.support import blobs


@pytest.mark.parametrize("k", [1, 3, 20])
@pytest.mark.parametrize(("ours", "scipys"), [("euclidean",) * 2, ("manhattan", "cityblock"), ("chebyshev",) * 2])
def test_search_equals_sorting_all_distances(ours, scipys, k):
    rows = blobs(1700)[0] + 1e6
    references, queries = rows[:900], rows[900:]
    distances = cdist(queries, references, scipys)
    found, lengths = ExactSearch(references, ours).nearest(queries, k)
    np.testing.assert_allclose(lengths, np.sort(distances)[:, :k])
    np.testing.assert_allclose(np.take_along_axis(distances, found, 1), lengths)


def test_a_row_is_not_its_own_neighbour():
    rows = blobs(900)[0]
    np.testing.assert_array_equal(ExactSearch(rows).nearest(None, 3)[0], np.argsort(cdist(rows, rows))[:, 1:4])


def test_a_tied_vote_goes_to_the_nearest():
    winners, shares = vote(np.array([[2, 0, 1], [2, 1, 1], [0, 0, 0]]))
    assert winners.tolist() == [2, 1, 0]
    np.testing.assert_allclose(shares, [1 / 3, 2 / 3, 1])


@pytest.mark.parametrize(("n", "k", "n_classes"), [(0, 3, 2), (300, 3000, 5), (900, 4, 700), (5, 6, 400_000)])
def test_a_vote_equals_counting(n, k, n_classes):
    codes = np.random.default_rng(0).integers(n_classes, size=(n, k))
    codes[::2, -1] = codes[::2, 1]
    expected = [Counter(row).most_common(1)[0] for row in codes.tolist()]
    assert list(zip(*vote(codes), strict=True)) == [(winner, count / k) for winner, count in expected]


@pytest.mark.parametrize("n", [20, 300, 3001])
def test_each_side_holds_its_nearest_rows(n):
    rows, codes = blobs(n)
    rows, codes = rows[np.argsort(codes)], np.sort(codes)
    anchors = np.arange(0, n, 7)
    distances = cdist(rows[anchors], rows, "sqeuclidean")
    distances[np.arange(len(anchors)), anchors] = np.inf
    same = codes[anchors, None] == codes
    for index, lengths, allowed in zip(*neighborhoods(rows, codes, anchors, 12), (same, ~same), strict=True):
        masked = np.where(allowed, distances, np.inf)
        expected = np.sort(masked)[:, :12]
        np.testing.assert_allclose(lengths**2, expected)
        real = np.isfinite(expected)
        np.testing.assert_allclose(np.take_along_axis(masked, index, 1)[real], expected[real])


@pytest.mark.parametrize("share_known", [0, 0.3, 1])
def test_new_impostors_are_the_nearest_unknown_ones(share_known):
    rng, n = np.random.default_rng(0), 200
    rows, codes = rng.normal(size=(n, 3)), np.sort(rng.integers(3, size=n))
    reach, squares = rng.choice([-1, 0.2, 9], size=n), cdist(rows, rows, "sqeuclidean")
    squares[(codes[:, None] == codes) | (squares > NEAR_MISS * reach[:, None])] = np.inf
    known = np.flatnonzero(np.isfinite(squares) & (rng.random((n, n)) < share_known))
    squares.flat[known] = np.inf
    closest = (np.argsort(squares)[:, : max(NEW_PER_ROW, len(known) // n)] + n * np.arange(n)[:, None]).ravel()
    found, violated = new_impostors(rows, codes, reach, known)
    assert sorted(found) == sorted(closest[np.isfinite(squares.flat[closest])])
    assert violated == (share_known < 1)


@pytest.mark.parametrize("d", [4, 140])
def test_link_sums_equal_sums_over_differences(d):
    rng = np.random.default_rng(0)
    rows, anchors, directions = rng.normal(size=(30, d)), np.arange(0, 30, 3), rng.normal(size=(d, d))
    index, weights = rng.integers(30, size=(10, 5)), rng.random((10, 5))
    v = rows[index] - rows[anchors, None]
    links, turned = NeighborGraph.of(rows, anchors, index, weights), rows @ directions
    np.testing.assert_allclose(links.scatter(), np.einsum("an,ani,anj->ij", weights, v, v))
    np.testing.assert_allclose(links.spread(turned), np.einsum("an,ani->ai", weights, (v @ directions) ** 2))
