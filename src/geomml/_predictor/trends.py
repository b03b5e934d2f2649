"""What each column does to a prediction: between a case and a row, and between typical rows and that row.

Rows come as `Space.by_stage` gives them. `code` is the predicted class, or 0 for a value.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from geomml._columns.ranks import RankMap
from geomml._core.arrays import Floats, Ints, softmax
from geomml._predictor.model import Model
from geomml._predictor.recovery import rows_as_read
from geomml._predictor.rules.adjusted import AdjustedCases
from geomml._predictor.rules.cells import SMOOTH, KernelCell
from geomml._predictor.rules.kernel import KernelRule
from geomml._tables.features import Features
from geomml._trees.forest import Forest
from geomml._trees.losses import expected

Staged = list[Floats]
TYPICAL_ROWS, TYPICAL_CELLS = 1000, 1 << 18
PATH_STEPS = 32  # along which the rival classes' probabilities are averaged
MOST_SOLVED, ACCOUNTED_ROWS, VOTERS_PER_RIDGE = 4000, 100, 50
SUREST = 0.005  # a kernel's score is no probability, and is held this far from 0 and 1


class Trend(ABC):
    def __init__(self, model: Model, typical: Features) -> None:
        self._space, self._store, self._n_columns = model.space, model.store, typical.n_columns
        self._typical = model.space.by_stage(typical, cross_fitted=True)

    @abstractmethod
    def adjustments(self, row: Staged, cases: Staged, found: Ints, differs: np.ndarray, code: int) -> Floats:
        """Cases by columns: the change in the value, or in the class's probability, from each case to the row.

        `found` are the cases' row numbers. A column in which a case does not differ gets nothing.
        """

    @abstractmethod
    def account(self, row: Staged, code: int) -> tuple[float, Floats]:
        """The typical value or log odds, and what each column adds to it for this row."""


def typical_rows(model: Model) -> Ints:
    return model.store.drawn_rows(min(TYPICAL_ROWS, max(TYPICAL_CELLS // model.store.points.shape[1], 50)))


def importances(model: Model, learner: Any, n_columns: int, typical: Features | None = None) -> Floats | None:
    """Each column's share of how much the trend varies. Where the rows cannot be had, its share of the metric."""
    if model.space.shares is None and (typical := typical or rows_as_read(model, typical_rows(model))):
        amounts = KernelTrend(model, typical).variances() + 1e-300
        return amounts / amounts.sum()
    return model.space.importances(learner, n_columns)


def trend_of(model: Model) -> Trend | None:
    """None if the model's rows cannot be had."""
    if (typical := rows_as_read(model, typical_rows(model))) is None:
        return None
    rule, before = getattr(model.rule, "adjusted", model.rule), model.space.stages[:-2]
    has_own = isinstance(rule, AdjustedCases) and not (rule.lost or model.store.target.newcomers)
    is_by_column = all(isinstance(stage, RankMap) for stage in before)
    return (TreeTrend if has_own and is_by_column else KernelTrend)(model, typical)


class TreeTrend(Trend):
    """That of adjusted cases. The last two stages are its forest and its matrix."""

    def __init__(self, model: Model, typical: Features) -> None:
        super().__init__(model, typical)
        rule: Any = getattr(model.rule, "adjusted", model.rule)
        stages: Any = model.space.stages
        self._forest: Forest = stages[-2]
        self._base, self._unit = rule.base, rule.unit * stages[-1].components[0, 0]
        self._usual: dict[int, Floats] = {}  # the typical rows' mean outputs, by fold

    def adjustments(self, row: Staged, cases: Staged, found: Ints, differs: np.ndarray, code: int) -> Floats:
        """A case's columns get the row's values one at a time, in both orders, under the trees that left it out."""
        forest, encoder, parts = self._forest, self._space.encoder, np.zeros(differs.shape)
        owners = np.arange(self._n_columns) if encoder is None else encoder.owners
        for part, case, fold, is_other in zip(parts, cases[-3], forest.folds_of(cases[-3]), differs, strict=True):
            (columns,) = is_other.nonzero()
            for order in (columns, columns[::-1]):
                turns = np.full(self._n_columns, len(order))
                turns[order] = np.arange(len(order))
                path = np.where(turns[owners] < np.arange(len(order) + 1)[:, None], row[-3], case)
                trends = self._base + self._unit * forest.by_fold(path, fold)[:, : forest.n_trends]
                part[order] += np.diff(expected(trends, self._store.target.n_classes)[:, code]) / 2
        return parts

    def account(self, row: Staged, code: int) -> tuple[float, Floats]:
        forest, count, fold = self._forest, self._forest.n_trends, int(self._forest.folds_of(row[-3])[0])
        if fold not in self._usual:
            self._usual[fold] = forest.by_fold(self._typical[-3], fold).mean(axis=0)
        trends, steps = (
            self._base + self._unit * self._usual[fold][:count],
            self._unit * (row[-2][0] - self._usual[fold]),
        )
        if count == 1:
            slopes = np.array([-1.0 if self._store.target.n_classes and not code else 1.0])
            base = slopes @ trends
        else:
            path = trends + (np.arange(PATH_STEPS)[:, None] + 0.5) / PATH_STEPS * steps[:count]
            slopes = np.insert(-softmax(np.delete(path, code, axis=1))[0].mean(axis=0), code, 1)
            base = trends[code] - np.logaddexp.reduce(np.delete(trends, code))
        by_owner = slopes @ steps[count : count + forest.n_contributions].reshape(count, -1)
        amounts = (by_owner / np.bincount(forest.owners))[forest.owners]
        return float(base), self._space.by_column(amounts[None], self._n_columns)[0]


