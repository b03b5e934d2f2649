"""Kernel ridge regression on the cases' outcomes: class shares, or values.

With r the distance over the mean distance, the kernel is exp(−r/2) or (1 + r) exp(−r). More than a few thousand rows
are solved in overlapping k-means cells.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._core.runtime.deadline import check_deadline
from geomml._core.runtime.threads import share_out
from geomml._model.rules.cell_rule import CellRule
from geomml._model.rules.cells import KernelCell, cells_of, routed
from geomml._model.store import Queries, Store
from geomml._neighbors.exact import ExactSearch

CELL_ROWS = 3000
# A large ridge implies noisy labels. Distant rows then add time but little accuracy, so smaller cells are used.
HEAVY_RIDGE, SMALL_CELL_ROWS = 2.0, 1200
Setting = tuple[str, float]  # the kernel's shape, and the ridge


@dataclass(frozen=True)
class KernelRule(CellRule):
    """A query's score is its nearest cell's mean outcome, plus Σ coefficient · kernel over that cell's members."""

    shape: str
    ridge: float
    unit: float  # the mean distance
    centres: Floats
    members: Ints  # of shape (cells, members)
    means: Floats  # of shape (cells, outcomes)
    coefficients: Floats  # of shape (cells, members, outcomes)

    name = "kernel"

    @classmethod
    def of(cls, store: Store, setting: Setting) -> Self:
        shape, ridge = setting
        size = SMALL_CELL_ROWS if ridge >= HEAVY_RIDGE and len(store.live_points) > 2 * SMALL_CELL_ROWS else CELL_ROWS
        unit, (centres, members) = store.mean_distance, cells_of(store.live_points, size)
        solved = []
        for each in members:
            cell = KernelCell(store, each, unit)
            solved.append((cell.mean, cell.coefficients(shape, ridge)))
        rule = cls(shape, ridge, unit, centres, members, *(np.stack(parts) for parts in zip(*solved, strict=True)))
        rule._last_cell[len(members) - 1] = cell
        return rule

    def refitted(self, store: Store) -> Self:
        return self.of(store, (self.shape, self.ridge))

    def scores(self, queries: Queries) -> Floats:
        store, points, scores = queries.store, queries.points, np.empty((len(queries), self.means.shape[1]))
        order = "F" if len(queries) == 1 else "C"
        for number, chosen in self._routed(points):
            cell = self._for_scoring(store, number, partial(KernelCell, store, self.members[number], self.unit, order))
            if len(queries) == 1:
                return self._scored(points, cell, number)
            fill = partial(self._fill, scores, points, cell, number)
            share_out(fill, [chosen[block] for block in row_blocks(len(chosen), self.members.shape[1], 1 << 17)])
        return scores

    def influence(self, queries: Queries, row: int) -> tuple[Ints, Floats]:
        ((number, _),) = self._routed(queries.points[[row]])
        return self.members[number], self._cell(queries.store, number).influence(
            queries.points[row], self.shape, self.ridge
        )

    def leave_one_out_errors(self, store: Store, points: Ints) -> Floats:
        return self.coefficients[0, points, 0] / self._cell(store, 0).inverse_diagonal(points, self.shape, self.ridge)

    def _fill(self, scores: Floats, queries: Floats, cell: KernelCell, number: int, parts: Sequence[Ints]) -> None:
        for part in parts:
            check_deadline()
            scores[part] = self._scored(queries[part], cell, number)

    def _scored(self, queries: Floats, cell: KernelCell, number: int) -> Floats:
        return cell.kernel(queries, self.shape) @ self.coefficients[number] + self.means[number]

    def _cell(self, store: Store, number: int) -> KernelCell:
        return self._factored(number, partial(KernelCell, store, self.members[number], self.unit))


class KernelTrial:
    """Scores the same queries under one setting after another. Only the cells that a query falls in are solved."""

    def __init__(self, store: Store, queries: Floats, cell_rows: int) -> None:
        self._store, self._queries, self._unit = store, queries, store.mean_distance
        centres, members = cells_of(store.live_points, cell_rows)
        self._routes = [(members[number], chosen) for number, chosen in routed(ExactSearch(centres), queries)]
        self._only = KernelCell(store, members[0], self._unit, is_trial=True) if len(members) == 1 else None

    def scores(self, settings: Sequence[Setting]) -> Floats:
        """Return an array of shape (settings, queries, outcomes)."""
        scores = np.empty((len(settings), len(self._queries), self._store.rows.outcomes.shape[1]))
        for members, chosen in self._routes:
            cell, kernels = self._only or KernelCell(self._store, members, self._unit, is_trial=True), {}
            for place, (shape, ridge) in enumerate(settings):
                if shape not in kernels:
                    kernels[shape] = cell.kernel(self._queries[chosen], shape, in_float32=True)
                scores[place, chosen] = kernels[shape] @ cell.coefficients(shape, ridge) + cell.mean
        return scores
