"""Ranks that single out no row. A fitted `RankMap`'s knots are training values."""

import numpy as np

from geomml._columns.ranks import RankMap
from geomml._core.arrays import Floats

LEAST_POOLED, MOST_POOLS = 10, 100
# Standard scores for more knots, where the pooled ones are sparse.
_GRID = np.array([0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4, 6, 10, 30, 100, 1e4])
_ROUNDED_TO = 0.05  # the values there, so that they do not locate the rows beside them


def pooled_ranks(ranks: RankMap, rows: Floats, n_numeric: int) -> RankMap:
    """Nearly the same map, with each knot fixed beforehand or the mean of at least ten of the encoder's `rows`."""
    knots, values = list(ranks.knots), list(ranks.values)
    grid, n_pools = np.concatenate([-_GRID[::-1], [0], _GRID]), min(len(rows) // LEAST_POOLED, MOST_POOLS)
    edges = np.linspace(0, len(rows), n_pools + 1).astype(np.intp)
    for j in range(n_numeric):
        means = np.unique(np.add.reduceat(np.sort(rows[:, j]), edges[:-1]) / np.diff(edges))
        spare = grid[np.abs(grid[:, None] - means).min(axis=1, initial=np.inf) > 0.1]
        rounded = np.round(np.interp(spare, knots[j], values[j]) / _ROUNDED_TO) * _ROUNDED_TO
        heights = np.concatenate([np.interp(means, knots[j], values[j]), rounded])
        order = np.argsort(both := np.concatenate([means, spare]))
        knots[j], values[j] = both[order], np.maximum.accumulate(heights[order])
    return RankMap(knots, values)
