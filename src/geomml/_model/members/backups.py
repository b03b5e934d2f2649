"""Fit the backups, which predict later rows without the time, and rows of new groups without the group.

For later rows they are trees on recent rows without the time or the season, and trees on all dates with the season. For
new groups they are trees that stop early on whole groups. A model that has no trees gets linear backups.
"""

from dataclasses import dataclass, replace

import numpy as np

from geomml._core.runtime.caching import cached_property
from geomml._model.members.boosted_metric import MOST_CLASSES, tree_data
from geomml._model.members.history import HALF_LIFE, History
from geomml._model.situations import Backup
from geomml._model.training import Training
from geomml._trees.growing import Growth, TreeData, grow_forest, linear_forest

RECENT, TIMELESS, UNGROUPED = "recent rows", "all dates alike", "groups ignored"
STOPPING_SHARE = 0.15  # This share of the rows or groups is kept from the trees, to stop them early.
FOLD_ROWS, FINAL_ROWS, FOLD_RATE_FACTOR, FINAL_RATE_FACTOR = 4500, 30_000, 3, 2
LEAST_SPLIT_ROWS = 20  # LightGBM refuses rows unless a column sets enough of them apart.
MOST_COLUMNS = 500


@dataclass(frozen=True)
class Backups:
    """Fits backups on the `kept` cases. Without `has_trees` they are linear models."""

    training: Training
    kept: np.ndarray
    has_trees: bool
    is_final: bool = False

    def names(self, is_later: bool, is_new_group: bool) -> list[str]:
        if self.training.cases.target.n_classes > MOST_CLASSES or self.training.rows.shape[1] > MOST_COLUMNS:
            return []
        return [RECENT, TIMELESS] * is_later + [UNGROUPED] * is_new_group

    def fit(self, name: str | None = None) -> Backup:
        """With no name, fit one booster on all columns, as a cheap stand-in for the boosted member."""
        (data, base, unit), rng = tree_data(self.training), np.random.default_rng(0)
        if name == RECENT:
            data = replace(data, weights=data.weights * 0.5 ** (self.history.ages / HALF_LIFE))
        # Past a year, the trend can be told from the season, so each value is moved along it to the last day.
        elif name == TIMELESS and self.history.n_years > 1 and self.history.slope:
            data = replace(data, labels=data.labels + self.history.slope / unit * self.history.ages)
        some = rng.permutation(np.flatnonzero(self.kept))[: FINAL_ROWS if self.is_final else FOLD_ROWS]
        columns, weights = np.flatnonzero(~self._left_out(name)), data.weights[some] / data.weights[some].mean()
        # With no column left, a column of zeros gives the best constant.
        rows = data.rows[np.ix_(some, columns)] if len(columns) else np.zeros((len(some), 1))
        columns = columns if len(columns) else np.zeros(1, np.intp)
        data = TreeData(rows, data.labels[some], data.n_classes, weights, 0 * columns, seed=0)
        units = self.training.splits.codes[0] + 1 if name == UNGROUPED else self.training.cases.point_of_case
        is_stopping = (rng.random(units.max() + 1) < STOPPING_SHARE)[units[some]]
        can_split = (rows != np.median(rows[:500], axis=0)).sum(axis=0).max() >= LEAST_SPLIT_ROWS
        if self.has_trees and can_split and 0 < is_stopping.sum() < len(some):
            growth = Growth(rate_factor=FINAL_RATE_FACTOR if self.is_final else FOLD_RATE_FACTOR)
            forest = grow_forest(data, [is_stopping], growth)
        else:
            forest = linear_forest(data)
        return Backup(name or "", columns, forest, base, unit, np.arange(data.n_classes))

    @cached_property
    def history(self) -> History:
        return History(self.training, self.kept)

    def _left_out(self, name: str | None) -> np.ndarray:
        """Return a mask of the encoded columns that a backup does without."""
        splits, encoder, history = self.training.splits, self.training.encoder, self.history
        if name == UNGROUPED:  # Where the time marks the groups, only its effects go.
            return np.isin(encoder.owners, splits.groups) & ((encoder.owners != splits.time) | encoder.is_learned)
        if name is None:
            return np.zeros(len(encoder.owners), bool)
        return history.is_time | (history.is_season & (name == RECENT or not history.n_years))
