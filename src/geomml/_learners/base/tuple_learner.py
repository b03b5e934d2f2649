"""What the estimators for pairs, triplets and quadruplets share: tuples come as points, or as row numbers."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import UNUSED

from geomml._core.arrays import Array, Floats, Ints, is_tensor, namespace, to_host
from geomml._learners.base.checks import check_has_labels, checked_weights, weights_or_ones
from geomml._learners.base.inputs import check_finite, checked_rows
from geomml._learners.base.learner import IterativeLearner, MetricLearner
from geomml._learners.supervision.pairs import Pairs, PairSet

NOUNS = {2: "pairs", 3: "triplets", 4: "quadruplets"}


class TupleLearner(MetricLearner):
    """Tuples are an array of shape (m, size, d), or row numbers of shape (m, size) into `points`.

    Where row numbers come with no `points`, those given to `fit` serve, so that scikit-learn's scorers work.
    They are held by reference, and neither saved nor pickled.
    """

    standardize: bool = True

    _size: ClassVar[int]

    def pair_distance(self, pairs: Any, *, points: Any = None) -> Array:
        """The learned distance within each pair."""
        self._fitted_metric()
        return self._distances(*self._checked_tuples(pairs, points, 2, reset=False))

    def _fit_tuples(self, tuples: Any, y: Any, sample_weight: Any, points: Any) -> Self:
        self._fit((tuples, points), y, sample_weight)
        self._points = points
        return self

    def _fit_and_transform(self, tuples: Any, y: Any, sample_weight: Any, points: Any) -> Array:
        if points is None:
            raise ValueError(
                f"fit_transform needs rows to transform, and {NOUNS[self._size]} are not rows. "
                "Pass row numbers with points=X, or call fit and then transform(X)."
            )
        return self._fit_tuples(tuples, y, sample_weight, points).transform(points)

    def _training_input(self, X: Any) -> tuple[Array, Ints]:
        return self._checked_tuples(X[0], X[1], self._size, reset=True)

    def _checked_tuples(self, tuples: Any, points: Any, size: int, *, reset: bool) -> tuple[Array, Ints]:
        tuples, noun = tuples if is_tensor(tuples) and tuples.ndim == 3 else to_host(tuples), NOUNS[size]
        if points is None and tuples.ndim == 2:
            points = getattr(self, "_points", None)
        shape = tuple(tuples.shape)
        if len(shape) != (3 if points is None else 2) or shape[0] == 0 or shape[1] != size:
            raise ValueError(
                f"{noun} has shape {shape}. Pass points of shape (n_{noun}, {size}, n_features), or row numbers of "
                f"shape (n_{noun}, {size}) together with points=X."
            )
        # An array of tuples has nowhere to carry column names.
        named = points is not None
        if points is None:
            points = namespace(tuples).reshape(tuples, (size * shape[0], shape[2]))
            tuples = np.arange(size * shape[0]).reshape(-1, size)
        points = checked_rows(self, points, reset=reset, native=self._native_arrays, named=named)
        if tuples.dtype.kind not in "iu" or tuples.min() < 0 or tuples.max() >= points.shape[0]:
            hint = f" Cross-validation cuts up points that are as many as the {noun}: append one spare row to them."
            raise ValueError(
                f"With points, {noun} must hold whole row numbers from 0 to {points.shape[0] - 1}."
                + hint * (points.shape[0] == shape[0])
            )
        check_finite(points, self._column_names)
        return points, tuples.astype(np.intp, copy=False)


def checked_signs(y: Any, count: int, noun: str = "pairs") -> tuple[np.ndarray, np.ndarray]:
    """The labels for dissimilar and similar, and which pairs are similar."""
    check_has_labels(y)
    signs = to_host(y)
    if signs.shape != (count,):
        raise ValueError(f"y must hold one value for each of {count} {noun}, but its shape is {signs.shape}.")
    signs = np.array(signs.tolist()) if signs.dtype == object else signs
    found = set(np.unique(signs).tolist()) if signs.dtype.kind in "biuf" else set(signs[:5].tolist())
    if not (found <= {1, -1} or found <= {1, 0}):
        raise ValueError(f"y must be +1/-1, 1/0 or True/False, but it holds {sorted(found, key=str)[:5]}.")
    return np.array([-1 if -1 in found else 0, 1]).astype(signs.dtype), signs == 1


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
        return self._fit_and_transform(tuples, y, sample_weight, points)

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
        weights = weights_or_ones(sample_weight, len(index))
        near, far = (
            PairSet(points, side[weights > 0], weights[weights > 0] / weights.max())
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
