"""Rank a model's rows by their likeness to a few given ones.

In the space of a model with no label, S is the covariance of the given rows, and D the mean outer product of the steps
from their mean to all rows. The metric is S⁻¹ #½ D, with a ridge on each. A row's score is the logarithm of its mean
kernel to the given rows over that to a sample of others, plus the logarithm of its personalised PageRank.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from geomml._cases.likeness import likeness
from geomml._cases.outputs import index_column
from geomml._core.arrays import Floats, Ints
from geomml._files.options import UNLABELLED
from geomml._model.model import Model
from geomml._model.space import Space
from geomml._model.targets.values import ValueTarget
from geomml._model.training import Training
from geomml._model.training_data import FitSettings, TrainingData
from geomml._neighbors.exact import ExactSearch
from geomml._tables.classes import Classes
from geomml._tables.features import Features
from geomml._tables.row_ids import IDENTIFIERS, POSITIONS, RowIds


def lookalike_frame(
    model: Model, given: tuple[Features, RowIds] | Ints, n: int
) -> tuple[pl.DataFrame, dict[str, float]]:
    """Return the best n rows, and each column's share of what the given rows have in common.

    The given rows are either new ones with their ids, or the positions of stored ones.
    """
    (space, rows), ids, schema = _unsupervised_space(model), model.rows.ids, model.schema
    points = space(given[0]) if isinstance(given, tuple) else rows[given]
    if not len(points):
        raise ValueError("Give at least one example row, and about ten if you can.")
    excluded = _same_rows(ids, rows, ids.of_new_rows(given[1]), points) if isinstance(given, tuple) else given
    scores, parts = likeness(rows, points)
    order = np.argsort(-scores, stable=True)
    best = order[~np.isin(order, excluded)][:n]
    columns = {"id": pl.Series(ids.ids[best].tolist()), "score": pl.Series(scores[best])}
    columns |= {} if ids.index is None else {"index": index_column(ids.index, best)}
    amounts = np.maximum(space.by_column(parts[None], len(schema.feature_names))[0], 0)
    return pl.DataFrame(columns), schema.by_given_name(amounts / (amounts.sum() or 1))


def _same_rows(ids: RowIds, rows: Floats, new: RowIds, points: Floats) -> Ints:
    """Find the stored rows that are among the new ones. Any frame may have an index label, so the values must agree."""
    found = ids.holding(() if new.source == POSITIONS else new.texts())
    if new.source == IDENTIFIERS or not len(found):
        return found
    return found[ExactSearch(points).nearest(rows[found], 1)[1][:, 0] < 1e-4]


def _unsupervised_space(model: Model) -> tuple[Space, Floats]:
    """Return an unsupervised map and the stored rows under it, since a supervised metric ignores most columns."""
    if not model.has_label:
        return model.space, model.predictor.members[0].points
    features = replace(model.rows.values("lookalikes"), cross_fitted=None)
    schema = replace(model.schema, task=UNLABELLED)
    data = TrainingData(features, schema, ValueTarget(np.zeros(len(features))), Classes.of(), model.rows.ids)
    training = Training(data, FitSettings("euclidean", np.random.default_rng(0), rule="plain"))
    return training.columns, training.rows
