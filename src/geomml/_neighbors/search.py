"""One-off searches, and the neighbours' vote."""

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._neighbors.exact import ExactSearch, nearest_by_scale

TALLY_CELLS = 1 << 18


def nearest(references: Floats, queries: Floats | None, k: int, distance: str = "euclidean") -> Ints:
    """Each query's k nearest references, nearest first. With no queries, each reference's nearest others."""
    return ExactSearch(references, distance).nearest(queries, k)[0]


def vote(neighbor_codes: Ints) -> tuple[Ints, Floats]:
    """The commonest class in each row, and its share. A tie goes to the class of the nearest neighbour."""
    (n_rows, k), n_classes = neighbor_codes.shape, int(neighbor_codes.max(initial=0)) + 1
    winners, support = np.empty(n_rows, neighbor_codes.dtype), np.empty(n_rows)
    # Only the cells that were counted in are read and cleared, so a row costs k however many classes there are.
    tally = np.zeros(min(n_rows * n_classes, max(TALLY_CELLS, n_classes)), np.intp)
    for block in row_blocks(n_rows, max(n_classes, k), TALLY_CELLS):
        codes = neighbor_codes[block]
        rows = np.arange(len(codes))
        cells = (codes + n_classes * rows[:, None]).ravel()
        np.add.at(tally, cells, 1)
        counts = tally.take(cells).reshape(codes.shape)
        tally[cells] = 0
        best = counts.argmax(axis=1)
        winners[block], support[block] = codes[rows, best], counts[rows, best]
    return winners, support / k


def accuracies(known: Ints, truth: Ints, k: int, references: Floats, queries: Floats, scales: Floats) -> Floats:
    """The share of queries that the vote gets right, with the columns multiplied by each row of `scales` in turn."""
    winners, _ = vote(known.take(nearest_by_scale(references, queries, scales, k)).reshape(-1, k))
    return np.mean(winners.reshape(len(scales), -1) == truth, axis=1)
