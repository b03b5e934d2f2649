"""Each column on a common scale: a blend of its standard score and its rank, as a piecewise linear map."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from geomml._core.arrays import Floats, row_blocks
from geomml._core.runtime.caching import cached_property

KNOTS = 32  # among a column's rows, and as many among its distinct values
MOST_ROWS = 20_000  # that the knots are read from
FEW_ROWS = 4
BINARY_GAP = 1.7  # between the two values of an indicator, however rare one is
PLAIN_SCORES = 3.0  # beyond this, a standard score grows as its logarithm
# Knots past the training rows, in standard deviations, so that a far value stays far but never swamps the rest.
_BEYOND = np.array([1.0, 3.0, 10.0, 100.0, 1e4])
_AS_IT_IS = np.array([-1e4, 0.0, 1e4])
LEAST_POOLED, MOST_POOLS = 10, 100
# Standard scores for more knots, where the pooled ones are sparse.
_GRID = np.array([0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4, 6, 10, 30, 100, 1e4])
_ROUNDED_TO = 0.05  # the values there, so that they do not locate the rows beside them


@dataclass(frozen=True)
class RankMap:
    """Column j becomes np.interp(x, knots[j], values[j])."""

    knots: list[Floats]
    values: list[Floats]

    @classmethod
    def of(cls, X: Floats, n_ranked: int | None = None) -> Self:
        """Columns after the first `n_ranked` stay as they are."""
        X, others = X[:, :n_ranked], [_AS_IT_IS] * (0 if n_ranked is None else X.shape[1] - n_ranked)
        sample = X[:: -(-len(X) // MOST_ROWS)]
        columns = np.sort(np.array(sample.T, np.float64, order="C"), axis=1)
        # A column that is constant in the sample may not be in all rows.
        ends = zip(X.min(axis=0).astype(float), X.max(axis=0).astype(float), strict=True)
        maps = [
            _column_map(each if each[0] < each[-1] else np.array(end)) for each, end in zip(columns, ends, strict=True)
        ]
        return cls([knots for knots, _ in maps] + others, [values for _, values in maps] + others)

    def apply(self, X: Floats, dtype: type = np.float64) -> Floats:
        if len(X) <= FEW_ROWS and len(self.knots) > 8:
            return self._all_columns_at_once(X).astype(dtype, copy=False)
        mapped: Floats = np.empty(X.shape, dtype)
        for block in row_blocks(*X.shape):
            columns = np.array(X[block].T, np.float64, order="C")
            for column, knots, values in zip(columns, self.knots, self.values, strict=True):
                column[:] = np.interp(column, knots, values)
            mapped[block] = columns.T
        return mapped

    def inverted(self, X: Floats) -> Floats:
        """The rows that `apply` would map to X."""
        return np.column_stack(list(map(np.interp, X.T, self.values, self.knots)))

    def without(self, gone: Floats, left: Floats) -> Self:
        """The same map for the rows that are left, with no knot that only those that are gone had.

        Only the first columns need be given.
        """
        knots, values = list(self.knots), list(self.values)
        for j, columns in enumerate(zip(gone.T, left.T, strict=True)):
            knots[j] = _knots_without(self.knots[j], *map(np.unique, columns))
            values[j] = np.interp(knots[j], self.knots[j], self.values[j])
        return type(self)(knots, values)

    def _all_columns_at_once(self, X: Floats) -> Floats:
        """What np.interp gives, without the cost of a call for each column."""
        knots, values, slopes = self._padded
        X = np.minimum(np.maximum(X, knots[:, 0]), knots[:, -1])
        segments = (knots <= X[:, :, None]).sum(axis=2) + np.arange(-1, knots.size - 1, knots.shape[1])
        return slopes.take(segments) * (X - knots.take(segments)) + values.take(segments)

    @cached_property
    def _padded(self) -> tuple[Floats, Floats, Floats]:
        positions = np.arange(max(map(len, self.knots)))
        knots, values = (
            np.array([row.take(positions, mode="clip") for row in rows]) for rows in (self.knots, self.values)
        )
        widths, rises = (np.diff(rows, append=rows[:, -1:]) for rows in (knots, values))
        return knots, values, np.divide(rises, widths, out=np.zeros(widths.shape), where=widths > 0)


def _column_map(ordered: Floats) -> tuple[Floats, Floats]:
    count, low, high = len(ordered), ordered[0], ordered[-1]
    if high - low <= 4e-16 * max(abs(low), abs(high)):
        return ordered[:1].copy(), np.zeros(1)
    starts = np.flatnonzero(np.append(True, ordered[1:] > ordered[:-1]))
    distinct, sizes = ordered[starts], np.append(starts[1:], count) - starts
    centre, shares = ordered[count // 2], sizes / count
    if len(distinct) == 2:
        spread, chosen, weight, ranks = (high - low) / BINARY_GAP, np.arange(2), 0.0, np.zeros(2)
    else:
        spread, ranks = _robust_spread(ordered, distinct), (starts + sizes / 2) / count - 0.5
        ranks /= np.sqrt(shares @ ranks**2)
        scores = _softened((distinct - centre) / spread)
        scores -= shares @ scores
        # Where ranks say what scores say they only add noise. The less the two agree, the heavier the tails.
        weight = min(max((1 - shares @ (scores * ranks) / np.sqrt(shares @ scores**2)) / 0.15, 0.1), 0.8)
        steps = np.arange(KNOTS + 1) / KNOTS
        among_rows = np.searchsorted(starts, steps * (count - 1), "right") - 1
        chosen = np.unique(
            np.concatenate([among_rows, (steps * (len(distinct) - 1)).astype(int), [1, len(distinct) - 2]])
        )
    knots = np.concatenate([low - spread * _BEYOND[::-1], distinct[chosen], high + spread * _BEYOND])
    ends = np.ones(len(_BEYOND))
    ranks = np.concatenate([ranks[0] * ends, ranks[chosen], ranks[-1] * ends])
    values = (1 - weight) * _softened((knots - centre) / spread) + weight * ranks
    # Beside a huge value, the knots past it round to the value itself.
    rising = np.append(True, knots[1:] > knots[:-1]) & np.isfinite(knots)
    return knots[rising], values[rising]


def _knots_without(knots: Floats, gone: Floats, left: Floats) -> Floats:
    """A knot at a value that is gone gives way to the values beside it. Each array is rising."""
    # Rows that were worked back from their points miss their knots by a rounding error.
    is_lost = _gaps_to(gone, knots) < np.minimum(_gaps_to(left, knots), 1e-5 * np.ptp(np.append(gone, left)))
    places = left.searchsorted(knots[is_lost])
    parts = [knots[~is_lost], left.take(places - 1, mode="clip"), left.take(places, mode="clip")]
    # The knots past a lost end were measured from it, and would give it away.
    if (places == len(left)).any():
        parts = [*(each[each <= left[-1]] for each in parts), left[-1] + (left.std() or 1) * _BEYOND]
    if (places == 0).any():
        parts = [*(each[each >= left[0]] for each in parts), left[0] - (left.std() or 1) * _BEYOND]
    return np.unique(np.concatenate(parts))


def _gaps_to(values: Floats, points: Floats) -> Floats:
    """From each point to the nearest of these rising values."""
    places = values.searchsorted(points)
    return np.abs(values.take([places - 1, places], mode="clip") - points).min(axis=0)


def _robust_spread(ordered: Floats, distinct: Floats) -> float:
    """The standard deviation, once each end is drawn in to no more than thrice as far out as the bulk reaches."""
    centre, cut = ordered[len(ordered) // 2], max(len(ordered) // 50, min(2, len(ordered) // 4))
    reach = max(centre - ordered[cut], ordered[-1 - cut] - centre) or np.median(np.abs(distinct - centre))
    return float(reach * np.clip((ordered - centre) / reach, -3, 3).std())


def _softened(scores: Floats) -> Floats:
    plain = np.clip(scores, -PLAIN_SCORES, PLAIN_SCORES)
    return plain + np.sign(scores) * np.minimum(np.log1p(2 * np.abs(scores - plain)) / 2, 5)


def pooled_ranks(ranks: RankMap, rows: Floats, n_numeric: int) -> RankMap:
    """Nearly the same map, but its knots are no training values: each is fixed, or the mean of ten `rows` or more."""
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
