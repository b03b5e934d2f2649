"""Attribute predictions to columns, by a smooth or tree-based fit of the label that is called the model's *trend*.

Rows are passed as `Space.by_stage` gives them. `code` is the predicted class, or 0 for a value.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

import numpy as np

from geomml._columns.ranks import RankMap
from geomml._core.arrays import Floats, Ints, softmax
from geomml._core.runtime.caching import cached_property
from geomml._model.model import Model
from geomml._model.rules.adjusted import AdjustedCases
from geomml._model.rules.cells import SMOOTH, KernelCell
from geomml._model.rules.kernel import KernelRule
from geomml._trees.forest import Forest
from geomml._trees.losses import expected

Staged = list[Floats]
TYPICAL_ROWS, TYPICAL_CELLS = 1000, 1 << 18  # "Typical" rows are a sample of at most this many rows and numbers.
PATH_STEPS = 32  # The other classes' probabilities are averaged over this many steps from a typical row to the query.
MOST_SOLVED, ACCOUNTED_ROWS, VOTERS_PER_RIDGE = 4000, 100, 50
SUREST = 0.005  # A kernel's score is no probability, so it is clipped to lie this far from 0 and 1.


class Trend(ABC):
    def __init__(self, model: Model) -> None:
        self._space, self._rows, self._n_columns = model.space, model.rows, len(model.schema.feature_names)
        count = min(TYPICAL_ROWS, max(TYPICAL_CELLS // model.members[0].points.shape[1], 50))
        self._typical = model.space.by_stage(model.rows.values("an explanation")[model.rows.drawn(count)])

    @abstractmethod
    def adjustments(self, row: Staged, cases: Staged, found: Ints, differs: np.ndarray, code: int) -> Floats:
        """Split among the columns the change in the value, or in the class's probability, from each case to the row.

        `found` are the cases' row numbers. The result, of shape (cases, columns), is 0 where `differs` is false.
        """

    @abstractmethod
    def account(self, row: Staged, code: int) -> tuple[float, Floats]:
        """Return the typical value or log odds, and what each column adds to it for this row."""


def importances(model: Model) -> Floats | None:
    """Return each feature's share of the trend's variation. A model without rows gives its metric's shares, if any."""
    if model.importances is not None or not (model.members and model.has_label):
        return model.importances
    if model.space.shares is not None or not isinstance(trend := trend_of(model), KernelTrend):
        return model.space.importances(None, len(model.schema.feature_names))
    return trend.importances


def trend_of(model: Model) -> Trend | None:
    """Return the model's trend, which is fitted on first use. It is None if the model lacks its rows' values."""
    if Trend not in model.cache and model.rows.features is not None:
        rule, is_by_column = model.members[0].rule, all(isinstance(stage, RankMap) for stage in model.columns.stages)
        has_trees = isinstance(rule, AdjustedCases) and not (rule.lost or model.rows.target.newcomers)
        model.cache[Trend] = (TreeTrend if has_trees and is_by_column else KernelTrend)(model)
    return model.cache.get(Trend)


