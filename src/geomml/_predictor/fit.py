"""The one fit: table, columns, metric, cases, rule, calibration."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from geomml._columns.categories import fit_categories
from geomml._columns.encoder import STEPS, Encoder, fit_encoder
from geomml._columns.numbers import fit_embeddings
from geomml._columns.ranks import RankMap
from geomml._core.arrays import Floats, Ints, squared_norms
from geomml._core.runtime.threads import blas_for
from geomml._predictor.examples import Cases, Examples, Recipe
from geomml._predictor.folds import deal_folds
from geomml._predictor.metric import fit_in_fold, fit_learner, stages_of
from geomml._predictor.model import Model
from geomml._predictor.novelty import Novelty
from geomml._predictor.rule_choice import Fold, choose_rule
from geomml._predictor.space import Space, UnitLength
from geomml._predictor.store import Store
from geomml._tables.features import Features

FLOAT64_CELLS = 1 << 23  # past this many numbers, rows are held in float32


class Fit(NamedTuple):
    model: Model
    learner: Any  # fitted, or None for a plain distance
    vote_size: int  # of the best vote, also where another rule beat it


def fit_model(examples: Examples, recipe: Recipe) -> Fit:
    """Every model is fitted here: by the estimators, the command, `compare`, `audit` and a stream."""
    # The table: merge equal rows, and deal the folds that the columns, the metric and the rule all use.
    cases = Cases(examples, merge=not recipe.is_plain)
    fold_of_row, left_out_shares = (None, []) if recipe.is_plain else deal_folds(cases, examples.features, recipe.rng)

    # The columns.
    encoder, ranks, rows, dtype = _fit_columns(examples, recipe, cases, fold_of_row)
    last_stages = [UnitLength()] * (recipe.distance == "cosine")

    def space_of(learner: Any) -> Space:
        return Space(None, [*stages_of(learner), *last_stages], recipe.distance)

    # NumPy's and SciPy's BLAS take turns here, and their two pools of threads would fight.
    with blas_for(min(len(examples.features), rows.shape[1])):
        # The metric: on all rows, and again without each fold's.
        if recipe.fitted:
            learner = recipe.fitted[1]
        else:
            groups = cases.groups if recipe.is_plain and cases.target.n_classes else None
            learner = fit_learner(recipe.learner, *_teaching(cases, rows, np.ones(len(cases.weights))), groups)
        folds = [
            Fold.of(cases, space_of(fit_in_fold(recipe, learner, *_teaching(cases, rows, 1 - out))), rows, dtype, out)
            for out in left_out_shares
        ]
        choice = choose_rule(folds, cases, recipe)
        del folds

        # The cases.
        space = Space(encoder, [*ranks, *space_of(learner).stages], recipe.distance)
        if len(cases.live_rows) == len(cases.first_row):
            points = space_of(learner)(Features.of_numbers(rows), dtype)
        else:
            points = space(examples.features[cases.first_row], dtype)
        del rows
        store = _store_of(examples, cases, points, space, recipe)

        # The rule and its calibration.
        rule, calibration = choice.fitted_on(store)
        novelty = Novelty.of(store, choice.left_out_spacing).with_ranges_of(examples.features.numeric)
    # Copies, without the matrices that fitting has cached.
    return Fit(Model(space, replace(store), replace(rule), calibration, novelty), learner, choice.vote_size)


def _fit_columns(
    examples: Examples, recipe: Recipe, cases: Cases, fold_of_row: Ints | None
) -> tuple[Encoder | None, list[RankMap], Floats, type]:
    """The encoder, any ranks, the row of the matrix for each point with weight, and the type to hold points in."""
    features, encoder, rows = examples.features, None, examples.features.numeric
    are_embeddings = recipe.ranks is None and _are_embeddings(features)
    if recipe.fitted:
        encoder, rows = recipe.fitted[0], recipe.fitted[0](features)
    elif examples.schema is not None:
        steps: Any = [fit_embeddings, fit_categories] if are_embeddings else STEPS
        encoder, rows = fit_encoder(features, examples.schema, examples.target, fold_of_row, steps)
    if recipe.is_plain:
        return encoder, [], rows, np.float64
    dtype, rows = np.float32 if rows.size > FLOAT64_CELLS else np.float64, rows[cases.live_rows]
    if recipe.ranks is False or are_embeddings:
        return encoder, [], rows, dtype if dtype is np.float64 or _suit_float32(rows) else np.float64
    ranks = RankMap.of(rows)
    return encoder, [ranks], ranks.apply(rows, dtype), dtype


def _suit_float32(rows: Floats) -> bool:
    """Whether rounding would keep four digits of each column's spread, and squares would stay in range."""
    low, middle, high = np.quantile(rows[:: len(rows) // 200 or 1].astype(np.float64), [0.1, 0.5, 0.9], axis=0)
    spreads, size = np.where(high > low, high - low, (high - low).max()), max(rows.max(), -rows.min())
    return bool((np.abs(middle) <= 1000 * spreads).all() and 1e-12 < size < 1e12)


def _are_embeddings(features: Features) -> bool:
    """Whether the rows are long vectors of length 1, whose columns share one scale already."""
    numeric = features.numeric
    if numeric.shape[1] < 32 or features.categorical.shape[1] or np.isnan(numeric.min()):
        return False
    return bool(np.abs(squared_norms(numeric[:: len(numeric) // 200 or 1]) - 1).max() < 0.02)


def _teaching(cases: Cases, rows: Floats, kept: Floats) -> tuple[Floats, Any, Floats]:
    """The rows, target and weights that a learner gets, given the share of each case that is kept."""
    (used,) = kept.nonzero()
    is_whole = len(used) == len(rows) == len(kept)
    return rows if is_whole else rows[cases.point_of_case[used]], cases.target[used], (cases.weights * kept)[used]


def _store_of(examples: Examples, cases: Cases, points: Floats, space: Space, recipe: Recipe) -> Store:
    # Equal distances go to the first stored row, which in a file sorted by class would favour one class.
    order: Ints | slice = recipe.rng.permutation(len(points)) if recipe.is_plain else slice(None)
    by_row = examples.target[order], cases.row_weights[order], cases.row_copies[order]
    as_read = () if examples.schema is None else (examples.ids[order], examples.features[order])
    store = Store(points[order], cases.point_of_row, *by_row, space.searched_distance, *as_read)
    return store.with_repeats_found() if recipe.is_plain else store
