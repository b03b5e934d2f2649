"""The Gaussian process rule: the posterior mean under KernelGMML's kernel, solved in overlapping cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks, squared_norms
from geomml._core.runtime.deadline import check_deadline
from geomml._core.runtime.threads import share_out
from geomml._kernels.active import kernels
from geomml._kernels.interface import as_columns
from geomml._learners.solvers.gaussian_process import Factor, laplace
from geomml._model.rules.cell_rule import CellRule
from geomml._model.rules.cells import cells_of
from geomml._model.store import Queries, Store
from geomml._trees.losses import expected

# A table of up to the first number of points is solved whole, and a larger one in cells of the second number.
# Smaller cells are enough to weigh the member by.
CELL_ROWS, TRIAL_CELL_ROWS = (3800, 1200), (1700, 600)
# A process that was learned on two classes has no noise, but needs some once a third is added.
LEAST_CLASS_NOISE = 0.05
MOST_GROWTH = 0.05  # Once the points have grown by this share, the cells are chosen anew.


@dataclass(frozen=True)
class ProcessSettings:
    """The variances of the kernel's two parts and of the noise. Trends are multiplied by `trend_unit`."""

    smooth: float
    rough: float
    noise: float  # 0 if the process was learned on the log odds of two classes
    n_trends: int  # A point's first coordinates are its additive trends, which enter the kernel only linearly.
    trend_unit: float

    def kernel(self, rows: Floats, points: Floats) -> Floats:
        """Return the kernel matrix in float32."""
        kernel = self.additive(rows).astype(np.float32) @ self.additive(points).astype(np.float32).T
        kernels.add_covariances(self.metric(rows), as_columns(self.metric(points)), *self.variances, kernel)
        return kernel

    def metric(self, points: Floats) -> Floats:
        """Return the coordinates that the kernel measures distances in."""
        return np.ascontiguousarray(points[:, self.n_trends :], np.float32)

    def additive(self, points: Floats) -> Floats:
        features = np.ones((len(points), self.n_trends + 1))
        features[:, 1:] = points[:, : self.n_trends] * self.trend_unit
        return features

    @property
    def variances(self) -> tuple[float, float]:
        return self.smooth, self.rough


