"""The Gaussian process rule: the posterior mean under KernelGMML's kernel, solved in overlapping cells."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from geomml._core.arrays import Floats, Ints, row_blocks
from geomml._core.runtime.caching import cached_property
from geomml._core.runtime.deadline import check_deadline
from geomml._learners.solvers.gaussian_process import coefficients_of, kernel_between, laplace
from geomml._model.rules.base import Rule
from geomml._model.rules.cells import FAR, cells_of, routed
from geomml._model.store import Queries, Store
from geomml._neighbors.exact import ExactSearch
from geomml._trees.losses import expected

ONE_CELL_ROWS, CELL_ROWS = 4000, 2000
# A process that was learned on two classes has no noise, but needs some once a third is added.
LEAST_CLASS_NOISE = 0.05


@dataclass(frozen=True)
class ProcessSettings:
    smooth: float
    rough: float
    noise: float  # 0 if the process was learned on the log odds of two classes
    n_trends: int  # A point's first coordinates are its additive trends, which also enter the kernel linearly.
    trend_unit: float


@dataclass(frozen=True)
class GaussianProcessRule(Rule):
    """A query's score is `base` + Σ coefficient · kernel over its cell. With two classes that is the log odds."""

    settings: ProcessSettings
    base: Floats
    centres: Floats
    members: Ints  # of shape (cells, members)
    noises: Floats  # of the same shape
    coefficients: Floats  # of shape (cells, members, outcomes)

    name = "gaussian process"

    @classmethod
    def of(cls, store: Store, settings: ProcessSettings, asked: Floats | None = None) -> Self:
        """Solve every cell, or only those that the points `asked` fall in."""
        rows, points = store.rows, store.live_points
        centres, members = cells_of(points, ONE_CELL_ROWS if len(points) <= ONE_CELL_ROWS else CELL_ROWS)
        base = rows.mean_outcome
        if is_binary := rows.target.n_classes == 2:
            base = np.diff(np.log(np.maximum(base, 1e-6)))
        rule = cls(settings, base, centres, members, np.ones(members.shape), np.zeros((*members.shape, len(base))))
        for number in range(len(members)) if asked is None else dict(routed(rule._router, asked)):
            check_deadline()
            kernel, own = rule._kernel(store, number), members[number]
            masses, outcomes = rows.masses[own].clip(1e-9), rows.outcomes_at(own)
            if is_binary:
                _, noises, odds = laplace(kernel, outcomes[:, 1], masses, np.full(len(own), base), float(base[0]))
                outcomes = odds[:, None]
            else:
                noises = (settings.noise or LEAST_CLASS_NOISE) / masses
            rule.noises[number], rule.coefficients[number] = noises, coefficients_of(kernel, noises, outcomes - base)
        return rule

    def refitted(self, store: Store) -> Self:
        return self.of(store, self.settings)

    def scores(self, queries: Queries) -> Floats:
        scores = np.empty((len(queries), len(self.base)))
        for number, chosen in routed(self._router, queries.points):
            for block in row_blocks(len(chosen), self.members.shape[1], 1 << 19):
                check_deadline()
                kernel = self._kernel(queries.store, number, queries.points[chosen[block]])
                scores[chosen[block]] = self.base + kernel @ self.coefficients[number]
        return expected(scores, 2) if queries.rows.target.n_classes == 2 else scores

    def influence(self, queries: Queries, row: int) -> tuple[Ints, Floats]:
        ((number, _),) = routed(self._router, point := queries.points[[row]])
        kernel, own = self._kernel(queries.store, number), self._kernel(queries.store, number, point)
        return self.members[number], coefficients_of(kernel, self.noises[number], own.T)[:, 0]

    def _kernel(self, store: Store, number: int, queries: Floats | None = None) -> Floats:
        """Return the kernel between a cell's members, or between the queries and those members."""
        own, settings = store.live_points[self.members[number]], self.settings
        centre = own.mean(axis=0, dtype=float)
        # float32 is twice as fast, but too coarse for a small noise or far points. Answers always use float64.
        is_coarse = queries is None and not 0 < settings.noise < 0.01 and np.abs(own - centre).max() < FAR

        def parts(points: Floats) -> tuple[Floats, Floats]:
            additive = np.column_stack([points[:, : settings.n_trends] * settings.trend_unit, np.ones(len(points))])
            dtype = np.float32 if is_coarse else np.float64
            return (points - centre).astype(dtype), additive.astype(dtype)

        members = parts(own)
        return kernel_between(members if queries is None else parts(queries), members, settings.smooth, settings.rough)

    @cached_property
    def _router(self) -> ExactSearch:
        return ExactSearch(self.centres)
