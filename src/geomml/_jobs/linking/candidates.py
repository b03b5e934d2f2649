"""Find the pairs of rows that are worth comparing, with no blocking rules.

Each row's tokens are hashed into a short dense sketch, and its candidates are the rows with the nearest sketches. A
large table is sorted in many ways that each put similar rows close together, and is searched in blocks of each order.
"""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from scipy import sparse

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._core.runtime.deadline import check_deadline
from geomml._core.runtime.threads import share_out
from geomml._jobs.linking.tokens import TOKEN_BITS
from geomml._neighbors.exact import ExactSearch

MOST_SEARCHED_PAIRS = 1e9  # Up to this many pairs of rows, the whole table is one block.
SKETCH_WIDTH, BLOCK_SKETCH_WIDTH = 512, 256
N_ORDERS, BLOCK_ROWS, BLOCK_NEIGHBORS = 16, 512, 8
PARTNERS = 8  # Each row of two tables has this many candidates.
# A row of one table has at least the first number of candidates. While they stay similar it gets more, since it may
# have many duplicates, and then a few beyond those to show where they end.
LEAST_NEIGHBORS, MOST_NEIGHBORS, BEYOND, LEAST_COSINE = 12, 80, 4, 0.35
MOST_CANDIDATES = 2_000_000  # A table with more in all gets fewer for each row, down to the least.


def candidate_pairs(vectors: sparse.csr_array, n_left: int) -> Ints:
    """Return pairs of row numbers in shape (2, pairs), the lower first. `n_left` is 0 if there is only one table."""
    n_rows = vectors.shape[0]
    count = PARTNERS if n_left else int(np.clip(MOST_CANDIDATES // n_rows, LEAST_NEIGHBORS, MOST_NEIGHBORS))
    if (2 * n_left * (n_rows - n_left) or n_rows**2) <= MOST_SEARCHED_PAIRS:
        found, distances = _nearest(_sketches(vectors, SKETCH_WIDTH), np.arange(n_rows), n_left, count)
    else:
        found, distances = _nearest_in_blocks(vectors, n_left, count)
    is_kept = np.isfinite(distances)
    is_similar = 1 - distances > np.maximum((1 - distances[:, :1]) / 2, LEAST_COSINE)
    is_kept[:, LEAST_NEIGHBORS:] &= is_similar[:, LEAST_NEIGHBORS - BEYOND : count - BEYOND]
    rows, others = is_kept.nonzero()[0], found[is_kept]
    keys = np.sort(np.minimum(rows, others) * n_rows + np.maximum(rows, others))
    return np.array(np.divmod(keys[np.diff(keys, prepend=-1) > 0], n_rows), np.int32)


def _sketches(vectors: sparse.csr_array, width: int) -> Floats:
    """Add each token to one column with a random sign, which keeps cosines nearly as they were."""
    signed = vectors.data * (1 - 2 * (vectors.indices & 1)).astype(np.float32)
    return sparse.csr_array(
        (signed, (vectors.indices >> 1) % width, vectors.indptr), (vectors.shape[0], width)
    ).toarray()


def _nearest(sketches: Floats, rows: Ints, n_left: int, count: int) -> tuple[Ints, Floats]:
    """Search among these rows alone. Where a row has too few candidates, its last distances are infinite."""
    found, distances = np.zeros((len(rows), count), np.int32), np.full((len(rows), count), np.inf, np.float32)
    is_left = rows < n_left
    for asking, asked in [(is_left, ~is_left), (~is_left, is_left)] if n_left else [(~is_left, ~is_left)]:
        if (k := min(count, int(asked.sum()) - (not n_left))) > 0 and asking.any():
            search = ExactSearch(sketches[rows[asked]], "cosine")
            places, distances[asking, :k] = search.nearest(sketches[rows[asking]] if n_left else None, k)
            found[asking, :k] = rows[asked][places]
    return found, distances


def _nearest_in_blocks(vectors: sparse.csr_array, n_left: int, count: int) -> tuple[Ints, Floats]:
    sketches, n_rows = _sketches(vectors, BLOCK_SKETCH_WIDTH), vectors.shape[0]
    # An entry packs a distance above a row number, so that one sort orders a row's candidates and pairs up repeats.
    best = np.full((n_rows, count), absent := np.int64(np.float32("inf").view(np.int32)) << 32)

    def improve(order: Ints, blocks: Sequence[slice]) -> None:
        for block in blocks:
            check_deadline()
            found, distances = _nearest(sketches, rows := order[block], n_left, BLOCK_NEIGHBORS)
            entries = np.sort(np.hstack([best[rows], np.abs(distances).view(np.int32).astype(np.int64) << 32 | found]))
            entries[:, 1:][entries[:, 1:] == entries[:, :-1]] = absent
            best[rows] = np.sort(entries)[:, :count]

    for order in _orders(vectors):
        share_out(partial(improve, order), list(row_blocks(n_rows, 1, BLOCK_ROWS)))
    return best & 0xFFFFFFFF, (best >> 32).astype(np.int32).view(np.float32)


def _orders(vectors: sparse.csr_array) -> Iterator[Ints]:
    """Sort by three weighted MinHashes: tokens drawn such that two rows draw the same as often as they are alike."""
    starts, hashes = vectors.indptr, []

    def draw(times: Floats, blocks: Sequence[slice]) -> list[Ints]:
        drawn = []
        for block in blocks:
            span = slice(starts[block.start], starts[block.stop])
            tokens = vectors.indices[span]
            entries = (times[tokens] / vectors.data[span] ** 2).view(np.int32).astype(np.int64) << TOKEN_BITS | tokens
            drawn.append(np.minimum.reduceat(entries, starts[block] - span.start) % (1 << TOKEN_BITS))
        return drawn

    for seed in range(N_ORDERS):
        times = np.random.default_rng(seed).standard_exponential(1 << TOKEN_BITS, np.float32)
        parts = share_out(partial(draw, times), list(row_blocks(vectors.shape[0], 1, 4096)))
        hashes.append(np.concatenate([block for part in parts for block in part]))
    for number in range(N_ORDERS):
        first, second, third = (hashes[number - back] for back in range(3))
        yield np.argsort((first << TOKEN_BITS | second) << TOKEN_BITS | third, stable=True)
