"""Fit a metric learner, whether geomml's or another library's, to either kind of target."""

from typing import Any

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.neighbors import NeighborhoodComponentsAnalysis
from sklearn.utils.validation import has_fit_parameter

from geomml._core.arrays import Floats, Ints
from geomml._learners.base.learner import LabelLearner, MetricLearner
from geomml._model.space import Stage, Transformer
from geomml._model.targets.base import Target


def fit_learner(learner: Any, rows: Floats, target: Target, weights: Floats, groups: Ints | None = None) -> Any:
    """Return a fitted copy of the learner, or None if there is no learner or the data is degenerate, e.g. constant."""
    if learner is None or np.ptp(target.labels) == 0 or not (rows != rows[0]).any():
        return None
    learner, extra = clone(learner), dict[str, Any]()
    takes_either = isinstance(learner, MetricLearner) and "target" in learner.get_params()
    if isinstance(learner, MetricLearner):
        learner.set_output(transform="default").set_params(**target.learner_settings if takes_either else {})
    needs_classes = isinstance(learner, LabelLearner | NeighborhoodComponentsAnalysis) or is_classifier(learner)
    y = target.for_learner(needs_classes and not takes_either)
    if has_fit_parameter(learner, "sample_weight"):
        extra = {"sample_weight": weights} if (weights != 1).any() else {}
    elif y.dtype.kind != "f" and y.max() + 1 == len(y):
        return None  # Each class has only one distinct row.
    if groups is not None and np.ptp(groups) and has_fit_parameter(learner, "groups"):
        extra["groups"] = groups
    return learner.fit(rows, y, **extra)


def stages_of(learner: Any) -> list[Stage]:
    """Return what a fitted learner does to rows, as stages of a `Space`."""
    if isinstance(learner, MetricLearner):
        return [learner.get_metric().linear_map]
    return [] if learner is None else [Transformer(learner)]
