"""The route that the search picks. The kernels' tests show that every route gives the same answers."""

import numpy as np
import pytest

from geomml._kernels.active import kernels
from geomml._kernels.interface import BOXES, BYTE_SCAN, FLOAT_SCAN
from geomml._neighbors.exact import ExactSearch

needs_boxes = pytest.mark.skipif(not kernels.boxes, reason="the NumPy kernels only scan")
needs_bytes = pytest.mark.skipif(not kernels.byte_speed_up, reason="these kernels have no 8-bit screen")


def normal(n, d):
    return np.random.default_rng(n).standard_normal((n, d), np.float32)


def thin(n):
    return normal(n, 3) @ normal(3, 30) + normal(n, 30) / 100


def route_after(search, queries, k=10):
    search.nearest(queries, k)
    return search.router.layout.route


@needs_boxes
@pytest.mark.parametrize("distance", ["euclidean", "cosine", "manhattan"])
def test_many_queries_among_thin_rows_take_boxes(distance):
    assert route_after(ExactSearch(thin(20_000), distance), thin(3000)) == BOXES


@needs_boxes
def test_single_queries_build_boxes_only_once_they_have_paid_for_them():
    search = ExactSearch(thin(20_000))
    routes = [route_after(search, query) for query in thin(6000)[:, None]]
    assert BOXES not in routes[:100] and set(routes[-500:]) == {BOXES}


@needs_boxes
def test_boxes_are_left_when_they_skip_nothing():
    search = ExactSearch(np.hstack([normal(10_000, 2) * 100, normal(10_000, 30)]))
    assert route_after(search, search.rows[:4000]) == BOXES
    assert route_after(search, np.hstack([normal(600, 2), normal(600, 30) * 1e5])) != BOXES


@needs_bytes
def test_wide_rows_are_kept_in_a_quarter_of_the_room():
    search = ExactSearch(normal(20_000, 384))
    assert route_after(search, normal(1, 384)) == BYTE_SCAN
    assert search.router.layout.packed.nbytes < 0.27 * search.rows.nbytes
    assert route_after(search, normal(600, 384)) == BYTE_SCAN


def test_rows_that_8_bits_cannot_tell_apart_are_scanned_in_floats():
    rows = normal(4000, 300)
    rows[:, 0] += 1000 * (np.arange(4000) % 3)
    assert route_after(ExactSearch(rows), rows[:600] + 0.1) == FLOAT_SCAN
