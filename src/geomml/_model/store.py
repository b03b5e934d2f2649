"""One member's stored points, and a neighbour search whose result is shared by predictions, intervals and novelty."""

from dataclasses import dataclass

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._core.runtime.caching import cached_property
from geomml._model.rows import Rows
from geomml._neighbors.exact import ExactSearch

SPREAD_NEIGHBORS, SPACING_NEIGHBORS, N_LANDMARKS = 10, 3, 64


@dataclass(frozen=True)
class Store:
    """Rows together with their points in one space. A point's *spacing* is its mean distance to its nearest three."""

    rows: Rows
    points: Floats
    distance: str

    @cached_property
    def live_points(self) -> Floats:
        return self.points if len(self.rows.live) == len(self.points) else self.points[self.rows.live]

    @cached_property
    def search(self) -> ExactSearch:
        return ExactSearch(self.live_points, self.distance)

    @cached_property
    def row_search(self) -> ExactSearch:
        """A search that returns row numbers, and also finds rows without weight."""
        if np.array_equal(self.rows.point_of_row, np.arange(len(self.rows.live))):
            return self.search
        return ExactSearch(self.points[self.rows.point_of_row], self.distance)

    @cached_property
    def distinct_search(self) -> ExactSearch:
        """A search without the repeated points, which would make every spacing seem to be zero."""
        if not len(self.rows.repeats):
            return self.search
        return ExactSearch(self.points[np.setdiff1d(self.rows.live, self.rows.repeats)], self.distance)

    @cached_property
    def landmarks(self) -> ExactSearch:
        """A search among a small, evenly spaced sample of the points."""
        return ExactSearch(self.live_points[:: len(self.live_points) // N_LANDMARKS or 1], self.distance)

    @cached_property
    def mean_distance(self) -> float:
        """The mean distance over a fixed sample of pairs of points, with the longest tenth clipped."""
        points, order = self.live_points, 1 if self.distance == "manhattan" else 2
        first, second = np.random.default_rng(0).integers(len(points), size=(2, 500))
        steps = (points[first[b]] - points[second[b]].astype(float) for b in row_blocks(500, points.shape[1], 1 << 17))
        lengths = np.concatenate([np.linalg.norm(each, order, axis=1) for each in steps])
        return float(np.minimum(lengths, np.sort(lengths)[450] or np.inf).mean()) or 1.0

    @property
    def n_spacing_neighbors(self) -> int:
        return max(min(SPACING_NEIGHBORS, len(self.distinct_search.rows) - 1), 1)

    def own_spacings(self, most: int = 2000) -> Floats:
        """Return the spacings of up to `most` of the stored points, sorted."""
        search, k = self.distinct_search, self.n_spacing_neighbors
        distances = search.nearest(search.rows[:: -(-len(search.rows) // most)], min(k + 1, len(search.rows)))[1]
        return np.sort(distances[:, -k:].mean(axis=1))


class Queries:
    """Points to be answered from one store. Their nearest stored points are found once, and then reused.

    The first search finds at least `n_nearest` of them, so that later calls need no second search.
    """

    def __init__(self, store: Store, points: Floats, n_nearest: int = 0) -> None:
        self.store, self.rows, self.points, self._n_nearest = store, store.rows, points, n_nearest
        self._found: tuple[Ints, Floats] | None = None

    def __len__(self) -> int:
        return len(self.points)

    @property
    def is_searched(self) -> bool:
        return self._found is not None

    def nearest(self, k: int) -> tuple[Ints, Floats]:
        """Return the numbers of the k nearest live points, or of all if there are fewer, and their distances."""
        n_live = len(self.rows.live)
        if self._found is None or self._found[0].shape[1] < min(k, n_live):
            self._found = self.store.search.nearest(self.points, min(max(k, self._n_nearest), n_live))
        return self._found[0][:, :k], self._found[1][:, :k]

    def nearest_rows(self, k: int) -> tuple[Ints, Floats]:
        """Return the numbers of the k nearest rows, and their distances."""
        if k > len(self.rows):
            raise ValueError(f"k={k} is more than the {len(self.rows):,} rows that the model holds. Use a smaller k.")
        search = self.store.row_search
        return self.nearest(k) if search is self.store.search else search.nearest(self.points, k)

    def spreads(self) -> Floats:
        """Return the standard deviation of the values of each query's nearest cases."""
        found = self.nearest(SPREAD_NEIGHBORS)[0]
        return np.sqrt(self.rows.outcomes[found, 0].var(axis=1) + self.rows.variances[found].mean(axis=1))

    def spacings(self) -> Floats:
        k, repeats = self.store.n_spacing_neighbors, self.rows.repeats
        found, distances = self.nearest(SPREAD_NEIGHBORS if len(repeats) else k)
        if len(repeats):
            distances = np.sort(np.where(np.isin(self.rows.live[found], repeats), np.inf, distances))[:, :k]
            if (is_short := np.isinf(distances[:, -1])).any():
                distances[is_short] = self.store.distinct_search.nearest(self.points[is_short], k)[1]
        return distances.mean(axis=1)
