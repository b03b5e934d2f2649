"""What the estimators for triplets and quadruplets share: each tuple says which of two pairs is the nearer."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED

from geomml._core.arrays import Array, Floats, Ints
from geomml._estimators.checks import checked_weights
from geomml._estimators.learner import IterativeLearner
from geomml._estimators.tuple_learner import NOUNS, TupleLearner, checked_signs
from geomml._supervision.pairs import Pairs, PairSet


class OrderLearner(IterativeLearner, TupleLearner):
    """A triplet (a, b, c) says that d(a, b) < d(a, c), and a quadruplet (a, b, c, d) that d(a, b) < d(c, d).

    No y is needed. Where one is given, -1, 0 or False says that a tuple's order is the reverse.
    """

    __metadata_request__fit: ClassVar = {"points": True, "tuples": UNUSED}
    __metadata_request__score: ClassVar = {"points": True, "tuples": UNUSED}

    def fit(self, tuples: Any, y: Any = None, sample_weight: Any = None, *, points: Any = None) -> Self:
        """Learn the metric. `sample_weight` weighs each tuple, and only its proportions count."""
        return self._fit_tuples(tuples, y, sample_weight, points)

    def fit_transform(self, tuples: Any, y: Any = None, sample_weight: Any = None, *, points: Any = None) -> Array:
        """Fit on row numbers into `points`, and return those points transformed."""
        self._check_has_rows(points)
        return self.fit(tuples, y, sample_weight, points=points).transform(points)

    def decision_function(self, tuples: Any, *, points: Any = None) -> Floats:
        """The second pair's distance less the first's, which is positive where the order holds."""
        self._fitted_metric()
        points, index = self._checked_tuples(tuples, points, self._size, reset=False)
        near, far = sides_of(index)
        return self._distances(points, far) - self._distances(points, near)

    def predict(self, tuples: Any, *, points: Any = None) -> Ints:
        """+1 where the first pair is the nearer, and otherwise -1."""
        return np.where(self.decision_function(tuples, points=points) > 0, 1, -1)

    def score(self, tuples: Any, y: Any = None, sample_weight: Any = None, *, points: Any = None) -> float:
        """The share of tuples that the distance orders correctly. A tie is not correct."""
        margins = self.decision_function(tuples, points=points)
        correct = np.where(self._holds(y, len(margins)), margins > 0, margins < 0)
        return float(np.average(correct, weights=checked_weights(sample_weight, len(margins))))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    def _supervision(self, X: tuple[Array, Ints], y: Any, sample_weight: Any) -> Pairs:
        points, index = X
        (first, second), holds = sides_of(index), self._holds(y, len(index))[:, None]
        weights = checked_weights(sample_weight, len(index))
        weights = np.ones(len(index)) if weights is None else weights / weights.max()
        near, far = (
            PairSet(points, side[weights > 0], weights[weights > 0])
            for side in (np.where(holds, first, second), np.where(holds, second, first))
        )
        supervision = Pairs.of(near, far, self.standardize, self._may_use_span)
        if not supervision.moments.dissimilar.any():
            raise ValueError(f"In all the {NOUNS[self._size]}, the pair that should be farther joins equal points.")
        return supervision

    def _holds(self, y: Any, count: int) -> np.ndarray:
        return np.ones(count, bool) if y is None else checked_signs(y, count, NOUNS[self._size])[1]


def sides_of(tuples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs that should be nearer, and those that should be farther."""
    return tuples[:, :2], tuples[:, ::2] if tuples.shape[1] == 3 else tuples[:, 2:]
