"""The BoostedGMML transformer."""

from dataclasses import field
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags

from geomml._api.methods import BOOSTED, fit_settings
from geomml._api.table_estimator import ReadsTables, SeriesAsRow
from geomml._core.arrays import Floats
from geomml._core.parameters import check_choice
from geomml._core.runtime.threads import single_threaded_blas
from geomml._files.options import CLASSES, REGRESSION
from geomml._learners.base.estimator import fitting_afresh
from geomml._model.members.boosted_metric import BoostedMetric
from geomml._model.model import Model
from geomml._model.training import Training
from geomml._model.validation.group_columns import with_named_groups
from geomml._tables.features import Features


class BoostedGMML(SeriesAsRow, ReadsTables):
    """A non-linear distance: boosted trees say where each column matters, and `LocalGMML` weighs what they found.

    This is geomml's extension, not the published method. LightGBM grows the trees, and is not needed to apply them.
    X is an array, a sparse matrix, or a raw table, as in `MetricClassifier`.

    Parameters
    ----------
    target : {"classes", "continuous"}, default="classes"
        What y holds. It is never guessed.
    n_components : int or None, default=None
        Outputs to keep. With None there are about two for each column, and more where there are several classes.
    id, ignore, numeric, categorical, dates, text, places, time, group, missing
        As in `MetricClassifier`.
    random_state : int or None, default=0

    Attributes
    ----------
    feature_importances_ : array of shape (n_features,)
        Each column's share of the variance of the trees' contributions.

    Notes
    -----
    `fit_transform` maps each row by trees that did not see it, as scikit-learn's `TargetEncoder` does, so it differs
    from `fit` and then `transform`. Use it for the rows that a later step learns from. Under 50 distinct rows, no
    trees are grown and the distance is `LocalGMML`'s.

    Examples
    --------
    >>> import numpy as np
    >>> from geomml import BoostedGMML
    >>> X = np.random.default_rng(0).normal(size=(400, 6))
    >>> model = BoostedGMML(n_components=2)
    >>> model.fit_transform(X, (X[:, 0] > 0) & (X[:, 1] > 0)).shape
    (400, 2)
    >>> bool(model.feature_importances_[:2].sum() > 0.9)
    True
    """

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
        """Fit, and map each row by what was learned without it."""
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
            training = Training(
                with_named_groups(data),
                fit_settings(data.target, BOOSTED, n_components=self.n_components, random_state=self.random_state),
            )
            if not np.ptp(training.cases.target.labels):
                raise ValueError("Every value of y is the same, so there is nothing to learn.")
            with single_threaded_blas():
                metric = BoostedMetric.of(training)
            space = training.columns.followed_by(metric.space)
            shares = space.importances(None, data.features.n_columns)
            if sparse_columns is not None:
                shares = sparse_columns.by_column(shares, data.features.texts[0], training.encoder.steps[-1])
            self._model = Model(BOOSTED, data.schema, space, importances=shares, sparse_columns=sparse_columns)
        return training.stored_features(metric.tree_folds)
