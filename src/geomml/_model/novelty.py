"""Score how unusual a new row is, and decide whether it is unlike all of a model's training rows.

A row's *spacing* is its mean distance to its three nearest stored points.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from geomml._columns.calendar import DAY
from geomml._core.arrays import Floats, squared_norms
from geomml._core.runtime.caching import cached_property
from geomml._model.store import SPACING_NEIGHBORS, Queries, Store
from geomml._tables.features import UNSEEN, Features

FARTHER = 1.5  # A row is too far if its spacing exceeds the largest training spacing by this factor.
RANGES = 5  # A number is too far if it lies this many times its column's range beyond the training values.
MISSING_CODES = (-99, -999, -9999, -99999)  # Below a column's range, these almost always stand for a missing value.


@dataclass(frozen=True)
class Novelty:
    """What a model remembers of its training rows in order to tell unusual ones."""

    spacings: Floats  # the sorted spacings of a sample of the training rows
    spacing_ratio: float  # New rows' spacings are larger by this factor, since the metric overfits its training rows.
    ranges: Floats | None = None  # the lowest and the highest value of each numeric column, and then of each date
    most_missing: int = 0  # the largest count of missing numeric values in any training row
    lone_range: float = 0.0  # the widest range of a column in which just one training row differs from the rest
    uses_samples: bool = False  # whether `Outliers` gives the scores, as it does where there is no label

    @classmethod
    def of(cls, store: Store, features: Features | None, validation_spacing: float | None = None) -> Self:
        """`validation_spacing` is the validation rows' median spacing, as a share of the mean distance."""
        spacings = store.own_spacings()
        ratio = validation_spacing * store.mean_distance / (np.median(spacings) or np.inf) if validation_spacing else 1
        return cls(spacings, float(max(ratio, 1))).with_ranges_of(features)

    def with_ranges_of(self, features: Features | None) -> Self:
        """Return a copy whose ranges also cover these rows."""
        if features is None:
            return self
        numeric, own = features.numeric, np.column_stack([features.numeric[:, :0], *features.dates])
        low, high = (np.append(pick.reduce(numeric, axis=0), pick.reduce(own, axis=0)) for pick in (np.fmin, np.fmax))
        lone_range, width = self.lone_range, numeric.shape[1]
        if self.ranges is not None:
            low, high = np.fmin(low, self.ranges[0]), np.fmax(high, self.ranges[1])
        elif (low == high).any():
            is_lone = np.minimum((numeric > low[:width]).sum(axis=0), (numeric < high[:width]).sum(axis=0)) == 1
            lone_range = float((high - low)[:width][is_lone].max(initial=0))
        most_missing = max(self.most_missing, int(np.isnan(numeric).sum(axis=1).max()))
        return replace(self, ranges=np.array([low, high], float), most_missing=most_missing, lone_range=lone_range)

    def scores(self, queries: Queries) -> Floats:
        """Return the share of training rows whose spacing is smaller than each query's."""
        return np.searchsorted(self.spacings, queries.spacings() / self.spacing_ratio) / len(self.spacings)

    def has_strange_values(self, features: Features) -> np.ndarray:
        """Flag rows by their raw values, since the encoding compresses outliers and imputes unseen categories."""
        numeric, (lowest, low, high) = features.numeric, self._limits[:, : features.numeric.shape[1]]
        is_strange = ((numeric < low) | (numeric > high)).any(axis=1)
        if np.count_nonzero(is_below := numeric < lowest):
            is_strange |= (is_below & np.isin(numeric, MISSING_CODES)).any(axis=1)
        if np.count_nonzero(unseen := features.categorical <= UNSEEN):
            is_strange |= unseen.sum(axis=1) > features.n_columns / 2
        if features.n_outlying is not None:
            is_strange |= features.n_outlying > self.most_missing
        return is_strange if features.changed is None else is_strange | features.changed.any(axis=1)

    def is_remote(self, queries: Queries) -> np.ndarray:
        """Whether each query's spacing exceeds both the mean distance and `FARTHER` times that of any training row."""
        store, points = queries.store, queries.points
        limit = max(FARTHER * self.spacings[-1] * self.spacing_ratio, store.mean_distance)
        if queries.is_searched:
            return ~(queries.spacings() <= limit)
        # Most rows have enough neighbours within that limit in a small sample of points, and need no full search.
        if len(points) == 1 and store.distance == "euclidean":
            is_remote = np.array([(squared_norms(store.landmarks.rows - points) <= limit**2).sum() < SPACING_NEIGHBORS])
        else:
            is_remote = ~(store.landmarks.nearest(points, SPACING_NEIGHBORS)[1][:, -1] <= limit)
        if is_remote.any():
            is_remote[is_remote] = ~(Queries(store, points[is_remote]).spacings() <= limit)
        return is_remote

    def within_dates(self, features: Features) -> tuple[Features, np.ndarray]:
        """Move dates into the training range by whole years, weeks or days, and mark the rows that moved.

        A row should not count as novel only because it is later.
        """
        moved, has_moved = list(features.dates), np.zeros(len(features), bool)
        for column, (first, last) in enumerate(
            () if self.ranges is None else self.ranges.T[features.numeric.shape[1] :]
        ):
            period = next((each for each in DAY * np.array([364, 7, 1]) if each <= last - first), 1e-3)
            dates, span = moved[column], max((last - first) // period, 1) * period
            has_moved |= (is_outside := (dates < first) | (dates > last))
            moved[column] = np.where(is_outside, first + (dates - first) % span, dates)
        return replace(features, dates=moved), has_moved

    @cached_property
    def _limits(self) -> Floats:
        """Each column's lowest training value, and the lowest and highest values that are not too far."""
        low, high = np.array([[-np.inf], [np.inf]]) if self.ranges is None else self.ranges
        # A constant column has no range, so it uses `lone_range`. If that is 0 too, any change in it is too far.
        margin = RANGES * np.where(high > low, high - low, self.lone_range) + 1e-6 * np.abs(high)
        return np.array([low, low - margin, high + margin])
