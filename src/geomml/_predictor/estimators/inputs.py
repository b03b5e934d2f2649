"""How a predictor takes X: as an array, as a table, or as a sparse matrix."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from geomml._core.arrays import Floats
from geomml._core.runtime.memory import check_fits
from geomml._core.stats.folds import group_codes
from geomml._files.frames import index_of
from geomml._learners.base.checks import checked_values, checked_weights, flattened_column
from geomml._learners.base.estimator import Estimator
from geomml._learners.base.inputs import check_finite, check_squarable, checked_rows
from geomml._predictor.examples import Examples
from geomml._predictor.space import Space
from geomml._predictor.targets.base import Target
from geomml._predictor.targets.values import ValueTarget
from geomml._tables.features import Features
from geomml._tables.row_names import RowNames

MOST_DENSE_COLUMNS = 1000  # a sparse matrix with no more is made dense
MOST_KEPT_NUMBERS = 1 << 20  # a larger X of numbers alone is held only in the learned space


class TakesTables(Estimator):
    """A fit leaves in `_reading` a table's `Schema`, or a wide matrix's `SparseColumns`. For an array there is none."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _takes_as_given(self) -> bool:
        """Whether the user asked for numbers to be taken as they are."""
        raise NotImplementedError

    @property
    def _schema(self) -> Any:
        """None unless the fit was given a table."""
        reading = getattr(self, "_reading", None)
        return reading if hasattr(reading, "columns") else None

    def _target(self, y: Any, weights: Floats) -> tuple[Target, Floats | None]:
        """The checked labels, and any weight of each row's class."""
        raise NotImplementedError

    def _examples(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> tuple[Examples, bool]:
        """What `fit` was given, checked; and whether X is a frame of plain numbers, to be taken as its array is."""
        table = self._read_table(X)
        features = self._checked(X, reset=True) if table is None else table.features
        weights = checked_weights(sample_weight, len(features))
        target, class_weight = self._target(y, np.ones(len(features)) if weights is None else weights)
        groups = None if groups is None else group_codes(groups, len(features))
        features, schema = self._settled(table, features, target)
        is_numbers = schema is not None and schema.feature_names == schema.numeric and not schema.units
        names = RowNames.numbered(len(features), index_of(X)) if table is None else table.names
        if keeps_rows := features.numeric.size <= MOST_KEPT_NUMBERS:
            features = replace(features, numeric=features.numeric.copy(order="K"))  # the caller may change X
        return Examples(features, target, schema, names, groups, weights, class_weight, None, keeps_rows), is_numbers

    def _added_rows(self, X: Any, *, keeps_new: bool) -> tuple[Features, RowNames]:
        """New rows, with their identifiers if the training rows had them. The schema may gain their categories."""
        if (schema := self._schema) is not None and (schema.identifier or schema.categorical):
            features, names, self._reading = _tables().read_added_rows(X, schema, keeps_new=keeps_new)
            return features, names
        features = self._checked(X, reset=False)
        return features, RowNames.numbered(len(features), index_of(X))

    def _read_table(self, X: Any) -> Any:
        """X as the command would read it, or None where it is to be taken as an array."""
        if not _is_table(X):
            return None
        is_named = all(isinstance(name, str) for name in (getattr(X, "columns", ()) if hasattr(X, "iloc") else ()))
        if (self._takes_as_given or not is_named) and _holds_numbers(X):
            return None
        table = _tables().read_training_table(X)
        self.__dict__.update(_tables().input_attributes(X, table.schema))
        return table

    def _checked(self, X: Any, *, reset: bool) -> Features:
        reading: Any = getattr(self, "_reading", None)
        is_table = hasattr(reading, "columns")
        if is_table and not (reading.is_plain and _holds_numbers(X)):
            return _tables().read_new_rows(X, reading)
        X = checked_rows(self, X, reset=reset)
        if sparse.issparse(X):
            check_finite(X, self._column_names)
            is_narrow = X.shape[1] <= MOST_DENSE_COLUMNS or self._takes_as_given
            if reset and not is_narrow:
                self._reading = reading = _tables().SparseColumns.of(X)
            elif reading is None or is_table:
                check_fits(16 * math.prod(X.shape), "Making this sparse matrix dense", "Use fewer rows or columns.")
                X = X.toarray()
        if not sparse.issparse(X):
            X = X if X.dtype in (np.float32, np.float64) else X.astype(np.float64)
            check_squarable(np.where(np.isnan(X), 0, X) if is_table else X, self._column_names)
        return Features.of_numbers(X) if reading is None or is_table else reading.features(X)

    def _settled(self, table: Any, features: Features, target: Target) -> tuple[Features, Any]:
        """The training rows and their schema, if any, once the labels are known."""
        if table is None:
            return features, getattr(getattr(self, "_reading", None), "schema", None)
        table = _tables().checked_against(table, target)
        self._reading = table.schema
        return table.features, table.schema

    def _by_column_of_X(self, shares: Floats, features: Any, space: Space) -> Floats:
        if (reading := getattr(self, "_reading", None)) is None or space.encoder is None:
            return shares
        if hasattr(reading, "columns"):
            return _tables().by_given_column(shares, reading)
        return reading.by_column(shares, features.texts[0], space.encoder.steps[-1])


def value_target(y: Any, weights: Floats) -> ValueTarget:
    values = checked_values(flattened_column(y), len(weights))
    if weights.sum() < 2 and np.count_nonzero(weights) < 2:
        raise ValueError("X has 1 sample with weight, but at least 2 rows are needed.")
    return ValueTarget(values)


def _tables() -> Any:
    """Arrays have no need of the libraries that read a table."""
    from geomml._predictor.estimators import tables

    return tables


def _is_table(X: Any) -> bool:
    if isinstance(X, np.ndarray) or sparse.issparse(X):
        return X.dtype.names is not None
    is_records = isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)
    return is_records or isinstance(X, Mapping) or hasattr(type(X), "columns")


def _holds_numbers(X: Any) -> bool:
    try:
        return bool(sparse.issparse(X)) or np.asarray(X, float).ndim == 2
    except (TypeError, ValueError):
        return False
