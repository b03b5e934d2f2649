"""The search in NumPy. It gives the compiled search's answers to the last bit.

`c/screen.h` explains the screen and its error bound, and `c/measure.h` the order of the sums.
"""

from functools import reduce

import numpy as np
from scipy.spatial.distance import cdist

from geomml._kernels.interface import (
    CHEBYSHEV,
    COSINE,
    EUCLIDEAN,
    MANHATTAN,
    SQUARED,
    Effort,
    Floats,
    Ints,
    Queries,
    References,
)

PARTS = 8
CLIP, FAR, LOST_TO_UNDERFLOW = 1e15, 1e13, 1e-30
SCREENED_CELLS, MEASURED_CELLS = 1 << 21, 1 << 17


def room_to_pack(references: References) -> Floats:
    n_rows, width = references.rows.shape
    return np.empty((n_rows, width + 1), np.float32) if references.distance in SQUARED else np.empty((n_rows, width))


def pack(references: References, start: int, stop: int, order: Ints | None) -> None:
    """`order` is for boxes alone: the rows that go in these places."""
    factors = None if references.factors is None else references.factors[start:stop]
    placed, sizes = _placed(references, references.rows[start:stop], factors)
    references.packed[start:stop, : placed.shape[1]] = placed
    if references.distance in SQUARED:
        references.packed[start:stop, -1] = sizes


