"""What the learners share that need only a summary of the rows, and so take data of any size."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from geomml._core.arrays import Array, is_dask
from geomml._core.stats.labels import by_first_appearance
from geomml._core.stats.moments import ClassStatistics
from geomml._core.stats.summary import Sampled, Summary
from geomml._learners.base import dask_input
from geomml._learners.base.checks import check_pairs_exist, checked_classes, checked_values, checked_weights
from geomml._learners.base.inputs import naming_bad_columns
from geomml._learners.base.learner import LabelLearner
from geomml._learners.supervision.classes import Classes, Continuous


class ScalableLearner(LabelLearner):
    """X may also be a sparse matrix, a Dask collection, or the `Summary` of a streamed file.

    A subclass supplies `_of_summary` and `_of_rows`, which make its `Classes`.
    """

    target: str = "classes"

    def transform(self, X: Any) -> Array:
        """X Lᵀ, with no centring. float32 stays float32, and Dask stays lazy."""
        if not is_dask(X):
            return super().transform(X)
        linear_map = self._fitted_metric().linear_map
        X = dask_input.checked_collection(self, X, reset=False)
        return dask_input.lazily_mapped(X, linear_map, self._column_names, self.get_feature_names_out())

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _training_input(self, X: Any) -> Any:
        if isinstance(X, Summary):
            self.n_features_in_ = int(X.statistics.origin.shape[0])
            return X
        return dask_input.checked_collection(self, X, reset=True) if is_dask(X) else super()._training_input(X)

    def _supervision(self, X: Any, y: Any, sample_weight: Any = None) -> Classes:
        if not is_dask(X):
            y, sample_weight = (each.compute() if is_dask(each) else each for each in (y, sample_weight))
        if self.target == "continuous":
            return self._continuous(X, y, sample_weight)
        X = dask_input.summary(X, y, sample_weight, *self._sample_plan()) if is_dask(X) else X
        if isinstance(X, Summary):
            return self._of_summary(X)
        return self._of_rows(X, *checked_classes(y, X.shape[0], sample_weight))

    def _sample_plan(self) -> tuple[Any, ...]:
        """How many rows of a Dask collection to keep, and the generator that draws them. By default none are kept."""
        return ()

    def _continuous(self, X: Any, y: Any, sample_weight: Any) -> Continuous:
        if is_dask(X) or isinstance(X, Summary):
            raise ValueError("target='continuous' needs X in memory or in a memory map. Otherwise bin y into classes.")
        values = checked_values(y, X.shape[0])
        weights = checked_weights(sample_weight, len(values))
        counted = values if weights is None else values[weights > 0]
        if np.ptp(counted) == 0:
            raise ValueError(f"y has one value in its {len(counted)} sample(s), but a continuous target must vary.")
        return Continuous.of_values(X, values, weights, self.standardize, self._may_use_span)

    def _classes_from(self, statistics: ClassStatistics, standardize: bool, sample: Sampled | None = None) -> Classes:
        has_similar = statistics.pair_counts()[0] > 1e-12 * statistics.squared_weight
        check_pairs_exist(np.full(statistics.n_classes, 2 if has_similar else 1))
        with naming_bad_columns(None, self._column_names):
            if sample is None:
                return Classes.of_statistics(statistics, standardize)
            codes = by_first_appearance(sample.codes)
            return Classes.of_statistics(statistics, standardize, sample.rows, codes, sample.weights)
