"""The validation rows in one member's space, and a rule's out-of-fold scores on them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geomml._core.arrays import Floats, sums_by
from geomml._core.runtime.caching import cached_property
from geomml._model.rows import Rows
from geomml._model.store import Queries, Store
from geomml._model.training_data import Cases
from geomml._model.validation.calibration import Probabilities
from geomml._model.validation.intervals import Intervals


class Fold(Queries):
    """The cases that one fold holds out, as queries to a store of the cases that it keeps."""

    def __init__(self, cases: Cases, points: Floats, distance: str, out: Floats) -> None:
        """`out` is the share of each case that is held out. The map that gave `points` must not have seen those."""
        kept = 1 - out
        rows = Rows(cases.point_of_case, cases.target, cases.weights * kept, cases.copies * kept / cases.common_factor)
        super().__init__(Store(rows, points, distance), points[cases.point_of_case[out > 0]])
        self.cases = np.flatnonzero(out)
        self.labels, self.weights = cases.target.labels[out > 0], (cases.weights * out)[out > 0]


class Validation:
    """The held-out rows of several folds, one fold after another."""

    def __init__(self, folds: list[Fold], cases: Cases) -> None:
        self.folds, self.cases, (columns, amounts) = folds, cases, cases.target.outcomes
        self.target = replace(cases.target, labels=np.concatenate([fold.labels for fold in folds]))
        self.weights = np.concatenate([fold.weights for fold in folds])
        self.weights /= self.weights.sum()
        self.mean_outcome = sums_by(columns, cases.weights * amounts, cases.target.n_classes) / cases.weights.sum()

    def first(self, n_folds: int) -> "Validation":
        return Validation(self.folds[:n_folds], self.cases)

    @cached_property
    def outcomes(self) -> Floats:
        return self.target.dense_outcomes

    def drop_searches(self) -> None:
        """Free the copies of the points that the folds have cached for searching."""
        for fold in self.folds:
            fold.store = replace(fold.store)

    def spacing(self) -> float | None:
        """Return these rows' median spacing / mean distance, or None unless it clearly exceeds the training rows'."""
        spacings = [(fold.spacings(), fold.store) for fold in self.folds]
        is_wider = np.concatenate([own > np.median(store.own_spacings(300)) for own, store in spacings])
        if is_wider.mean() <= 0.5 + 2 / min(len(is_wider), 500 * len(spacings)) ** 0.5:
            return None
        return float(np.median(np.concatenate([own / store.mean_distance for own, store in spacings])))


@dataclass(frozen=True)
class ValidationScores:
    """A rule's scores on the validation rows. They are calibrated only when that is asked for."""

    validation: Validation
    scores: Floats
    are_expected: bool = False  # whether the scores are already probabilities or predicted values

    @cached_property
    def calibration(self) -> Any:
        rows, target = self.validation, self.validation.target
        if target.n_classes:
            return Probabilities.of(self.scores, target.labels, rows.weights, rows.mean_outcome, self.are_expected)
        spreads = np.concatenate([fold.spreads() for fold in rows.folds])
        return Intervals.of(self.scores[:, 0], target.outcomes[1], spreads, rows.weights)

    @property
    def probability_map(self) -> Probabilities | None:
        """The calibration that turns the scores into `expected`. It is None for values and for probabilities."""
        return None if self.are_expected or not self.validation.target.n_classes else self.calibration

    @cached_property
    def expected(self) -> Floats:
        """The out-of-fold probabilities, or predicted values."""
        step = self.probability_map
        return self.scores if step is None else step.of_scores(self.scores, self.validation.mean_outcome)

    @cached_property
    def losses(self) -> Floats:
        """Each row's weighted loss. It is taken after calibration, so underconfident scores are not penalised."""
        return self.validation.target.losses(self.expected) * self.validation.weights
