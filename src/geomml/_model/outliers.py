"""Score how remote rows are in a table with no label, in a way that is fair to the table's own rows.

Near neighbours find a lone odd row, but a clump of odd rows vouch for one another. A small random sample seldom holds
one of the clump, so a row is also measured against the nearest row of each of many samples (Sugiyama and Borgwardt,
2013).
"""

import numpy as np

from geomml._columns.ranks import RankMap
from geomml._core.arrays import Floats, row_blocks
from geomml._model.space import Space
from geomml._model.store import SPACING_NEIGHBORS, Store
from geomml._neighbors.exact import ExactSearch

N_SAMPLES, SAMPLE_ROWS, SMALL_SAMPLE_ROWS = 40, 24, 8
# A row counts as odd by the samples, or else by the small samples or its neighbours if it is this much rarer by those.
RARER = np.array([1, 4, 2])
MOST_REFERENCE_ROWS = 4000


class Outliers:
    def __init__(self, store: Store, space: Space) -> None:
        points, last = store.live_points, space.stages[-1] if space.stages else None
        self._ranks = last if isinstance(last, RankMap) else None
        # The rank map draws outlying values in, so it is undone. Each column keeps the spread that it had.
        unranked = self._unranked(points)
        self._scales = _spreads(points) / np.maximum(_spreads(unranked), 1e-300)
        self.search, rng = ExactSearch(unranked * self._scales), np.random.default_rng(0)
        rows, size = self.search.rows, min(SAMPLE_ROWS, len(points))
        self._samples = rows[np.concatenate([rng.choice(len(rows), size, replace=False) for _ in range(N_SAMPLES)])]
        self._rounding = 1e-7 * float(_spreads(rows).sum())
        reference = self.distances(points[rng.permutation(len(rows))[:MOST_REFERENCE_ROWS]])
        self.usual = np.sort(reference, axis=0)
        self._usual_rarities = np.sort(self._rarities(reference))

    def placed(self, points: Floats) -> Floats:
        """Move points from the model's space to the one in which remoteness is measured."""
        return self._unranked(points) * self._scales

    def distances(self, points: Floats) -> Floats:
        """Return each point's mean distance to the samples, to the small samples, and to its nearest neighbours.

        A point that equals a stored row is taken to be that row, which then does not count as its neighbour.
        """
        from scipy.spatial.distance import cdist  # Every model loads this module, and most need no SciPy.

        rows, means = self.placed(points), np.empty((len(points), 3))
        nearest = self.search.nearest(rows, min(SPACING_NEIGHBORS + 1, len(self.search.rows)))[1]
        is_equal = nearest <= self._rounding
        means[:, 2] = np.where(is_equal[:, :1], nearest[:, 1:], nearest[:, :-1]).mean(axis=1)
        for block in row_blocks(len(rows), len(self._samples)):
            gaps = cdist(rows[block], self._samples, "cityblock")
            gaps[(gaps <= self._rounding) & ~is_equal[block, 1:2]] = np.inf
            gaps = gaps.reshape(len(gaps), N_SAMPLES, -1)
            means[block, 0], means[block, 1] = (
                gaps[..., :size].min(axis=2).mean(axis=1) for size in (None, SMALL_SAMPLE_ROWS)
            )
        return means

    def novelty(self, distances: Floats) -> Floats:
        """Return the share of the stored rows that are less remote than rows at these `distances`."""
        return 1 - np.searchsorted(self._usual_rarities, self._rarities(distances), "right") / len(self.usual)

    def _unranked(self, points: Floats) -> Floats:
        if self._ranks is None:
            return points.astype(float)
        # A constant column has one knot, from which the inverse could not give another value.
        return np.where([len(knots) > 2 for knots in self._ranks.knots], self._ranks.inverted(points), points)

    def _rarities(self, distances: Floats) -> Floats:
        """Return the share of stored rows that are as far out, by whichever of the three distances makes that least."""
        shares = 1 - np.array(list(map(np.searchsorted, self.usual.T, distances.T))) / len(self.usual)
        return (shares * RARER[:, None]).min(axis=0)


def _spreads(points: Floats) -> Floats:
    """Return each column's mean absolute deviation. The outermost values are clipped, so that one cannot decide it."""
    sample = points[:: len(points) // 20_000 or 1]
    low, middle, high = np.quantile(sample, [0.002, 0.5, 0.998], axis=0)
    spreads = np.abs(sample.clip(low, high) - middle).mean(axis=0)
    return np.where(spreads > 0, spreads, np.abs(points - middle).mean(axis=0))
