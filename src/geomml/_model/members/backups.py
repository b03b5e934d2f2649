"""Fit the backups, which predict later rows without the time, and rows of new groups without the group."""

from dataclasses import dataclass, replace

import numpy as np

from geomml._columns.calendar import PERIODS, YEARLY_SPAN, Calendar
from geomml._columns.step import rounded_to
from geomml._core.arrays import Floats
from geomml._core.runtime.caching import cached_property
from geomml._model.members.boosted_metric import MOST_CLASSES, tree_data
from geomml._model.situations import Backup, damped
from geomml._model.training import Training
from geomml._trees.growing import TreeData, grow_forest, linear_forest

RECENT, TIMELESS, UNGROUPED = "recent rows", "all dates alike", "groups ignored"
HALF_LIFE = 0.2  # Among recent rows, a row's weight halves in this share of the time span.
CLOCK_CORRELATION = (
    0.95  # A column that follows the time this closely, such as a year or a counter, counts as the time.
)
STOPPING_SHARE = 0.15  # This share of the rows or groups is kept from the trees, to stop them early.
FOLD_ROWS, FINAL_ROWS, FOLD_RATE_FACTOR, FINAL_RATE_FACTOR = 4500, 30_000, 3, 2
LEAST_SPLIT_ROWS = 20  # LightGBM refuses rows unless a column sets enough of them apart.
SEASON_KNOTS, TREND_RIDGE, LEAST_TIMES, MOST_COLUMNS = 12, 30.0, 6, 500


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
            data = replace(data, weights=data.weights * 0.5 ** (self._ages / HALF_LIFE))
        # Past a year, the trend can be told from the season, so each value is moved along it to the last day.
        elif name == TIMELESS and self.is_seasonal and self._duration > PERIODS["year"] and self.slope:
            data = replace(data, labels=data.labels + self.slope / unit * self._ages)
        some = rng.permutation(np.flatnonzero(self.kept))[: FINAL_ROWS if self.is_final else FOLD_ROWS]
        columns, weights = np.flatnonzero(~self._left_out(name)), data.weights[some] / data.weights[some].mean()
        # With no column left, a column of zeros gives the best constant.
        rows = data.rows[np.ix_(some, columns)] if len(columns) else np.zeros((len(some), 1))
        columns = columns if len(columns) else np.zeros(1, np.intp)
        data = TreeData(rows, data.labels[some], data.n_classes, weights, 0 * columns, seed=0)
        groups = self.training.splits.groups
        units = groups if name == UNGROUPED and groups is not None else self.training.cases.point_of_case
        is_stopping = (rng.random(units.max() + 1) < STOPPING_SHARE)[units[some]]
        can_split = (rows != np.median(rows[:500], axis=0)).sum(axis=0).max() >= LEAST_SPLIT_ROWS
        if self.has_trees and can_split and 0 < is_stopping.sum() < len(some):
            forest = grow_forest(data, [is_stopping], FINAL_RATE_FACTOR if self.is_final else FOLD_RATE_FACTOR)
        else:
            forest = linear_forest(data)
        return Backup(name or "", columns, forest, base, unit, np.arange(data.n_classes))

    def _left_out(self, name: str | None) -> np.ndarray:
        """Return a mask of the encoded columns that a backup does without."""
        group, owners = self.training.splits.group, self.training.encoder.owners
        if name == UNGROUPED:
            return self._effects_of(group) if group == self.training.splits.time else owners == group
        if name is None:
            return np.zeros(len(owners), bool)
        return self._is_time | (self._is_season & (name == RECENT or not self.is_seasonal))

    def trend(self, horizons: Floats) -> Floats:
        """Return what the trend adds to the ordinary members' values. Those lag behind if they cannot see the time."""
        lag = self._ages[self.kept].mean() if self.training.splits.time is None else 0
        return self.slope * (damped(horizons) + lag)

    @cached_property
    def end(self) -> float:
        return float(np.nanmax(self._times[self.kept]))

    @cached_property
    def span(self) -> float:
        """The span of all the training rows, rounded to hide its ends. It is the unit of ages, horizons and slopes."""
        span = np.array(np.nanmax(self._times) - np.nanmin(self._times))
        return float(rounded_to(span, span / 16))

    @cached_property
    def is_seasonal(self) -> bool:
        """Whether the kept rows cover nearly a year."""
        return bool(self._is_season.any() and self._duration > YEARLY_SPAN)

    @cached_property
    def slope(self) -> float:
        """The linear trend of the value over time, given the other columns and the season. Classes have none."""
        cases, some = self.training.cases, np.random.default_rng(0).permutation(np.flatnonzero(self.kept))[:FINAL_ROWS]
        if cases.target.n_classes or len(np.unique(ages := self._ages[some])) < LEAST_TIMES:
            return 0.0
        others = np.flatnonzero(~(self._is_time | self._is_season))[:MOST_COLUMNS]
        terms, half_life = [self.training.rows[np.ix_(cases.point_of_case[some], others)]], HALF_LIFE
        if self.is_seasonal:
            # With a free shape for the year, only a change from one year to the next counts as a trend.
            turns, knots = ages * self.span / PERIODS["year"], np.arange(SEASON_KNOTS) / SEASON_KNOTS
            terms += [10 * np.interp(turns, knots, heights, period=1) for heights in np.eye(SEASON_KNOTS)]
            half_life = max(half_life, PERIODS["year"] / self.span)
        matrix, weights = np.column_stack([*terms, -10 * ages]), cases.weights[some] * 0.5 ** (ages / half_life)
        weights /= weights.mean()
        matrix -= weights @ matrix / len(weights)
        weighted, values = matrix.T * weights, cases.target.outcomes[1][some]
        return 10 * float(
            np.linalg.solve(
                weighted @ matrix + TREND_RIDGE * np.eye(len(weighted)), weighted @ (values - values.mean())
            )[-1]
        )

    @property
    def _duration(self) -> float:
        return self.end - float(np.nanmin(self._times[self.kept]))

    @property
    def _times(self) -> Floats:
        assert self.training.splits.times is not None
        return self.training.splits.times

    @cached_property
    def _ages(self) -> Floats:
        """How long before the end each case lies, as a share of the span. A case with no time counts as middling."""
        return np.nan_to_num(np.maximum(self.end - self._times, 0) / self.span, nan=0.5)

    @cached_property
    def _is_time(self) -> np.ndarray:
        """A mask of the encoded columns that hold the time, or the effects of its days."""
        training = self.training
        some = np.flatnonzero(~np.isnan(self._times))[:: len(self._times) // 2000 or 1]
        rows, times = (
            each - each.mean(axis=0)
            for each in (training.rows[training.cases.point_of_case[some]], self._times[some] / self.span)
        )
        is_clock = np.abs(times @ rows) > CLOCK_CORRELATION * np.linalg.norm(times) * np.linalg.norm(rows, axis=0)
        is_clock[np.flatnonzero(training.encoder.owners == training.splits.time)[:1]] = True
        return is_clock | self._effects_of(training.splits.time)

    @cached_property
    def _is_season(self) -> np.ndarray:
        steps = self.training.encoder.steps
        return np.concatenate(
            [step.period == PERIODS["year"] if isinstance(step, Calendar) else step.owners < 0 for step in steps]
        )

    def _effects_of(self, owner: int | None) -> np.ndarray:
        return np.concatenate(
            [(step.owners == owner) & step.learns_from_labels for step in self.training.encoder.steps]
        )
