"""Two nearest-neighbour votes: a distance-weighted one that includes all rows tied for last, and a plain one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._model.rules.base import Rule
from geomml._model.store import Queries

SIZES = (2, 3, 5, 8, 12, 20, 32, 63)
TIED = 1e-9  # Distances within this ratio differ only by rounding.
SPARE = 4  # This many more points are searched, so that most ties need no second search.


@dataclass(frozen=True)
class Vote(Rule):
    """Each of the `size` nearest rows is weighted by how much nearer it is than the first row that does not vote."""

    size: int

    name = "vote"

    def scores(self, queries: Queries) -> Floats:
        return vote_scores(queries, [self.size])[0]

    def influence(self, queries: Queries, row: int) -> tuple[Ints, Floats]:
        _, (found,), ((weights,),) = next(_ballots(queries, [self.size], np.array([row])))
        return found[weights > 0], weights[weights > 0]


def vote_scores(queries: Queries, sizes: Sequence[int]) -> Floats:
    """Return the scores of votes of several sizes, as an array of shape (sizes, queries, outcomes)."""
    scores = np.empty((len(sizes), len(queries), queries.rows.outcomes.shape[1]))
    for chosen, found, weights in _ballots(queries, sizes, np.arange(len(queries))):
        scores[:, chosen] = queries.rows.weighted_outcomes(found, weights).swapaxes(0, 1)
    return scores


def _ballots(queries: Queries, sizes: Sequence[int], waiting: Ints) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Yield batches of the `waiting` queries, with their nearest points and weights (queries, sizes, points)."""
    rows, k, n_points = queries.rows, max(sizes) + SPARE, len(queries.rows.live)
    shared: tuple[Ints, Floats] | None = queries.nearest(k)
    while len(waiting):
        k, unfinished = min(k, n_points), []
        for block in row_blocks(len(waiting), k * len(sizes), 1 << 17):
            some = waiting[block]
            # Only a query whose ties run past the shared search is searched again.
            found, distances = (
                (shared[0][some], shared[1][some]) if shared else queries.store.search.nearest(queries.points[some], k)
            )
            edges = _edges(distances, rows.counts[found], sizes)
            done = np.isfinite(edges).all(axis=1) | (k == n_points)
            unfinished.append(some[~done])
            if done.any():
                found, distances, edges = found[done], distances[done], edges[done]
                # Where every point votes, no farther point is left to measure the weights from.
                edges = np.where(np.isfinite(edges), edges, 1.5 * distances[:, -1:] + 1e-100)
                weights = np.maximum(edges[:, :, None] - distances[:, None], 0) * rows.masses[found][:, None]
                yield some[done], found, weights / weights.sum(axis=2, keepdims=True)
        waiting, k, shared = np.concatenate(unfinished), 4 * k, None


def _edges(distances: Floats, counts: Floats, sizes: Sequence[int]) -> Floats:
    """Return, for each query and size, the distance to the nearest point outside the vote, or inf if none was found."""
    rows, padded = np.arange(len(distances))[:, None], np.column_stack([distances, np.full(len(distances), np.inf)])
    places = (np.cumsum(counts, axis=1)[:, None] < np.array(sizes)[:, None] - 1e-9).sum(axis=2)
    return padded[rows, (distances[:, None] <= padded[rows, places][:, :, None] * (1 + TIED)).sum(axis=2)]


@dataclass(frozen=True)
class PlainVote(Rule):
    """The `size` nearest rows count equally. Among rows at the same distance, the one stored first is the nearer."""

    size: int

    name = "vote"
    merges_equal_rows = False

    def scores(self, queries: Queries) -> Floats:
        found = queries.nearest_rows(self.size)[0]
        return queries.rows.weighted_outcomes(found, np.ones((len(found), 1, self.size)))[:, 0] / self.size

    def influence(self, queries: Queries, row: int) -> tuple[Ints, Floats]:
        return queries.nearest_rows(self.size)[0][row], np.full(self.size, 1 / self.size)
