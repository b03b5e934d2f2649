"""The MetricClassifier estimator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score

from geomml._api.predictor import MetricPredictor
from geomml._core.arrays import Floats, sums_by
from geomml._files.options import CLASSES
from geomml._learners.base.checks import check_pairs_exist
from geomml._model.model import class_weights
from geomml._model.training_data import TrainingData


class MetricClassifier(ClassifierMixin, MetricPredictor):
    """Classify by nearby cases under a learned distance, with calibrated probabilities. It needs no tuning.

    X is an array, a sparse matrix, a file's path, or a raw table with missing values, dates, text and categories.
    This is the model that `geomml.fit` returns and that the command saves.

    Parameters
    ----------
    metric : the name of a method, or an unfitted learner, default="auto"
        "auto" weighs "boosted-gmml", "local-gmml", "kernel-gmml", random trees and an additive model by their
        out-of-fold errors. It stays with "local-gmml" if `rule`, `n_neighbors`, `n_components`, `metric_only` or
        `ranks=False` asks for what only that one offers. The other names are those of `geomml fit --method`. A learner
        is cloned, and fitted on the ranked columns.
    rule : {"auto", "vote", "kernel", "adjusted", "plain"}, default="auto"
        A weighted vote, kernel ridge regression, adjusted cases under the boosted metric, or an unweighted and
        uncalibrated vote of `n_neighbors` rows.
    n_neighbors : int or "auto", default="auto"
        The number of rows that vote.
    class_weight : dict, "balanced" or None, default=None
        It reaches the metric and the rule, and shifts the probabilities as it does in scikit-learn.
    scoring : {"accuracy", "balanced_accuracy", "roc_auc", "log_loss", "f1"} or None, default=None
        The score that `predict` serves. With None it gives the most probable class. It changes no probability.
    ranks : bool or "auto", default="auto"
        Blend each column's standard score with its rank. False takes a table of numbers as it is, and so does "auto"
        under the cosine and for embeddings, which are rows of length 1 with at least 32 columns.
    n_components : int or None, default=None
        The number of outputs that the metric keeps.
    metric_only : bool, default=False
        Keep no training rows. The model can then only `transform`.
    id, ignore, numeric, categorical, dates, text, places, time, group : column names or None
        The columns whose role is not to be guessed, as with the command's flags. Rows that are later in `time` than
        the training rows, and rows with a new value of `group`, get weights and a calibration of their own.
    missing : values or None
        More marks for a missing value, such as -999.
    random_state : int or None, default=0

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    members_ : dict
        The weight of each member that has a part in the answers.
    metric_ : the linear member's fitted learner or, if there is none, the name of the metric
    rule_ : "vote", "kernel", "adjusted", "gaussian process" or "blend"
    n_neighbors_ : int
    feature_importances_ : array of shape (n_features,)

    Notes
    -----
    The rule, the members' weights and the probabilities are fitted on out-of-fold answers. Time and memory are linear
    in the rows. The fitted model holds the training rows. Any number of threads may use it, even during `add`.

    Examples
    --------
    >>> from geomml import MetricClassifier, datasets
    >>> X, y = datasets.load("wine")
    >>> model = MetricClassifier().fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9, model.predict_proba(X[:5]).shape
    (True, (5, 3))
    >>> model.novelty(10 * X[:1]).tolist()
    [1.0]
    """

    class_weight: Any = None
    _task, _measure, score = CLASSES, staticmethod(accuracy_score), MetricPredictor.score

    @property
    def classes_(self) -> np.ndarray:
        classes = self._fitted.classes
        return classes.labels[classes.order]

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's probability of each of `classes_`."""
        return self._answered(X, lambda batch: np.take(batch.answers.probabilities, batch.model.classes.order, axis=1))  # type: ignore[arg-type]

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's most probable class, or the class that serves `scoring` best."""
        return self._answered(X, lambda batch: batch.model.classes.labels[batch.answers.predictions])

    def _weighted(self, data: TrainingData) -> TrainingData:
        if self.class_weight is None:
            return data
        totals, labels = sums_by(data.target.labels, data.sample_weight), data.classes.labels.tolist()
        # A fold may lack a class. But a key that matches no class, beside a class that has no key, is a mistake.
        unknown = (
            [key for key in self.class_weight if key not in labels] if isinstance(self.class_weight, Mapping) else []
        )
        if unknown and any(label not in self.class_weight for label in labels):
            raise ValueError(f"class_weight names {unknown[0]!r}, which is not among the classes {labels[:10]}.")
        weights = class_weights(self.class_weight, data.classes, totals)
        check_pairs_exist(2 * (weights * totals > 0))
        return replace(data, class_weight=weights[data.target.labels])