class KernelTrend(Trend):
    """Kernel ridge regression in one cell. For the kernel rule on a few thousand rows, that is the rule itself."""

    def __init__(self, model: Model, typical: Features) -> None:
        super().__init__(model, typical)
        rule, store = model.rule, model.store
        # A larger vote was chosen for noisier labels, which ask for a heavier ridge.
        ridge = getattr(rule, "size", VOTERS_PER_RIDGE / 5) / VOTERS_PER_RIDGE
        self._shape, self._ridge = setting = (
            (rule.shape, rule.ridge) if isinstance(rule, KernelRule) else (SMOOTH, ridge)
        )
        if setting not in store.trends:
            members = np.sort(np.random.default_rng(0).permutation(len(store.live))[:MOST_SOLVED])
            euclidean = store if store.distance == "euclidean" else replace(store, distance="euclidean")
            cell = KernelCell(euclidean, members, euclidean.mean_distance)
            store.trends[setting] = cell, cell.coefficients(*setting)
        self._cell, self._coefficients = store.trends[setting]
        self._scores = self._cell.kernel(self._typical[-1], self._shape) @ self._coefficients + self._cell.mean

    def adjustments(self, row: Staged, cases: Staged, found: Ints, differs: np.ndarray, code: int) -> Floats:
        """Under the solve that leaves each case out, since one that has seen a case would explain its label away."""
        points = self._store.point_of_row[found]
        places = np.where(np.isin(points, self._store.live), self._store.live.searchsorted(points), -1)
        coefficients = self._cell.without_each(self._coefficients[:, code], places, self._shape, self._ridge)
        return self._changes(cases, row, coefficients) * differs

    def account(self, row: Staged, code: int) -> tuple[float, Floats]:
        # Rows that are evenly spaced by their scores stand for many more.
        order, count = np.argsort(self._scores[:, code]), min(ACCOUNTED_ROWS, len(self._scores))
        some = order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]
        amounts = self._changes([each[some] for each in self._typical], row, self._coefficients[:, code]).mean(axis=0)
        base = self._scores[some, code].mean()
        if not self._store.target.n_classes:
            return float(base), amounts
        least = min(SUREST, max(self._store.mean_outcome[code] / 2, 1e-9))
        start, end = np.clip([base, base + amounts.sum()], least, 1 - SUREST)
        if abs(amounts.sum()) < 1e-9:
            return log_odds(start), amounts / (start * (1 - start))
        return log_odds(start), amounts * (log_odds(end) - log_odds(start)) / amounts.sum()

    def variances(self) -> Floats:
        """Up to a factor: the mean square of each column's part in the change from one typical row to another."""
        others = [np.roll(each, 1, axis=0) for each in self._typical]
        parts = self._changes(self._typical, others, self._coefficients.T[self._scores.argmax(axis=1)])
        return ((parts / (np.abs(parts).max() or 1)) ** 2).mean(axis=0)

    def _changes(self, starts: Staged, ends: Staged, coefficients: Floats) -> Floats:
        slopes = self._cell.slopes(starts[-1], ends[-1], coefficients, self._shape)
        parts = self._space.by_column(self._space.parts(starts, ends, slopes), self._n_columns)
        # Through trees or another library's map the chain rule leaves a little over.
        rest, sizes = (slopes * (ends[-1] - starts[-1])).sum(axis=1) - parts.sum(axis=1), np.abs(parts)
        return parts + sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300) * rest[:, None]


def log_odds(chance: float) -> float:
    return float(np.log(chance) - np.log1p(-chance))
