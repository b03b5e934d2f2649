"""Make a model that keeps its metric, but no training rows and nothing that could identify one."""

from dataclasses import replace
from typing import Any, cast

import numpy as np

from geomml._columns.categories import category_counts
from geomml._columns.ranks import LEAST_POOLED, RankMap, pooled_ranks
from geomml._core.runtime.notices import warn
from geomml._learners.base.estimator import forget_stream
from geomml._model.model import Model
from geomml._model.training_data import TrainingData
from geomml._tables.features import MISSING, UNSEEN


def without_rare_categories(data: TrainingData, least: int) -> TrainingData:
    """Treat each category that fewer than `least` rows have as unseen, and drop its name. Ids are all dropped."""
    counts, codes = category_counts(data.features, data.schema), data.features.categorical.copy()
    counts = [
        sizes * (name not in data.schema.repeating_ids)
        for name, sizes in zip(data.schema.categorical, counts, strict=True)
    ]
    for column, sizes in zip(codes.T, counts, strict=True):
        is_kept = sizes >= least
        column[:] = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, UNSEEN), [UNSEEN, MISSING])[column]
    return replace(
        data, schema=data.schema.without_rare(counts, least), features=replace(data.features, categorical=codes)
    )


def without_rows(model: Model, learner: Any) -> Model:
    """Drop the stored rows, and replace the rank map's knots, which are training values, by means of several rows."""
    space, schema, n_rows = model.space, model.schema, len(model.rows)
    forget_stream(learner)
    if learner is not None and schema.width >= n_rows:
        warn(
            "There are no more rows than columns, so the metric is built from combinations of the rows, "
            "and they may be guessed from it. Share this model as you would the data."
        )
    elif n_rows < LEAST_POOLED:
        warn(f"With only {n_rows} rows, they may be guessed from the means and scales. Share this model with care.")
    rows = replace(space, stages=[])(model.rows.values("a metric-only model"))
    stages = [*space.stages]
    if model.columns.stages:
        stages[0] = pooled_ranks(cast(RankMap, stages[0]), rows, len(schema.numeric))
    shares, schema = space.importances(learner, len(schema.feature_names)), replace(schema, last_time=None)
    return replace(
        model, schema=schema, columns=replace(space, stages=stages), fitted_predictor=None, importances=shares
    )