class TreeTrend(Trend):
    """The trees' own prediction, for a model whose first member is adjusted cases."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        rule: Any = model.members[0].rule
        stages: Any = model.members[0].space.stages
        self._forest: Forest = stages[0]
        self._base, self._unit = rule.base, rule.unit * stages[1].components[0, 0]
        self._place = len(model.columns.stages)  # of the forest's input, in what `by_stage` returns
        self._typical_outputs = self._forest.apply(self._typical[self._place]).mean(axis=0)

    def adjustments(self, row: Staged, cases: Staged, found: Ints, differs: np.ndarray, code: int) -> Floats:
        """Switch a case's columns to the row's values one by one, under out-of-fold trees, and average two orders."""
        forest, parts, folds = self._forest, np.zeros(differs.shape), self._rows.values("an explanation").folds
        assert self._space.encoder is not None and folds is not None
        owners = self._space.encoder.owners
        for part, case, fold, is_other in zip(parts, cases[self._place], folds[found].tolist(), differs, strict=True):
            (columns,) = is_other.nonzero()
            for order in (columns, columns[::-1]):
                turns = np.full(self._n_columns, len(order))
                turns[order] = np.arange(len(order))
                path = np.where(turns[owners] < np.arange(len(order) + 1)[:, None], row[self._place], case)
                trends = self._base + self._unit * forest.by_fold(path, fold)[:, : forest.n_trends]
                part[order] += np.diff(expected(trends, self._rows.target.n_classes)[:, code]) / 2
        return parts

    def account(self, row: Staged, code: int) -> tuple[float, Floats]:
        forest, count = self._forest, self._forest.n_trends
        trends = self._base + self._unit * self._typical_outputs[:count]
        steps = self._unit * (row[self._place + 1][0] - self._typical_outputs)
        if count == 1:
            slopes = np.array([-1.0 if self._rows.target.n_classes and not code else 1.0])
            base = slopes @ trends
        else:
            path = trends + (np.arange(PATH_STEPS)[:, None] + 0.5) / PATH_STEPS * steps[:count]
            slopes = np.insert(-softmax(np.delete(path, code, axis=1))[0].mean(axis=0), code, 1)
            base = trends[code] - np.logaddexp.reduce(np.delete(trends, code))
        by_owner = slopes @ steps[count : count + forest.n_contributions].reshape(count, -1)
        amounts = (by_owner / np.bincount(forest.owners))[forest.owners]
        return float(base), self._space.by_column(amounts[None], self._n_columns)[0]


class KernelTrend(Trend):
    """Kernel ridge regression on a sample of the points. For a kernel rule with one cell, it is the rule itself."""

    def __init__(self, model: Model) -> None:
        super().__init__(model)
        rule, store = model.members[0].rule, model.predictor.stores[0]
        # A larger vote was chosen for noisier labels, which need a larger ridge.
        ridge = getattr(rule, "size", VOTERS_PER_RIDGE / 5) / VOTERS_PER_RIDGE
        self._shape, self._ridge = (rule.shape, rule.ridge) if isinstance(rule, KernelRule) else (SMOOTH, ridge)
        members = np.sort(np.random.default_rng(0).permutation(len(store.live_points))[:MOST_SOLVED])
        store = store if store.distance == "euclidean" else replace(store, distance="euclidean")
        self._cell = KernelCell(store, members, store.mean_distance)
        self._coefficients = self._cell.coefficients(self._shape, self._ridge)
        self._scores = self._cell.kernel(self._typical[-1], self._shape) @ self._coefficients + self._cell.mean

    def adjustments(self, row: Staged, cases: Staged, found: Ints, differs: np.ndarray, code: int) -> Floats:
        """Use each case's leave-one-out fit, since a fit that has seen a case would have fitted that case's noise."""
        points = self._rows.point_of_row[found]
        places = np.where(np.isin(points, self._rows.live), self._rows.live.searchsorted(points), -1)
        coefficients = self._cell.without_each(self._coefficients[:, code], places, self._shape, self._ridge)
        return self._changes(cases, row, coefficients) * differs

    def account(self, row: Staged, code: int) -> tuple[float, Floats]:
        # Rows at evenly spaced quantiles of the score represent the whole sample at less cost.
        order, count = np.argsort(self._scores[:, code]), min(ACCOUNTED_ROWS, len(self._scores))
        some = order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]
        amounts = self._changes([each[some] for each in self._typical], row, self._coefficients[:, code]).mean(axis=0)
        base = self._scores[some, code].mean()
        if not self._rows.target.n_classes:
            return float(base), amounts
        least = min(SUREST, max(self._rows.mean_outcome[code] / 2, 1e-9))
        start, end = np.clip([base, base + amounts.sum()], least, 1 - SUREST)
        if abs(amounts.sum()) < 1e-9:
            return log_odds(start), amounts / (start * (1 - start))
        return log_odds(start), amounts * (log_odds(end) - log_odds(start)) / amounts.sum()

    @cached_property
    def importances(self) -> Floats:
        """Each column's share of the mean squared change in the trend from one typical row to another."""
        others = [np.roll(each, 1, axis=0) for each in self._typical]
        parts = self._changes(self._typical, others, self._coefficients.T[self._scores.argmax(axis=1)])
        amounts = ((parts / (np.abs(parts).max() or 1)) ** 2).mean(axis=0) + 1e-300
        return amounts / amounts.sum()

    def _changes(self, starts: Staged, ends: Staged, coefficients: Floats) -> Floats:
        slopes = self._cell.slopes(starts[-1], ends[-1], coefficients, self._shape)
        parts = self._space.by_column(self._space.parts(starts, ends, slopes), self._n_columns)
        # Through trees or another library's map the chain rule is inexact, so the remainder is shared out by size.
        rest, sizes = (slopes * (ends[-1] - starts[-1])).sum(axis=1) - parts.sum(axis=1), np.abs(parts)
        return parts + sizes / np.maximum(sizes.sum(axis=1, keepdims=True), 1e-300) * rest[:, None]


def log_odds(probability: float) -> float:
    return float(np.log(probability) - np.log1p(-probability))
