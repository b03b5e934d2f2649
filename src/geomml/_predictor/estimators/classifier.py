"""The MetricClassifier estimator."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin

from geomml._core.arrays import Floats, sums_by
from geomml._core.parameters import check_number
from geomml._core.stats.labels import encode, label_array
from geomml._learners.base.checks import check_pairs_exist, checked_classes, checked_labels, flattened_column
from geomml._predictor.estimators.base import MetricPredictor
from geomml._predictor.targets.base import Target
from geomml._predictor.targets.classes import ClassTarget
from geomml._tables.features import Features
from geomml._tables.row_names import RowNames


class MetricClassifier(ClassifierMixin, MetricPredictor):
    """Classify by nearby cases under a learned distance, with calibrated probabilities. It needs no tuning.

    X is an array, a sparse matrix, or a raw table with gaps, dates, text and categories, read as the command reads it.

    Parameters
    ----------
    metric : "auto", "local-gmml", "boosted-gmml", a plain distance's name or a learner, default="auto"
        "auto" takes `LocalGMML`, `BoostedGMML` or a blend, whichever does best on left-out rows. It stays with
        `LocalGMML` where `rule`, `n_neighbors` or `ranks=False` asks for that route. The plain distances are
        "euclidean", "manhattan", "chebyshev" and "cosine". A learner is cloned, and fitted on the ranked columns.
    rule : {"auto", "vote", "kernel", "adjusted"}, default="auto"
        A weighted vote, kernel ridge regression, or adjusted cases, which need the boosted metric.
    n_neighbors : int or "auto", default="auto"
        Rows that vote. Rows tied at the last place all do.
    class_weight : dict, "balanced" or None, default=None
        It reaches the metric and the rule, and tilts the probabilities as it does in scikit-learn.
    ranks : bool or "auto", default="auto"
        Blend each column's standard score with its rank. False takes the columns as they are, and so does
        "auto" under the cosine and for embedding vectors: 32 columns or more, and rows of length 1.
    random_state : int or None, default=0

    Attributes
    ----------
    classes_ : array of shape (n_classes,)
    metric_ : the fitted learner, or the distance's name
        Under the boosted metric it is the `LocalGMML` that was tried beside it, and `transform` gives the map in use.
    rule_ : "vote", "kernel", "adjusted" or "blend"
    n_neighbors_ : int
        The best size of vote, also where another rule beat it.
    feature_importances_ : array of shape (n_features,)

    Notes
    -----
    The rule, its size and the probabilities are fitted on rows that the metric has not seen. Time and memory are
    linear in the rows. The fitted model holds the training rows, as `transform` maps them.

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

    def predict_proba(self, X: Any) -> Floats:
        """Each row's probability of each of `classes_`."""
        return self._fitted.chances(self._queries(X))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        codes = self._fitted.answers(self._queries(X)).predictions
        return self.classes_[codes]

    def _target(self, y: Any, weights: Floats) -> tuple[Target, Floats | None]:
        self.classes_, codes, _ = checked_classes(flattened_column(y), len(weights), weights)
        class_weight = self._class_weights(self.classes_, sums_by(codes, weights), strict=True)
        if class_weight is not None:
            check_pairs_exist(2 * (class_weight * sums_by(codes, weights) > 0))
        return ClassTarget(codes, len(self.classes_)), None if class_weight is None else class_weight[codes]

    def _class_weights(self, classes: np.ndarray, totals: Floats, strict: bool) -> Floats | None:
        if self.class_weight is None:
            return None
        if isinstance(self.class_weight, str) and self.class_weight == "balanced":
            return totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
        if not isinstance(self.class_weight, Mapping):
            raise ValueError(f"class_weight must be a dict, 'balanced' or None, got {self.class_weight!r}.")
        names = classes.tolist()
        # A fold may lack a class. But a key that matches none, beside a class that has none, is a slip.
        unknown = [key for key in self.class_weight if key not in names]
        if strict and unknown and any(name not in self.class_weight for name in names):
            raise ValueError(f"class_weight names {unknown[0]!r}, which is not among the classes {names[:10]}.")
        return np.array([check_number("Each class_weight", self.class_weight.get(name, 1)) for name in names])

    def _extend(self, features: Features, y: Any, row_names: RowNames) -> None:
        names, codes = checked_labels(flattened_column(y), len(features))
        known = self.classes_.tolist()
        if len({isinstance(name, str) for name in known}) == 1 and any(
            isinstance(name, str) != isinstance(known[0], str) for name in names.tolist()
        ):
            raise ValueError(f"y holds {names.tolist()[0]!r}, but the classes are like {known[0]!r}. Use one type.")
        same_kind = self.classes_.dtype.kind == names.dtype.kind
        both = np.concatenate([self.classes_, names]) if same_kind else label_array(known + names.tolist())
        classes, numbers = encode(both)
        renumbered, codes = numbers[: len(known)], numbers[len(known) :][codes]

        def reweigh(target: Target, weights: Floats) -> Floats:
            if not isinstance(self.class_weight, Mapping):
                return self._rebalanced(target, weights)
            by_class: Any = self._class_weights(classes, sums_by(target.labels, weights, len(classes)), strict=False)
            factors, is_known = by_class[target.labels], np.isin(target.labels, renumbered)
            counted = is_known & (weights * factors > 0)
            return np.where(is_known, weights, factors * np.median(weights[counted] / factors[counted]))

        self._model = self._model.added(features, codes, row_names, codes=renumbered, reweigh=reweigh)
        self.classes_ = classes

    def _rebalanced(self, target: Target, weights: Floats) -> Floats:
        if not isinstance(self.class_weight, str):
            return weights
        by_class: Any = self._class_weights(self.classes_, sums_by(target.labels, weights), strict=False)
        return weights * by_class[target.labels]
