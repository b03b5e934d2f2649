"""Overlapping cells of a few thousand rows, so that a kernel solve costs time linear in the rows."""

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks, squared_norms
from geomml._core.runtime.deadline import check_deadline
from geomml._neighbors.exact import ExactSearch

OVERLAP = 2  # the cells that a row is in, on average
ROWS_PER_CENTRE, ROUNDS = 100, 8  # for k-means


def cells_of(rows: Floats, size: int) -> tuple[Floats, Ints]:
    """k-means centres, and for each the `size` rows that are least farther from it than from their own centre."""
    # A little past the size, one solve still costs less than the cells would.
    if len(rows) <= 4 * size / 3:
        return rows[:1].astype(np.float64), np.arange(len(rows))[None]
    centres = _k_means(rows, -(-OVERLAP * len(rows) // size))
    own = ExactSearch(centres).nearest(rows, 1)[1][:, 0].astype(rows.dtype)
    # Lengths are taken from a point amid the rows, since the squares of a large offset would leave no digits.
    origin, members = np.median(centres, axis=0, keepdims=True), np.empty((len(centres), size), np.intp)
    lengths = (ExactSearch(origin).nearest(rows, 1)[1][:, 0] ** 2).astype(rows.dtype)
    for block in row_blocks(len(centres), len(rows), 1 << 23):
        check_deadline()
        some = centres[block] - origin
        constants = (squared_norms(some)[:, None] + 2 * some @ origin.T).astype(rows.dtype)
        gaps = np.sqrt(np.maximum(constants - 2 * some.astype(rows.dtype) @ rows.T + lengths, 0))
        # In a cell with too many rows of its own, the central ones come first.
        members[block] = np.sort(np.argpartition(gaps - 0.98 * own, size - 1, axis=1)[:, :size])
    return centres, members


def _k_means(rows: Floats, count: int) -> Floats:
    # scikit-learn's gives the same centres, but on OpenMP threads, which hang in a forked worker.
    sample = rows[np.random.default_rng(0).permutation(len(rows))[: ROWS_PER_CENTRE * count]].astype(np.float64)
    centres = sample[:count].copy()
    for _ in range(ROUNDS):
        owners = ExactSearch(centres).nearest(sample, 1)[0][:, 0]
        order = np.argsort(owners, kind="stable")
        used, starts, sizes = np.unique(owners[order], return_index=True, return_counts=True)
        centres[used] = np.add.reduceat(sample[order], starts) / sizes[:, None]
    return centres
