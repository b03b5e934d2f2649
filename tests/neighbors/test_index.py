import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from geomml._kernels.interface import DISTANCES
from geomml._neighbors.index import NeighborIndex

ROWS = np.random.default_rng(0).normal(size=(600, 9))
TIED = np.random.default_rng(0).integers(3, size=(6000, 6)) / 10


def assert_same(first, second):
    for ours, theirs in zip(first, second, strict=True):
        np.testing.assert_array_equal(ours, theirs)


def test_scikit_learn_contract():
    check_estimator(NeighborIndex(), on_skip=None)


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("queries", [None, ROWS[500:]])
def test_answers_as_scikit_learn_does(distance, queries):
    distances, indices = NeighborIndex(distance).fit(ROWS[:500]).kneighbors(queries)
    expected = NearestNeighbors(metric=distance).fit(ROWS[:500]).kneighbors(queries)
    np.testing.assert_array_equal(indices, expected[1])
    np.testing.assert_allclose(distances, expected[0], rtol=1e-10)


def test_huge_rows_spoil_no_other_row():
    rows = ROWS.copy()
    rows[:2] += 1e11
    indices = NeighborIndex().fit(rows).kneighbors(rows, 3, return_distance=False)
    np.testing.assert_array_equal(indices, np.argsort(cdist(rows, rows), kind="stable")[:, :3])


@pytest.mark.parametrize("distance", DISTANCES)
def test_an_answer_depends_on_neither_k_nor_other_queries_nor_threads(distance):
    index, queries = NeighborIndex(distance).fit(TIED), TIED[:500] + 0.1
    distances, indices = index.kneighbors(queries, 9)
    assert_same(index.kneighbors(queries, 8), (distances[:, :8], indices[:, :8]))
    for threads in (1, 3):
        with threadpool_limits(threads):
            assert_same(index.kneighbors(queries, 9), (distances, indices))
    with ThreadPoolExecutor(3) as pool:
        alone = list(pool.map(lambda row: index.kneighbors(row[None], 9), queries[:20]))
    assert_same(map(np.concatenate, zip(*alone, strict=True)), (distances[:20], indices[:20]))


def test_a_copy_of_a_row_is_its_neighbour_but_the_row_itself_is_not():
    distances, indices = NeighborIndex().fit(np.ones((4, 2))).kneighbors(n_neighbors=2)
    assert indices.tolist() == [[1, 2], [0, 2], [0, 1], [0, 1]]
    assert not distances.any()


@pytest.mark.parametrize("distance", DISTANCES)
def test_adding_rows_is_fitting_them_all(distance):
    first = ROWS[:70].astype(np.float32)
    index = NeighborIndex(distance).add(first).add(ROWS[70:71]).add(ROWS[71:])
    assert index.n_samples_fit_ == len(ROWS)
    assert_same(index.kneighbors(), NeighborIndex(distance).fit(np.vstack([first, ROWS[70:]])).kneighbors())


def test_later_changes_to_the_input_do_not_reach_the_index():
    rows = ROWS.copy()
    index = NeighborIndex().fit(rows)
    rows[:] = 0
    assert_same(index.kneighbors(), NeighborIndex().fit(ROWS).kneighbors())


def test_any_layout_and_type_gives_one_answer():
    whole = (ROWS * 100).astype(np.int16)
    expected = NeighborIndex().fit(whole.astype(float)).kneighbors(whole.astype(float))
    misaligned = np.frombuffer(b"\0" + whole.astype(float).tobytes(), offset=1).reshape(whole.shape)
    for rows in (
        whole,
        whole.tolist(),
        np.asfortranarray(whole, "f"),
        whole.astype(">f8"),
        pd.DataFrame(whole),
        misaligned,
    ):
        assert_same(NeighborIndex().fit(rows).kneighbors(rows), expected)


def test_a_pickle_holds_the_rows_once_in_their_own_type():
    rows = ROWS.astype(np.float32)
    index = NeighborIndex("manhattan").fit(rows)
    stored = pickle.dumps(index)
    assert len(stored) < 1.1 * rows.nbytes
    assert_same(pickle.loads(stored).kneighbors(), index.kneighbors())


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: clone(index).set_params(distance="hamming").fit(ROWS), "distance must be .euclidean"),
        (lambda index: index.kneighbors(ROWS, 0), "at least 1"),
        (lambda index: index.kneighbors(ROWS, 2.0), "whole number"),
        (lambda index: index.kneighbors(ROWS, 601), "the 600 rows"),
        (lambda index: index.kneighbors(None, 600), "the 599 other rows"),
        (lambda index: index.kneighbors(ROWS[:, :3]), "3 features"),
        (lambda index: index.add(ROWS[:, :3]), "3 features"),
        (lambda index: index.add([[0, 0, np.nan, *[0] * 6]]), "NaN or infinity in column 2"),
        (lambda index: index.kneighbors([[0, -1e305, *[0] * 7]]), "beyond 1e.300 in column 1"),
    ],
)
def test_bad_requests_are_refused_and_change_nothing(call, message):
    index = NeighborIndex().fit(ROWS)
    with pytest.raises(ValueError, match=message):
        call(index)
    assert index.n_samples_fit_ == len(index.kneighbors()[0]) == len(ROWS)


def test_a_failed_refit_leaves_nothing_behind():
    index = NeighborIndex().fit(ROWS)
    with pytest.raises(ValueError, match="column 'b'"):
        index.fit(pd.DataFrame({"a": [1, 2], "b": [3, np.inf]}))
    with pytest.raises(NotFittedError):
        index.kneighbors()
