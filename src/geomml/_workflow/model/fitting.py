"""Fit the command's model on a table in memory."""

from dataclasses import replace
from typing import Any

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.memory import check_fits
from geomml._core.runtime.notices import warn
from geomml._estimators.fitted_state import forget_stream
from geomml._neighbors.predictor import Embedding
from geomml._tables.columns.encode import fit_encoder
from geomml._tables.options import UNLABELLED
from geomml._tables.table import Table
from geomml._workflow.decisions import checked_scoring
from geomml._workflow.methods import METHODS, fit_learner
from geomml._workflow.model.plain_vote import PlainPredictor
from geomml._workflow.model.pooled_ranks import LEAST_POOLED, pooled_ranks
from geomml._workflow.model.table_model import TableModel
from geomml._workflow.predictors import fit_predictor, left_out_groups


def fit_table(
    table: Table,
    method: str,
    *,
    k: int | str,
    seed: int,
    n_components: int | None,
    metric_only: bool,
    scoring: str | None = None,
) -> TableModel:
    """`k` is "auto", or the size of a plain vote, which no score changes."""
    schema, n_rows, n_classes = table.schema, len(table.codes), len(table.classes)
    _check(table, k, n_components)
    scoring = checked_scoring(scoring, table.codes if n_classes else None, k)[0]
    encoder, distance = fit_encoder(table.features, schema), METHODS[method].distance
    rows, targets = encoder(table.features), table.labels
    order: Ints | slice = slice(None)
    if isinstance(k, str):
        predictor, learner, k = fit_predictor(
            method, rows, targets, n_classes, seed=seed, n_components=n_components, groups=left_out_groups(table)
        )
        embedding = predictor.embedding
    else:
        learner = fit_learner(method, rows, targets, k=k, seed=seed, n_components=n_components, groups=table.groups)
        embedding, order = embedding_of(learner), shuffled(n_rows, seed)
        predictor = PlainPredictor.of(embedding, embedding(rows)[order], targets[order], n_classes, k, distance)
    model = TableModel(method, table.classes, learner, schema, encoder, embedding, distance, k, scoring, n_rows)
    if metric_only:
        return _without_rows(model, rows)
    return replace(model, predictor=predictor, ids=table.ids[order], originals=table.features[order])


def embedding_of(learner: Any) -> Embedding:
    return Embedding(None, None if learner is None else learner.get_metric().linear_map, False)


def shuffled(n_rows: int, seed: int) -> Ints:
    """Equal distances go to the first stored row, which in a file sorted by class would favour one class."""
    return np.random.default_rng(seed).permutation(n_rows)


def _check(table: Table, k: int | str, n_components: int | None) -> None:
    n_rows, width = len(table.codes), table.schema.width
    if table.schema.task == UNLABELLED:
        raise ValueError(f"A model needs labels, but {table.name} was read without them.")
    table.schema.check_outputs(n_components)
    if not isinstance(k, str) and k > n_rows:
        raise ValueError(f"k={k} is more than the table's {n_rows} rows. Use a smaller k.")
    check_fits(
        3 * 8 * n_rows * width,
        f"Fitting {n_rows:,} rows by {width:,} numbers and categories",
        "Use `geomml fit --stream`, or leave columns out with --ignore.",
    )


def _without_rows(model: TableModel, rows: Floats) -> TableModel:
    if model.estimator is not None:
        forget_stream(model.estimator)
    if model.estimator is not None and rows.shape[1] >= len(rows):
        warn(
            "There are no more rows than columns, so the metric itself shows the space that the rows span, "
            "and rows may be guessed from that. Share this model as you would the data."
        )
    elif len(rows) < LEAST_POOLED:
        warn(f"With only {len(rows)} rows, they may be guessed from the means and scales. Share this model with care.")
    if (ranks := model.embedding.ranks) is None:
        return model
    pooled = pooled_ranks(ranks, rows, len(model.schema.numeric))
    return replace(model, embedding=replace(model.embedding, ranks=pooled))