def search(references: References, request: Queries, k: int) -> tuple[Ints, Floats, Effort]:
    """Each query's k nearest rows and their distances, by distance and then by row: (answers, queries, k).

    Places that no row fills hold row 0 at an infinite distance.
    """
    queries, factors, own_rows, spans, radii, among = request
    shape = 1 if spans is None else 2, len(queries), k
    radii = np.full(shape[:2], np.inf) if radii is None else radii
    found, distances = np.zeros(shape, np.int64), np.full(shape, np.inf)
    step, n_measured = max(1, SCREENED_CELLS // len(references.rows)), 0
    for start in range(0, len(queries), step):
        block = slice(start, start + step)
        block_factors = None if factors is None else factors[block]
        placed, sizes = _placed(references, queries[block], block_factors)
        values = _screened(references, placed)
        if own_rows is not None:
            owners = np.flatnonzero(own_rows[block] >= 0)
            values[owners, own_rows[block][owners]] = np.inf
        if among is not None:
            values[:, ~among] = np.inf
        for side, (allowed, starts) in enumerate(_sides(values, None if spans is None else spans[block])):
            within = allowed <= _limits(references, _kth_bound(allowed, k), sizes, radii[side, block])[:, None]
            numbers, rows = np.divmod(np.flatnonzero(within), allowed.shape[1])
            rows += starts[numbers]
            lengths = _distances(references, queries[block], block_factors, numbers, rows)
            order = np.lexsort((lengths, numbers))
            places = np.arange(len(numbers)) - np.searchsorted(numbers, numbers)
            kept = (places < k) & (lengths[order] <= radii[side, block][numbers])
            answers = side, start + numbers[kept], places[kept]
            found[answers], distances[answers] = rows[order[kept]], lengths[order[kept]]
            n_measured += len(rows)
    return found, distances, Effort(len(queries) * references.rows.size, n_measured)


def measured(gaps: Floats, distance: int) -> Floats:
    """The distance that each row of differences stands for."""
    if distance == CHEBYSHEV:
        return np.abs(gaps).max(axis=1)
    if distance == MANHATTAN:
        return _summed(np.abs(gaps))
    with np.errstate(over="ignore", under="ignore"):
        squares = _summed(gaps * gaps)
        if distance == COSINE:
            return squares / 2
        lengths, extreme = np.sqrt(squares), np.flatnonzero((squares < 2.0**-900) | np.isinf(squares))
        zoom = np.where(squares[extreme] < 1, 2.0**600, 2.0**-600)
        lengths[extreme] = np.sqrt(_summed((gaps[extreme] * zoom[:, None]) ** 2)) / zoom
    return lengths


def _summed(terms: Floats) -> Floats:
    width = terms.shape[1]
    if width < PARTS:
        return reduce(np.add, terms.T)
    parts, leftover = terms[:, :PARTS].copy(), width % PARTS
    for start in range(PARTS, width - leftover, PARTS):
        parts += terms[:, start : start + PARTS]
    parts[:, PARTS - leftover :] += terms[:, width - leftover :]
    while half := parts.shape[1] // 2:
        parts = parts[:, :half] + parts[:, half:]
    return parts[:, 0]


def _scaled(rows: Floats, factors: Floats | None) -> Floats:
    return rows.astype(np.float64, copy=False) if factors is None else rows * factors[:, None]


def _placed(references: References, rows: Floats, factors: Floats | None) -> tuple[Floats, Floats]:
    """The screen's coordinates, and each row's distance from the centre."""
    with np.errstate(over="ignore", under="ignore"):
        placed = np.clip((_scaled(rows, factors) - references.centre) * references.scale, -CLIP, CLIP)
        if references.distance not in SQUARED:
            return placed, np.abs(placed).sum(axis=1)
        sizes = np.einsum("ij,ij->i", placed, placed)
        return placed.astype(np.float32), sizes if factors is None else sizes + (factors == 0) * references.scale**2


def _screened(references: References, placed: Floats) -> Floats:
    if references.distance in SQUARED:
        return np.column_stack([-2 * placed, np.ones(len(placed), np.float32)]) @ references.packed.T
    return cdist(placed, references.packed, "cityblock" if references.distance == MANHATTAN else "chebyshev")


def _sides(values: Floats, spans: Ints | None) -> list[tuple[Floats, Ints]]:
    """The values that each answer may draw on, and the row that each query's values start at."""
    whole = values, np.zeros(len(values), np.int64)
    if spans is None:
        return [whole]
    inside = np.full((len(values), max(1, np.diff(spans).max())), np.inf, values.dtype)
    edges = np.flatnonzero(np.diff(spans, axis=0, prepend=-1, append=-1).any(axis=1))
    for top, bottom, (start, stop) in zip(edges, edges[1:], spans[edges[:-1]], strict=False):
        inside[top:bottom, : stop - start] = values[top:bottom, start:stop]
        values[top:bottom, start:stop] = np.inf
    return [(inside, spans[:, 0]), whole]


def _kth_bound(values: Floats, k: int) -> Floats:
    """The k-th least of some groups' minima, which is at least the k-th least value."""
    count, groups = values.shape[1], max(256, 4 * k)
    if count < k:
        return np.full(len(values), np.inf)
    if count >= 2 * groups:
        values = values[:, : count - count % groups].reshape(len(values), -1, groups).min(axis=1)
    return np.partition(values, k - 1, axis=1)[:, k - 1]


def _limits(references: References, kth: Floats, sizes: Floats, radii: Floats) -> Floats:
    error = (8 * references.rows.shape[1] + 32) * 2.0**-24
    offset, far = (sizes, FAR**2) if references.distance in SQUARED else (0, FAR)
    slack = error * sizes + LOST_TO_UNDERFLOW
    with np.errstate(over="ignore"):
        scaled = np.maximum(radii, 0) * references.scale
        wanted = {EUCLIDEAN: scaled**2, COSINE: 2 * scaled * references.scale}.get(references.distance, scaled)
        limits = np.minimum((kth + offset + slack) * (1 + 2 * error), wanted) * (1 + error) + slack
    trusted = (limits < far) & (sizes < far) & (error < 0.25)
    return np.where(trusted, limits - offset, np.finfo(np.float32).max).astype(references.packed.dtype)


def _distances(references: References, queries: Floats, factors: Floats | None, numbers: Ints, rows: Ints) -> Floats:
    lengths, step = np.empty(len(rows)), max(1, MEASURED_CELLS // queries.shape[1])
    queries = _scaled(queries, factors)
    for start in range(0, len(rows), step):
        piece = slice(start, start + step)
        row_factors = None if references.factors is None else references.factors[rows[piece]]
        gaps = queries[numbers[piece]] - _scaled(references.rows[rows[piece]], row_factors)
        lengths[piece] = measured(gaps, references.distance)
    if factors is not None and references.factors is not None:
        lengths[(factors[numbers] == 0) | (references.factors[rows] == 0)] = 1
    return lengths
