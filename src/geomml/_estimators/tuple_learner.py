"""What the estimators for pairs, triplets and quadruplets share: tuples come as points, or as row numbers."""

from typing import Any, ClassVar, Self

import numpy as np

from geomml._core.arrays import Array, Ints, is_tensor, namespace, to_host
from geomml._estimators.checks import check_has_labels
from geomml._estimators.inputs import check_finite, checked_rows
from geomml._estimators.learner import MetricLearner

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

    def _check_has_rows(self, points: Any) -> None:
        if points is None:
            raise ValueError(
                f"fit_transform needs rows to transform, and {NOUNS[self._size]} are not rows. "
                "Pass row numbers with points=X, or call fit and then transform(X)."
            )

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
