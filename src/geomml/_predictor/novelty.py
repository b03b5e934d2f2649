"""How unusual a new row is, and whether it is unlike all of a model's training rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from geomml._columns.calendar import DAY
from geomml._core.arrays import Floats, squared_norms
from geomml._core.runtime.caching import cached_property
from geomml._predictor.store import Store
from geomml._tables.features import UNSEEN, Features

SPACING_NEIGHBORS, SPACING_ROWS = 3, 2000
FARTHER = 1.5  # times the spacing of the loneliest training row
RANGES = 5  # past either end of a column's training values


@dataclass(frozen=True)
class Novelty:
    """A row's *spacing* is its mean distance to the nearest few training rows."""

    spacings: Floats  # of the training rows, rising
    spacing_ratio: float  # of new rows' spacings to those, since the metric draws together the rows that it has seen
    ranges: Floats | None = None  # each numeric column's lowest and highest value, where those are known
    most_gaps: int = 0  # among one training row's numbers

    @classmethod
    def of(cls, store: Store, left_out_spacing: float | None = None) -> Self:
        """`left_out_spacing` is the median spacing of left-out rows, as a share of the mean distance."""
        spacings = np.sort(spacings_of(store, None))
        ratio = left_out_spacing * store.mean_distance / (np.median(spacings) or np.inf) if left_out_spacing else 1
        return cls(spacings, float(max(ratio, 1)))

    def with_ranges_of(self, numeric: Floats) -> Self:
        """Widen the ranges to hold these training rows too."""
        ends = [np.fmin.reduce(numeric, axis=0), np.fmax.reduce(numeric, axis=0)]
        if self.ranges is not None:
            ends = [np.fmin(ends[0], self.ranges[0]), np.fmax(ends[1], self.ranges[1])]
        most_gaps = max(self.most_gaps, int(np.isnan(numeric).sum(axis=1).max()))
        return replace(self, ranges=np.array(ends, float), most_gaps=most_gaps)

    def scores(self, store: Store, queries: Floats, unlike: np.ndarray) -> Floats:
        """The share of training rows with a smaller spacing, and 1 for a row that is unlike them all."""
        smaller = np.searchsorted(self.spacings, spacings_of(store, queries) / self.spacing_ratio)
        return np.where(unlike, 1.0, smaller / len(self.spacings))

    def unlike(self, store: Store, features: Features, queries: Floats) -> np.ndarray:
        """Ranks draw far values in, and wild or unseen ones count as gaps, so the values are judged as well."""
        numeric, categorical, (low, high) = features.numeric, features.categorical, self._limits
        unlike: Any = ((numeric < low) | (numeric > high)).any(axis=1)
        if np.count_nonzero(unseen := categorical <= UNSEEN):
            unlike |= unseen.sum(axis=1) > features.n_columns / 2
        if features.wild is not None:
            unlike |= features.wild > self.most_gaps
        reach = max(FARTHER * self.spacings[-1] * self.spacing_ratio, store.mean_distance)
        # Most rows are within reach of a few landmarks, which spares them the search.
        (unsure,) = (~_near_landmarks(store, queries, reach)).nonzero()
        if len(unsure):
            unlike[unsure] |= ~(spacings_of(store, queries[unsure]) <= reach)
        return unlike

    @cached_property
    def _limits(self) -> tuple[Any, Any]:
        low, high = (-np.inf, np.inf) if self.ranges is None else self.ranges
        # A constant column has no range to measure by, and counts for nothing in a prediction.
        margin = np.where(high > low, RANGES * (high - low), np.inf)
        return low - margin, high + margin


def within_dates(features: Features, store: Store) -> Features:
    """Move dates into the stored range by whole years, weeks or days. A row is no odder for being later."""
    moved = list(features.dates)
    for column, (first, last) in enumerate(store.date_ranges):
        period = next((each for each in DAY * np.array([364, 7, 1]) if each <= last - first), 1e-3)
        dates, span = moved[column], max((last - first) // period, 1) * period
        moved[column] = np.where((dates < first) | (dates > last), first + (dates - first) % span, dates)
    return replace(features, dates=moved)


def is_noticeable(before: int, after: int) -> bool:
    """Whether a store that grew between these sizes should be measured again: a large one only at each hundredth."""
    return before <= 10 * SPACING_ROWS or int(100 * np.log(before)) != int(100 * np.log(after))


def spacings_of(store: Store, queries: Floats | None, most: int = SPACING_ROWS) -> Floats:
    """With no queries, the spacings of up to `most` stored points among the others."""
    search, own = store.distinct_search, int(queries is None)
    points = search.rows[:: -(-len(search.rows) // most)] if queries is None else queries
    k = max(min(SPACING_NEIGHBORS, len(search.rows) - 1), 1)
    return search.nearest(points, k + own)[1][:, min(own, len(search.rows) - 1) :][:, :k].mean(axis=1)


def _near_landmarks(store: Store, queries: Floats, reach: float) -> np.ndarray:
    if len(queries) == 1 and store.distance == "euclidean":
        within = squared_norms(store.landmarks.rows - queries) <= reach**2
        return np.array([np.count_nonzero(within) >= SPACING_NEIGHBORS])
    return store.landmarks.nearest(queries, SPACING_NEIGHBORS)[1][:, -1] <= reach
