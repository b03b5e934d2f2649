"""The two votes: a weighted one, in which rows tied at the last place all take part, and the plain one of `-k`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._predictor.rules.base import Rule
from geomml._predictor.store import Store

SIZES = (2, 3, 5, 8, 12, 20, 32, 63)
TIED = 1e-9  # distances this close, in proportion, differ only by rounding
SPARE = 4  # points searched past the last, to see the end of most ties at once


@dataclass(frozen=True)
class Vote(Rule):
    """Each of the `size` nearest rows weighs its lead over the first row that is left out."""

    size: int

    name = "vote"

    def scores(self, store: Store, queries: Floats) -> Floats:
        return vote_scores(store, queries, [self.size])[0]

    def influence(self, store: Store, query: Floats) -> tuple[Ints, Floats]:
        _, (found,), ((weights,),) = next(_ballots(store, query[None], [self.size]))
        return found[weights > 0], weights[weights > 0]


def vote_scores(store: Store, queries: Floats, sizes: Sequence[int]) -> Floats:
    """Of shape (sizes, queries, outcomes), from one search."""
    scores = np.empty((len(sizes), len(queries), store.outcomes.shape[1]))
    for chosen, found, weights in _ballots(store, queries, sizes):
        scores[:, chosen] = store.weighted_outcomes(found, weights).swapaxes(0, 1)
    return scores


def _ballots(store: Store, queries: Floats, sizes: Sequence[int]) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Some of the queries, their nearest points, and weights of shape (queries, sizes, points)."""
    waiting, k, n_points = np.arange(len(queries)), max(sizes) + SPARE, len(store.live)
    while len(waiting):
        k, unfinished = min(k, n_points), []
        for block in row_blocks(len(waiting), k * len(sizes), 1 << 17):
            found, distances = store.search.nearest(queries[waiting[block]], k)
            edges = _edges(distances, store.counts[found], sizes)
            done = np.isfinite(edges).all(axis=1) | (k == n_points)
            unfinished.append(waiting[block][~done])
            if done.any():
                found, distances, edges = found[done], distances[done], edges[done]
                # Where every point votes, none is left to measure a lead from.
                edges = np.where(np.isfinite(edges), edges, 1.5 * distances[:, -1:] + 1e-100)
                weights = np.maximum(edges[:, :, None] - distances[:, None], 0) * store.masses[found][:, None]
                yield waiting[block][done], found, weights / weights.sum(axis=2, keepdims=True)
        waiting, k = np.concatenate(unfinished), 4 * k


def _edges(distances: Floats, counts: Floats, sizes: Sequence[int]) -> Floats:
    """For each query and size, the distance of the first point that does not vote: infinite if all found do."""
    rows, padded = np.arange(len(distances))[:, None], np.column_stack([distances, np.full(len(distances), np.inf)])
    places = (np.cumsum(counts, axis=1)[:, None] < np.array(sizes)[:, None] - 1e-9).sum(axis=2)
    return padded[rows, (distances[:, None] <= padded[rows, places][:, :, None] * (1 + TIED)).sum(axis=2)]


@dataclass(frozen=True)
class PlainVote(Rule):
    """Each row is a point of its own. Of rows at one distance, the first stored is the nearer."""

    size: int

    name = "vote"
    merges_equal_rows = False

    def scores(self, store: Store, queries: Floats) -> Floats:
        return self.shares(store, store.nearest_rows(queries, self.size)[0])

    def shares(self, store: Store, found: Ints) -> Floats:
        return store.weighted_outcomes(found, np.ones((len(found), 1, self.size)))[:, 0] / self.size

    def influence(self, store: Store, query: Floats) -> tuple[Ints, Floats]:
        return store.nearest_rows(query[None], self.size)[0][0], np.full(self.size, 1 / self.size)
