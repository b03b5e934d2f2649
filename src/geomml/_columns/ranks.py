"""Put all columns on one scale, by a piecewise linear blend of each one's standard score and its rank."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from geomml._core.arrays import Floats, row_blocks
from geomml._core.runtime.caching import cached_property

KNOTS = 32  # A column has this many knots at quantiles of its rows, and as many at quantiles of its distinct values.
MOST_ROWS = 20_000  # The knots come from a sample of this size.
FEW_ROWS = 4
BINARY_GAP = 1.7  # An indicator's two values lie this far apart, however rare one is.
PLAIN_SCORES = 3.0  # Beyond this, a standard score grows only as its logarithm.
# Extra knots lie this many standard deviations beyond the training range, so outliers stay far but do not dominate.
_BEYOND = np.array([1.0, 3.0, 10.0, 100.0, 1e4])
_AS_IT_IS = np.array([-1e4, 0.0, 1e4])
LEAST_POOLED, MOST_POOLS = 10, 100
# `pooled_ranks` adds a knot at each of these standard scores, and their negatives, unless it has one nearby.
_GRID = np.array([0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4, 6, 10, 30, 100, 1e4])
_ROUNDED_TO = 0.05  # The outputs at those knots are rounded to this step, so that they do not reveal nearby rows.


@dataclass(frozen=True)
class RankMap:
    """Column j becomes np.interp(x, knots[j], values[j])."""

    knots: list[Floats]
    values: list[Floats]

    @classmethod
    def of(cls, X: Floats, n_ranked: int | None = None) -> Self:
        """Fit the map to these rows. Columns after the first `n_ranked` are left as they are."""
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
        """Return the rows that `apply` would map to X."""
        return np.column_stack(list(map(np.interp, X.T, self.values, self.knots)))

    def without(self, removed: Floats, remaining: Floats) -> Self:
        """Drop the knots at values that only the removed rows had. The remaining rows are mapped as before.

        The two matrices may hold only the first columns.
        """
        knots, values = list(self.knots), list(self.values)
        for j, columns in enumerate(zip(removed.T, remaining.T, strict=True)):
            knots[j] = _knots_without(self.knots[j], *map(np.unique, columns))
            values[j] = np.interp(knots[j], self.knots[j], self.values[j])
        return type(self)(knots, values)

    def _all_columns_at_once(self, X: Floats) -> Floats:
        """Give what np.interp gives, but faster for a few rows, since no call is made for each column."""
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
        # Ranks get more weight the less they correlate with the standard scores, since that indicates heavy tails.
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
    # If the values are huge, floating-point rounding can make the outer knots equal, so duplicates are dropped.
    rising = np.append(True, knots[1:] > knots[:-1]) & np.isfinite(knots)
    return knots[rising], values[rising]


def _knots_without(knots: Floats, removed: Floats, remaining: Floats) -> Floats:
    """Replace each knot at a removed value by the remaining values beside it. All three arrays are sorted."""
    # Rounding can leave a value slightly off its knot, so the nearest value counts as its source.
    is_lost = _distances_to(removed, knots) < np.minimum(
        _distances_to(remaining, knots), 1e-5 * np.ptp(np.append(removed, remaining))
    )
    places = remaining.searchsorted(knots[is_lost])
    parts = [knots[~is_lost], remaining.take(places - 1, mode="clip"), remaining.take(places, mode="clip")]
    # The outer knots were measured from the minimum and maximum. If either is removed, they would reveal it.
    if (places == len(remaining)).any():
        parts = [*(each[each <= remaining[-1]] for each in parts), remaining[-1] + (remaining.std() or 1) * _BEYOND]
    if (places == 0).any():
        parts = [*(each[each >= remaining[0]] for each in parts), remaining[0] - (remaining.std() or 1) * _BEYOND]
    return np.unique(np.concatenate(parts))


def _distances_to(values: Floats, points: Floats) -> Floats:
    """Return the distance from each point to the nearest of these sorted values."""
    places = values.searchsorted(points)
    return np.abs(values.take([places - 1, places], mode="clip") - points).min(axis=0)


def _robust_spread(ordered: Floats, distinct: Floats) -> float:
    """Return the standard deviation after clipping to three times the half-width of the middle 96% of values."""
    centre, cut = ordered[len(ordered) // 2], max(len(ordered) // 50, min(2, len(ordered) // 4))
    half_width = max(centre - ordered[cut], ordered[-1 - cut] - centre) or np.median(np.abs(distinct - centre))
    return float(half_width * np.clip((ordered - centre) / half_width, -3, 3).std())


def _softened(scores: Floats) -> Floats:
    plain = np.clip(scores, -PLAIN_SCORES, PLAIN_SCORES)
    return plain + np.sign(scores) * np.minimum(np.log1p(2 * np.abs(scores - plain)) / 2, 5)


def pooled_ranks(ranks: RankMap, rows: Floats, n_numeric: int) -> RankMap:
    """Approximate the map with knots that reveal no training value. Each is fixed, or a mean of at least ten rows."""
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
