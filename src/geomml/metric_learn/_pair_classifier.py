"""Deciding whether a pair matches, with pairs labelled +1 and -1."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import roc_auc_score
from sklearn.utils.validation import check_is_fitted

from geomml._core.arrays import Floats, Ints
from geomml._learners.base.checks import flattened_column
from geomml._learners.base.pair_learner import best_threshold, checked_strategy
from geomml.metric_learn._base import Mahalanobis


class FromPairs(ClassifierMixin, Mahalanobis):
    """A subclass supplies `_learn_pairs`."""

    _size = 2

    def fit(self, pairs: Any, y: Any, calibration_params: Any = None) -> Self:
        """y is +1 for similar and -1 for dissimilar. `calibration_params` go to `calibrate_threshold`."""
        return self._fit(pairs, y, calibration_params)

    def decision_function(self, pairs: Any) -> Floats:
        """Minus the distance."""
        return self.pair_score(pairs)

    def predict(self, pairs: Any) -> Ints:
        """+1 where the distance is at most `threshold_`, and otherwise -1."""
        return np.where(self.pair_distance(pairs) <= self.threshold_, 1, -1)

    def score(self, pairs: Any, y: Any) -> float:
        """The area under the ROC curve."""
        scores = self.decision_function(pairs)
        return float(roc_auc_score(_similar(y, len(scores)), scores))

    def set_threshold(self, threshold: Any) -> Self:
        """Set `threshold_` by hand."""
        check_is_fitted(self, "components_")
        try:
            value = float(threshold)
        except (TypeError, ValueError):
            value = np.nan
        if np.isnan(value):
            raise ValueError(f"threshold must be a number, got {threshold!r}.")
        self.threshold_ = value
        return self

    def calibrate_threshold(
        self, pairs_valid: Any, y_valid: Any, strategy: str = "accuracy", min_rate: Any = None, beta: float = 1.0
    ) -> Self:
        """Set `threshold_` by "accuracy", "f_beta", "max_tpr" or "max_tnr", as `geomml.pairs`' estimators do."""
        setting, distances = checked_strategy(strategy, min_rate, beta), self.pair_distance(pairs_valid)
        similar = _similar(y_valid, len(distances))
        self.threshold_ = best_threshold(distances, similar, np.ones(len(similar)), strategy, setting)
        return self

    def _learn(self, pairs: Floats, y: Any, calibration: Any, **extras: Any) -> None:
        self._learn_pairs(pairs, _similar(y, len(pairs)), **extras)
        self.classes_ = np.array([-1, 1])
        self.calibrate_threshold(pairs, y, **calibration or {})


def _similar(y: Any, count: int) -> np.ndarray:
    signs = np.asarray(flattened_column(y))
    if signs.shape != (count,):
        raise ValueError(f"y must hold one label for each of {count} pairs, but its shape is {signs.shape}.")
    if (found := set(signs.tolist())) != {1, -1}:
        raise ValueError(
            f"y must hold both +1 for similar and -1 for dissimilar pairs, and nothing else, "
            f"but it holds {sorted(found, key=str)[:5]}."
        )
    return signs == 1
