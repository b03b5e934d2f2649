"""One-off searches: among all rows, by class, or for LMNN's impostors. And the neighbours' vote."""

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._neighbors.exact import ExactSearch, nearest_by_scale

TALLY_CELLS = 1 << 18
NEW_PER_ROW = 20
NEAR_MISS = 1.1  # pairs this close to violating join the working set early
LISTED_CELLS = 1 << 20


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


def class_spans(codes: Ints, anchors: Ints) -> Ints:
    """Where each anchor's class starts and stops among the sorted `codes`."""
    edges = codes.searchsorted(np.arange(codes[-1] + 2))
    return edges.take(codes[anchors, None] + np.arange(2))


def neighborhoods(rows: Floats, codes: Ints, anchors: Ints, k: int) -> tuple[Ints, Floats]:
    """Row numbers and distances, of shape (2, anchors, k): own class, then others. `codes` must be sorted.

    The nearest come first. Where there are too few, the distance is infinite.
    """
    return ExactSearch(rows).nearest_by_span(anchors, class_spans(codes, anchors), k)


def new_impostors(mapped: Floats, codes: Ints, reach: Floats, known: Ints) -> tuple[Ints, bool]:
    """The nearest impostors and near misses not yet `known`, and whether any of them is inside its margin.

    `reach` is each row's squared radius. A pair (i, l) is the number i · n + l; `known` and `codes` are sorted.
    """
    n_rows, search = len(mapped), ExactSearch(mapped)
    per_row = max(NEW_PER_ROW, len(known) // n_rows)
    # Enough places to see past the known pairs, in powers of two so that many rows share a search.
    needed = per_row + np.bincount(known // n_rows, minlength=n_rows)
    places = np.where(reach > 0, np.minimum(2 ** np.ceil(np.log2(needed)).astype(np.int64), n_rows), 0)
    found, violated, known = [np.empty(0, np.int64)], False, np.append(known, n_rows**2)
    for k in np.unique(places[places > 0]).tolist():
        members = np.flatnonzero(places == k)
        for anchors in (members[block] for block in row_blocks(len(members), k, LISTED_CELLS)):
            radii = np.stack([np.full(len(anchors), -1.0), np.sqrt(NEAR_MISS * reach[anchors])])
            others, distances = (
                both[1] for both in search.nearest_by_span(anchors, class_spans(codes, anchors), k, radii)
            )
            listed = np.flatnonzero(distances < np.inf)
            pairs = anchors[listed // k] * n_rows + others.take(listed)
            new = known[known.searchsorted(pairs)] != pairs
            listed, pairs = listed[new], pairs[new]
            owners = pairs // n_rows
            violated = violated or bool((distances.take(listed) ** 2 < reach[owners]).any())
            found.append(pairs[np.arange(len(pairs)) - owners.searchsorted(owners) < per_row])
    return np.concatenate(found), violated
