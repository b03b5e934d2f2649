"""The MetricRegressor estimator."""

from typing import Any

from sklearn.base import RegressorMixin

from geomml._core.arrays import Floats
from geomml._learners.base.checks import checked_values, flattened_column
from geomml._predictor.estimators.base import MetricPredictor
from geomml._predictor.estimators.inputs import value_target
from geomml._predictor.targets.values import ValueTarget
from geomml._tables.features import Features
from geomml._tables.row_names import RowNames


class MetricRegressor(RegressorMixin, MetricPredictor):
    """Predict a number from nearby cases under a learned distance, with intervals. It needs no tuning.

    X is as in `MetricClassifier`.

    Parameters
    ----------
    metric, rule, n_neighbors, ranks, random_state
        As in `MetricClassifier`. A learner that needs classes gets five quantile bins of y.

    Attributes
    ----------
    metric_, rule_, n_neighbors_, feature_importances_
        As in `MetricClassifier`.

    Notes
    -----
    Where no training value is negative, no prediction or bound is. Far from all training rows, a prediction is not
    extrapolated with care, and `novelty` tells such rows.

    Examples
    --------
    >>> import numpy as np
    >>> from geomml import MetricRegressor
    >>> X = np.random.default_rng(0).normal(size=(400, 4))
    >>> y = np.sin(X[:, 0]) * X[:, 1]
    >>> model = MetricRegressor().fit(X[:300], y[:300])
    >>> model.score(X[300:], y[300:]) > 0.8, model.predict_interval(X[300:]).shape
    (True, (100, 2))
    """

    def predict(self, X: Any) -> Floats:
        """Each row's expected value."""
        return self._fitted.answers(self._queries(X)).predictions

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Lower and upper bounds, of shape (n_rows, 2), that hold about this share of new rows' values.

        They are sized on left-out rows, and are wider where errors were larger or the nearby cases disagree.
        """
        return self._fitted.intervals(self._queries(X), coverage)

    def _target(self, y: Any, weights: Floats) -> tuple[ValueTarget, None]:
        return value_target(y, weights), None

    def _extend(self, features: Features, y: Any, names: RowNames) -> None:
        self._model = self._model.added(features, checked_values(flattened_column(y), len(features)), names)
