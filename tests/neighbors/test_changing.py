"""An index that has changed answers as one fitted afresh on the rows that remain."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from geomml import NeighborIndex
from geomml._kernels.interface import DISTANCES
from geomml._neighbors import changing

ROWS = np.random.default_rng(0).normal(size=(40, 3))


def assert_as_fresh(index, rows, allowed, queries, k, among=None):
    numbers = np.flatnonzero(allowed)
    distances, places = NeighborIndex(index.distance).fit(rows[numbers]).kneighbors(queries, k)
    found = index.kneighbors(queries, k, among=among)
    np.testing.assert_array_equal(found[0], distances)
    np.testing.assert_array_equal(found[1], numbers[places])


@pytest.mark.parametrize("distance", DISTANCES)
def test_any_run_of_changes(monkeypatch, distance):
    monkeypatch.setattr(changing, "FREE_CELLS", 0)
    monkeypatch.setattr(changing, "ROWS_PER_QUERY", 1)
    rng = np.random.default_rng(DISTANCES.index(distance))
    rows = rng.integers(4, size=(3000, 4)).astype(np.float32) / 10
    index, alive, most_segments = NeighborIndex(distance).fit(rows), np.ones(len(rows), bool), 0
    for step in range(150):
        if rng.random() < 0.6:
            more = (rng.integers(4, size=(rng.choice([1, 1, 3, 40]), 4)) / 10).astype(rng.choice(["f4", "f8"]))
            rows, alive = np.vstack([rows, more]), np.append(alive, np.ones(len(more), bool))
            index.add(more)
        else:
            living = np.flatnonzero(alive)
            gone = living[-3:] if step % 2 else rng.choice(living, len(living) // 20)
            index.remove(gone)
            alive[gone] = False
        assert index.n_samples_fit_ == alive.sum()
        queries, among = rng.integers(4, size=(2, 4)) / 10, rng.random(len(rows)) < rng.choice([0.02, 0.8])
        assert_as_fresh(index, rows, alive, queries, 25)
        assert_as_fresh(index, rows, alive & among, queries, 3, among)
        most_segments = max(most_segments, len(index._search._segments))
        if step == 100:
            index = pickle.loads(pickle.dumps(index))
    assert most_segments >= 3
    assert_as_fresh(index, rows, alive, None, 4)


def test_rows_are_copied_a_few_times_each_however_they_come(monkeypatch):
    copied, search = [], changing.ExactSearch
    index = NeighborIndex().fit(np.random.default_rng(0).normal(size=(20_000, 256)))
    monkeypatch.setattr(changing, "ExactSearch", lambda rows, name: copied.append(len(rows)) or search(rows, name))
    for number in range(1000):
        index.add(np.full((1, 256), float(number))).remove([number])
    assert 1000 <= sum(copied) <= 100 * 1000


def test_a_query_is_not_its_own_neighbour_among_some():
    index, among = NeighborIndex().fit([[0], [1], [3], [7], [8]]).remove([1]), np.array([1, 1, 1, 0, 1], bool)
    assert index.kneighbors(None, 1, False, among=among).ravel().tolist() == [2, 0, 4, 2]


def test_an_emptied_index_fills_again():
    index = pickle.loads(pickle.dumps(NeighborIndex().fit(ROWS).remove(range(40))))
    with pytest.raises(ValueError, match="more than the 0 rows"):
        index.kneighbors(ROWS, 1)
    assert index.add(ROWS[:2]).kneighbors(ROWS[:2], 1, False).ravel().tolist() == [40, 41]


def test_a_pickle_holds_no_removed_row():
    index = NeighborIndex().fit(ROWS).add(ROWS + 1).remove([7])
    assert ROWS[8].tobytes() in pickle.dumps(index) and ROWS[7].tobytes() not in pickle.dumps(index)


@pytest.mark.parametrize("rows", [3, [3, 3], {3}, np.uint8([3]), pd.Series([3]), np.array([[3]])])
def test_row_numbers_in_any_form(rows):
    index = NeighborIndex().fit(ROWS).remove([]).remove(rows)
    assert set(index.kneighbors(ROWS[:1], 39, False)[0]) == set(range(40)) - {3}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: index.remove([1, 40]), "no row 40"),
        (lambda index: index.remove([1, 5]), "no row 5"),
        (lambda index: index.remove([-1]), "no row -1"),
        (lambda index: index.remove([1.5]), "row numbers, not float64"),
        (lambda index: index.remove(np.arange(40) < 2), "flatnonzero"),
        (lambda index: index.add(np.full((1, 3), np.nan)), "NaN"),
        (lambda index: index.kneighbors(ROWS, among=np.ones(39, bool)), "each of the 40 rows"),
        (lambda index: index.kneighbors(ROWS, among=np.arange(40)), "True or False"),
        (lambda index: index.kneighbors(ROWS, 6, among=np.arange(40) < 6), "the 5 rows that among allows"),
        (lambda index: index.kneighbors(None, 5, among=np.arange(40) < 6), "the 4 other rows"),
    ],
)
def test_bad_requests_change_nothing(call, message):
    index = NeighborIndex().fit(ROWS).remove([5])
    with pytest.raises(ValueError, match=message):
        call(index)
    assert_as_fresh(index, ROWS, np.arange(40) != 5, ROWS, 39)


def test_nothing_is_removed_before_a_fit():
    with pytest.raises(NotFittedError):
        NeighborIndex().remove([0])


def test_later_changes_to_added_rows_do_not_reach_the_index():
    more = ROWS + 9
    index = NeighborIndex().fit(ROWS).add(more)
    more[:] = 0
    assert_as_fresh(index, np.vstack([ROWS, ROWS + 9]), np.ones(80, bool), ROWS + 9, 2)


def test_threads_may_search_while_another_adds():
    index = NeighborIndex().fit(ROWS)
    with ThreadPoolExecutor(2) as pool:
        answers = pool.map(lambda row: index.kneighbors(row, 1, False).item(), np.tile(ROWS, (10, 1))[:, None])
        for number in range(400):
            index.add(ROWS[:1] + 100 + number)
        assert list(answers) == list(range(40)) * 10
    assert index.kneighbors(ROWS[:1] + 499, 1, False).item() == 439
