"""Every path and route of the search against the NumPy twin, bit for bit, and the twin against brute force."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from geomml._kernels import NUMPY, compiled_paths
from geomml._kernels.active import kernels_of
from geomml._kernels.interface import BOXES, BYTE_SCAN, DISTANCES, FLOAT_SCAN, SQUARED
from geomml._neighbors import costs, exact, layouts, routes

PATHS = (NUMPY, *compiled_paths())


def wild_rows(rng, n, d):
    rows = rng.normal(size=(n, d))
    rows[rng.integers(n, size=2)] += 10.0 ** rng.choice([11, 14, 16, 30])
    return rows


def near_ties(rng, n, d):
    """Far closer to each other than float32 can tell."""
    return rng.integers(3, size=(n, d)) + 1e-9 * rng.normal(size=(n, d))


def sparse_rows(rng, n, d):
    return rng.normal(size=(n, d)) * (rng.random((n, d)) < 0.3) * (rng.random((n, 1)) < 0.8)


KINDS = {
    "normal": lambda rng, n, d: rng.normal(size=(n, d)),
    "offset": lambda rng, n, d: rng.normal(size=(n, d)) + 1e8,
    "grid": lambda rng, n, d: rng.integers(-1, 2, size=(n, d)).astype(float),
    "equal": lambda rng, n, d: np.full((n, d), 0.1),
    "far clusters": lambda rng, n, d: rng.normal(size=(n, d)) + 1e7 * rng.integers(3, size=(n, 1)),
    "heavy tails": lambda rng, n, d: rng.standard_cauchy((n, d)) ** 3,
    "approaching": lambda rng, n, d: np.linspace(50, 0, n)[:, None] + rng.random((n, d)) / 100,
    "wild": wild_rows,
    "copies": lambda rng, n, d: rng.normal(size=(n // 40 + 1, d))[rng.integers(n // 40 + 1, size=n)],
    "unequal lengths": lambda rng, n, d: rng.normal(size=(n, d)) * 10.0 ** rng.uniform(-9, 9, size=(n, 1)),
    "thin": lambda rng, n, d: rng.normal(size=(n, 2)) @ rng.normal(size=(2, d)) + rng.normal(size=(n, d)) / 1e4,
    "extreme bytes": lambda rng, n, d: rng.choice([-1.0, 1.0], size=(n, 1)) + (rng.random((n, d)) < 0.02) / 300,
    "near ties": near_ties,
    "zeros": sparse_rows,
}


@pytest.fixture
def on_every_path(monkeypatch):
    def take(kernels, route):
        def layout_for(router, queries, k):
            unfit = route == BYTE_SCAN and router.references.distance not in SQUARED
            return layouts.laid_out(router.references, FLOAT_SCAN if unfit else route)

        for module in (costs, exact, layouts, routes):
            monkeypatch.setattr(module, "kernels", kernels)
        monkeypatch.setattr(routes.Router, "layout_for", layout_for)

    def run(job):
        results = []
        for path in PATHS:
            kernels = kernels_of(path)
            for route in [FLOAT_SCAN] + [BYTE_SCAN] * bool(kernels.byte_speed_up) + [BOXES] * bool(kernels.boxes):
                take(kernels, route)
                results.append(job())
                for ours, twins in zip(results[-1], results[0], strict=True):
                    np.testing.assert_array_equal(ours, twins, err_msg=f"{path}, route {route}")
        return results[0]

    return run


def all_distances(queries, rows, distance):
    queries, rows = queries.astype(float), rows.astype(float)
    if distance != "cosine":
        return cdist(queries, rows, "cityblock" if distance == "manhattan" else distance)
    with np.errstate(invalid="ignore"):
        return np.nan_to_num(cdist(queries, rows, "cosine"), nan=1)


def assert_nearest(found, distances, table, distance="euclidean"):
    close = {"rtol": 1e-12, "atol": 1e-14 if distance == "cosine" else 0}
    k = min(found.shape[1], table.shape[1])
    np.testing.assert_allclose(distances[:, :k], np.sort(table, axis=1)[:, :k], **close)
    filled = np.isfinite(distances)
    np.testing.assert_allclose(distances[filled], np.take_along_axis(table, found, axis=1)[filled], **close)
    tied = (distances[:, 1:] == distances[:, :-1]) & filled[:, 1:]
    assert (found[:, 1:] > found[:, :-1])[tied].all()
    assert not found[~filled].any() and not filled[:, k:].any()


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("kind", KINDS)
def test_answers_are_exact_and_the_same_on_every_path(on_every_path, kind, distance):
    rng = np.random.default_rng([list(KINDS).index(kind), DISTANCES.index(distance)])
    for n, d, k in [(1, 1, 1), (5, 3, 7), (64, 8, 64), (130, 7, 3), (700, 21, 40), (2500, 12, 10), (300, 130, 5)]:
        both = KINDS[kind](rng, n + 15, d)
        rows, queries = (part.astype(rng.choice([np.float32, np.float64])) for part in (both[:n], both[n - 1 :]))
        queries = queries[: rng.choice([1, 2, 13, 16])]
        search = lambda: exact.ExactSearch(rows, distance).nearest(queries, k)  # noqa: B023, E731
        assert_nearest(*on_every_path(search), all_distances(queries, rows, distance), distance)


@pytest.mark.parametrize("distance", DISTANCES[:3])
@pytest.mark.parametrize("k", [1, 9, 200, 2499])
def test_ties_go_to_the_earlier_row_whatever_k(on_every_path, distance, k):
    rng = np.random.default_rng(k)
    rows, queries = (rng.integers(3, size=(n, 4)).astype(float) for n in (2500, 20))
    found, _ = on_every_path(lambda: exact.ExactSearch(rows, distance).nearest(queries, k))
    np.testing.assert_array_equal(found, np.argsort(all_distances(queries, rows, distance), kind="stable")[:, :k])


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize("power", [-900, -520, 520, 900])
def test_rows_whose_squares_underflow_or_overflow(on_every_path, distance, power):
    rows = np.random.default_rng(0).normal(size=(100, 9))
    found, distances = on_every_path(lambda: exact.ExactSearch(rows * 2.0**power, distance).nearest(None, 4))
    expected = exact.ExactSearch(rows, distance).nearest(None, 4)
    np.testing.assert_array_equal(found, expected[0])
    np.testing.assert_allclose(distances / (1 if distance == "cosine" else 2.0**power), expected[1], rtol=1e-14)


def test_one_row_of_1e200_among_small_ones(on_every_path):
    rows = np.random.default_rng(0).normal(size=(200, 5))
    rows[7, 2] = 1e200
    found, distances = on_every_path(lambda: exact.ExactSearch(rows).nearest(None, 199))
    assert (np.delete(found[:, -1], 7) == 7).all()
    assert (distances[:, -1] == 1e200).all()


@pytest.mark.parametrize("kind", ["normal", "grid", "wild"])
@pytest.mark.parametrize("sizes", [(1, 2, 40), (30, 1100, 3, 1300), (2100,)])
def test_answers_inside_and_outside_a_span(on_every_path, kind, sizes):
    rng = np.random.default_rng(0)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    rows, edges = KINDS[kind](rng, len(codes), 10), np.cumsum([0, *sizes])
    anchors = np.unique([*edges[:-1], *(edges[1:] - 1), *rng.integers(len(codes), size=30)])
    spans = np.column_stack([edges[codes[anchors]], edges[codes[anchors] + 1]])
    found, distances = on_every_path(lambda: exact.ExactSearch(rows).nearest_by_span(anchors, spans, 6))
    table, same = cdist(rows[anchors], rows), codes[anchors, None] == codes
    table[np.arange(len(anchors)), anchors] = np.inf
    for side, allowed in enumerate([same, ~same]):
        assert_nearest(found[side], distances[side], np.where(allowed, table, np.inf))
    radii = np.where(rng.random((2, len(anchors))) < 0.2, -1, distances[:, :, 2])
    _, limited = on_every_path(lambda: exact.ExactSearch(rows).nearest_by_span(anchors, spans, 6, radii))
    np.testing.assert_array_equal(limited, np.where(distances <= radii[:, :, None], distances, np.inf))


def test_more_queries_than_one_batch(on_every_path):
    rows = np.random.default_rng(0).normal(size=(1100, 3))
    table = cdist(rows, rows)
    np.fill_diagonal(table, np.inf)
    assert_nearest(*on_every_path(lambda: exact.ExactSearch(rows).nearest(None, 5)), table)


@pytest.mark.parametrize("kind", ["normal", "grid", "copies", "far clusters"])
@pytest.mark.parametrize("share", [0, 0.002, 0.1, 0.7])
def test_answers_among_some_rows(on_every_path, kind, share):
    rng = np.random.default_rng(0)
    rows, among = KINDS[kind](rng, 2150, 9), rng.random(2150) < share
    table = np.where(among, cdist(rows, rows), np.inf)
    assert_nearest(*on_every_path(lambda: exact.ExactSearch(rows).nearest(rows[:5], 4, among=among)), table[:5])
    np.fill_diagonal(table, np.inf)
    assert_nearest(*on_every_path(lambda: exact.ExactSearch(rows).nearest(None, 4, among=among)), table)


@pytest.mark.parametrize("kind", ["thin", "copies", "wild"])
def test_a_tree_of_three_levels_with_its_queries_reordered(monkeypatch, on_every_path, kind):
    monkeypatch.setattr(exact, "REORDERED_CELLS", 0)
    rows, queries = np.split(KINDS[kind](np.random.default_rng(0), 17_300, 10), [17_000])
    assert_nearest(*on_every_path(lambda: exact.ExactSearch(rows).nearest(queries, 7)), cdist(queries, rows))
