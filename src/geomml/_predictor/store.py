"""The one owner of a model's rows."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks, sums_by, widened
from geomml._core.runtime.caching import cached_property
from geomml._core.stats.distinct import repeated_rows
from geomml._neighbors.exact import ExactSearch
from geomml._predictor.shifts import Usual
from geomml._predictor.targets.base import Target
from geomml._predictor.targets.small_classes import SmallClasses
from geomml._tables.features import Features
from geomml._tables.row_names import RowNames

SPREAD_NEIGHBORS = 10
FEW_CLASSES = 32
LANDMARKS = 64
USUAL_ROWS = 1000


@dataclass(frozen=True)
class Store:
    """Labelled rows, and their points in the learned space. Equal rows may share one point."""

    points: Floats
    point_of_row: Ints
    target: Target
    weights: Floats
    copies: Floats  # how many rows each row stands for
    distance: str
    names: RowNames | None = None  # None where the rows only have their numbers
    originals: Features | None = None  # the rows as they were read, where those are known
    repeats: Ints = field(default_factory=lambda: np.empty(0, np.intp))  # points that all but equal an earlier one

    def __len__(self) -> int:
        return len(self.point_of_row)

    @property
    def row_names(self) -> RowNames:
        return self.names or RowNames.numbered(len(self))

    @property
    def keeps_values(self) -> bool:
        """Only then may a new category be named in the model, since `remove` must be able to trace it to its rows."""
        return self.originals is not None

    def with_repeats_found(self) -> Self:
        """For a store whose equal rows were not merged."""
        return replace(self, repeats=np.flatnonzero(repeated_rows(self.points)))

    def recognised(self, features: Features) -> Features:
        """Give a row that equals a stored one that row's cross-fitted outputs, so that it lands on the same point."""
        if self.originals is None or (own := self.originals.cross_fitted) is None:
            return features
        rows = [self._row_by_key.get(key, -1) for key in features.row_keys()]
        if max(rows) < 0:
            return features
        return replace(features, cross_fitted=np.where(np.array(rows)[:, None] >= 0, own[rows], np.nan))

    def recognising_as(self, earlier: "Store") -> Self:
        """Take over the lookup of a store that this one extends. Added rows have no cross-fitted outputs to find."""
        if "_row_by_key" in vars(earlier):
            vars(self)["_row_by_key"] = earlier._row_by_key
        return self

    def nearest_rows(self, queries: Floats | None, k: int) -> tuple[Ints, Floats]:
        """Row numbers and distances, among all rows. With no queries, each row's nearest others."""
        if k > len(self):
            raise ValueError(f"k={k} is more than the {len(self):,} rows that the model holds. Use a smaller k.")
        return self._row_search.nearest(queries, k)

    def drawn_rows(self, most: int) -> Ints:
        """A fixed random draw among the rows that have weight."""
        order = np.random.default_rng(0).permutation(len(self))
        return order[self.weights[order] > 0][:most]

    def row_weights(self, points: Ints, amounts: Floats) -> Floats:
        """Share an amount for each of some live points among their rows."""
        by_point = np.zeros(len(self.points))
        by_point[self.live[points]] = amounts
        return by_point[self.point_of_row] * self._row_shares

    @cached_property
    def live(self) -> Ints:
        """The points with weight. All that follows speaks of these alone."""
        return np.flatnonzero(sums_by(self.point_of_row, self.weights, len(self.points)))

    @cached_property
    def live_points(self) -> Floats:
        return self.points if len(self.live) == len(self.points) else self.points[self.live]

    @cached_property
    def search(self) -> ExactSearch:
        return ExactSearch(self.live_points, self.distance)

    @cached_property
    def distinct_search(self) -> ExactSearch:
        """A search without the repeats, among which every point would seem to have a neighbour at no distance."""
        if len(self.repeats) == 0:
            return self.search
        return ExactSearch(self.points[np.setdiff1d(self.live, self.repeats)], self.distance)

    @cached_property
    def landmarks(self) -> ExactSearch:
        """A search among a few evenly drawn points."""
        return ExactSearch(self.live_points[:: len(self.live) // LANDMARKS or 1], self.distance)

    @cached_property
    def mean_distance(self) -> float:
        """Between points, over a fixed draw of pairs. The longest tenth count for no more than the rest do."""
        points, order = self.live_points, 1 if self.distance == "manhattan" else 2
        first, second = np.random.default_rng(0).integers(len(points), size=(2, 500))
        steps = (points[first[b]] - points[second[b]].astype(float) for b in row_blocks(500, points.shape[1], 1 << 17))
        lengths = np.concatenate([np.linalg.norm(each, order, axis=1) for each in steps])
        return float(np.minimum(lengths, np.sort(lengths)[450] or np.inf).mean()) or 1.0

    @cached_property
    def masses(self) -> Floats:
        """Each point's weight, with a mean of 1."""
        totals = self._by_point(self.weights)
        return totals / totals.mean()

    @cached_property
    def counts(self) -> Floats:
        """How many rows each point stands for."""
        return self._by_point(self.copies)

    @cached_property
    def small_classes(self) -> SmallClasses:
        sizes = sums_by(self.target.labels, self.copies * (self.weights > 0), self.target.n_classes)
        return SmallClasses(sizes, self.mean_outcome, self.target.newcomers)

    @cached_property
    def outcomes(self) -> Any:
        """Each point's mean outcome: a share for each class, or one value. Sparse where the classes are many."""
        (columns, amounts), shape = self.target.outcomes, (len(self.points), self.target.n_classes or 1)
        if shape[1] <= FEW_CLASSES:
            cells = self.point_of_row * shape[1] + columns
            return sums_by(cells, self._row_shares * amounts, shape[0] * shape[1]).reshape(shape)[self.live]
        from scipy import sparse

        return sparse.csr_array((self._row_shares * amounts, (self.point_of_row, columns)), shape)[self.live]

    @cached_property
    def mean_outcome(self) -> Floats:
        return self.masses @ self.outcomes / len(self.masses)

    def outcomes_at(self, points: Ints) -> Floats:
        return widened(self.outcomes[points])

    def weighted_outcomes(self, found: Ints, weights: Floats) -> Floats:
        """From weights of shape (queries, ballots, points found) to sums of shape (queries, ballots, outcomes)."""
        if isinstance(self.outcomes, np.ndarray):
            return weights @ self.outcomes[found]
        from scipy import sparse

        index, starts = np.broadcast_to(found[:, None], weights.shape), np.arange(0, weights.size + 1, found.shape[1])
        ballots = sparse.csr_array((weights.ravel(), index.ravel(), starts), (len(starts) - 1, len(self.live)))
        return (ballots @ self.outcomes).toarray().reshape(*weights.shape[:2], -1)

    def spreads(self, queries: Floats) -> Floats:
        """The standard deviation of the values around each query."""
        found = self.search.nearest(queries, min(SPREAD_NEIGHBORS, len(self.live)))[0]
        return np.sqrt(self.outcomes[found, 0].var(axis=1) + self._variances[found].mean(axis=1))

    @cached_property
    def trends(self) -> dict[Any, Any]:
        """Those that were solved on these rows for explanations, by their settings."""
        return {}

    @cached_property
    def usual(self) -> Usual | None:
        return None if self.originals is None else Usual(self.originals[self.drawn_rows(USUAL_ROWS)])

    @cached_property
    def has_no_negatives(self) -> bool:
        return bool(self.target.labels[self.weights > 0].min() >= 0)

    @cached_property
    def date_ranges(self) -> list[tuple[float, float]]:
        """Each column's first and last date, or NaN."""
        return [
            (np.fmin.reduce(each), np.fmax.reduce(each)) for each in (self.originals.dates if self.originals else ())
        ]

    @cached_property
    def _row_by_key(self) -> dict[Any, int]:
        """It is -1 for values that stand at several points, none of which is more theirs than another."""
        assert self.originals is not None
        own: Any = self.originals.cross_fitted
        rows: dict[Any, int] = {}
        for row, key in enumerate(self.originals.row_keys()):
            if (first := rows.setdefault(key, row)) not in (row, -1) and (own[first] != own[row]).any():
                rows[key] = -1
        return rows

    @cached_property
    def _variances(self) -> Floats:
        values = self.target.outcomes[1]
        means = sums_by(self.point_of_row, self._row_shares * values)
        return self._by_point(self._row_shares * (values - means[self.point_of_row]) ** 2)

    @cached_property
    def _row_shares(self) -> Floats:
        """Each row's share of its point's weight."""
        totals = sums_by(self.point_of_row, self.weights, len(self.points))
        return self.weights / np.where(totals > 0, totals, 1)[self.point_of_row]

    @cached_property
    def _row_search(self) -> ExactSearch:
        if np.array_equal(self.point_of_row, np.arange(len(self.live))):
            return self.search
        return ExactSearch(self.points[self.point_of_row], self.distance)

    def _by_point(self, amounts: Floats) -> Floats:
        return sums_by(self.point_of_row, amounts, len(self.points))[self.live]
