"""The MetricRegressor estimator."""

from typing import Any

from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score

from geomml._api.predictor import MetricPredictor
from geomml._core.arrays import Floats
from geomml._files.options import REGRESSION


class MetricRegressor(RegressorMixin, MetricPredictor):
    """Predict a number from nearby cases under a learned distance, with intervals. It needs no tuning.

    X, the parameters and the attributes are those of `MetricClassifier`, without `class_weight` and `classes_`.
    `scoring` may be "r2" or "mae", and changes no prediction. A learner that needs classes gets 5 quantile bins.

    Notes
    -----
    Where no training value is negative, no prediction or bound is. A row that is far from all training rows gets a
    warning, since its prediction is only a guess.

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

    _task, _measure, score = REGRESSION, staticmethod(r2_score), MetricPredictor.score

    def predict(self, X: Any) -> Floats:
        """Return each row's expected value."""
        return self._answered(X, lambda batch: batch.answers.predictions)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Floats:
        """Return lower and upper bounds, of shape (n_rows, 2), that hold about this share of new rows' values.

        They are sized on out-of-fold errors, and are wider where errors were larger or the nearby cases disagree.
        """
        return self._answered(X, lambda batch: batch.intervals(coverage), n_nearest=1)
