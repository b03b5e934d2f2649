"""What every estimator that takes a raw table shares: its column options, and how it reads X and y."""

from collections import defaultdict
from dataclasses import field, replace
from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from geomml._api.inputs import MOST_DENSE_COLUMNS, array_features, as_numbers, is_table, new_rows
from geomml._cases.trends import importances
from geomml._core.arrays import Floats, is_sparse
from geomml._core.runtime.memory import check_fits
from geomml._core.runtime.notices import warn
from geomml._core.stats.folds import group_codes
from geomml._files.frames import has_times, index_of, is_pandas
from geomml._files.options import CLASSES, REGRESSION, UNLABELLED, option
from geomml._learners.base.checks import checked_classes, checked_values, checked_weights, flattened_column
from geomml._learners.base.estimator import Estimator
from geomml._learners.base.inputs import checked_rows
from geomml._model.model import Model
from geomml._model.targets.classes import ClassTarget
from geomml._model.targets.values import ValueTarget
from geomml._model.training_data import TrainingData
from geomml._tables.classes import Classes
from geomml._tables.row_ids import RowIds
from geomml._tables.schemas import Schema
from geomml._tables.sparse_columns import SparseColumns

COLUMN_OPTIONS = ("id", "ignore", "numeric", "categorical", "dates", "text", "places", "time", "group", "missing")


class SeriesAsRow:
    """Must come before `Estimator`, whose `set_output` would take a Series's index, the column names, for the rows'."""

    def transform(self, X: Any) -> Any:
        """Return the rows as numbers. For a learned metric, these are points in the space where it measures."""
        return super().transform(X.to_frame().T if is_pandas(X, 1) else X)  # type: ignore[misc]


class ReadsTables(ClassNamePrefixFeaturesOutMixin, Estimator):
    """A fit leaves a `Model` in `_model`. Each method reads that once, so it never sees half of a change."""

    id: Any = None
    ignore: Any = None
    numeric: Any = None
    categorical: Any = None
    dates: Any = None
    text: Any = None
    places: Any = None
    time: Any = None
    group: Any = None
    missing: Any = None
    _model: Model = field(init=False)

    def transform(self, X: Any) -> Floats:
        rows = new_rows(X, model := self._fitted, self, in_order=True)
        parts = [model.space(features) for features in rows.features()]
        warn(*rows.notices(routine=False))
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    @property
    def feature_importances_(self) -> Floats:
        """Each of X's columns' share of what moves the predictions. It is computed when it is first asked for."""
        if (shares := importances(model := self._fitted)) is None:
            raise AttributeError("This model has no feature_importances_, since it has no label or holds no rows.")
        if model.sparse_columns is not None and len(shares) != self.n_features_in_:
            step: Any = model.columns.encoder and model.columns.encoder.steps[-1]
            return model.sparse_columns.by_column(shares, model.rows.values("feature_importances_").texts[0], step)
        schema, amounts = model.schema, defaultdict[str, float](float)
        for name, share in zip(schema.feature_names, () if model.sparse_columns else shares, strict=False):
            amounts[schema.as_given([name])[0]] += share
        names = schema.input_names[: self.n_features_in_]  # A date from the index follows X's own columns.
        return np.array([amounts[name] for name in names]) if amounts else shares

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags

    @property
    def _fitted(self) -> Model:
        if (model := vars(self).get("_model")) is None:  # The full check would be slow beside predicting one row.
            check_is_fitted(self)
        return model  # type: ignore[return-value]

    @property
    def _n_features_out(self) -> int:
        return self._fitted.n_outputs

    def _training_data(
        self, X: Any, y: Any, task: str, sample_weight: Any, groups: Any, *, as_given: bool = False
    ) -> tuple[TrainingData, SparseColumns | None]:
        """Read and check what `fit` was given. With `as_given`, the columns of a frame of numbers get no roles."""
        options = {name: value for name in COLUMN_OPTIONS if (value := getattr(self, name)) is not None}
        label, table, sparse_columns = y if isinstance(y, str) else None, None, None
        is_matrix = as_given and is_table(X) and not has_times(X) and as_numbers(X) is not None
        if options or label or (is_table(X) and not is_matrix):
            from geomml._api import tables
            from geomml._tables.read import input_attributes

            table = tables.training_table(X, label, task, options)
            self.__dict__.update(input_attributes(X, table.schema))
            data, n_rows = TrainingData.of_table(table).with_sorted_classes(), len(table.codes) + table.unlabelled
        else:
            data, sparse_columns = self._array_data(X, as_given)
            n_rows = len(data.features)
        # Rows that lack a label in the table's own column have been left out.
        kept = slice(None) if table is None or not table.unlabelled else table.row_numbers - 1
        if (weights := checked_weights(sample_weight, n_rows)) is not None:
            data = replace(data, sample_weight=weights[kept])
        if groups is not None:
            data = replace(data, groups=group_codes(groups, n_rows)[kept])
        if task != UNLABELLED and not data.has_label:
            data = _with_labels(data, flattened_column(y), task)
        elif task != UNLABELLED and y is not None and label is None:
            raise ValueError("A table from read_table holds its own labels. Leave y out.")
        _check_size(data, task)
        return data if table is None else tables.with_notices(table, data, X), sparse_columns

    def _array_data(self, X: Any, as_given: bool) -> tuple[TrainingData, SparseColumns | None]:
        matrix = checked_rows(self, X, reset=True)
        is_wide = is_sparse(matrix) and matrix.shape[1] > MOST_DENSE_COLUMNS and not as_given
        sparse_columns = SparseColumns.of(matrix) if is_wide else None
        features = array_features(matrix, sparse_columns, self._column_names)
        features = replace(features, numeric=np.array(features.numeric))  # The caller may go on to change X.
        schema = sparse_columns.schema if sparse_columns else Schema.of_numbers(matrix.shape[1], self._column_names)
        with_gaps = [schema.numeric[j] for j in np.flatnonzero(np.isnan(features.numeric.sum(axis=0)))]
        schema = replace(schema, task=UNLABELLED, with_gaps=with_gaps)
        ids = RowIds.of(np.arange(len(features)), index_of(X))
        return TrainingData(features, schema, ValueTarget(np.zeros(len(features))), Classes.of(), ids), sparse_columns


def _with_labels(data: TrainingData, y: Any, task: str) -> TrainingData:
    if task == REGRESSION:
        target = ValueTarget(checked_values(y, len(data.features)))
        return replace(data, target=target, schema=replace(data.schema, task=task, label_type="float"))
    labels, codes, _ = checked_classes(y, len(data.features), data.sample_weight)
    schema = replace(data.schema, task=CLASSES, label_type=(classes := Classes.of(labels)).label_type)
    return replace(data, target=ClassTarget(codes, len(classes)), classes=classes, schema=schema)


def _check_size(data: TrainingData, task: str) -> None:
    n_rows, width = len(data.features), data.schema.width
    weights = np.ones(n_rows) if data.sample_weight is None else data.sample_weight
    if np.count_nonzero(weights) < 2 and (weights.sum() < 2 or task == UNLABELLED):
        raise ValueError("X has 1 sample with weight, but a model needs at least 2 rows.")
    advice = f"Use `geomml fit --stream`, or leave columns out with {option('ignore')}."
    check_fits(2 * 8 * n_rows * width, f"Fitting {n_rows:,} rows by {width:,} numbers and categories", advice)
