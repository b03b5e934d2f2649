"""The MetricNeighbors estimator."""

from dataclasses import field, replace
from typing import Any

import numpy as np

from geomml._api.base import MetricModel
from geomml._api.methods import AUTO, checked_method
from geomml._core.arrays import Floats
from geomml._core.parameters import check_flag
from geomml._files.options import UNLABELLED, option
from geomml._kernels.interface import DISTANCES
from geomml._learners.base.estimator import fitting_afresh
from geomml._model.fit import Fit, fit_model
from geomml._model.training_data import FitSettings
from geomml._tables.schemas import Schema


class MetricNeighbors(MetricModel):
    """The model of a table with no label. It finds neighbours, look-alikes, novel rows and drift.

    Every column counts equally, be it a number, a category, a text or a whole vector. X is as in `MetricClassifier`.
    `fit` ignores y and `groups`.

    Parameters
    ----------
    metric : {"euclidean", "manhattan", "chebyshev", "cosine"}, default="euclidean"
        The cosine takes a table of numbers as it is. The others rank its columns.
    weights : dict or None, default=None
        How much some columns count. 2 is as if the column stood twice, and a column that is not named has 1.
    metric_only, id, ignore, numeric, categorical, dates, text, places, time, group, missing
        As in `MetricClassifier`.

    Examples
    --------
    >>> from geomml import MetricNeighbors
    >>> homes = [{"rooms": 1 + n % 5, "area": 30 + 2 * n, "town": "AB"[n % 2]} for n in range(40)]
    >>> MetricNeighbors().fit(homes).neighbors({"rooms": 3, "area": 54, "town": "A"}, k=1)["neighbor_1"].to_list()
    [12]
    """

    metric: str = field(default="euclidean", kw_only=False)
    weights: Any = None
    metric_only: bool = False

    def _learn(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Fit:
        with fitting_afresh(self):
            if (name := checked_method(str(self.metric)).replace(AUTO, "euclidean")) not in DISTANCES:
                raise ValueError(f"{name} learns from a label. Name a label, or use {', '.join(DISTANCES)}.")
            data, sparse_columns = self._training_data(
                X, None, UNLABELLED, sample_weight, None, as_given=name == "cosine"
            )
            if sparse_columns is not None:
                raise ValueError("Without a label, a wide sparse matrix needs metric='cosine'. Or pass X.toarray().")
            settings = FitSettings(name, np.random.default_rng(0), distance=name, rule="plain", n_neighbors=1)
            settings = replace(settings, metric_only=check_flag("metric_only", self.metric_only))
            settings = replace(
                settings, ranks=False if name == "cosine" else None, column_weights=self._weights(data.schema)
            )
            self._model = (fit := fit_model(data, settings)).model
        return fit

    def _weights(self, schema: Schema) -> Floats | None:
        if self.weights is None:
            return None
        from geomml._tables.choosing import amounts_by_column, features_of

        weights, name = np.ones(schema.given_positions.max() + 1), option("weights")
        for column, weight in amounts_by_column(schema, self.weights, name).items():
            weights[schema.given_positions[features_of(schema, column, name)]] = weight
        if not 1e-12 <= weights.max() <= 1e12:
            raise ValueError(
                f"The largest of {name} must lie between 1e-12 and 1e12. A column that is not named has 1."
            )
        return weights
