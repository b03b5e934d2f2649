"""Fit a metric learner, of geomml's or another library's, to either kind of target."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.utils.validation import has_fit_parameter

from geomml._columns.cross_fitting import outcomes_of
from geomml._columns.encoder import Encoder
from geomml._core.arrays import Floats, Ints
from geomml._core.matrices.linear_map import DenseMap
from geomml._core.runtime.notices import silenced, warn
from geomml._learners.base.learner import LabelLearner, MetricLearner
from geomml._learners.estimators.gmml import GMML
from geomml._learners.estimators.gmml_cv import GMMLCV
from geomml._predictor.examples import Recipe
from geomml._predictor.space import Stage, Transformer
from geomml._predictor.targets.base import Target

TREND_WEIGHT, TREND_RIDGE = 3.0, 100.0  # in standard deviations; in rows
MOST_TREND_CLASSES, MOST_TREND_COLUMNS = 8, 1000


def within_width(recipe: Recipe, encoder: Encoder | None) -> Recipe:
    """Ask the learner for no more outputs than the table has columns, once they are encoded."""
    wanted = getattr(recipe.learner, "n_components", None)
    if encoder is None or recipe.keeps_numbers or not isinstance(wanted, int) or wanted <= len(encoder.owners):
        return recipe
    warn(
        f"The table's columns make only {len(encoder.owners)} numbers, so the metric has as many outputs, not {wanted}."
    )
    return replace(recipe, learner=clone(recipe.learner).set_params(n_components=len(encoder.owners)))


def trend_stages(recipe: Recipe, encoder: Encoder | None, rows: Floats, target: Target, weights: Floats) -> list[Stage]:
    """Where there are effects, a map that adds their best sum with the other columns to the rows, by ridge regression.

    Many weak effects tell much only once they are added up, and near neighbours alone would not show the learner that.
    """
    is_small = target.n_classes <= MOST_TREND_CLASSES and rows.shape[1] <= MOST_TREND_COLUMNS
    if encoder is None or not (encoder.n_learned and is_small and isinstance(recipe.learner, MetricLearner)):
        return []
    weights = weights / weights.mean()
    centred, identity = rows - weights @ rows / weights.sum(), np.eye(rows.shape[1])
    weighted, outcomes = centred.T * weights, outcomes_of(target.labels, target.n_classes, weights, MOST_TREND_CLASSES)
    slopes = np.linalg.solve(weighted @ centred + TREND_RIDGE * identity, weighted @ outcomes)
    spread = np.sqrt((weights @ (centred @ slopes) ** 2).mean() / weights.sum())
    return [DenseMap(np.vstack([identity, slopes.T * (TREND_WEIGHT / (spread or 1))]))]


def fit_learner(recipe: Recipe, rows: Floats, target: Target, weights: Floats, groups: Ints | None = None) -> Any:
    """A fitted copy of the learner, or None where there is none or the rows have nothing to teach it."""
    if recipe.fitted:
        return recipe.fitted[1]
    if recipe.learner is None or np.ptp(target.labels) == 0 or not (rows != rows[0]).any():
        return None
    learner, extra = clone(recipe.learner), dict[str, Any]()
    takes_either = isinstance(learner, MetricLearner) and "target" in learner.get_params()
    if isinstance(learner, MetricLearner):
        learner.set_output(transform="default").set_params(**target.learner_settings if takes_either else {})
    needs_classes = isinstance(learner, LabelLearner | NeighborhoodComponentsAnalysis) or is_classifier(learner)
    y = target.for_learner(needs_classes and not takes_either)
    if has_fit_parameter(learner, "sample_weight"):
        extra = {"sample_weight": weights} if (weights != 1).any() else {}
    elif y.dtype.kind != "f" and y.max() + 1 == len(y):
        return None  # each class is copies of one row
    if isinstance(learner, GMMLCV) and groups is not None and np.ptp(groups):
        extra = {"groups": groups}
    return learner.fit(rows, y, **extra)


def fit_in_fold(recipe: Recipe, final: Any, rows: Floats, target: Target, weights: Floats) -> Any:
    """Fit the learner on a fold's rows, quickly and quietly. `final` is its fit on all rows."""
    if recipe.fitted or recipe.learner is None:
        return final
    learner = clone(recipe.learner).set_params(**recipe.fold_settings)
    if isinstance(final, GMMLCV):
        # Two numbers cannot overfit much, and searching for them again would cost more than all else.
        shared = {name: getattr(final, name) for name in ("prior", "standardize", "n_components")}
        learner = GMML(final.t_, regularization=final.regularization_, **shared)
    try:
        with silenced():
            return fit_learner(replace(recipe, learner=learner), rows, target, weights)
    except ValueError:
        # All the rows were enough to learn from, but this part of them is not.
        return None


def stages_of(learner: Any) -> list[Stage]:
    """What a fitted learner does to rows, as stages of a `Space`."""
    if isinstance(learner, MetricLearner):
        return [learner.get_metric().linear_map]
    return [] if learner is None else [Transformer(learner)]
