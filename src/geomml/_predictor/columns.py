"""The first stage of a fit: deal the folds, and turn the table's columns into a matrix."""

from dataclasses import replace

import numpy as np

from geomml._columns.encoder import Encoder, fit_encoder
from geomml._columns.numbers import fit_embeddings
from geomml._columns.ranks import RankMap
from geomml._columns.step import TrainingRows
from geomml._core.arrays import Floats, Ints, squared_norms, sums_by
from geomml._predictor.examples import Cases, Examples, Recipe
from geomml._predictor.folds import deal_folds, merged_cases
from geomml._tables.features import Features

FLOAT64_CELLS = 1 << 23  # past this many numbers, rows are held in float32
LEAST_VARIANCE = 0.25  # a column that seldom varies is not stretched until its few other rows lie far from all


def encoded(
    examples: Examples, recipe: Recipe, cases: Cases, fold_of_row: Ints | None
) -> tuple[Encoder | None, Floats]:
    """The encoder, and a row of the matrix for each example. With no folds, it deals any that it needs."""
    features, schema, steps = examples.features, examples.schema, recipe.steps
    if recipe.fitted:
        return recipe.fitted[0], recipe.fitted[0](features)
    if schema is None:
        return None, features.numeric
    if recipe.ranks is None and are_embeddings(features) and not recipe.keeps_numbers:
        steps = [fit_embeddings, *steps[1:]]
    if not (schema.has_effects and recipe.has_label):
        return fit_encoder(TrainingRows(features, schema, cases.row_weights_in_rows), steps)
    if fold_of_row is None:
        cases = merged_cases(examples)
        fold_of_row = deal_folds(cases, examples, np.random.default_rng(0))[0]
    # Equal rows become one point, so none of their labels may reach it.
    fold_of_point = np.full(len(cases.first_row), -1)
    np.maximum.at(fold_of_point, cases.point_of_row, fold_of_row)
    folds = fold_of_point[cases.point_of_row]
    key = folds.tobytes(), tuple(steps), recipe.least_rows
    if key not in examples.encodings:
        rows = TrainingRows(features, schema, cases.row_weights_in_rows, examples.target, folds, recipe.least_rows)
        examples.encodings[key] = fit_encoder(rows, steps)
    return examples.encodings[key]


def with_cross_fitted(examples: Examples, encoder: Encoder | None, rows: Floats) -> Examples:
    """The examples with the outputs that their rows got from other folds, so that mapping them again gives the same."""
    if encoder is None or not encoder.n_learned:
        return examples
    return replace(examples, features=replace(examples.features, cross_fitted=rows[:, -encoder.n_learned :].copy()))


def ranked(
    examples: Examples, encoder: Encoder | None, rows: Floats, recipe: Recipe, cases: Cases
) -> tuple[list[RankMap], Floats, type]:
    """Any ranks, the row of the matrix for each point with weight, and the type to hold points in."""
    features, dtype = examples.features, np.float32 if rows.size > FLOAT64_CELLS else np.float64
    if recipe.column_weights is not None:
        ranks = _weighted_ranks(examples, encoder, rows, recipe.column_weights)
        return [ranks], ranks.apply(rows, dtype), dtype
    if recipe.is_plain:
        return [], rows, np.float64
    rows = rows[cases.live_rows]
    if recipe.ranks is False or (recipe.ranks is None and are_embeddings(features)):
        return [], rows, dtype if dtype is np.float64 or _suit_float32(rows) else np.float64
    ranks = RankMap.of(rows, None if encoder is None else encoder.n_ranked)
    return [ranks], ranks.apply(rows, dtype), dtype


def _weighted_ranks(examples: Examples, encoder: Encoder | None, rows: Floats, weights: Floats) -> RankMap:
    """Ranks under which each of the user's columns has its weight as its variance, however many outputs it has."""
    assert encoder is not None
    assert examples.schema is not None
    ranks = RankMap.of(rows, 0 if are_embeddings(examples.features) else encoder.n_ranked)
    columns = examples.schema.given_positions[encoder.owners]
    variances = sums_by(columns, ranks.apply(rows[:: len(rows) // 5000 or 1]).var(axis=0), len(weights))
    factors = np.sqrt(weights / np.maximum(variances, LEAST_VARIANCE))[columns]
    return replace(ranks, values=[values * factor for values, factor in zip(ranks.values, factors, strict=True)])


def _suit_float32(rows: Floats) -> bool:
    """Whether rounding would keep four digits of each column's spread, and squares would stay in range."""
    low, middle, high = np.quantile(rows[:: len(rows) // 200 or 1].astype(np.float64), [0.1, 0.5, 0.9], axis=0)
    spreads, size = np.where(high > low, high - low, (high - low).max()), max(rows.max(), -rows.min())
    return bool((np.abs(middle) <= 1000 * spreads).all() and 1e-12 < size < 1e12)


def are_embeddings(features: Features) -> bool:
    """Whether the rows are long vectors of length 1, whose columns share one scale already."""
    numeric = features.numeric
    if numeric.shape[1] < 32 or features.n_columns > numeric.shape[1] or np.isnan(numeric.min()):
        return False
    return bool(np.abs(squared_norms(numeric[:: len(numeric) // 200 or 1]) - 1).max() < 0.02)
