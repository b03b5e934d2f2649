"""What the two kernel rules share: each query is answered by the nearest of some overlapping cells of points."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.caching import cached_property
from geomml._model.rules.base import Rule
from geomml._model.rules.cells import routed
from geomml._model.store import Queries, Store
from geomml._neighbors.exact import ExactSearch

KEPT_NUMBERS = 1 << 25  # The cells that are cached for scoring hold at most this many numbers.
COMPARED_POINTS = 300  # `error_ratio` compares this many points.


class CellRule(Rule):
    centres: Floats
    members: Ints  # of shape (cells, members)

    @abstractmethod
    def leave_one_out_errors(self, store: Store, points: Ints) -> Floats:
        """Return each of these points' outcomes less the answer of a rule without it. The rule must have one cell."""

    def error_ratio(self, fold: Store, store: Store) -> float:
        """Compare leave-one-out errors, for a rule of one cell. Both are optimistic, which cancels in the ratio."""
        points = fold.rows.live[-COMPARED_POINTS:]
        after = self.leave_one_out_errors(store, points)
        before = self.refitted(fold).leave_one_out_errors(fold, np.searchsorted(fold.rows.live, points))
        return float(np.abs(after).sum() / (np.abs(before).sum() or np.inf)) or 1.0

    def quickest_order(self, queries: Queries) -> Ints:
        """Go cell by cell, since only the last cell's factorisation is cached."""
        return np.concatenate([chosen for _, chosen in self._routed(queries.points)])

    def _routed(self, points: Floats) -> list[tuple[int, Ints]]:
        """List each cell that is nearest to some of the points, with those points' numbers."""
        return routed(self._router, points)

    def _for_scoring(self, store: Store, number: int, make: Callable[[], Any]) -> Any:
        """Cache what a cell needs for scoring. Rows often come one at a time, and making it takes longer than one."""
        if (cell := self._scoring_cells.get(number)) is None:
            cell = make()
            if (len(self._scoring_cells) + 1) * self.members.shape[1] * store.points.shape[1] <= KEPT_NUMBERS:
                self._scoring_cells[number] = cell
        return cell

    def _factored(self, number: int, make: Callable[[], Any]) -> Any:
        """Cache the factorisation of one cell, the last that was asked for. `replace` gives a rule without it."""
        if (cell := self._last_cell.get(number)) is None:
            self._last_cell.clear()
            cell = self._last_cell[number] = make()
        return cell

    @cached_property
    def _router(self) -> ExactSearch:
        return ExactSearch(self.centres)

    @cached_property
    def _scoring_cells(self) -> dict[int, Any]:
        return {}

    @cached_property
    def _last_cell(self) -> dict[int, Any]:
        return {}
