"""What the classifier and the regressor share."""

from collections.abc import Callable
from dataclasses import field, replace
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import has_fit_parameter

from geomml._api.base import MetricModel
from geomml._api.methods import fit_settings
from geomml._cases.monitor import Monitor
from geomml._core.runtime.notices import warn
from geomml._learners.base.estimator import fitting_afresh
from geomml._model.batch import Batch, batches
from geomml._model.fit import Fit, fit_model
from geomml._model.training_data import TrainingData

SETTINGS = ("rule", "n_neighbors", "ranks", "n_components", "scoring", "metric_only", "random_state", "class_weight")


class MetricPredictor(MetricModel):
    metric: Any = field(default="auto", kw_only=False)
    rule: str = "auto"
    n_neighbors: int | str = "auto"
    ranks: bool | str = "auto"
    n_components: int | None = None
    scoring: str | None = None
    metric_only: bool = False
    random_state: Any = 0
    _task: ClassVar[str]
    _measure: ClassVar[Callable[..., float]]

    def _learn(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Fit:
        with fitting_afresh(self):
            is_as_given = self.ranks is False or (isinstance(self.metric, str) and self.metric == "cosine")
            data, sparse_columns = self._training_data(X, y, self._task, sample_weight, groups, as_given=is_as_given)
            data = self._weighted(data)
            is_weighted = data.sample_weight is not None or data.class_weight is not None
            if is_weighted and self.rule == "plain":
                raise ValueError("rule='plain' counts all rows alike, so it takes no weights. Use rule='vote'.")
            fit = fit_model(data, fit_settings(data.target, self.metric, **self._settings()))
            if is_weighted and fit.learner is not None and not has_fit_parameter(fit.learner, "sample_weight"):
                warn(f"{type(fit.learner).__name__} takes no weights, so they reach the rule but not the metric.")
            self._holding(fit._replace(model=replace(fit.model, sparse_columns=sparse_columns)))
        return fit

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the accuracy, or R², as scikit-learn does. With no y, the labels are X's own label column."""
        if y is not None and not isinstance(y, str):
            return float(self._measure(y, self.predict(X), sample_weight=sample_weight))
        data = self._labelled(X, y, model := self._fitted)
        predictions = np.concatenate([batch.answers.predictions for batch in batches(model, [data.features])])
        return float(self._measure(data.target.labels, predictions, sample_weight=sample_weight))

    @property
    def rule_(self) -> str | None:
        """The rule of the only member, or "blend" if there are several."""
        return self._fitted.rule_name

    @property
    def n_neighbors_(self) -> int:
        """The best size of vote, or under the boosted metric the number of adjusted cases."""
        return self._fitted.n_neighbors

    def _settings(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in SETTINGS if hasattr(self, name)}

    def _holding(self, fit: Fit) -> Self:
        self.metric_ = fit.learner if fit.learner is not None else fit.model.metric_name
        self._model = fit.model
        return self

    def _weighted(self, data: TrainingData) -> TrainingData:
        return data

    def _answered(self, X: Any, ask: Callable[[Batch], np.ndarray], n_nearest: int = 0) -> np.ndarray:
        """Ask each batch of X, and warn of rows and columns that are unlike the training rows."""
        monitor = Monitor(model := self._fitted)

        def watched(batch: Batch) -> np.ndarray:
            answer = ask(batch)
            monitor.note(batch)
            return answer

        parts = self._for_batches(X, model, watched, n_nearest, in_order=True)
        warn(*monitor.warnings())
        return parts[0] if len(parts) == 1 else np.concatenate(parts)
