"""A model's labelled rows, which all of its members share."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from geomml._core.arrays import Floats, Ints, sums_by, widened
from geomml._core.runtime.caching import cached_property
from geomml._core.stats.distinct import row_keys
from geomml._model.targets.base import Target
from geomml._model.targets.small_classes import SmallClasses
from geomml._tables.features import Features
from geomml._tables.row_ids import RowIds

FEW_CLASSES = 32  # With more classes than this, the outcomes are held as a sparse matrix.
COMMONLY_MISSING = 0.05  # With this share of a column missing, shuffled folds have enough such rows to validate them.


@dataclass(frozen=True)
class Rows:
    """Labelled rows. Equal rows share a *point*, which is *live* if they have positive weight. Rules use only those."""

    point_of_row: Ints
    target: Target
    weights: Floats
    copies: Floats  # how many copies of itself each row stands for
    repeats: Ints = field(default_factory=lambda: np.empty(0, np.intp))  # points that (nearly) duplicate another

    def __len__(self) -> int:
        return len(self.point_of_row)

    def drawn(self, most: int) -> Ints:
        """Return a fixed random sample of the rows that have weight."""
        order = np.random.default_rng(0).permutation(len(self))
        return order[self.weights[order] > 0][:most]

    def shared_among_rows(self, points: Ints, amounts: Floats) -> Floats:
        """Split an amount for each of some live points among that point's rows, in proportion to their weights."""
        return sums_by(self.live[points], amounts, self.n_points)[self.point_of_row] * self._share_of_point

    @cached_property
    def n_points(self) -> int:
        return int(self.point_of_row.max()) + 1

    @cached_property
    def live(self) -> Ints:
        """The numbers of the live points. The arrays below have one entry for each of these."""
        return np.flatnonzero(sums_by(self.point_of_row, self.weights))

    @cached_property
    def masses(self) -> Floats:
        """Each point's weight, scaled to a mean of 1."""
        totals = self._by_point(self.weights)
        return totals / totals.mean()

    @cached_property
    def counts(self) -> Floats:
        """How many rows each point stands for."""
        return self._by_point(self.copies)

    @cached_property
    def outcomes(self) -> Any:
        """Each point's mean outcome: a share for each class, or one value."""
        (columns, amounts), shape = self.target.outcomes, (self.n_points, self.target.n_classes or 1)
        if shape[1] <= FEW_CLASSES:
            cells = self.point_of_row * shape[1] + columns
            return sums_by(cells, self._share_of_point * amounts, shape[0] * shape[1]).reshape(shape)[self.live]
        from scipy import sparse

        return sparse.csr_array((self._share_of_point * amounts, (self.point_of_row, columns)), shape)[self.live]

    @cached_property
    def variances(self) -> Floats:
        """The variance of the values among each point's own rows."""
        values = self.target.outcomes[1]
        means = sums_by(self.point_of_row, self._share_of_point * values)
        return self._by_point(self._share_of_point * (values - means[self.point_of_row]) ** 2)

    @cached_property
    def mean_outcome(self) -> Floats:
        return self.masses @ self.outcomes / len(self.masses)

    @cached_property
    def small_classes(self) -> SmallClasses:
        sizes = sums_by(self.target.labels, self.copies * (self.weights > 0), self.target.n_classes)
        return SmallClasses(sizes, self.mean_outcome, self.target.newcomers)

    @cached_property
    def has_no_negatives(self) -> bool:
        return bool(self.target.labels[self.weights > 0].min() >= 0)

    def outcomes_at(self, points: Ints) -> Floats:
        return widened(self.outcomes[points])

    def weighted_outcomes(self, found: Ints, weights: Floats) -> Floats:
        """Sum the found points' outcomes with weights (queries, votes, points), giving (queries, votes, outcomes)."""
        if isinstance(self.outcomes, np.ndarray):
            return weights @ self.outcomes[found]
        from scipy import sparse

        index, starts = np.broadcast_to(found[:, None], weights.shape), np.arange(0, weights.size + 1, found.shape[1])
        votes = sparse.csr_array((weights.ravel(), index.ravel(), starts), (len(starts) - 1, len(self.live)))
        return (votes @ self.outcomes).toarray().reshape(*weights.shape[:2], -1)

    @cached_property
    def _share_of_point(self) -> Floats:
        totals = sums_by(self.point_of_row, self.weights)
        return self.weights / np.where(totals > 0, totals, 1)[self.point_of_row]

    def _by_point(self, amounts: Floats) -> Floats:
        return sums_by(self.point_of_row, amounts)[self.live]


@dataclass(frozen=True, kw_only=True)
class StoredRows(Rows):
    """The rows of a fitted model, which also have their ids and their values as they were read."""

    ids: RowIds
    features: Features | None  # None only in an old file or a Pipeline, if the values could not be recovered
    n_fitted: int  # The model was fitted on this many of the first rows, and the others were added later.
    has_forgotten: bool = False  # whether rows whose labels are in the target encodings have been removed

    def values(self, purpose: str) -> Features:
        """Return the rows' values, or raise an error that says that `purpose` needs them."""
        if self.features is None:
            raise ValueError(
                f"This model does not hold its rows' own values, which {purpose} needs. "
                "Fit it again on the raw table, with no Pipeline before it."
            )
        return self.features

    def was_fitted_on(self, features: Features, position: int) -> np.ndarray:
        """Whether each row's value in one column was seen in fitting. A missing value counts only if it was common."""
        if position not in self._known:
            own, is_fitted = self.values("a prediction"), np.arange(len(self)) < self.n_fitted
            if own.cross_fitted is not None:  # A row that has replaced another takes over its encodings.
                is_fitted |= ~np.isnan(own.cross_fitted[:, 0])
            is_missing = own.is_missing()[:, position]
            is_fitted &= (self.weights > 0) & (~is_missing | (is_missing.mean() >= COMMONLY_MISSING))
            self._known[position] = np.append(np.unique(np.fmin(own.column(position)[is_fitted], np.inf)), np.nan)
        known, values = self._known[position], np.fmin(features.column(position), np.inf)  # NaN becomes infinity.
        return known[known.searchsorted(values)] == values

    def equal_to(self, features: Features) -> tuple[Floats, Floats, Ints]:
        """Return how many stored rows equal each given row, their mean outcome, and their place in `equal_sets`."""
        keys, _, counts, means = self.equal_sets
        found = np.minimum(keys.searchsorted(wanted := row_keys(features.comparable())), len(keys) - 1)
        return counts[found] * (keys[found] == wanted), widened(means[found]), found

    @cached_property
    def equal_sets(self) -> tuple[np.ndarray, Ints, Floats, Any]:
        """The sorted keys of the distinct rows, each row's place among those, and their counts and mean outcomes."""
        keys, places = np.unique(row_keys(self.values("a prediction").comparable()), return_inverse=True)
        sets = Rows(places, self.target, self.weights + 1e-200, self.copies * (self.weights > 0))
        return keys, places, sets.counts, sets.outcomes

    @cached_property
    def _known(self) -> dict[int, Floats]:
        return {}
