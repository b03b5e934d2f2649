"""What all the estimators share: reading input through a preprocessor, and answering from `components_`."""

from contextlib import suppress
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted

from geomml._core.arrays import Floats, Ints
from geomml._core.matrices.linear_map import DenseMap
from geomml._core.parameters import check_count
from geomml._core.runtime.notices import warn
from geomml._core.stats.labels import label_array
from geomml._learners.base.checks import check_pairs_exist, checked_labels, flattened_column
from geomml._learners.base.estimator import FieldsAsParameters, fitting_afresh
from geomml._learners.base.inputs import check_finite
from geomml._learners.base.learner import DistanceFunction
from geomml.metric_learn._renamed import NEW_NAMES, UNSET, chosen
from geomml.metric_learn.constraints import Constraints
from geomml.metric_learn.exceptions import PreprocessorError


class Mahalanobis(FieldsAsParameters, BaseEstimator):
    """A subclass supplies `_learn`, which gets the input as points, fits a geomml learner and passes it to `_adopt`."""

    _by_keyword = False
    _size: ClassVar[int | None] = None  # of the tuples that `fit` takes, or None for rows
    _new_names: ClassVar[dict[str, str]] = NEW_NAMES

    def __post_init__(self) -> None:
        self._move_old_names()

    def transform(self, X: Any) -> Floats:
        """X Lᵀ, with no centring."""
        return self._map().apply(self._read(X, None))

    def get_mahalanobis_matrix(self) -> Floats:
        """LᵀL."""
        return self._map().matrix().T @ self.components_

    def get_metric(self) -> DistanceFunction:
        """A picklable `metric(u, v, squared=False)` on its own copy of L."""
        return DistanceFunction(DenseMap(self._map().matrix().copy()))

    def pair_distance(self, pairs: Any) -> Floats:
        """The distance within each pair."""
        linear_map, pairs = self._map(), self._read(pairs, 2)
        return np.linalg.norm(linear_map.apply(np.subtract(pairs[:, 0], pairs[:, 1], dtype=float)), axis=1)

    def pair_score(self, pairs: Any) -> Floats:
        """Minus the distance, so that larger means more alike."""
        return -self.pair_distance(pairs)

    def score_pairs(self, pairs: Any) -> Floats:
        """The old name of `pair_distance`."""
        warn(FutureWarning("score_pairs is an old name. Call pair_distance, or pair_score for its negative."))
        return self.pair_distance(pairs)

    def _fit(self, X: Any, *targets: Any, **extras: Any) -> Self:
        with fitting_afresh(self):
            self._move_old_names()
            given = self.preprocessor
            self.preprocessor_ = given if given is None or callable(given) else RowsOf(given)
            X = self._read(X, self._size)
            self.n_features_in_ = X.shape[-1]
            self._learn(X, *targets, **extras)
        return self

    def _adopt(self, learner: Any) -> None:
        self.components_: Floats = learner.components_
        if hasattr(learner, "n_iter_"):
            self.n_iter_ = learner.n_iter_

    def _passed(self, *names: str) -> dict[str, Any]:
        """For a geomml learner: these parameters as they are, and the columns as they are."""
        return {name: getattr(self, name) for name in names} | {"standardize": False}

    def _move_old_names(self) -> None:
        for old in self._new_names.keys() & vars(self).keys():
            new = self._new_names[old]
            setattr(self, new, chosen(old, getattr(self, old), new, getattr(self, new)))
            setattr(self, old, UNSET)

    def _map(self) -> DenseMap:
        check_is_fitted(self, "components_")
        return DenseMap(self.components_)

    def _read(self, given: Any, size: int | None) -> Floats:
        """Rows, or tuples of this size."""
        rank, preprocessor = 2 if size is None else 3, getattr(self, "preprocessor_", None)
        if preprocessor is not None and np.ndim(given) == rank - 1:
            names = np.asarray(given)
            try:
                given = preprocessor(names) if size is None else np.stack([preprocessor(each) for each in names.T], 1)
            except Exception as error:
                raise PreprocessorError(error) from error
        X = check_array(given, dtype="numeric", ensure_all_finite=False, allow_nd=True, ensure_2d=size is None)
        known = self.components_.shape[1] if hasattr(self, "components_") else None
        if X.ndim != rank or size not in (None, X.shape[1]) or X.size == 0:
            shape = "(n_rows, n_features)" if size is None else f"(n_tuples, {size}, n_features)"
            raise ValueError(
                f"{type(self).__name__} needs input of shape {shape}, but its shape is {X.shape}. "
                "With a preprocessor, leave the last dimension out."
            )
        if known not in (None, X.shape[-1]):
            raise ValueError(
                f"X has {X.shape[-1]} features, but {type(self).__name__} is expecting {known} features as input."
            )
        X = X.astype(float, copy=False)
        check_finite(X.reshape(-1, X.shape[-1]), getattr(given, "columns", None))
        return X


class FromRows(TransformerMixin, Mahalanobis):
    def fit(self, X: Any, y: Any) -> Self:
        """Learn the metric from rows and their targets."""
        return self._fit(X, y)

    def _fit(self, X: Any, *targets: Any, **extras: Any) -> Self:
        return super()._fit(X, *map(flattened_column, targets), **extras)


class RowsOf:
    """An array as a preprocessor."""

    def __init__(self, rows: Any) -> None:
        self.rows = np.asarray(rows)
        if self.rows.ndim != 2:
            raise ValueError(f"preprocessor must be a 2-D array, a callable or None, not of shape {self.rows.shape}.")

    def __call__(self, numbers: Ints) -> np.ndarray:
        return self.rows[numbers]


def constraints_of(y: Any, n_rows: int) -> Constraints:
    """Labels that are not numbers are all classes."""
    classes, codes = checked_labels(y, n_rows)
    with suppress(TypeError, ValueError):
        codes = np.where(label_array(classes).astype(float)[codes] < 0, -1, codes)
    if codes.min() < 0 and len(np.unique(codes)) < 3:
        raise ValueError("y has fewer than 2 classes, since a negative label means none. Number the classes from 0.")
    return Constraints(codes)


def drawn_pairs(y: Any, n_rows: int, count: Any, random_state: Any, same_length: bool = False) -> tuple[Ints, ...]:
    constraints = constraints_of(y, n_rows)
    sizes = np.bincount(constraints.partial_labels[constraints.partial_labels >= 0])
    check_pairs_exist(sizes)
    count = 20 * np.count_nonzero(sizes) ** 2 if count is None else check_count("n_constraints", count)
    return constraints.positive_negative_pairs(count, same_length, random_state)
