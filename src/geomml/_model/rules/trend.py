"""The trend rule, which answers from a model's own prediction and consults no case."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._model.rules.base import Rule
from geomml._model.store import Queries
from geomml._model.targets.base import Target
from geomml._trees.losses import expected, n_trends_for


@dataclass(frozen=True)
class TrendRule(Rule):
    """A point's first coordinates hold its *trends*, which are raw predictions: a value, log odds, or logits."""

    base: float
    unit: float  # trend = base + unit · coordinate
    # the model's codes of the classes whose rows have all been removed
    lost: tuple[int, ...] = field(default=(), kw_only=True)

    name: ClassVar[str] = "trend"
    uses_cases: ClassVar[bool] = False

    def scores(self, queries: Queries) -> Floats:
        return self._expected(self.trends(queries.points, queries.rows.target), queries.rows.target)

    def trends(self, points: Floats, target: Target) -> Floats:
        return self.base + self.unit * points[:, : n_trends_for(self._n_known(target))].astype(np.float64)

    def influence(self, queries: Queries, row: int) -> tuple[Ints, Floats]:
        return np.empty(0, np.intp), np.empty(0)

    def without_classes(self, codes: Ints, target: Target) -> Self:
        is_lost = np.isin(np.delete(np.arange(target.n_classes), target.newcomers), codes)
        lost = np.delete(np.arange(self._n_known(target)), self.lost)[is_lost]
        return replace(self, lost=tuple(sorted([*self.lost, *lost.tolist()])))

    def _expected(self, trends: Floats, target: Target) -> Floats:
        """Return the values, or the probabilities of the classes that the model was trained on and that remain."""
        scores = expected(trends, self._n_known(target))
        if self.lost:
            scores = np.delete(scores, self.lost, axis=1) + 1e-300
            scores /= scores.sum(axis=1, keepdims=True)
        return scores

    def _n_known(self, target: Target) -> int:
        """Count the classes that the model was trained on."""
        return target.n_classes - len(target.newcomers) + len(self.lost)
