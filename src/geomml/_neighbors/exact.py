"""The one neighbour search. It takes finite rows on trust; `NeighborIndex` is its checked, public face."""

import math
from collections.abc import Sequence

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._core.runtime.deadline import check_deadline
from geomml._core.runtime.threads import share_out, single_threaded_blas
from geomml._kernels.active import kernels
from geomml._kernels.interface import COSINE, DISTANCES, EUCLIDEAN, PACKED_TOGETHER, Queries, References

SAMPLED_ROWS = 31  # for the centre and the scale
PACKED_CELLS = 1 << 20  # at a time
# Work is counted in multiply-adds. A piece takes about a tenth of a second, so Ctrl-C and deadlines are soon seen.
PIECE_WORK, PARALLEL_WORK = 1 << 32, 1 << 26
PIECE_PAIRS = 1 << 25  # for the rows that defeat the screen, and must all be measured
LEAST_QUERIES, MOST_QUERIES = 48, 1920  # in a piece: each piece reads all the references once
GROUP = 12  # queries that the widest kernel screens together


class ExactSearch:
    """Nearest rows, ordered by their float64 distance and then by their number.

    A query's answer depends on nothing but the rows and that query. Any number of threads may search at once.
    C-ordered float32 or float64 rows are kept without a copy, and must not change. Beside them it holds a float32 copy.
    """

    def __init__(self, rows: Floats, distance: str = "euclidean", screen: tuple[Floats, float] | None = None) -> None:
        """`screen` is a point amid the rows and about 1 / their spread, if those are known. It changes no answer."""
        self.rows, self.distance = _plain(rows), distance
        kind, (count, width) = DISTANCES.index(distance), self.rows.shape
        self._cost = 1 if kind in (EUCLIDEAN, COSINE) else 8  # of a column, in multiply-adds, at worst
        factors = _inverse_lengths(self.rows) if kind == COSINE else None
        packed = kernels.room_to_pack(count, width, kind)
        self._references = References(
            self.rows, factors, kind, *(screen or _centre_and_scale(self.rows, factors)), packed
        )

        def pack(starts: Sequence[int]) -> None:
            for start in starts:
                check_deadline()
                kernels.pack(self._references, start, min(start + step, count))

        step = PACKED_TOGETHER * max(1, PACKED_CELLS // (PACKED_TOGETHER * width))
        share_out(pack, range(0, count, step))

    def nearest(self, queries: Floats | None, k: int) -> tuple[Ints, Floats]:
        """Row numbers and distances, each of shape (queries, k). With no queries, each row's nearest others.

        Where there are fewer than k rows to choose from, the last places hold row 0 at an infinite distance.
        """
        own_rows = np.arange(len(self.rows)) if queries is None else None
        found, distances = self._search(self.rows if queries is None else queries, k, own_rows)
        return found[0], distances[0]

    def nearest_by_span(self, anchors: Ints, spans: Ints, k: int, radii: Floats | None = None) -> tuple[Ints, Floats]:
        """For some of the rows, two answers each: among the others in a span of rows, and among those outside it.

        `spans` holds a start and a stop for each anchor. The results have the shape (2, anchors, k). `radii`, of
        shape (2, anchors), leaves out the rows that lie farther.
        """
        anchors, spans = np.ascontiguousarray(anchors, np.int64), np.ascontiguousarray(spans, np.int64)
        return self._search(self.rows.take(anchors, axis=0), k, anchors, spans, radii)

    def _search(
        self, queries: Floats, k: int, own_rows: Ints | None, spans: Ints | None = None, radii: Floats | None = None
    ) -> tuple[Ints, Floats]:
        def answer(piece: slice) -> tuple[Ints, Floats]:
            check_deadline()
            rows = _plain(queries[piece])
            factors = None if self._references.factors is None else _inverse_lengths(rows)
            own, within = (None if values is None else values[piece] for values in (own_rows, spans))
            reach = None if radii is None else np.ascontiguousarray(radii[:, piece], np.float64)
            return kernels.search(self._references, Queries(rows, factors, own, within, reach), k)

        count, (n_rows, width) = len(queries), self.rows.shape
        work = n_rows * (width + 8) * self._cost + 64 * k * (width + 64)
        if count * work < PARALLEL_WORK:
            return answer(slice(None))
        shape = 1 if spans is None else 2, count, k
        found, distances = np.empty(shape, np.int64), np.empty(shape)

        def fill(pieces: Sequence[slice]) -> None:
            for piece in pieces:
                found[:, piece], distances[:, piece] = answer(piece)

        with single_threaded_blas() as cores:
            size = LEAST_QUERIES * max(1, min(PIECE_WORK // work, PIECE_PAIRS // n_rows, MOST_QUERIES) // LEAST_QUERIES)
            n_pieces = cores * math.ceil(count / (size * cores))
            share_out(fill, list(row_blocks(count, 1, GROUP * math.ceil(count / (n_pieces * GROUP)))))
        return found, distances


def nearest_by_scale(references: Floats, queries: Floats, scales: Floats, k: int) -> Ints:
    """Row numbers of shape (scales, queries, k), with the columns multiplied by each row of `scales` in turn."""
    references, queries = _plain(references), _plain(queries)
    centre, unit = _centre_and_scale(references, None)
    scales, found = scales / scales.max(axis=1, keepdims=True), np.empty((len(scales), len(queries), k), np.int64)

    def fill(numbers: Sequence[int]) -> None:
        scaled = np.empty_like(references)
        for number in numbers:
            np.multiply(references, scales[number], out=scaled)
            search = ExactSearch(scaled, screen=(centre * scales[number], unit))
            found[number] = search.nearest(queries * scales[number], k)[0]

    share_out(fill, range(len(scales)), parallel=len(scales) * len(queries) * references.size > PARALLEL_WORK)
    return found


def _plain(rows: Floats) -> Floats:
    """In a form that the kernels take."""
    rows = np.ascontiguousarray(rows, np.float32 if rows.dtype == np.float32 else np.float64)
    return rows if rows.flags.aligned else rows.copy()


def _inverse_lengths(rows: Floats) -> Floats:
    lengths = kernels.lengths(rows)
    return np.divide(1, lengths, out=np.zeros(len(rows)), where=lengths >= np.finfo(float).tiny)


def _centre_and_scale(rows: Floats, factors: Floats | None) -> tuple[Floats, float]:
    """Medians, since one huge row would drag a mean so far that float32 could tell no other rows apart."""
    sampled = slice(None, None, len(rows) // SAMPLED_ROWS or 1)
    sample = rows[sampled].astype(np.float64) if factors is None else rows[sampled] * factors[sampled, None]
    sample.sort(axis=0)
    quarter = len(sample) // 4
    centre, spread = sample[len(sample) // 2].copy(), (sample[-1 - quarter] - sample[quarter]).max()
    exponent = math.frexp(spread or (sample[-1] - sample[0]).max())[1]
    # With the cosine, the scale's square must fit a float32.
    return centre, 2.0 ** -max(exponent, -1000 if factors is None else -30)
