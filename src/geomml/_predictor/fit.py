"""The one fit: table, columns, metric, cases, rule, calibration."""

from dataclasses import replace
from typing import Any, NamedTuple

from geomml._core.arrays import Floats, Ints
from geomml._core.runtime.threads import blas_for
from geomml._predictor.examples import Cases, Examples, Recipe
from geomml._predictor.metric_choice import choose_metric
from geomml._predictor.model import Model
from geomml._predictor.novelty import Novelty
from geomml._predictor.space import Space
from geomml._predictor.store import Store
from geomml._predictor.training import Training


class Fit(NamedTuple):
    model: Model
    learner: Any  # the linear one, fitted; or None for a plain distance
    vote_size: int  # of the best vote, also where another rule beat it


def fit_model(examples: Examples, recipe: Recipe) -> Fit:
    """Every model is fitted here: by the estimators, the command, `compare`, `audit` and a stream."""
    # The table and its columns.
    training = Training.of(examples, recipe)
    examples, recipe, cases = training.examples, training.recipe, training.cases

    # NumPy's and SciPy's BLAS take turns here, and their two pools of threads would fight.
    with blas_for(min(len(examples.features), training.rows.shape[1])):
        # The metric, and the rule that suits it.
        metric = choose_metric(training)
        space = training.whole(metric.space)

        # The cases.
        if len(cases.live_rows) == len(cases.first_row):
            points = training.points(metric.space)
        else:
            points = space(examples.features[cases.first_row], training.dtype, cross_fitted=True)
        del training  # the points take the rows' place in memory
        store = _store_of(examples, cases, points, space, recipe)

        # The rule and its calibration.
        rule, calibration = metric.choice.fitted_on(store)
        novelty = Novelty.of(store, metric.choice.left_out_spacing).with_ranges_of(examples.features.numeric)
    # Copies, without the matrices that fitting has cached.
    model = Model(space, replace(store), replace(rule), calibration, novelty)
    return Fit(model, metric.learner, metric.choice.vote_size)


def _store_of(examples: Examples, cases: Cases, points: Floats, space: Space, recipe: Recipe) -> Store:
    # Equal distances go to the first stored row, which in a file sorted by class would favour one class.
    is_shuffled = recipe.is_plain and recipe.has_label
    order: Ints | slice = recipe.rng.permutation(len(points)) if is_shuffled else slice(None)
    by_row = examples.target[order], cases.row_weights[order], cases.row_copies[order]
    is_numbers = space.encoder is None or len(space.encoder.owners) == examples.features.numeric.shape[1]
    names = None if examples.names is None else examples.names[order]
    originals = examples.features[order] if examples.keeps_rows or not is_numbers else None
    store = Store(points[order], cases.point_of_row, *by_row, space.searched_distance, names, originals)
    return store.with_repeats_found() if recipe.is_plain else store
