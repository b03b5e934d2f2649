"""Fit the command's model on a table in memory."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from geomml._columns.categories import category_counts
from geomml._columns.ranks import LEAST_POOLED, RankMap, pooled_ranks
from geomml._core.arrays import Floats
from geomml._core.runtime.memory import check_fits
from geomml._core.runtime.notices import warn
from geomml._files.options import UNLABELLED
from geomml._jobs.methods import BOOSTED, METHODS
from geomml._learners.base.estimator import forget_stream
from geomml._predictor.examples import Examples, Recipe
from geomml._predictor.fit import Fit, fit_model
from geomml._predictor.space import Space
from geomml._predictor.table.table_model import TableModel
from geomml._predictor.targets.scoring import checked_scoring
from geomml._tables.choosing import amounts_by_column, features_of
from geomml._tables.features import MISSING, UNSEEN
from geomml._tables.schemas import Schema
from geomml._tables.table import Table


@dataclass(frozen=True)
class FitSettings:
    k: int | None = None  # of a plain vote; None chooses the rule on left-out rows
    seed: int = 0
    n_components: int | None = None
    scoring: str | None = None  # None picks the one that suits the classes
    metric_only: bool = False
    weights: Any = None  # of the columns of a table with no label, as the user gave them

    @property
    def least_rows(self) -> int:
        """That must share a category, a word or a day for the model to keep it."""
        return 5 if self.metric_only else 1


def fit_table(table: Table, method: str, settings: FitSettings) -> TableModel:
    schema, n_rows, k = table.schema, len(table.codes), settings.k
    if settings.weights is not None and schema.task != UNLABELLED:
        raise ValueError("Weights of columns are for a model with no label. With a label, the metric learns them.")
    if schema.task == UNLABELLED and method != "euclidean":
        raise ValueError(
            f"With no label the distance is euclidean, and cannot be {method}. Name a label, or no method."
        )
    if n_rows < 2:
        raise ValueError(f"A model needs at least 2 rows, but {table.name} has {n_rows}.")
    if method == BOOSTED and settings.metric_only:
        raise ValueError(
            f"The trees of {BOOSTED} split between training values and would give some away, so it cannot be "
            "saved with --metric-only. Use local-gmml."
        )
    schema.check_outputs(settings.n_components)
    if k and k > n_rows:
        raise ValueError(f"k={k} is more than the table's {n_rows} rows. Use a smaller k.")
    check_fits(
        3 * 8 * n_rows * schema.width,
        f"Fitting {n_rows:,} rows by {schema.width:,} numbers and categories",
        "Use `geomml fit --stream`, or leave columns out with --ignore.",
    )
    scoring, least = checked_scoring(settings.scoring, table.class_sizes, k)[0], settings.least_rows
    table = _without_rare(table, least) if settings.metric_only else table
    examples, schema = Examples.of_table(table), table.schema
    if schema.task == UNLABELLED:
        recipe = Recipe.without_label(_column_weights(schema, settings.weights))
    else:
        recipe = METHODS[method].recipe(examples.target, k, settings.seed, settings.n_components)
    fit = fit_model(examples, replace(recipe, least_rows=least))
    fitted = _without_rows(fit, table) if settings.metric_only else fit.model
    schema = schema if settings.metric_only else schema.with_last_time(table.features)
    return TableModel(method, table.classes, fit.learner, schema, fitted, fit.vote_size, scoring, n_rows)


def _column_weights(schema: Schema, given: Any) -> Floats:
    weights = np.ones(len(schema.as_given(schema.feature_names)))
    for column, weight in amounts_by_column(schema, given, "--weight").items():
        weights[schema.given_positions[features_of(schema, column, "--weight")]] = weight
    if not 1e-12 <= weights.max() <= 1e12:
        raise ValueError("The largest --weight must lie between 1e-12 and 1e12. A column that is not named has 1.")
    return weights


def _without_rare(table: Table, least: int) -> Table:
    """The table with each category of fewer rows made an unseen one."""
    counts, codes = category_counts(table.features, table.schema), table.features.categorical.copy()
    for column, sizes in zip(codes.T, counts, strict=True):
        is_kept = sizes >= least
        column[:] = np.append(np.where(is_kept, np.cumsum(is_kept) - 1, UNSEEN), [UNSEEN, MISSING])[column]
    schema = table.schema.without_rare(counts, least)
    return replace(table, schema=schema, features=replace(table.features, categorical=codes))


def _without_rows(fit: Fit, table: Table) -> Space:
    """The model's map, with nothing in it or in the learner that singles out a training row."""
    space, n_rows = fit.model.space, len(table.codes)
    if fit.learner is not None:
        forget_stream(fit.learner)
    if fit.learner is not None and table.schema.width >= n_rows:
        warn(
            "There are no more rows than columns, so the metric itself shows the space that the rows span, "
            "and rows may be guessed from that. Share this model as you would the data."
        )
    elif n_rows < LEAST_POOLED:
        warn(f"With only {n_rows} rows, they may be guessed from the means and scales. Share this model with care.")
    rows, n_numeric = replace(space, stages=[])(table.features), len(table.schema.numeric)
    stages = [pooled_ranks(each, rows, n_numeric) if isinstance(each, RankMap) else each for each in space.stages]
    return replace(space, stages=stages)
