"""The one neighbour search. It takes finite rows on trust; `NeighborIndex` is its checked, public face."""

import math
from collections.abc import Sequence

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._core.runtime.deadline import check_deadline
from geomml._core.runtime.threads import share_out, single_threaded_blas
from geomml._kernels.active import kernels
from geomml._kernels.interface import BOXES, COSINE, DISTANCES, FLOAT_SCAN, SQUARED, Mask, Queries, References
from geomml._neighbors.costs import READING
from geomml._neighbors.layouts import centre_and_scale, inverse_lengths, nearby_order, plain, some_queries
from geomml._neighbors.routes import Router

# Work is counted in multiply-adds. A piece takes about a tenth of a second, so Ctrl-C and deadlines are soon seen.
PIECE_WORK, PARALLEL_WORK = 1 << 32, 1 << 26
PIECE_PAIRS = 1 << 25  # for the rows that defeat the screen, and must all be measured
LEAST_QUERIES, MOST_QUERIES = 48, 1920  # in a piece: each piece reads all the references once
GROUP = 12  # queries that the widest kernel screens together
REORDERED_CELLS = 1 << 17  # fewer stay in the cache, in whatever order the queries come
COPYING = 64  # to copy and pack a row costs as much as to screen it for this many queries


class ExactSearch:
    """Nearest rows, ordered by their float64 distance and then by their number.

    A query's answer depends on nothing but the rows and that query. Any number of threads may search at once.
    C-ordered float32 or float64 rows are kept without a copy, and must not change. Beside them it holds one copy in
    float32 or in 8 bits, made for the first search.
    """

    def __init__(self, rows: Floats, distance: str = "euclidean", screen: tuple[Floats, float] | None = None) -> None:
        """`screen` is a point amid the rows and about 1 / their spread, if those are known. It changes no answer."""
        self.rows, self.distance = plain(rows), distance
        kind = DISTANCES.index(distance)
        factors = inverse_lengths(self.rows) if kind == COSINE else None
        self.router = Router(References(self.rows, factors, kind, *(screen or centre_and_scale(self.rows, factors))))

    def nearest(
        self, queries: Floats | None, k: int, *, among: Mask | None = None, radii: Floats | None = None
    ) -> tuple[Ints, Floats]:
        """Row numbers and distances, each of shape (queries, k). With no queries, each row's nearest others.

        Only the rows marked in `among`, and within each query's radius, are found. Where those are fewer than k, the
        last places hold row 0 at an infinite distance.
        """
        request = Queries(self.rows, own_rows=np.arange(len(self.rows))) if queries is None else Queries(queries)
        if radii is not None:
            request = request._replace(radii=radii[None])
        found, distances = self._search(request, k) if among is None else self._search_among(request, k, among)
        return found[0], distances[0]

    def nearest_by_span(self, anchors: Ints, spans: Ints, k: int, radii: Floats | None = None) -> tuple[Ints, Floats]:
        """For some of the rows, two answers each: among the others in a span of rows, and among those outside it.

        `spans` holds a start and a stop for each anchor. The results have the shape (2, anchors, k). `radii`, of
        shape (2, anchors), leaves out the rows that lie farther.
        """
        return self._search(Queries(self.rows.take(anchors, axis=0), None, anchors, spans, radii), k)

    def _search_among(self, queries: Queries, k: int, among: Mask) -> tuple[Ints, Floats]:
        """A few rows are searched by themselves. Many are searched where they lie, behind the mask."""
        count = max(len(queries.rows), READING)
        if not 0 < 2 * np.count_nonzero(among) * (count + COPYING) < len(among) * count:
            return self._search(queries._replace(among=np.ascontiguousarray(among)), k)
        numbers = np.flatnonzero(among)
        if queries.own_rows is not None:
            places = np.where(among[queries.own_rows], numbers.searchsorted(queries.own_rows), -1)
            queries = queries._replace(own_rows=places)
        found, distances = ExactSearch(self.rows.take(numbers, axis=0), self.distance)._search(queries, k)
        return np.where(distances < np.inf, numbers.take(found), 0), distances

    def _search(self, queries: Queries, k: int) -> tuple[Ints, Floats]:
        def answer(chosen: slice | Ints) -> tuple[Ints, Floats]:
            check_deadline()
            return kernels.search(layout, some_queries(queries, chosen, layout), k)[:2]

        layout, count, (n_rows, width) = self.router.layout_for(queries, k), len(queries.rows), self.rows.shape
        work = n_rows * (width + 8) * (1 if layout.distance in SQUARED else 8) + 64 * k * (width + 64)
        if count * work < PARALLEL_WORK:
            return answer(slice(None))
        shape = 1 if queries.spans is None else 2, count, k
        found, distances = np.empty(shape, np.int64), np.empty(shape)
        order = None
        if layout.route == BOXES and self.rows.size > REORDERED_CELLS:
            # Queries that lie near each other go in turn, and find their boxes in the cache.
            queries = queries._replace(rows=plain(queries.rows))
            order = nearby_order(layout, queries.rows)

        def fill(pieces: Sequence[slice]) -> None:
            for piece in pieces:
                chosen = piece if order is None else order[piece]
                found[:, chosen], distances[:, chosen] = answer(chosen)

        with single_threaded_blas() as cores:
            size = min(
                PIECE_WORK * (1 if layout.route == FLOAT_SCAN else 3) // work, PIECE_PAIRS // n_rows, MOST_QUERIES
            )
            size = LEAST_QUERIES * max(1, size // LEAST_QUERIES)
            n_pieces = cores * math.ceil(count / (size * cores))
            pieces = list(row_blocks(count, 1, GROUP * math.ceil(count / (n_pieces * GROUP))))
            # Dealt in turn, since the queries of one region may all be slow.
            share_out(fill, [piece for core in range(cores) for piece in pieces[core::cores]])
        return found, distances


def nearest_by_scale(references: Floats, queries: Floats, scales: Floats, k: int) -> Ints:
    """Row numbers of shape (scales, queries, k), with the columns multiplied by each row of `scales` in turn."""
    references, queries = plain(references), plain(queries)
    centre, unit = centre_and_scale(references, None)
    scales, found = scales / scales.max(axis=1, keepdims=True), np.empty((len(scales), len(queries), k), np.int64)

    def fill(numbers: Sequence[int]) -> None:
        scaled = np.empty_like(references)
        for number in numbers:
            np.multiply(references, scales[number], out=scaled)
            search = ExactSearch(scaled, screen=(centre * scales[number], unit))
            found[number] = search.nearest(queries * scales[number], k)[0]

    share_out(fill, range(len(scales)), parallel=len(scales) * len(queries) * references.size > PARALLEL_WORK)
    return found