@dataclass(frozen=True)
class GaussianProcessRule(CellRule):
    """A query's score is `base` + Σ coefficient · kernel over its cell. With two classes that is the log odds."""

    settings: ProcessSettings
    base: Floats
    centres: Floats
    members: Ints  # of shape (cells, members)
    noises: Floats  # of the same shape
    coefficients: Floats  # of shape (cells, members, outcomes)
    n_solved: int  # the number of points when the cells were chosen

    name = "gaussian process"

    @classmethod
    def of(cls, store: Store, settings: ProcessSettings, *, is_trial: bool = False) -> Self:
        rows, points = store.rows, store.live_points
        whole, size = TRIAL_CELL_ROWS if is_trial else CELL_ROWS
        size = whole if len(points) <= whole else size
        centres, members = cells_of(settings.metric(points), size)
        base = rows.mean_outcome
        if rows.target.n_classes == 2:
            base = np.diff(np.log(np.maximum(base, 1e-6)))
        unsolved = np.ones(members.shape), np.zeros((*members.shape, len(base)))
        return cls(settings, base, centres, members, *unsolved, len(points))._solve(store, range(len(members)))

    def refitted(self, store: Store) -> Self:
        return self.of(store, self.settings)

    def extended(self, store: Store, first: int) -> Self:
        """Put each new point in its nearest cell, in place of an outer member, and solve only those cells again."""
        (n_cells, size), points = self.members.shape, store.live_points
        if n_cells == 1 or store.rows.target.newcomers or len(points) > (1 + MOST_GROWTH) * self.n_solved:
            return self.refitted(store)
        members, touched = self.members.copy(), dict(self._routed(self.settings.metric(points[first:])))
        for number, new in touched.items():
            is_added, own = members[number] >= self.n_solved, self.settings.metric(points[members[number]])
            if len(new) + is_added.sum() > size / 4:
                return self.refitted(store)
            members[number, np.argsort(squared_norms(own - self.centres[number]) * ~is_added)[-len(new) :]] = (
                first + new
            )
        rule = replace(self, members=members, noises=self.noises.copy(), coefficients=self.coefficients.copy())
        return rule._solve(store, list(touched))

    def scores(self, queries: Queries) -> Floats:
        store, points, scores = queries.store, queries.points, np.empty((len(queries), len(self.base)))
        rows, additive = self.settings.metric(points), self.settings.additive(points)

        def scored(number: int, chosen: Ints | slice) -> Floats:
            columns, coefficients, slopes = self._for_scoring(store, number, lambda: self._cell(store, number))
            sums = kernels.covariance_sums(rows[chosen], columns, *self.settings.variances, coefficients)
            return sums + additive[chosen] @ slopes + self.base

        def fill(pieces: Sequence[tuple[int, Ints]]) -> None:
            for number, chosen in pieces:
                check_deadline()
                scores[chosen] = scored(number, chosen)

        cells = self._routed(rows)
        if len(points) == 1:
            scores[:] = scored(cells[0][0], slice(None))
        else:
            share_out(fill, [(cell, some[block]) for cell, some in cells for block in row_blocks(len(some), 1, 1024)])
        return expected(scores, 2) if queries.rows.target.n_classes == 2 else scores

    def influence(self, queries: Queries, row: int) -> tuple[Ints, Floats]:
        ((number, _),) = self._routed(self.settings.metric(point := queries.points[[row]]))
        kernel = self.settings.kernel(queries.store.live_points[own := self.members[number]], point)
        weights, masses = self._factor(queries.store, number).solved(kernel)[:, 0], queries.rows.masses
        # What the cell's weights lack of 1 is the weight of `base`, which is the mean of all the cases.
        return np.append(own, np.arange(len(masses))), np.append(weights, (1 - weights.sum()) * masses / masses.sum())

    def quickest_order(self, queries: Queries) -> Ints:
        return super().quickest_order(Queries(queries.store, self.settings.metric(queries.points)))

    def error_ratio(self, fold: Store, store: Store) -> float:
        """The fold has a metric of its own, so its rows are given the final one's points."""
        is_small = len(store.live_points) <= CELL_ROWS[0] / 2
        return super().error_ratio(Store(fold.rows, store.points, "euclidean"), store) if is_small else 1.0

    def leave_one_out_errors(self, store: Store, points: Ints) -> Floats:
        is_own = 1.0 * (self.members[0][:, None] == points)
        return self.coefficients[0, points] / (self._factor(store, 0).solved(is_own) * is_own).sum(axis=0)[:, None]

    def _solve(self, store: Store, numbers: Sequence[int]) -> Self:
        """Fill in these cells' noises and coefficients, for a rule that is not yet in use."""
        rows, base = store.rows, self.base

        def solve(some: Sequence[int]) -> None:
            for number in some:
                check_deadline()
                points = store.live_points[own := self.members[number]]
                kernel, outcomes = self.settings.kernel(points, points), rows.outcomes_at(own)
                masses = rows.masses[own].clip(1e-9)
                if rows.target.n_classes == 2:
                    _, noises, odds = laplace(kernel, outcomes[:, 1], masses, np.full(len(own), base), float(base[0]))
                    outcomes = odds[:, None]
                else:
                    noises = (self.settings.noise or LEAST_CLASS_NOISE) / masses
                self.noises[number], self.coefficients[number] = noises, Factor(kernel, noises).solved(outcomes - base)

        share_out(solve, numbers)
        return self

    def _cell(self, store: Store, number: int) -> tuple[Floats, Floats, Floats]:
        """Return a cell's points and coefficients as the compiled kernel takes them, and its additive part's slopes."""
        points, own = store.live_points[self.members[number]], self.coefficients[number]
        return as_columns(self.settings.metric(points)), as_columns(own, float), self.settings.additive(points).T @ own

    def _factor(self, store: Store, number: int) -> Factor:
        points = store.live_points[self.members[number]]
        return self._factored(number, lambda: Factor(self.settings.kernel(points, points), self.noises[number]))
