"""What the non-linear distances share: they read a raw table, and keep a map but no rows."""

from dataclasses import field
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from geomml._api.methods import fit_settings
from geomml._api.table_estimator import ReadsTables, SeriesAsRow
from geomml._core.arrays import Floats, Ints
from geomml._core.parameters import check_choice
from geomml._core.runtime.threads import single_threaded_blas
from geomml._files.options import CLASSES, REGRESSION
from geomml._learners.base.estimator import fitting_afresh
from geomml._model.model import Model
from geomml._model.space import Space
from geomml._model.training import Training
from geomml._model.validation.group_columns import with_named_groups
from geomml._tables.features import Features


class TableMetric(SeriesAsRow, ReadsTables):
    target: str = field(default="classes", kw_only=False)
    n_components: int | None = None
    random_state: Any = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Learn the distance. A whole-number `sample_weight` stands for copies of its row.

        Rows that share a value of `groups`, such as one patient's, always share a fold.
        """
        self._learn(X, y, sample_weight, groups)
        return self

    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Floats:
        """Fit, and map each row by target encodings and trees that were learned without it."""
        features = self._learn(X, y, sample_weight, groups)
        return self._model.space(features)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _learn(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Features:
        """Fit, and return the training rows with their folds, which the model itself does not keep."""
        with fitting_afresh(self):
            is_continuous = check_choice("target", self.target, ("classes", "continuous")) == "continuous"
            data, sparse_columns = self._training_data(
                X, y, REGRESSION if is_continuous else CLASSES, sample_weight, groups
            )
            training = Training(with_named_groups(data), fit_settings(data.target, self))
            if not np.ptp(training.cases.target.labels):
                raise ValueError("Every value of y is the same, so there is nothing to learn.")
            with single_threaded_blas():
                own, tree_folds = self._space_of(training)
            space = training.columns.followed_by(own)
            shares = space.importances(None, data.features.n_columns)
            if sparse_columns is not None:
                shares = sparse_columns.by_column(shares, data.features.texts[0], training.encoder.steps[-1])
            self._model = Model(
                training.settings.method, data.schema, space, importances=shares, sparse_columns=sparse_columns
            )
        return training.stored_features(tree_folds)

    def _space_of(self, training: Training) -> tuple[Space, Ints | None]:
        """Learn the map from the encoded rows. If it has trees, also return the fold of each point."""
        raise NotImplementedError
