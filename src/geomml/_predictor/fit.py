"""The one fit: table, columns, metric, cases, rule, calibration."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.threads import blas_for
from geomml._predictor.columns import encoded, ranked, with_cross_fitted
from geomml._predictor.examples import Cases, Examples, Recipe
from geomml._predictor.folds import deal_folds, merged_cases
from geomml._predictor.metric import fit_in_fold, fit_learner, stages_of, trend_stages, within_width
from geomml._predictor.model import Model
from geomml._predictor.novelty import Novelty
from geomml._predictor.rule_choice import Fold, choose_rule
from geomml._predictor.space import Space, UnitLength
from geomml._predictor.store import Store
from geomml._tables.features import Features


class Fit(NamedTuple):
    model: Model
    learner: Any  # fitted, or None for a plain distance
    vote_size: int  # of the best vote, also where another rule beat it


def fit_model(examples: Examples, recipe: Recipe) -> Fit:
    """Every model is fitted here: by the estimators, the command, `compare`, `audit` and a stream."""
    # The table: merge equal rows, and deal the folds that the columns, the metric and the rule all use.
    cases = Cases(examples, merge=False) if recipe.is_plain else merged_cases(examples)
    fold_of_row, left_out_shares = (None, []) if recipe.is_plain else deal_folds(cases, examples.features, recipe.rng)

    # The columns.
    encoder, rows = encoded(examples, recipe, cases, fold_of_row)
    examples, recipe = with_cross_fitted(examples, encoder, rows), within_width(recipe, encoder)
    ranks, rows, dtype = ranked(examples.features, encoder, rows, recipe, cases)

    def metric_of(kept: Floats, fit: Callable[[Floats, Any, Floats], Any]) -> tuple[Any, Space]:
        """The learner and its map of the ranked rows, given the share of each case that is kept."""
        matrix, target, weights = _teaching(cases, rows, kept)
        trend = trend_stages(recipe, encoder, matrix, target, weights)
        learner = fit(trend[0].apply(matrix) if trend else matrix, target, weights)
        stages = [*trend, *stages_of(learner), *[UnitLength()] * (recipe.distance == "cosine")]
        return learner, Space(None, stages, recipe.distance)

    # NumPy's and SciPy's BLAS take turns here, and their two pools of threads would fight.
    with blas_for(min(len(examples.features), rows.shape[1])):
        # The metric: on all rows, and again without each fold's.
        groups = cases.groups if recipe.is_plain and cases.target.n_classes else None
        learner, metric = metric_of(np.ones(len(cases.weights)), partial(fit_learner, recipe, groups=groups))
        refit = partial(fit_in_fold, recipe, learner)
        folds = [Fold.of(cases, metric_of(1 - out, refit)[1], rows, dtype, out) for out in left_out_shares]
        choice = choose_rule(folds, cases, recipe)
        del folds

        # The cases.
        space = Space(encoder, [*ranks, *metric.stages], recipe.distance)
        if len(cases.live_rows) == len(cases.first_row):
            points = metric(Features.of_numbers(rows), dtype)
        else:
            points = space(examples.features[cases.first_row], dtype)
        rows = np.empty(0)  # the points take their place in memory
        store = _store_of(examples, cases, points, space, recipe)

        # The rule and its calibration.
        rule, calibration = choice.fitted_on(store)
        novelty = Novelty.of(store, choice.left_out_spacing).with_ranges_of(examples.features.numeric)
    # Copies, without the matrices that fitting has cached.
    return Fit(Model(space, replace(store), replace(rule), calibration, novelty), learner, choice.vote_size)


def _teaching(cases: Cases, rows: Floats, kept: Floats) -> tuple[Floats, Any, Floats]:
    """The rows, target and weights that a learner gets, given the share of each case that is kept."""
    (used,) = kept.nonzero()
    is_whole = len(used) == len(rows) == len(kept)
    return rows if is_whole else rows[cases.point_of_case[used]], cases.target[used], (cases.weights * kept)[used]


def _store_of(examples: Examples, cases: Cases, points: Floats, space: Space, recipe: Recipe) -> Store:
    # Equal distances go to the first stored row, which in a file sorted by class would favour one class.
    order: Ints | slice = recipe.rng.permutation(len(points)) if recipe.is_plain else slice(None)
    by_row = examples.target[order], cases.row_weights[order], cases.row_copies[order]
    # An estimator's rows can be worked back from their points, if they are only numbers.
    is_numbers = space.encoder is None or len(space.encoder.owners) == examples.features.numeric.shape[1]
    ids = None if examples.ids is None else examples.ids[order]
    as_read = () if ids is None and is_numbers else (ids, examples.features[order])
    store = Store(points[order], cases.point_of_row, *by_row, space.searched_distance, *as_read)
    return store.with_repeats_found() if recipe.is_plain else store
