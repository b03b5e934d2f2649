"""A model's rows, ranked by their likeness to a few given ones."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import polars as pl

from geomml._core.arrays import Floats, Ints
from geomml._predictor.examples import Examples, Recipe
from geomml._predictor.lookalikes import likeness
from geomml._predictor.recovery import needed_rows
from geomml._predictor.space import Space
from geomml._predictor.table.outputs import index_column
from geomml._predictor.targets.values import ValueTarget
from geomml._predictor.training import Training
from geomml._tables.new_rows import NewRows

if TYPE_CHECKING:
    from geomml._predictor.table.table_model import TableModel


def lookalike_frame(table: "TableModel", given: NewRows | Ints, n: int) -> tuple[pl.DataFrame, dict[str, float]]:
    """The best n, and each column's share of what the given rows have in common. They are new, or stored positions."""
    (space, rows), names = _without_label(table), table.model.store.row_names
    if isinstance(given, NewRows):
        features, own = given.named()
        points, left_out = space(features), names.shared_with(own)
    else:
        points, left_out = rows[given], given
    if not len(points):
        raise ValueError("No row was given to look like. Give at least one, and about ten if you can.")
    scores, parts = likeness(rows, points)
    order = np.argsort(-scores, stable=True)
    best = order[~np.isin(order, left_out)][:n]
    columns = {"id": table.row_ids.gather(best), "score": pl.Series(scores[best])}
    columns |= {} if names.index is None else {"index": index_column(names.index, best)}
    amounts = np.maximum(space.by_column(parts[None], len(table.schema.feature_names))[0], 0)
    return pl.DataFrame(columns), table.schema.by_given_name(amounts / (amounts.sum() or 1))


def _without_label(table: "TableModel") -> tuple[Space, Floats]:
    """A map in which every column counts, and the stored rows under it. A label's metric would hide most of them."""
    store, schema = table.model.store, table.schema
    if not table.has_label:
        return table.space, store.points
    features = replace(needed_rows(table.model, np.arange(len(store)), "lookalikes"), cross_fitted=None)
    recipe = Recipe.without_label(np.ones(len(schema.as_given(schema.feature_names))))
    training = Training.of(Examples(features, ValueTarget(np.zeros(len(store))), schema), recipe)
    return training.whole(Space(None, [], "euclidean")), training.rows
