"""Read X where it is an array or a sparse matrix. These need none of the libraries that read a table."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from geomml._core.arrays import is_sparse
from geomml._core.runtime.memory import check_fits
from geomml._files.frames import column_names, has_names, index_of, is_pandas, is_path
from geomml._files.options import counted
from geomml._learners.base.inputs import check_finite, check_squarable, checked_rows
from geomml._model.model import Model
from geomml._tables.features import Features
from geomml._tables.row_ids import RowIds
from geomml._tables.sparse_columns import SparseColumns

MOST_DENSE_COLUMNS = 1000  # A sparse matrix with no more columns than this is made dense.


def is_table(X: Any) -> bool:
    """Whether X needs the reader: a file, a table with column names, or an array that holds text."""
    if is_pandas(X) and not all(isinstance(name, str) for name in X.columns):
        return as_numbers(X) is None or list(X.columns) != list(range(X.shape[1]))
    if is_path(X) or has_names(X) or hasattr(X, "schema"):
        return True
    if not isinstance(X, np.ndarray | list | tuple) or getattr(X, "dtype", np.dtype(object)).kind not in "OUS":
        return False
    try:
        np.asarray(X, float)
    except (TypeError, ValueError) as error:
        return isinstance(error, ValueError)  # scikit-learn expects its own TypeError for any other object.
    return False


def as_numbers(frame: Any) -> np.ndarray | None:
    """Return a frame as a matrix of floats, or None if it holds anything else."""
    with suppress(TypeError, ValueError):
        if column_names(frame) and (matrix := np.asarray(frame, float)).ndim == 2:
            return matrix
    return None


def array_features(X: Any, sparse_columns: SparseColumns | None, names: Any) -> Features:
    """Check the values of a two-dimensional X, in which NaN stands for a missing value."""
    if is_sparse(X):
        check_finite(X, names)
        if sparse_columns is not None:
            return sparse_columns.features(X)
        check_fits(16 * math.prod(X.shape), "Making this sparse matrix dense", "Use fewer rows or columns.")
        X = X.toarray()
    X = X if X.dtype in (np.float32, np.float64) else X.astype(np.float64)
    check_squarable(X, names)
    return Features.of_numbers(X) if sparse_columns is None else sparse_columns.features(X)


class ArrayRows:
    """New rows that are given as a matrix. It offers the same methods as `NewRows` does for a table."""

    def __init__(self, X: Any, matrix: Any, model: Model, estimator: Any) -> None:
        matrix = checked_rows(BaseEstimator(), matrix, reset=False, native=is_sparse(matrix))
        if matrix.shape[1] != estimator.n_features_in_:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {type(estimator).__name__} is expecting "
                f"{estimator.n_features_in_} features as input."
            )
        self.schema, self._source = model.schema, X
        self._features = array_features(matrix, model.sparse_columns, getattr(estimator, "feature_names_in_", None))

    def features(self) -> Iterator[Features]:
        return iter([self._features])

    def with_ids(self) -> tuple[Features, RowIds]:
        return self._features, RowIds.of(np.arange(len(self._features)), index_of(self._source))

    def notices(self, *, routine: bool) -> list[str]:
        """Report missing values in the columns that had none in training."""
        if not (is_missing := np.isnan(self._features.numeric)).any():
            return []
        count = int(is_missing[:, ~np.isin(self.schema.numeric, self.schema.with_gaps)].sum())
        return [f"Filled in {counted(count, 'missing number')} with the training mean."] * bool(count)


def new_rows(X: Any, model: Model, estimator: Any, *, keeps_new: bool = False, in_order: bool = False) -> Any:
    """Return `ArrayRows` where X can be taken as a matrix, which is quicker, and otherwise `NewRows`.

    `in_order` is for scikit-learn's own methods, which expect a frame of numbers to have the training frame's columns.
    """
    schema = model.schema
    if model.sparse_columns is not None:
        return ArrayRows(X, X, model, estimator)
    has_text_names = hasattr(estimator, "feature_names_in_")
    is_strict = in_order and model.has_label and not schema.label and has_text_names == schema.has_header
    if schema.is_plain and (not is_table(X) or is_strict or column_names(X) == schema.numeric):
        matrix = as_numbers(X) if is_pandas(X) or is_table(X) else X
        if matrix is not None:
            if is_strict and (schema.has_header or is_table(X)):
                validate_data(estimator, X, reset=False, skip_check_array=True)
            return ArrayRows(X, matrix, model, estimator)
    from geomml._tables.new_rows import NewRows

    return NewRows(X.toarray() if is_sparse(X) else X, schema, keeps_new=keeps_new)
